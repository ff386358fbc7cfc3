"""The table of checks: every one defined in these files, in this order. Causes come before their effects."""

from . import binding, gpu, gpu_jobs, limits, load, nodes, run, sharing, site
from .check import Check

CHECKS: dict[str, Check] = {
    found.id: found
    for module in (nodes, gpu, gpu_jobs, binding, sharing, limits, load, site, run)
    for found in vars(module).values()
    if isinstance(found, Check)
}

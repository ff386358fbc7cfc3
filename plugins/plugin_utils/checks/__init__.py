"""The table of checks: every one defined in these files, in this order. Causes come before their effects."""

from . import (
    binding,
    config_files,
    config_gres,
    config_hosts,
    config_live,
    gpu,
    gpu_jobs,
    limits,
    load,
    nodes,
    pbs,
    provisioning,
    run,
    sharing,
    site,
)
from .check import Check

CHECKS: dict[str, Check] = {
    found.id: found
    for module in (
        nodes,
        gpu,
        gpu_jobs,
        config_files,
        config_gres,
        config_hosts,
        config_live,
        binding,
        sharing,
        limits,
        load,
        pbs,
        provisioning,
        site,
        run,
    )
    for found in vars(module).values()
    if isinstance(found, Check)
}

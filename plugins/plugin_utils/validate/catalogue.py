"""Every built-in suite and check. Causes come before their effects, because reports keep this order."""

from .suites import binding, config, gpu, limits, load, node, provisioning, run, runtime, sharing, site

SUITES = [
    folder.SUITE for folder in (node, gpu, config, runtime, binding, sharing, limits, load, provisioning, site, run)
]
CHECKS = {check.id: check for suite in SUITES for check in suite.checks}

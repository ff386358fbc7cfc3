"""The built-in checks that need no job, as tests. Import `test_node_check`, or give this module to `--pyargs`."""

import warnings
from typing import Any

import pytest

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import report_text
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import document
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.catalogue import CHECKS

from .reader import Reader

# config.controller needs a snapshot of the controller's host beside the node's.
NODE_CHECKS = [
    name
    for name, check in CHECKS.items()
    if not check.jobs and check.in_suite("node", "config", "gpu", "binding", "sharing") and name != "config.controller"
]


@pytest.mark.parametrize("check", NODE_CHECKS)
def test_node_check(host: Any, clusterproof: Reader, check: str) -> None:
    findings = [finding for finding in clusterproof.findings(host) if finding.check == check]

    def said(*statuses: str) -> str:
        entries = (document.entry(finding) for finding in findings if finding.status in statuses)
        lines = (line for entry in entries for line in (report_text.headline(entry), *report_text.details(entry)))
        return "\n".join(map(report_text.plain, lines))

    if problem := said("fail", "error"):
        pytest.fail(problem, pytrace=False)
    if warning := said("warn"):
        warnings.warn(warning, stacklevel=1)
    elif accepted := said("waived"):
        pytest.xfail(accepted)
    elif not said("pass", "known"):
        pytest.skip(said("skip") or "it does not apply to this node")

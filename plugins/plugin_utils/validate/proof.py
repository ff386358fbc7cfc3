"""Hold every check to the results that it owes, so that silence never passes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..core.finding import Finding, skipped, untested
from .check import Check, guarded
from .due import Due
from .run import Run
from .suites.gpu.devices import gpus_proved

CHECK = "run.coverage"
WHOLE_CLUSTER = ""  # stands for the node of a finding that names none
# What can keep any check from a node's files or jobs, and what can leave any check without a card to look at.
_OBSTACLES = (
    "node.usable",
    "node.partition",
    "run.scheduler",
    "run.jobs",
    "run.hosts",
    "node.readable",
    "limits.enforced",
)
_MISSING_CARDS = ("gpu.driver", "gpu.count")

Alarms = dict[tuple[str, str], Finding]  # by check and node


def missing(run: Run, checks: list[Check], findings: list[Finding]) -> list[Finding]:
    """A finding for each node on which a check applies and has said nothing."""
    answered: dict[str, set[str]] = {}
    alarms: Alarms = {}
    for finding in findings:
        nodes = finding.nodes or [WHOLE_CLUSTER]
        answered.setdefault(finding.check, set()).update(nodes)
        if finding.status in ("fail", "error", "waived"):
            alarms |= {(finding.check, node): finding for node in nodes}
    found = []
    for check in checks:
        for due in guarded(partial(check.due, run)):
            if isinstance(due, Finding):
                found.append(due.of(check.id))
                continue
            name = due.check or check.id
            found += [_no_result(check, node, alarms).of(name) for node in _silent(due, answered.get(name, set()))]
    return found


def _silent(due: Due, answered: set[str]) -> list[str]:
    if WHOLE_CLUSTER in answered or (due.once and answered):
        return []
    return [node for node in due.nodes if node not in answered]


def _no_result(check: Check, node: str, alarms: Alarms) -> Finding:
    for name in (*_OBSTACLES, *check.follows, *_MISSING_CARDS):
        cause = alarms.get((name, node)) or alarms.get((name, WHOLE_CLUSTER))
        if cause and cause.status == "waived" and name not in _OBSTACLES:
            return skipped(f"it cannot be tested with the waived failure of {name}", [node])
        if cause:
            return replace(untested("it was not tested", [node]), caused_by=cause.caused_by or name)
    fix = "Run again. If it stays so, report this as a bug in clusterproof."
    return untested("the check applies to the node, and gave no result", [node], fix=fix)


def unproven_nodes(run: Run) -> dict[str, str]:
    """The nodes that are not fully tested whatever the checks say, each with the reason."""
    found = {}
    for node in run.covered:
        if run.access[node.name].way == "unavailable":
            found[node.name] = run.access[node.name].why
        elif run.opens_gpus and gpus_proved(run, node) < node.gpus:
            found[node.name] = "some of its GPUs were never handed to a job"
    return found


def unexplained(run: Run, findings: list[Finding]) -> Iterator[Finding]:
    """An error for each untested node that no headline accounts for, as when its failure is waived."""
    headlines = [one for one in findings if one.status in ("fail", "error") and not one.caused_by]
    if any(one.status == "error" and not one.nodes for one in headlines):
        return
    explained = {node for one in headlines for node in one.nodes}
    failing_everywhere = {one.check for one in headlines if not one.nodes}
    reasons = {
        node: f"the failure of {one.caused_by} is waived, but it kept other checks from the node"
        for one in findings
        if one.status == "error" and one.caused_by and one.caused_by not in failing_everywhere
        for node in one.nodes
    }
    fix = "Repair the node, leave it out with validate_nodes, or accept this with validate_min_coverage."
    for node, why in (reasons | unproven_nodes(run)).items():
        if node not in explained:
            yield untested(f"the node was not fully tested: {why}", [node], fix=fix).of(CHECK)

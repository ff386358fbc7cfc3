"""From a run to its findings, its coverage and its verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ..module_utils.command import Json
from ..module_utils.hostlist import fold, natural
from .checks import CHECKS
from .checks.check import Check
from .checks.gpu_jobs import gpus_proved
from .finding import NODES, STATUSES, Finding, skipped
from .model.run import Run

MAX_EVIDENCE = 25  # lines in a finding that stands for many nodes


@dataclass(frozen=True)
class Judgement:
    verdict: str
    coverage: Json
    findings: list[Finding]


def judge(*runs: Run) -> Judgement:
    """Several runs are slices of one."""
    findings = folded(finding for run in runs for finding in _findings(run))
    coverage = _coverage(runs, findings)
    return Judgement(verdict(findings, coverage["percent"] >= coverage["minimum"]), coverage, findings)


def _findings(run: Run) -> Iterator[Finding]:
    asked = (check for check in CHECKS.values() if check.in_suite("run", "node", *run.settings.suites))
    found = [finding for check in asked for finding in _ask(check, run)]
    found += [Finding(**note) for note in run.observed.get("notes", ())]
    return waived(explained(found), run.settings.waivers, today=run.header["started"][:10])


def _ask(check: Check, run: Run) -> Iterator[Finding]:
    if run.cluster.scheduler not in check.on or not (run.nodes or check.in_suite("run", "config", "provisioning")):
        return
    if check.jobs and run.settings.level == "read-only":
        if not check.id.startswith(("run.", "site.")):
            yield skipped("this takes jobs; use validate_level=jobs").of(check.id)
        return
    yield from (finding.of(finding.check or check.id) for finding in check.judge(run))


def _by_node(finding: Finding) -> list[Finding]:
    return [replace(finding, nodes=(node,)) for node in finding.nodes] or [finding]


def matches(name: str, pattern: str) -> bool:
    return name.lower() == pattern.lower() or fnmatchcase(name.lower(), pattern.lower())


def waived(findings: Iterable[Finding], waivers: list[Json], today: str) -> Iterator[Finding]:
    for finding in findings:
        # A waiver of a failure covers what follows from it.
        names = [finding.data["key"]] if "key" in finding.data else [finding.check, finding.caused_by or finding.check]
        fitting = [waiver for waiver in waivers if any(matches(name, waiver["check"]) for name in names)]
        if finding.status not in ("fail", "warn") or not fitting:
            yield finding
            continue
        for part in _by_node(finding):
            own = [waiver for waiver in fitting if not waiver.get("nodes") or set(part.nodes) & set(waiver["nodes"])]
            waiver = max(own, key=lambda waiver: waiver["expires"], default=None)
            if waiver is None:
                yield part
            elif waiver["expires"] >= today:
                yield replace(part, status="waived", fix=f"Waived until {waiver['expires']}: {waiver['reason']}")
            else:
                yield replace(part, evidence=[*part.evidence, f"its waiver expired on {waiver['expires']}"])


def explained(findings: list[Finding]) -> Iterator[Finding]:
    """Mark what merely follows from another failure on the same node, so that one cause gets one headline."""
    failing = {
        (finding.check, node) for finding in findings if finding.status == "fail" for node in finding.nodes or [""]
    }

    def root(check: str, node: str) -> str:
        earlier = CHECKS[check].follows if check in CHECKS else ()
        cause = next((other for other in earlier if (other, node) in failing or (other, "") in failing), "")
        return root(cause, node) if cause else check

    for finding in findings:
        for part in _by_node(finding) if finding.status == "fail" else [finding]:
            cause = root(part.check, part.nodes[0] if part.nodes else "") if part.status == "fail" else part.check
            yield part if cause == part.check else replace(part, caused_by=cause)


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Equal findings become one. A node that a check has found fault with does not also pass it."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        key = (finding.status, finding.check, finding.summary, finding.fix, finding.caused_by)
        groups.setdefault((*key, finding.data.get("value", "")), []).append(finding)
    faulted = {
        (key[1], node)
        for key, group in groups.items()
        if key[0] in ("fail", "warn", "waived")
        for one in group
        for node in one.nodes
    }
    result = []
    for group in groups.values():
        first = group[0]
        nodes = {node for finding in group for node in finding.nodes}
        if (
            first.status == "pass"
            and nodes
            and not (nodes := {node for node in nodes if (first.check, node) not in faulted})
        ):
            continue
        evidence = list(dict.fromkeys(line for finding in group for line in finding.evidence))
        if len(evidence) > MAX_EVIDENCE and first.status != "pass":
            evidence[MAX_EVIDENCE:] = [f"and {len(evidence) - MAX_EVIDENCE:,} more like these"]
        fix = first.fix.replace(NODES, fold(nodes))
        result.append(replace(first, nodes=sorted(nodes, key=natural), evidence=evidence, fix=fix))
    return sorted(result, key=lambda finding: STATUSES.index(finding.status))


def _coverage(runs: Sequence[Run], findings: list[Finding]) -> Json:
    untested = {node for finding in findings if finding.status == "error" for node in finding.nodes}
    # A host that did not answer may be a GPU node that Slurm has never heard of.
    everyone = untested | {node.name for run in runs for node in run.covered}
    untested |= {node.name for run in runs for node in run.covered if run.access[node.name].way == "closed"}
    untested |= {node.name for run in runs if run.cut_short for node in run.covered}
    opening = [run for run in runs if "gpu" in run.settings.suites and run.settings.level != "read-only"]
    proved = dict(sorted((node.name, gpus_proved(run, node)) for run in opening for node in run.nodes))
    return {
        **share(everyone, untested, max(run.settings.min_coverage for run in runs)),
        "gpus": sum({node.name: node.gpus for run in runs for node in run.nodes}.values()),
        "gpus_tested": sum(proved.values()) if opening else None,
    }


def share(everyone: set[str], untested: set[str], minimum: float) -> Json:
    return {
        "nodes": len(everyone),
        "untested_nodes": sorted(untested, key=natural),
        "percent": 100 * (len(everyone) - len(untested)) / len(everyone) if everyone else 0,
        "minimum": minimum,
    }


def verdict(findings: list[Finding], enough_coverage: bool) -> str:
    if any(finding.status == "fail" for finding in findings):
        return "fail"
    # Only an error that is confined to some nodes can be made up for by the others.
    cluster_wide = any(finding.status == "error" and not finding.nodes for finding in findings)
    proved = any(finding.status == "pass" and not finding.check.startswith("node.") for finding in findings)
    return "pass" if proved and enough_coverage and not cluster_wide else "incomplete"

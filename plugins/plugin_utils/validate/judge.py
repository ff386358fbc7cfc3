"""From a run to its findings, its coverage and its verdict."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...module_utils.base.hostlist import fold, natural
from ..core.finding import NODES, STATUSES, Finding, by_node, from_saved, skipped, untested
from ..core.report import Coverage
from ..core.waivers import waived
from . import check_files, proof
from .catalogue import CHECKS
from .check import Check, guarded
from .run import Run
from .suites.gpu.devices import gpus_proved

MAX_EVIDENCE = 25  # lines in a finding that stands for many nodes
# An error of these is about the run's own housekeeping, and takes nothing from what was tested.
HOUSEKEEPING = ("run.leftovers", "run.results")
# A failure of one of these explains why jobs on the node gave no result.
STOPPING_JOBS = ("node.usable", "gpu.select")


@dataclass(frozen=True)
class Judgement:
    verdict: str
    coverage: Coverage
    findings: list[Finding]


def judge(*runs: Run) -> Judgement:
    """Several runs are slices of one."""
    findings = with_proof(folded(finding for run in runs for finding in _findings(run)))
    coverage = _coverage(runs, findings)
    return Judgement(verdict(findings, coverage["percent"] >= coverage["minimum"]), coverage, findings)


def _findings(run: Run) -> Iterator[Finding]:
    checks = check_files.all_checks(run)
    judged = []
    found: list[Finding] = []
    for check in checks.values():
        if not _is_asked(check, run):
            continue
        if why := _why_no_jobs(check, run):
            found += [skipped(why).of(name) for name in _ids(check, run)]
        else:
            judged.append(check)
            found += [finding.of(finding.check or check.id) for finding in guarded(partial(check.judge, run))]
    notes = guarded(lambda: map(from_saved, run.observed.get("notes", ())))
    found += [note.of(note.check or proof.CHECK) for note in notes]
    found += check_files.not_run(run)
    found = list(waived(explained(found, checks), run.waivers, today=run.header["started"][:10]))
    found += proof.missing(run, judged, found)
    yield from found
    yield from proof.unexplained(run, found)


def _is_asked(check: Check, run: Run) -> bool:
    if run.cluster.scheduler not in check.on or not check.in_suite(*run.settings.suites_to_run):
        return False
    return bool(run.nodes) or check.in_suite("run", "config", "provisioning")


def _why_no_jobs(check: Check, run: Run) -> str:
    """Why the run was not to have the jobs that the check judges."""
    if check.jobs and run.settings.level == "read-only":
        return "this takes jobs; use validate_level=jobs"
    if check.jobs and check.id in CHECKS and check.id not in run.observed["job_checks"]:
        return "the run is older than this check; run again"
    return ""


def _ids(check: Check, run: Run) -> list[str]:
    """Those under which it reports. A site's commands have their own, and suite `run` reports only trouble."""
    return [due.check for due in check.due(run)] if check.in_suite("run", "site") else [check.id]


def explained(findings: list[Finding], checks: Mapping[str, Check]) -> Iterator[Finding]:
    """Mark what merely follows from another failure on the same node, so that one cause gets one headline."""
    failing = {
        (finding.check, node) for finding in findings if finding.status == "fail" for node in finding.nodes or [""]
    }

    def first_failing(candidates: Sequence[str], node: str) -> str:
        return next((other for other in candidates if (other, node) in failing or (other, "") in failing), "")

    def root(check: str, node: str) -> str:
        cause = first_failing(checks[check].follows if check in checks else (), node)
        return root(cause, node) if cause else check

    for finding in findings:
        if finding.status == "fail":
            for part in by_node(finding):
                cause = root(part.check, part.nodes[0] if part.nodes else "")
                yield part if cause == part.check else replace(part, caused_by=cause)
        elif finding.status == "error" and finding.check in ("run.jobs", "load.contention") and finding.nodes:
            for part in by_node(finding):
                cause = first_failing(STOPPING_JOBS, part.nodes[0])
                yield replace(part, caused_by=root(cause, part.nodes[0])) if cause else part
        else:
            yield finding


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
        if first.status == "pass" and nodes:
            nodes = {node for node in nodes if (first.check, node) not in faulted}
            if not nodes:
                continue
        metrics = [metric for finding in group for metric in finding.metrics if metric.node in nodes or not metric.node]
        evidence = list(dict.fromkeys(line for finding in group for line in finding.evidence))
        if len(evidence) > MAX_EVIDENCE and first.status != "pass":
            evidence[MAX_EVIDENCE:] = [f"and {len(evidence) - MAX_EVIDENCE:,} more like these"]
        fix = first.fix.replace(NODES, fold(nodes))
        result.append(
            replace(
                first,
                nodes=sorted(nodes, key=natural),
                evidence=evidence,
                fix=fix,
                metrics=list(dict.fromkeys(metrics)),
            )
        )
    return sorted(result, key=lambda finding: STATUSES.index(finding.status))


def _coverage(runs: Sequence[Run], findings: list[Finding]) -> Coverage:
    covered = {node.name for run in runs for node in run.covered}
    unproven = {name for run in runs for name in proof.unproven_nodes(run)}
    opening = [run for run in runs if run.opens_gpus]
    proved = dict(sorted((node.name, gpus_proved(run, node)) for run in opening for node in run.nodes))
    return {
        **node_coverage(covered, findings, max(run.settings.min_coverage for run in runs), unproven),
        "gpus": sum({node.name: node.gpus for run in runs for node in run.nodes}.values()),
        "gpus_tested": sum(proved.values()) if opening else None,
    }


def node_coverage(covered: set[str], findings: list[Finding], minimum: float, unproven: Iterable[str] = ()) -> Coverage:
    errors = [finding for finding in findings if finding.status == "error" and finding.check not in HOUSEKEEPING]
    untested = {*unproven, *(node for finding in errors for node in finding.nodes)}
    # A host that did not answer may be a GPU node that Slurm has never heard of.
    everyone = covered | untested
    if any(not finding.nodes for finding in errors):
        untested = everyone
    return {
        "nodes": len(everyone),
        "untested_nodes": sorted(untested, key=natural),
        "percent": 100 * (len(everyone) - len(untested)) / len(everyone) if everyone else 0,
        "minimum": minimum,
    }


def _proves_something(findings: list[Finding]) -> bool:
    """That a host is up and can be read proves nothing of the cluster."""
    return any(one.status == "pass" and not one.check.startswith(("node.", "drift.read")) for one in findings)


def with_proof(findings: list[Finding]) -> list[Finding]:
    """The findings, with an error if they neither prove anything nor say why not."""
    if _proves_something(findings) or any(finding.status in ("fail", "error") for finding in findings):
        return findings
    fix = "See below why each check was skipped, and choose suites, a level or hosts to which some apply."
    return [untested("the run proved nothing", fix=fix).of(proof.CHECK), *findings]


def verdict(findings: list[Finding], enough_coverage: bool) -> str:
    if any(finding.status == "fail" for finding in findings):
        return "fail"
    # Only an error that is confined to some nodes can be made up for by the others.
    cluster_wide = any(finding.status == "error" and not finding.nodes for finding in findings)
    return "pass" if _proves_something(findings) and enough_coverage and not cluster_wide else "incomplete"

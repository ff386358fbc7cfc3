"""report.json: the whole result of a run."""

from ...module_utils.base.hostlist import fold
from ...module_utils.base.masking import masked
from ...module_utils.contracts.job import TAG
from ...module_utils.contracts.typed import Json
from ..core.finding import Finding
from ..core.saved import Header
from ..schedulers.cluster import Cluster
from ..schedulers.observation import opened
from .judge import judge
from .run import Run
from .settings import LEVELS, SUITES
from .suites.load.jobs import LOAD


def entry(finding: Finding) -> Json:
    fields = {name: value for name, value in vars(finding).items() if name not in ("data", "metrics")}
    if finding.metrics:
        fields["metrics"] = [metric._asdict() for metric in finding.metrics]
    return {**fields, "nodes": list(finding.nodes), "evidence": list(finding.evidence), **finding.data}


def _masked_entry(finding: Finding) -> Json:
    """A run that version 0.2.0 saved can hold what hosts now mask themselves."""
    found = entry(finding)
    return found | {name: masked(found[name]) for name in ("summary", "evidence", "fix", "reproduce")}


def about(header: Header, cluster: Cluster) -> Json:
    return {
        "id": TAG + header["id"],
        "started": header["started"],
        "cluster": cluster.name,
        "scheduler": cluster.scheduler,
        "version": cluster.release,
        "submit_host": cluster.submit_host,
        "user": cluster.user,
    }


def build(runs: list[Run]) -> Json:
    """Of one validation, or of several slices as one."""
    judgement, first = judge(*runs), next((run for run in runs if run.cluster.name), runs[0])
    settled: dict[str, list[str]] = {}
    for run in runs:
        for done, nodes in run.observed.get("settled", {}).items():
            settled.setdefault(done, []).extend(nodes)
    return {
        "verdict": judgement.verdict,
        "run": {
            **about(first.header, first.cluster),
            "kind": "validate",
            "level": min((run.settings.level for run in runs), key=LEVELS.index),
            "suites": [suite for suite in SUITES if any(suite in run.settings.suites for run in runs)],
            "nodes": fold(node.name for run in runs for node in run.nodes),
            "simulated": fold(node.name for run in runs for node in run.nodes if node.simulated),
            "jobs": sum(map(_jobs, runs)),
            "commands": sum(run.observed.get("requests", 0) for run in runs),
            **settled,
        },
        "coverage": judgement.coverage,
        "findings": [_masked_entry(finding) for finding in judgement.findings],
        "load": [job for run in runs for job in _load(run)],
    }


def _jobs(run: Run) -> int:
    in_cases = (job.get("id") for case in run.cases for job in case["jobs"])
    return sum(bool(job.id) for job in run.jobs) + sum(map(bool, in_cases))


def _load(run: Run) -> list[Json]:
    """Which devices each job of suite `load` held, and when, in seconds from the first submission."""
    jobs = [job for job in run.ran(LOAD) if job.granted]
    zero = min((job.submitted for job in jobs), default=0)
    return [
        {
            "job": job.id,
            **{moment: round(getattr(job, moment) - zero, 2) for moment in ("submitted", "started", "ended")},
            "devices": {node: opened(task) for node in job.placements for task in job.tasks(node)[:1]},
        }
        for job in sorted(jobs, key=lambda job: job.started)
    ]

"""report.json: the whole result of a run."""

from dataclasses import replace
from typing import cast

from ...module_utils.base.hostlist import fold
from ...module_utils.base.masking import mask
from ...module_utils.contracts.job import TAG
from ..core.finding import Finding
from ..core.report import NODE_ACTIONS, FindingEntry, LoadJob, Report, RunEntry
from ..core.saved import Header
from ..schedulers.cluster import Cluster
from ..schedulers.observation import opened
from .judge import judge
from .not_tested import not_tested
from .run import Run
from .settings import LEVELS, SUITES
from .suites.load.jobs import LOAD


def entry(finding: Finding) -> FindingEntry:
    result: FindingEntry = {
        "status": finding.status,
        "summary": finding.summary,
        "nodes": list(finding.nodes),
        "evidence": list(finding.evidence),
        "fix": finding.fix,
        "reproduce": finding.reproduce,
        "check": finding.check,
        "caused_by": finding.caused_by,
    }
    if finding.metrics:
        result["metrics"] = [
            {"name": name, "value": value, "unit": unit, "node": node} for name, value, unit, node in finding.metrics
        ]
    result.update(cast(FindingEntry, finding.data))
    return result


def _masked(finding: Finding) -> Finding:
    """A site's own check can say anything, and a run that version 0.2.0 saved can hold what hosts now mask."""
    return replace(
        finding,
        summary=mask(finding.summary),
        evidence=[mask(line) for line in finding.evidence],
        fix=mask(finding.fix),
        reproduce=mask(finding.reproduce),
        metrics=[metric._replace(name=mask(metric.name), unit=mask(metric.unit)) for metric in finding.metrics],
    )


def about(header: Header, cluster: Cluster) -> RunEntry:
    return {
        "id": TAG + header["id"],
        "started": header["started"],
        "cluster": cluster.name,
        "scheduler": cluster.scheduler,
        "version": cluster.release,
        "submit_host": cluster.submit_host,
        "user": cluster.user,
    }


def build(runs: list[Run]) -> Report:
    """Of one validation, or of several slices as one."""
    judgement = judge(*runs)
    return {
        "verdict": judgement.verdict,
        "run": {**_run_entry(runs), "not_tested": not_tested(runs, judgement.findings)},
        "coverage": judgement.coverage,
        "findings": [entry(_masked(finding)) for finding in judgement.findings],
        "load": [job for run in runs for job in _load(run)],
    }


def _run_entry(runs: list[Run]) -> RunEntry:
    first = next((run for run in runs if run.cluster.name), runs[0])
    result: RunEntry = {
        **about(first.header, first.cluster),
        "kind": "validate",
        "level": min((run.settings.level for run in runs), key=LEVELS.index),
        "suites": [suite for suite in SUITES if any(suite in run.settings.suites for run in runs)],
        "nodes": fold(node.name for run in runs for node in run.nodes),
        "simulated": fold(node.name for run in runs for node in run.nodes if node.simulated),
        "jobs": sum(map(_jobs, runs)),
        "commands": sum(run.observed.get("requests", 0) for run in runs),
    }
    for run in runs:
        settled = run.observed.get("settled", {})
        for action in NODE_ACTIONS:
            if action in settled:
                result.setdefault(action, []).extend(settled[action])
    return result


def _jobs(run: Run) -> int:
    in_cases = (job.get("id") for case in run.cases for job in case["jobs"])
    return sum(bool(job.id) for job in run.jobs) + sum(map(bool, in_cases))


def _load(run: Run) -> list[LoadJob]:
    jobs = [job for job in run.ran(LOAD) if job.granted]
    zero = min((job.submitted for job in jobs), default=0)
    return [
        {
            "job": job.id,
            "submitted": round(job.submitted - zero, 2),
            "started": round(job.started - zero, 2),
            "ended": round(job.ended - zero, 2),
            "devices": {node: opened(task) for node in job.placements for task in job.tasks(node)[:1]},
        }
        for job in sorted(jobs, key=lambda job: job.started)
    ]

"""report.json: the whole result of a run."""

from dataclasses import asdict

from ...module_utils.command import Json
from ...module_utils.hostlist import fold
from ..judge import judge
from ..model.run import Run


def build(run: Run) -> Json:
    judgement, cluster = judge(run), run.cluster
    return {
        "verdict": judgement.verdict,
        "run": {
            "id": run.tag,
            "started": run.header["started"],
            "level": run.settings.level,
            "suites": run.settings.suites,
            "cluster": cluster.name,
            "scheduler": cluster.scheduler,
            "version": cluster.release,
            "submit_host": cluster.submit_host,
            "user": cluster.user,
            "nodes": fold(node.name for node in run.nodes),
            "simulated": fold(node.name for node in run.nodes if node.simulated),
            "jobs": sum(bool(job.id) for job in run.jobs)
            + sum(bool(job["id"]) for case in run.observed.get("cases", ()) for job in case["jobs"]),
            "commands": run.observed.get("requests", 0),
            **run.observed.get("settled", {}),
        },
        "coverage": {**judgement.coverage, "minimum": run.settings.min_coverage},
        "findings": [asdict(finding) for finding in judgement.findings],
    }

"""The jobs that a run set out to do, and what is missing of them."""

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils.command import Json
from ..saved import PlannedJob
from .observation import Observation


class Gap(NamedTuple):
    nodes: list[str]
    evidence: str


def plan_of(observed: Json, jobs: list[Observation]) -> list[PlannedJob]:
    """Version 0.2.0 saved only the number of its jobs. Its plan is rebuilt from those that have a result."""
    if "plan" in observed:
        return list(observed["plan"])
    for position, job in enumerate(jobs):
        job.number = str(position)
    return [
        {
            "number": job.number,
            "suite": job.suite,
            "name": job.name,
            "nodes": job.nodes,
            "on_each": job.suite not in ("load", "limits"),
            "steps": _steps_of_version_0_2(job),
        }
        for job in jobs
    ]


def _steps_of_version_0_2(job: Observation) -> dict[str, int]:
    steps = {}
    if job.suite in ("survey", "load", "site") or job.name in ("one", "none", "sweep", "near", "share"):
        steps["job"] = 1
    if (job.suite, job.name) == ("gpu", "sweep") and job.gpus is None:
        steps["none"] = 1
        if job.expect.get("tasks") != 1:
            steps["tasks"] = job.expect.get("tasks", 1)
    if job.suite == "sharing" and job.name == "share" and job.expect.get("kind") == "mps":
        steps["card"] = 1
    return steps


def gaps(planned: PlannedJob, results: list[Observation]) -> Iterator[Gap]:
    """A job for many nodes has several results if it was split."""
    title = f"job {planned['name']} of suite {planned['suite']}"
    answered = {
        node for job in results if (job.suite, job.name) == (planned["suite"], planned["name"]) for node in job.nodes
    }
    missing = [node for node in planned["nodes"] if node not in answered]
    if not answered or (missing and planned["on_each"]):
        yield Gap(missing, f"{title} has no result")
    for job in results:
        if not job.granted or not planned["steps"]:
            continue
        unplaced = [node for node in job.nodes if node not in job.placements]
        if not job.placements or (unplaced and planned["on_each"]):
            yield Gap(unplaced, f"{title} has no record of what it was given")
        for step, tasks in planned["steps"].items():
            if step not in job.steps or job.steps[step]["each"] != tasks:
                yield Gap(job.nodes, f"{title} has no result of its step {step}")

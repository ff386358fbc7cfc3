"""What is missing of a job that the run set out to do."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ....schedulers.observation import Observation
from ...observations import PlannedJob


class Gap(NamedTuple):
    nodes: list[str]
    evidence: str


def gaps(planned: PlannedJob, results: list[Observation[Any]]) -> Iterator[Gap]:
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

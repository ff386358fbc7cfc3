"""Read what version 0.2.0 saved as today's types. Only here does the meaning of a result follow from its words."""

import re
from typing import Any

from ...module_utils.contracts.job import ALLOCATE, BATCH, BLOCKED, HELD, OVER_LIMIT
from ...module_utils.contracts.typed import Json
from ..schedulers.observation import Observation
from .observations import PlannedJob

# The checks that its jobs were planned for. Later runs save this list.
_JOB_CHECKS = """
    gpu.isolation gpu.opened gpu.tasks gpu.environment gpu.compute gpu.batch gpu.request gpu.types gpu.scheduled
    binding.locality binding.placement binding.affinity sharing.share sharing.enforced sharing.capacity limits.own
    limits.temporary load.count load.exclusive load.contention load.released provisioning.requests provisioning.cases
    site.command run.jobs
"""
# The SUITE/NAME of every job that version 0.2.0 made. The plan of such a run is rebuilt from its results, so a job
# with any other name must count as damaged: nothing else would show that the real one is missing.
_JOBS = re.compile(
    r"survey/survey|gpu/(one|none|sweep|held|type|batch|extra)|binding/(near|[nem]\d\d)"
    r"|sharing/(share|others|fitting|extra)|limits/(at|over)|load/load|site/.+"
)
_MODES = {
    ("gpu", "batch"): BATCH,
    ("gpu", "held"): HELD,
    ("gpu", "extra"): BLOCKED,
    ("sharing", "extra"): BLOCKED,
    ("limits", "over"): OVER_LIMIT,
}
# The probe had these four measurements, each under a key of the task.
_MEASUREMENTS = {
    "computed": "cuda.compute",
    "multiprocessors": "cuda.multiprocessors",
    "snapshot": "host.snapshot",
    "command": "program.run",
}


def upgraded(observed: Json) -> Json:
    """Without its jobs, which `upgraded_job` takes one by one."""
    found = {"job_checks": _JOB_CHECKS.split(), **observed}
    if "problems" in observed:
        found["problems"] = [{"ended_run": one["what"] == "the jobs", **one} for one in observed["problems"]]
    if "lingering" in observed:
        found["lingering"] = [{"suite": one.get("batch", ""), **one} for one in observed["lingering"]]
    return found


def upgraded_job(job: Json) -> Json:
    if "mode" in job:
        return job
    if not _JOBS.fullmatch(f"{job['suite']}/{job['name']}"):
        raise ValueError("its suite or its name is unknown")
    steps = {name: {**step, "tasks": [_task(task) for task in step["tasks"]]} for name, step in job["steps"].items()}
    return {
        "mode": _MODES.get((job["suite"], job["name"]), ALLOCATE),
        "number": "",
        "optional": job["expect"].get("optional", False),
        "judged": job["expect"].get("judged", False),
        "stands_for": job["expect"].get("stands_for", ""),
        "crowded_out": job["reason"] == "other jobs kept using the node",
        **job,
        "steps": steps,
    }


def _task(task: Json) -> Json:
    measured = {name: task[key] for key, name in _MEASUREMENTS.items() if key in task}
    if program := measured.get("program.run"):
        started = program["rc"] is not None or "could not start" not in program["output"]
        measured["program.run"] = {**program, "started": started}
    return {"measured": measured, **task}


def plan_from(jobs: list[Observation[Any]]) -> list[PlannedJob]:
    """For a run that saved only the number of its jobs. It also numbers those that have a result."""
    for position, job in enumerate(jobs):
        job.number = str(position)
    return [
        {
            "number": job.number,
            "suite": job.suite,
            "name": job.name,
            "nodes": job.nodes,
            "on_each": job.suite not in ("load", "limits"),
            "steps": _steps(job),
        }
        for job in jobs
    ]


def _steps(job: Observation[Any]) -> dict[str, int]:
    steps = {}
    if job.suite in ("survey", "load", "site") or job.name in ("one", "none", "sweep", "near", "share"):
        steps["job"] = 1
    if (job.suite, job.name) == ("gpu", "sweep") and not job.gpus:
        steps["none"] = 1
        if job.expect.get("tasks") != 1:
            steps["tasks"] = job.expect.get("tasks", 1)
    if job.suite == "sharing" and job.name == "share" and job.expect.get("kind") == "mps":
        steps["card"] = 1
    return steps

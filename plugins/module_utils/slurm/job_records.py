"""Whether the jobs of a run reach the accounting database."""

import time
from typing import Callable, Dict, List

from ..contracts.results import JobResult
from .client import Client

PATIENCE = 30  # seconds from a job's end; slurmctld sends records in batches


def look_up(client: Client, jobs: List[JobResult], pause: Callable[[float], None]) -> None:
    """Add to each job the TRES that sacct shows for it."""
    interval = 0.25
    while jobs:
        give_up = time.monotonic() > max(job["ended"] for job in jobs) + PATIENCE
        found = _allocated(client, [job["id"] for job in jobs])
        for job in jobs:
            job["accounted"] = found.get(job["id"], "")
        jobs = [] if give_up else [job for job in jobs if not job["accounted"]]
        if jobs:
            pause(interval)
            interval = min(2 * interval, 2)


def _allocated(client: Client, ids: List[str]) -> Dict[str, str]:
    # A job id can be reused, and the start time keeps an old job from answering for ours.
    argv = ["sacct", "-nPX", f"--jobs={','.join(ids)}", "--starttime=now-1days", "--format=JobIDRaw,AllocTRES"]
    return dict(line.partition("|")[::2] for line in client.submit(*argv).checked().splitlines())

"""Run one provisioning case, and write down what PBS did."""

import glob
import os
import re
import time
from typing import Dict, List

from ..contracts.provisioning import RUNNING, Case, CaseJobResult, CaseResult
from . import changes
from .queue import Queue

# How long a job that should run may be told no. Just after another has gone, the scheduler can be a cycle behind.
PATIENCE = 15
_ABOUT = re.compile(r"(?i)provision|stand-in")


class Log:
    """The server's log from now on. Reading it costs the server nothing."""

    def __init__(self, folder: str) -> None:
        self._pattern = f"{glob.escape(folder)}/[0-9]*"
        self._sizes = {path: os.path.getsize(path) for path in glob.glob(self._pattern)}
        self._lines: List[str] = []

    def lines(self) -> List[str]:
        for path in sorted(glob.glob(self._pattern))[-2:]:
            with open(path, "rb") as file:
                file.seek(self._sizes.get(path, 0))
                new = file.read().rpartition(b"\n")
            self._sizes[path] = self._sizes.get(path, 0) + len(new[0] + new[1])
            self._lines += [
                line.split(";", 4)[-1] for line in new[0].decode("utf-8", "replace").splitlines() if _ABOUT.search(line)
            ]
        return self._lines


def run(queue: Queue, case: Case) -> CaseResult:
    client = queue.client
    log = Log(client.home("server_logs"))
    client.qmgr(case["before"])
    jobs: List[CaseJobResult] = []
    stuck = False
    for job in case["jobs"]:
        submission = queue.submit(job["options"], case["minutes"], "#!/bin/sh\nsleep 600\n")
        seen: CaseJobResult = {"id": submission.id, "request": submission.request, "reason": submission.reason}
        if submission.id:
            found = _follow(queue, submission.id, job["until"], case["seconds"], log)
            for key in ("job_state", "substate", "comment", "exec_vnode"):
                if key in found:
                    seen[key] = found[key]
        jobs.append(seen)
        if job["until"] == "running" and seen.get("substate") != RUNNING:
            stuck = True
    nodes = client.listing("pbsnodes", "-v", *case["nodes"]) if case["nodes"] else {}
    # Together, so that one of them cannot start as another goes.
    queue.delete([job["id"] for job in jobs if job["id"]])
    client.qmgr(case["after"])
    if any(job["until"] == "requeued" for job in case["jobs"]):
        changes.revive(client, case["nodes"])
    ours = re.compile(
        "|".join(
            rf"\b{re.escape(name)}\b" for name in (queue.tag, *case["nodes"], *(job["id"] for job in jobs if job["id"]))
        )
    )
    return {
        "name": case["name"],
        "expect": case["expect"],
        "jobs": jobs,
        "nodes": {
            name: {key: node.get(key, "") for key in ("state", "current_aoe", "comment")}
            for name, node in nodes.items()
        },
        "log": [line for line in log.lines() if ours.search(line)],
        "stuck": stuck,
    }


def _follow(queue: Queue, job: str, until: str, seconds: int, log: Log) -> Dict[str, str]:
    begun = time.monotonic()
    while True:
        # Before the job, so that the job is seen as it was after the failure.
        failed = any(f"job {job} failed" in line for line in log.lines())
        found, waited = queue.attributes(job, time.monotonic()), time.monotonic() - begun
        refused = found.get("job_state") == "Q" and found.get("comment", "").startswith(
            ("Not Running", "Can Never Run")
        )
        if (
            until == "submitted"
            or found.get("substate") == RUNNING
            or found.get("job_state", "H") == "H"
            or failed
            or (refused and (until == "queued" or waited > PATIENCE))
            or waited > seconds
        ):
            return found
        queue.pause(min(0.25 + waited / 30, 5))

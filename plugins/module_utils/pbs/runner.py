"""Run the probe in PBS jobs.

PBS returns a job's output by copying a file, which needs a shared file system or ssh keys. So each task calls the
submit host instead, as `qsub -I` does, and its job ends when the call does.
"""

import base64
import re
import secrets
import shlex
import socket
import time
from contextlib import ExitStack, suppress
from typing import Dict, List, Set

from ..command import Json
from ..hostlist import fold
from ..interrupt import until
from ..job import BLOCKED, GRANTED, LOST, REJECTED, WAITING, Job
from ..node import bundle, probe
from ..runner import Runner
from . import provisioning
from .queue import Queue

MAX_REPORT = 64 * 1024 * 1024


def gpus_by_node(exec_vnode: str) -> Dict[str, int]:
    found: Dict[str, int] = {}
    for chunk in re.findall(r"[^()+]+", exec_vnode):
        name, gpus = chunk.partition(":")[0], re.search(r":ngpus=(\d+)", chunk)
        found[name] = found.get(name, 0) + (int(gpus[1]) if gpus else 0)
    return found


class PbsRunner(Runner):
    def __init__(self, queue: Queue, deadline: int) -> None:
        super().__init__(deadline, queue.stop, {})
        self.queue = queue
        self.found["cases"] = []

    def run(self, batch: Json) -> None:
        if "cases" not in batch:
            super().run(batch)
            return
        self.title, self.total = batch["title"], len(batch["cases"])
        for self.done, case in enumerate(batch["cases"]):
            self.found["cases"].append(provisioning.run(self.queue, case))
            # The node is then in no state for the other cases, which would only fail in its wake.
            if self.found["cases"][-1]["stuck"]:
                break

    def release(self, jobs: Set[str]) -> None:
        self.queue.delete(sorted(jobs))

    def outlasting(self, seconds: float) -> List[Json]:
        def left() -> Json:
            self.queue.pause(0)
            return self.queue.client.jobs(sorted(self.queue.ours))

        until(lambda: not left(), seconds)
        found, self.queue.ours = left(), set()
        return [
            {"id": job, "state": one["job_state"], "nodes": fold(gpus_by_node(one.get("exec_vnode", "")))}
            for job, one in found.items()
        ]

    def attempt(self, job: Job, held: Set[str]) -> Json:
        # One chunk for each node. `flags` has what each asks for, or one entry for all.
        chunks = [f"1:ncpus=1{job.flags[at % len(job.flags)]}:vnode={node}" for at, node in enumerate(job.nodes)]
        token, submitted = secrets.token_hex(16), time.monotonic()
        with socket.socket() as listener, ExitStack() as calls:
            listener.bind(("", 0))
            listener.listen(len(job.nodes))
            listener.settimeout(0.25)
            script = self._script(job, [socket.gethostname(), listener.getsockname()[1], token])
            seen = self.queue.submit(
                ["-q", job.lane["partition"], "-l", f"select={'+'.join(chunks)}"], job.minutes, script
            )
            seen.update(
                nodes=job.nodes,
                submitted=submitted,
                started=submitted,
                queued=True,
                record="",
                steps={},
                outcome=REJECTED,
            )
            if seen["id"]:
                self._follow(job, seen, listener, calls, token)
            if seen["outcome"] == GRANTED:
                self.queue.pause(job.steps[0].get("hold", 0))
            seen["ended"] = time.monotonic()
        if seen["id"] and (seen["outcome"] != GRANTED or seen["steps"]["job"]["error"]):
            self.queue.delete([seen["id"]])
        return seen

    def _script(self, job: Job, call: "list[object]") -> str:
        scripts = [bundle.script({**job.steps[0]["probe"], "node": node, "call": call}) for node in job.nodes]
        # An argument goes through the execjob_launch hooks, which keep only its first line.
        lines = (f"echo {base64.b64encode(script.encode()).decode()} | base64 -d | /bin/sh" for script in scripts)
        pbsdsh = f"{self.queue.client.folder}/pbsdsh"
        others = (f"{pbsdsh} -n {at} -- /bin/sh -c '{line}' &\n" for at, line in enumerate(lines) if at)
        return f"#!/bin/sh\n{''.join(others)}/bin/sh -c {shlex.quote(scripts[0])}\nwait\n"

    def _follow(self, job: Job, seen: Json, listener: socket.socket, calls: ExitStack, token: str) -> None:
        tasks: List[Json] = []
        found: Dict[str, str] = {}
        running_since = 0.0
        while len(tasks) < len(job.nodes):
            self.queue.pause(0)
            with suppress(OSError):
                tasks += _report(calls.enter_context(listener.accept()[0]), token)
                seen["started"] = time.monotonic()
                continue
            now = time.monotonic()
            found = self.queue.look(
                seen["id"], max(seen["submitted"] + 0.2, now - min(0.5 + (now - seen["submitted"]) / 10, 5))
            )
            running_since = (running_since or now) if found.get("job_state") in ("R", "E") else 0
            self.waiting[seen["id"]] = seen["reason"] = "" if running_since else found.get("comment", "")
            if self._over(job, seen, found, running_since):
                break
        self.waiting.pop(seen["id"], None)
        found = self.queue.look(seen["id"], time.monotonic()) if tasks else found
        if tasks or running_since:
            self.started()
            error = "" if len(tasks) == len(job.nodes) else f"not every task called back to {socket.gethostname()}"
            seen.update(outcome=GRANTED, reason="", gpus=gpus_by_node(found.get("exec_vnode", "")))
            seen["steps"] = {"job": {"tasks": tasks, "each": 1, "error": error}}
        elif found.get("job_state") == "Q":
            seen["outcome"] = WAITING
        else:
            seen.update(outcome=LOST, reason=found.get("comment") or f"job {seen['id']} ended without calling back")

    def _over(self, job: Job, seen: Json, found: Dict[str, str], running_since: float) -> bool:
        if running_since:
            return time.monotonic() - running_since > int(job.steps[0]["probe"].get("seconds", 0)) + 60
        if (
            found.get("job_state") != "Q"
            or seen["reason"].startswith("Can Never Run")
            or (job.mode == BLOCKED and seen["reason"])
        ):
            return True
        if time.monotonic() - seen["submitted"] > 5 and self.queue.taken_out(5).keys() & set(job.nodes):
            return True
        return self.out_of_time(job.nodes) or self.waited_enough(job.nodes, seen["submitted"], job.divisible)


def _report(call: socket.socket, token: str) -> List[Json]:
    """Anybody can call, so a report counts only with the job's own token."""
    call.settimeout(10)
    with call.makefile("rb") as stream:
        if stream.readline(100).strip() != token.encode():
            return []
        return probe.decode(stream.read(MAX_REPORT).decode("ascii", "replace"))

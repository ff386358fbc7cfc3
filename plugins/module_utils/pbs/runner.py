"""Run the probe in PBS jobs.

PBS returns a job's output by copying a file, which needs a shared file system or ssh keys. So each task calls the
submit host instead, as `qsub -I` does, and its job ends when the call does.
"""

import base64
import re
import secrets
import socket
import time
from contextlib import ExitStack
from typing import Dict, List, Set

from ..base.hostlist import fold
from ..base.waiting import until
from ..contracts.cluster_state import Objects
from ..contracts.job import Batch, Job, Step
from ..contracts.results import GRANTED, LOST, REJECTED, WAITING, Attempt, Lingering, Task
from ..jobs.runner import Runner
from ..node import bundle, framing, probe
from . import job_options, provisioning
from .queue import Queue

MAX_REPORT = 64 * 1024 * 1024
OVERLAP_SECONDS = 2  # jobs that start in one cycle call back up to a second and a half apart


def gpus_by_node(exec_vnode: str) -> Dict[str, int]:
    found: Dict[str, int] = {}
    for chunk in re.findall(r"[^()+]+", exec_vnode):
        name, gpus = chunk.partition(":")[0], re.search(r":ngpus=(\d+)", chunk)
        found[name] = found.get(name, 0) + (int(gpus[1]) if gpus else 0)
    return found


class _Reports:
    """Takes the calls of one job's tasks. Anybody can call, so a report counts only with a token of the job's."""

    def __init__(self, job: Job, connections: ExitStack) -> None:
        self._connections = connections
        self._listener = connections.enter_context(socket.socket())
        self._listener.bind(("", 0))
        self._listener.listen(len(job.nodes))
        self._listener.settimeout(0.25)
        self._tokens = {step.name: secrets.token_hex(16) for step in job.steps}
        self._last_step = job.steps[-1].name
        self._expected = len(job.nodes) * len(job.steps)
        self.tasks: Dict[str, List[Task]] = {step.name: [] for step in job.steps}

    def address(self, step: str) -> probe.CallBack:
        port = self._listener.getsockname()[1]
        return {
            "host": socket.gethostname(),
            "port": port,
            "token": self._tokens[step],
            "stay": step == self._last_step,
        }

    @property
    def complete(self) -> bool:
        return sum(map(len, self.tasks.values())) >= self._expected

    def receive(self) -> bool:
        """Wait a moment for a call, and say whether one came."""
        try:
            connection = self._connections.enter_context(self._listener.accept()[0])
            connection.settimeout(10)
            with connection.makefile("rb") as stream:
                given = stream.readline(100).strip()
                for step, token in self._tokens.items():
                    if given == token.encode():
                        self.tasks[step] += framing.decode(stream.read(MAX_REPORT).decode("ascii", "replace"))
        except OSError:
            return False
        return True


class PbsRunner(Runner):
    def __init__(self, queue: Queue, deadline: int, packed_probe: str) -> None:
        super().__init__(deadline, queue.stop, {})
        self.queue = queue
        self._packed_probe = packed_probe
        self._kept: Dict[str, ExitStack] = {}  # the open connections of each job whose allocation is kept
        self.results["cases"] = []

    def run(self, batch: Batch) -> None:
        if not batch.cases:
            super().run(batch)
            return
        self.title, self.total = batch.title, len(batch.cases)
        for done, case in enumerate(batch.cases):
            self.done = done
            result = provisioning.run(self.queue, case)
            self.results["cases"].append(result)
            # The node is then in no state for the other cases, which would only fail in its wake.
            if result["stuck"]:
                break

    def release(self, jobs: Set[str]) -> None:
        for job in jobs:
            self._kept.pop(job).close()

    def outlasting(self, seconds: float) -> List[Lingering]:
        def left() -> Objects:
            self.queue.pause(0)
            return self.queue.client.jobs(sorted(self.queue.ours))

        until(lambda: not left(), seconds)
        found, self.queue.ours = left(), set()
        return [
            {"id": job, "state": one["job_state"], "nodes": fold(gpus_by_node(one.get("exec_vnode", "")))}
            for job, one in found.items()
        ]

    def attempt(self, job: Job, kept: Set[str]) -> Attempt:
        if not job.steps:
            # The job lasts for as long as its probe stays, so it needs one.
            job = job._replace(steps=[Step()])
        submitted = time.monotonic()
        with ExitStack() as connections:
            reports = _Reports(job, connections)
            submission = self.queue.submit(job_options.of_job(job), job.minutes, self._script(job, reports))
            seen: Attempt = {
                "nodes": job.nodes,
                "request": submission.request,
                "outcome": REJECTED,
                "id": submission.id,
                "reason": submission.reason,
                "queued": True,
                "record": "",
                "steps": {},
                "submitted": submitted,
                "started": submitted,
                "ended": 0,
            }
            if submission.id:
                self._follow(job, seen, reports)
            if seen["outcome"] == GRANTED and job.overlap:
                self.queue.pause(OVERLAP_SECONDS)
            seen["ended"] = time.monotonic()
            if reports.complete and job.keep:
                kept.add(submission.id)
                self._kept[submission.id] = connections.pop_all()
        if submission.id and not reports.complete:
            self.queue.delete([submission.id])
        return seen

    def _script(self, job: Job, reports: _Reports) -> str:
        """The first node runs its own tasks, and starts the others' through pbsdsh."""
        lines = ["#!/bin/sh"]
        pbsdsh = f"{self.queue.client.folder}/pbsdsh"
        for position, node in reversed(list(enumerate(job.nodes))):
            commands = []
            for step in job.steps:
                options: probe.Options = {
                    "measurements": step.measurements,
                    "node": node,
                    "nodes": job.nodes,
                    "call_back": reports.address(step.name),
                }
                script = bundle.script(self._packed_probe, probe.MODULE, options)
                # An argument goes through the execjob_launch hooks, which keep only its first line.
                command = f"/bin/sh -c 'echo {base64.b64encode(script.encode()).decode()} | base64 -d | /bin/sh'"
                commands.append(f"{pbsdsh} -n {position} -- {command}" if position else command)
            lines.append(f"({'; '.join(commands)}) &")
        return "\n".join([*lines, "wait\n"])

    def _follow(self, job: Job, seen: Attempt, reports: _Reports) -> None:
        """Wait until every task has reported, or until there is no hope of that."""
        found: Dict[str, str] = {}
        running_since = 0.0
        before = time.time() - (time.monotonic() - seen["submitted"])
        while not reports.complete:
            self.queue.pause(0)
            if reports.receive():
                seen["started"] = time.monotonic()
                continue
            now = time.monotonic()
            allowed_age = min(0.5 + (now - seen["submitted"]) / 10, 5)
            found = self.queue.attributes(seen["id"], max(seen["submitted"] + 0.2, now - allowed_age))
            running_since = (running_since or now) if found.get("job_state") in ("R", "E") else 0
            self.waiting[seen["id"]] = seen["reason"] = "" if running_since else found.get("comment", "")
            if self._is_hopeless(job, seen, found, running_since):
                break
        self.waiting.pop(seen["id"], None)
        has_reports = any(reports.tasks.values())
        if has_reports:
            found = self.queue.attributes(seen["id"], time.monotonic())
        if has_reports or running_since:
            self.started()
            seen["outcome"], seen["reason"] = GRANTED, ""
            seen["gpus"] = gpus_by_node(found.get("exec_vnode", ""))
            for step in job.steps:
                tasks = reports.tasks[step.name]
                error = "" if len(tasks) == len(job.nodes) else f"not every task called back to {socket.gethostname()}"
                between = [before, time.time()]
                seen["steps"][step.name] = {"tasks": tasks, "each": step.reports, "error": error, "between": between}
        elif found.get("job_state") == "Q":
            seen["outcome"] = WAITING
        else:
            seen["outcome"] = LOST
            seen["reason"] = found.get("comment") or f"job {seen['id']} ended without calling back"

    def _is_hopeless(self, job: Job, seen: Attempt, found: Dict[str, str], running_since: float) -> bool:
        if running_since:
            return time.monotonic() - running_since > job.minutes * 60
        if found.get("job_state") != "Q" or seen["reason"].startswith("Can Never Run"):
            return True
        if job.should_wait and seen["reason"]:
            return True
        if time.monotonic() - seen["submitted"] > 5 and self.queue.taken_out(5).keys() & set(job.nodes):
            return True
        return self.out_of_time(job.nodes) or self.waited_enough(job.nodes, seen["submitted"], job.divisible)

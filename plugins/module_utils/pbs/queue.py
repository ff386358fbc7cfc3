"""Get jobs into and out of PBS's queue."""

import threading
import time
from contextlib import contextmanager
from typing import Dict, Iterator, List, NamedTuple, Set, Tuple

from ..base.command import quoted
from ..base.interrupt import Abandoned
from ..base.masking import masked_command
from ..contracts.cluster_state import Objects
from .client import Client

# What the judges read of a job. The rest holds its environment.
KEPT = ("job_state", "substate", "comment", "exec_vnode", "run_count", "Hold_Types")
_NO_MAIL_OR_OUTPUT = [
    *("-m", "n", "-j", "oe"),
    # With any other host name, the mom would try for minutes to copy the output there.
    *("-o", "localhost:/dev/null", "-e", "localhost:/dev/null"),
]


class Submission(NamedTuple):
    id: str  # empty if qsub refused the job
    request: str
    reason: str  # for the refusal


class Queue:
    def __init__(self, client: Client, tag: str, options: List[str]) -> None:
        self.client, self.tag, self.options = client, tag, options
        self.stop = threading.Event()
        self.ours: Set[str] = set()
        self._lock = threading.Lock()
        self._polled: Tuple[float, Objects] = (0, {})
        self._out: Tuple[float, Dict[str, str]] = (0, {})

    def pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Abandoned

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The run may have been stopped while this thread waited."""
        with self._lock:
            self.pause(0)
            yield

    def submit(self, options: List[str], minutes: int, script: str) -> Submission:
        """preempt_targets=NONE keeps a job from preempting, whatever its queue."""
        request = [*options, "-l", f"walltime={minutes}:00", "-l", "preempt_targets=NONE"]
        own = ["-N", self.tag, "-S", "/bin/sh", *_NO_MAIL_OR_OUTPUT]
        with self._turn():
            # -f: otherwise qsub leaves a process behind to serve the next call.
            done = self.client.submit("qsub", "-f", *self.options, *own, *request, stdin=script)
            job = done.out.strip() if done.rc == 0 else ""
            self.ours |= {job} - {""}
        return Submission(job, quoted(masked_command(request)), "" if job else " ".join(done.err.split())[:400])

    def attributes(self, job: str, newer_than: float) -> Dict[str, str]:
        """Nothing for a job that has gone. One qstat serves every thread that asks."""
        with self._turn():
            if self._polled[0] < newer_than:
                self._polled = (time.monotonic(), self.client.jobs(sorted(self.ours)))
            return {key: value for key, value in self._polled[1].get(job, {}).items() if key in KEPT}

    def taken_out(self, age: float) -> Dict[str, str]:
        """The comment, or else the state, of each vnode that is offline or down, as of at most `age` seconds ago."""
        with self._turn():
            if time.monotonic() - self._out[0] > age:
                rows = (line.split(None, 2) for line in self.client.run("pbsnodes", "-l").checked().splitlines())
                self._out = (time.monotonic(), {row[0]: row[-1].strip() for row in rows if row})
            return self._out[1]

    def delete(self, jobs: List[str]) -> None:
        if jobs:
            self.client.run("qdel", "-W", "force", *jobs)
            with self._lock:
                self.ours -= set(jobs)

"""Get jobs into and out of Slurm's queue: at once where Slurm allows it, otherwise by waiting."""

import os
import re
import select
import subprocess
import threading
import time
from typing import Callable, Dict, List, NamedTuple, Set, Tuple

from ..base import command
from ..base.interrupt import Abandoned
from ..contracts.results import GRANTED, LOST, REJECTED, WAITING
from ..jobs.runner import MAX_QUEUED
from .client import Client

# Pending reasons that say only that Slurm has not looked at the job itself.
NO_REASON_YET = re.compile(r"$|None|Priority|Nodes required for job")
# What salloc says when only the word "immediate" stands in the way.
_NOT_NOW = re.compile(
    r"busy|[Ii]mmediate|deferred|not available \(down|violates accounting/QOS policy|try again|reserv"
)
_PREAMBLE = re.compile(r"^\w+: (error: )?(Job submit/allocate failed: |Batch job submission failed: )?")
_JOB_ID = re.compile(r"(?:Pending|Granted) job allocation (\d+)")


class Answer(NamedTuple):
    outcome: str
    id: str = ""
    reason: str = ""
    queued: bool = False


def message(stderr: str) -> str:
    lines = (_PREAMBLE.sub("", line).strip() for line in stderr.splitlines())
    return "; ".join(line for line in lines if line and not _JOB_ID.search(line))[-500:]


class Queue:
    def __init__(self, client: Client, tag: str, options: List[str], stop: threading.Event, deadline: int) -> None:
        self.patience = max(300, deadline)  # seconds for a granted job to become ready
        self.client = client
        self.tag = tag
        self.stop = stop
        self.waiting: Dict[str, str] = {}  # our pending jobs, and why they wait
        # The site's options come first, so that they cannot move a job out of the partition and QOS found safe.
        self._common = [*options, f"--job-name={tag}", "--chdir=/"]
        self._submitting = threading.Lock()  # jobs enter the queue one at a time, in the order planned
        self._room = threading.BoundedSemaphore(MAX_QUEUED)
        self._released: Set[str] = set()
        self._polling = threading.Lock()
        self._polled: Tuple[float, Dict[str, List[str]]] = (0, {})

    def pause(self, seconds: float) -> None:
        if self.stop.wait(seconds):
            raise Abandoned

    def jobs(self, newer_than: float) -> Dict[str, List[str]]:
        """The state and reason of each of our unfinished jobs. One squeue serves every thread that asks."""
        with self._polling:
            self.pause(0)
            if self._polled[0] < newer_than:
                asked = time.monotonic()
                listing = self.client.submit("squeue", "--all", "-h", "--me", f"--name={self.tag}", "-o", "%i|%T|%r")
                rows = [line.split("|", 2) for line in listing.checked().splitlines()]
                self._polled = (asked, {row[0]: row[1:] for row in rows})
            return self._polled[1]

    def now(self, request: List[str]) -> Answer:
        """Much faster than queueing, but refused as soon as any job waits ahead. It cannot have a --deadline."""
        with self._submitting:
            self.pause(0)
            # Slurm answers at once; what takes time is a site's prolog.
            process = self.client.start("salloc", "--no-shell", "--immediate", *self._common, *request)
            said = self._read_until_known(process)
        said += self._read_rest(process, self.patience)
        found = _JOB_ID.search(said)
        if found:
            return Answer(GRANTED, found[1]) if process.poll() == 0 else self._lost(found[1], said)
        return Answer(WAITING if _NOT_NOW.search(said) else REJECTED, reason=message(said))

    def glance(self, request: List[str]) -> Answer:
        """Queue the request just long enough to read its reason. With a --deadline, that takes a scheduling pass."""
        return self._enqueue([*self._common, *request], lambda _: True)

    def wait(self, request: List[str], deadline: int, enough: Callable[[str], bool]) -> Answer:
        """Queue the request until it is granted, or until `enough` says so of its pending reason."""
        return self._enqueue([*self._queued(deadline), *request], enough)

    def _enqueue(self, request: List[str], enough: Callable[[str], bool]) -> Answer:
        with self._room:
            with self._submitting:
                self.pause(0)
                process = self.client.start("salloc", "--no-shell", *request)
                said = self._read_until_known(process)
            found = _JOB_ID.search(said)
            if not found:
                return Answer(REJECTED, reason=message(said + self._read_rest(process, 5)))
            try:
                reason = self.watch(found[1], lambda seconds: self._ended(process, seconds), enough)
            finally:
                if process.poll() is None:
                    command.kill(process)
            if process.wait() == 0:
                return Answer(GRANTED, found[1], reason, queued=True)
            if process.returncode < 0:
                return Answer(WAITING, found[1], reason, queued=True)
            return self._lost(found[1], said + self._read_rest(process, 5))

    def batch(self, request: List[str], deadline: int, script: str) -> Answer:
        flags = ["--parsable", "--no-requeue", "--output=/dev/null", "--error=/dev/null"]
        with self._submitting:
            self.pause(0)
            done = self.client.submit("sbatch", *self._queued(deadline), *flags, *request, stdin=script)
        found = re.search(r"(?m)^(\d+)", done.out)
        return Answer(WAITING, found[1], queued=True) if found else Answer(REJECTED, reason=message(done.err))

    def watch(self, job: str, ended: Callable[[float], bool], enough: Callable[[str], bool]) -> str:
        """Poll, ever more slowly, until the job has `ended` or is pending for a reason that is `enough`."""
        reason, begun = "", time.monotonic()
        self.waiting[job], pending_until = reason, begun
        try:
            while True:
                interval = min(0.01 + (time.monotonic() - begun) / 4, 5)
                if ended(interval):
                    return reason
                state, now = self.jobs(max(begun, time.monotonic() - interval)).get(job, ["", ""])
                if state == "PENDING":
                    # Between scheduling passes Slurm can fall back to a reason that says less.
                    reason = self.waiting[job] = reason if now in ("", "None") else now
                    if enough(reason):
                        return reason
                    pending_until = time.monotonic()
                # From 24.11, salloc waits for a prolog that hangs for as long as the job lasts.
                elif time.monotonic() - pending_until > self.patience:
                    return "a prolog or a boot that does not end"
        finally:
            del self.waiting[job]

    def release(self, jobs: Set[str]) -> Set[str]:
        """Cancel the jobs, and return any that do not go. A node that is still completing one refuses the next."""
        if not jobs:
            return set()
        self.client.submit("scancel", "--quiet", *sorted(jobs))
        self._released |= jobs
        return self._see_go(jobs, 10)

    def write_off(self, job: str) -> None:
        """A job on a dead node cannot end, so it is not waited for."""
        self._released.discard(job)

    def outlasting(self, seconds: float) -> Set[str]:
        """The released jobs that are still there after this long."""
        released, self._released = self._released, set()
        return self._see_go(released, seconds)

    def _see_go(self, jobs: Set[str], seconds: float) -> Set[str]:
        end, interval = time.monotonic() + seconds, 0.01
        while True:
            jobs = jobs & self.jobs(time.monotonic()).keys()
            if not jobs or time.monotonic() > end:
                return jobs
            self.pause(interval)
            interval = min(interval * 2, 1)

    def _queued(self, deadline: int) -> List[str]:
        return [*self._common, f"--deadline=now+{deadline}"]

    def _lost(self, job: str, said: str) -> Answer:
        return Answer(LOST, job, message(said) or "salloc gave no answer")

    def _read_until_known(self, process: "subprocess.Popen[str]") -> str:
        """Read salloc's messages until it names the job or ends."""
        return self._read(process, 60, lambda said: bool(_JOB_ID.search(said)) and said.endswith("\n"))

    def _read_rest(self, process: "subprocess.Popen[str]", seconds: float) -> str:
        said = self._read(process, seconds, lambda _: False)
        if not self._ended(process, 1):
            command.kill(process)
        return said

    def _read(self, process: "subprocess.Popen[str]", seconds: float, done: Callable[[str], bool]) -> str:
        if not process.stderr:
            raise AssertionError("command.start gives every process a pipe")
        said, end = "", time.monotonic() + seconds
        stream = select.poll()
        stream.register(process.stderr, select.POLLIN)
        while not done(said) and time.monotonic() < end:
            if stream.poll(100):
                more = os.read(process.stderr.fileno(), 4096)
                if not more:
                    break
                said += more.decode("utf-8", "replace")
            elif self.stop.is_set():
                command.kill(process)
                raise Abandoned
        return said

    def _ended(self, process: "subprocess.Popen[str]", seconds: float) -> bool:
        end = time.monotonic() + seconds
        while process.poll() is None and time.monotonic() < end and not self.stop.is_set():
            time.sleep(min(0.002 + seconds / 50, 0.05))
        return process.poll() is not None

"""Run a plan's jobs and write down what happened. Nothing is judged here.

A plan is a list of batches, run one after another. A batch has sequences, run side by side. A sequence is a list of
jobs, run in order. Each scheduler's runner says how one job is run.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Dict, List, Sequence, Set, TypeVar

from .command import Json
from .job import GRANTED, REJECTED, Job

T = TypeVar("T")

MAX_QUEUED = 64
# One backfill pass comes every 30 s. A job for many nodes that has missed one is split up.
PATIENCE_BEFORE_SPLIT = 40
EPILOG_SECONDS = 120


class Runner:
    def __init__(self, deadline: int, stop: threading.Event, waiting: Dict[str, str]) -> None:
        self.deadline = deadline
        self.stop = stop
        self.waiting = waiting  # our pending jobs, and why they wait
        self.found: Json = {"jobs": [], "lingering": []}  # the second are jobs that were ended and did not go
        self.title = ""
        self.done = self.total = 0
        self.missed: Set[str] = set()  # nodes that were waited for in vain are not waited for again
        self.give_up_at = 0.0
        self._renewed = True
        self._errors: List[Exception] = []

    def attempt(self, job: Job, held: Set[str]) -> Json:
        """Run one job, and return what was seen. A job that is to be held goes into `held`."""
        raise NotImplementedError

    def release(self, jobs: Set[str]) -> None:
        raise NotImplementedError

    def outlasting(self, seconds: float) -> List[Json]:
        """The `id`, `state` and `nodes` of the released jobs that are still there after this long."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """End whatever threads may be waiting for."""

    def too_big(self, seen: Json) -> bool:
        return bool(seen["outcome"] == REJECTED)

    def status(self) -> str:
        reasons = sorted(set(filter(None, list(self.waiting.values()))))
        waiting = f", {len(self.waiting)} waiting ({', '.join(reasons)})" if reasons else ""
        return f"{self.title}: {self.done} of {self.total} jobs done{waiting}" if self.title else ""

    def run(self, batch: Json) -> None:
        sequences = [[Job(**job) for job in sequence] for sequence in batch["sequences"]]
        self.title, self.done, self.total = batch["title"], 0, sum(map(len, sequences))
        # As long as jobs keep starting, the batch goes on. Busy nodes share one deadline, or that could last for days.
        self.give_up_at, self._renewed = time.monotonic() + self.deadline, not batch["busy"]
        self._side_by_side(self._run_sequence, sequences, MAX_QUEUED)
        self.found["lingering"] += [{"batch": self.title, **job} for job in self.outlasting(EPILOG_SECONDS)]

    def started(self) -> None:
        if self._renewed:
            self.give_up_at = max(self.give_up_at, time.monotonic() + self.deadline)

    def out_of_time(self, nodes: List[str]) -> bool:
        return time.monotonic() > self.give_up_at or (bool(nodes) and self.missed.issuperset(nodes))

    def waited_enough(self, nodes: List[str], begun: float, can_move: bool) -> bool:
        if can_move and time.monotonic() - begun > min(PATIENCE_BEFORE_SPLIT, self.deadline / 2):
            return True
        if self.out_of_time([]):
            self.missed.update(nodes)
        return self.out_of_time([])

    def _side_by_side(self, work: Callable[[T], None], items: Sequence[T], most: int) -> None:
        """The first error stops the other threads, or each in turn would wait for a scheduler that has gone."""

        def guarded(item: T) -> None:
            try:
                work(item)
            except Exception as error:
                self._errors.append(error)
                self.stop.set()
                raise

        try:
            with ThreadPoolExecutor(most) as pool:
                list(pool.map(guarded, items))
        finally:
            if self._errors:
                raise self._errors[0]

    def _run_sequence(self, sequence: List[Job]) -> None:
        held: Set[str] = set()
        for job in sequence:
            self._run_job(job, held)
            self.done += 1
        self.release(held)

    def _run_job(self, job: Job, held: Set[str]) -> None:
        seen: Json = {"number": job.number, "suite": job.suite, "name": job.name, "expect": job.expect}
        seen.update(self.attempt(job, held))
        # One busy or broken node must not cost the others their result.
        again = _unanswered(job, seen) if job.divisible else []
        if again:
            seen["nodes"] = [node for node in job.nodes if node not in again]
            size = (len(again) + 1) // 2 if self.too_big(seen) else 1
            parts = [job._replace(nodes=again[at : at + size]) for at in range(0, len(again), size)]
            self._side_by_side(lambda part: self._run_job(part, held), parts, 16)
        if seen["nodes"]:
            self.found["jobs"].append(seen)


def _unanswered(job: Job, seen: Json) -> List[str]:
    answered = set(job.nodes) if seen["outcome"] == GRANTED else set()
    for step in seen["steps"].values():
        answered &= {task["node"] for task in step["tasks"]}
    return [node for node in job.nodes if node not in answered]

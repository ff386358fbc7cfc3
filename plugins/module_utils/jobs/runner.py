"""Run batches of jobs and write down what happened. Each scheduler's runner says how one is run."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Dict, List, Sequence, Set, TypeVar

from ..contracts.job import Batch, Job
from ..contracts.results import GRANTED, REJECTED, Attempt, JobResult, Lingering, Results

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
        self.results: Results = {"jobs": [], "lingering": []}
        self._suite_of: Dict[str, str] = {}  # by job id
        self.title = ""
        self.done = self.total = 0
        self.missed: Set[str] = set()  # nodes that were waited for in vain are not waited for again
        self.give_up_at = 0.0
        self._renewed = True
        self._errors: List[Exception] = []

    def attempt(self, job: Job, kept: Set[str]) -> Attempt:
        """Run one job. If its allocation is to be kept, its id goes into `kept`."""
        raise NotImplementedError

    def release(self, jobs: Set[str]) -> None:
        raise NotImplementedError

    def outlasting(self, seconds: float) -> List[Lingering]:
        """The released jobs that are still there after this long."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """End whatever threads may be waiting for."""

    def given_up(self) -> List[str]:
        """The nodes that get no more jobs, because none could start there."""
        return []

    def too_big(self, seen: Attempt) -> bool:
        """Whether half of the job might run where all of it did not."""
        return seen["outcome"] == REJECTED

    def status(self) -> str:
        reasons = sorted(set(filter(None, list(self.waiting.values()))))
        waiting = f", {len(self.waiting)} waiting ({', '.join(reasons)})" if reasons else ""
        return f"{self.title}: {self.done} of {self.total} jobs done{waiting}" if self.title else ""

    def run(self, batch: Batch) -> None:
        self.title = batch.title
        self.done, self.total = 0, sum(map(len, batch.sequences))
        self.give_up_at = time.monotonic() + self.deadline
        # As long as jobs keep starting, the batch goes on. Busy nodes share one deadline, or that could last for days.
        self._renewed = not batch.busy
        self._side_by_side(self._run_sequence, batch.sequences, MAX_QUEUED)
        for job in self.outlasting(EPILOG_SECONDS):
            self.results["lingering"].append({**job, "suite": self._suite_of.get(job["id"], "")})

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
        kept: Set[str] = set()
        for job in sequence:
            self._run_job(job, kept)
            self.done += 1
        self.release(kept)

    def _run_job(self, job: Job, kept: Set[str]) -> None:
        seen = self.attempt(job, kept)
        self._suite_of[seen["id"]] = job.suite
        # One busy or broken node must not cost the others their result.
        again = _unanswered(job, seen) if job.divisible else []
        if again:
            seen["nodes"] = [node for node in job.nodes if node not in again]
            size = (len(again) + 1) // 2 if self.too_big(seen) else 1
            parts = [job._replace(nodes=again[at : at + size]) for at in range(0, len(again), size)]
            self._side_by_side(lambda part: self._run_job(part, kept), parts, 16)
        if seen["nodes"]:
            self.results["jobs"].append(_result(job, seen))


def _result(job: Job, seen: Attempt) -> JobResult:
    return {
        **seen,
        "suite": job.suite,
        "name": job.name,
        "mode": job.mode,
        "expect": dict(job.expect),
        "number": job.number,
        "optional": job.optional,
        "judged": job.judged,
        "stands_for": job.stands_for,
    }


def _unanswered(job: Job, seen: Attempt) -> List[str]:
    answered = set(job.nodes) if seen["outcome"] == GRANTED else set()
    for step in seen["steps"].values():
        answered &= {task["node"] for task in step["tasks"]}
    return [node for node in job.nodes if node not in answered]

"""One visit to the submit host: make the plan's changes, run its jobs, and undo everything, however it ends."""

import json
import os
from contextlib import suppress
from typing import Any, Callable, Collection, Dict, List, NamedTuple

from ..base.client import Commands
from ..base.digests import restored
from ..base.errors import ClusterError, raised_at, unexpected
from ..base.interrupt import Abandoned, hung_up, supervise
from ..base.masking import HIDDEN, mask, masked
from ..base.waiting import until
from ..contracts.changes import Change, Jobs
from ..contracts.job import Job, Request
from ..contracts.results import CleanedRun, DeadRun, Problem, Results, cut_short
from . import journal, result_spool, turn
from .runner import Runner

Action = Callable[[Any, Any], None]  # takes the scheduler's client, and a Change of the right kind


class ReversibleChange(NamedTuple):
    """A kind of temporary change. Undoing starts from what the cluster says now, so that it is always safe."""

    make: Action
    undo: Action


def cancel(unfinished: Callable[[], Collection[str]], end: Callable[[List[str]], object]) -> None:
    """End jobs until none is left."""

    def gone() -> bool:
        jobs = sorted(unfinished())
        if jobs:
            end(jobs)
        return not jobs

    if not until(gone, 60):
        raise ClusterError(f"jobs {', '.join(sorted(unfinished()))} do not end")


def undo(client: Commands, kinds: Dict[str, ReversibleChange], record: journal.Journal) -> List[str]:
    """Undo every step, last first. The journal is kept if any of them fails."""
    problems = [record.problem] if record.problem else []
    for step in reversed(record.steps):
        try:
            kinds[step["kind"]].undo(client, step)
        except ClusterError as error:
            problems.append(f"{step['what']}: {error}")
    if not problems:
        record.remove()
    return problems


def _left_by(dead: journal.Journal) -> DeadRun:
    return {"run": dead.run, "steps": [dead.problem] if dead.problem else [step["what"] for step in dead.steps]}


def clean_up(client: Commands, kinds: Dict[str, ReversibleChange], cluster: str, check_mode: bool) -> List[CleanedRun]:
    """Undo what dead runs left."""
    return [
        {**_left_by(dead), "problems": [] if check_mode and not dead.problem else undo(client, kinds, dead)}
        for dead in journal.of_dead_runs(cluster)
    ]


def leftovers(cluster: str) -> List[DeadRun]:
    return [_left_by(dead) for dead in journal.of_dead_runs(cluster)]


class Session:
    def __init__(self, client: Commands, kinds: Dict[str, ReversibleChange], runner: Runner, request: Request) -> None:
        self.client = client
        self.kinds = kinds
        self.runner = runner
        self.request = request
        self.problems: List[Problem] = []
        self._shown = ""
        self._interrupted = self._called_off = False

    def run(self, progress: str) -> Results:
        """A module cannot stream, so the controller polls the file `progress`."""
        # "x" refuses a link that somebody planted.
        with open(progress, "xb", buffering=0) as file:
            try:
                os.fchmod(file.fileno(), 0o644)
                left = supervise(self._work, self.runner.stop, lambda: self._tick(progress, file.fileno()))
            finally:
                os.unlink(progress)
        results: Results = {
            **self.runner.results,
            "problems": self.problems,
            "left": left,
            "requests": self.client.requests,
        }
        result_spool.keep(masked(results), progress, wait=hung_up() or self._called_off)
        return results

    def _tick(self, progress: str, descriptor: int) -> None:
        if result_spool.called_off(progress):
            self._called_off = True
            self.runner.stop.set()
        if self.runner.stop.is_set() and not self._interrupted:
            self._interrupted = True
            self.runner.interrupt()
        status = self.runner.status()
        if status != self._shown:
            self._shown = status
            with suppress(OSError):
                os.pwrite(descriptor, mask(status)[:200].ljust(200).encode(), 0)

    def _work(self) -> List[str]:
        record = journal.Journal.create(self.request.tag, self.request.cluster)
        try:
            with turn.alone_on(self.request.cluster, {node for job in self.jobs() for node in job.nodes}):
                self._carry_out(record)
        except ClusterError as error:
            self.problems.append(cut_short(str(error)))
        except Abandoned:
            self.problems.append(cut_short(result_spool.INTERRUPTED))
        except Exception as error:
            # Whatever went wrong, the jobs that did run still have their say.
            self.problems.append(cut_short(f"unexpected {unexpected(error)}, at {raised_at(error)}"))
        finally:
            self.runner.title = ""
            left = undo(self.client, self.kinds, record)
        return left

    def jobs(self) -> List[Job]:
        return [job for batch in self.request.batches for sequence in batch.sequences for job in sequence]

    def _carry_out(self, record: journal.Journal) -> None:
        for step in self.request.changes:
            self._change(record, step)
        jobs: Jobs = {"kind": "jobs", "name": self.request.tag, "what": f"jobs named {self.request.tag}"}
        record.record(jobs)
        for batch in self.request.batches:
            self.runner.run(batch)
        jobs["stuck_nodes"] = self.runner.given_up()
        self.read_cluster_again()

    def _change(self, record: journal.Journal, step: Change) -> None:
        if self.runner.stop.is_set():
            raise Abandoned
        if HIDDEN in json.dumps(step):
            step = restored(step, self.node_notes())
        record.record(step)
        try:
            self.kinds[step["kind"]].make(self.client, step)
        except ClusterError as error:
            self.change_failed(step, error)

    def node_notes(self) -> List[str]:
        """The nodes' reasons or comments as they really are. A step that puts one back has it only masked."""
        raise NotImplementedError

    def read_cluster_again(self) -> None:
        """Note the nodes that were taken out. Raise if a daemon that the jobs did without has gone meanwhile."""

    def change_failed(self, step: Change, error: ClusterError) -> None:
        """A change could not be made. Unless the plan can do without it, no job is run."""
        raise ClusterError(f"{step['what']} could not be set up: {error}")

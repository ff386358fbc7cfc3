"""One visit to the submit host: make the plan's changes, run its jobs, and undo everything, however it ends."""

import json
import os
import traceback
from contextlib import suppress
from typing import Any, Callable, Collection, Dict, List, NamedTuple

from . import handover, journal
from .client import Commands
from .command import ClusterError, Json
from .digests import restored
from .interrupt import Abandoned, hung_up, supervise, until
from .job import cut_short
from .masking import HIDDEN, mask, masked
from .runner import Runner

Step = Callable[[Any, Json], None]  # takes the scheduler's client and the step


class Kind(NamedTuple):
    """A kind of temporary change. Undoing starts from what the cluster says now, so that it is always safe."""

    make: Step
    undo: Step


def cancel(unfinished: Callable[[], Collection[str]], end: Callable[[List[str]], object]) -> None:
    """End jobs until none is left."""

    def gone() -> bool:
        jobs = sorted(unfinished())
        if jobs:
            end(jobs)
        return not jobs

    if not until(gone, 60):
        raise ClusterError(f"jobs {', '.join(sorted(unfinished()))} do not end")


def undo(client: Commands, kinds: Dict[str, Kind], record: journal.Journal) -> List[str]:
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


def _left_by(dead: journal.Journal) -> Json:
    return {"run": dead.run, "steps": [dead.problem] if dead.problem else [step["what"] for step in dead.steps]}


def clean_up(client: Commands, kinds: Dict[str, Kind], cluster: str, check_mode: bool) -> List[Json]:
    """Undo what dead runs left."""
    return [
        {**_left_by(dead), "problems": [] if check_mode and not dead.problem else undo(client, kinds, dead)}
        for dead in journal.of_dead_runs(cluster)
    ]


def leftovers(cluster: str) -> List[Json]:
    return [_left_by(dead) for dead in journal.of_dead_runs(cluster)]


def _unexpected(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} at {os.path.basename(place.filename)}:{place.lineno}: {error}"


class Session:
    def __init__(self, client: Commands, kinds: Dict[str, Kind], runner: Runner, plan: Json) -> None:
        self.client, self.kinds, self.runner, self.plan = client, kinds, runner, plan
        self.problems: List[Json] = []
        self._shown = ""
        self._interrupted = self._called_off = False

    def run(self) -> Json:
        # A module cannot stream, so the controller polls this file. "x" refuses a link that somebody planted.
        with open(self.plan["progress"], "xb", buffering=0) as progress:
            try:
                os.fchmod(progress.fileno(), 0o644)
                left = supervise(self._work, self.runner.stop, lambda: self._tick(progress.fileno()))
            finally:
                os.unlink(self.plan["progress"])
        answer = {**self.runner.found, "problems": self.problems, "left": left, "requests": self.client.requests}
        handover.keep(masked(answer), self.plan["progress"], wait=hung_up() or self._called_off)
        return answer

    def _tick(self, progress: int) -> None:
        if handover.called_off(self.plan["progress"]):
            self._called_off = True
            self.runner.stop.set()
        if self.runner.stop.is_set() and not self._interrupted:
            self._interrupted = True
            self.runner.interrupt()
        status = self.runner.status()
        if status != self._shown:
            self._shown = status
            with suppress(OSError):
                os.pwrite(progress, mask(status)[:200].ljust(200).encode(), 0)

    def _work(self) -> List[str]:
        record = journal.Journal.create(self.plan["tag"], self.plan["cluster"])
        try:
            for step in self.plan["changes"]:
                self._change(record, step)
            record.record({"kind": "jobs", "name": self.plan["tag"], "what": f"jobs named {self.plan['tag']}"})
            for batch in self.plan["batches"]:
                self.runner.run(batch)
            self.look_again()
        except ClusterError as error:
            self.problems.append(cut_short(str(error)))
        except Abandoned:
            self.problems.append(cut_short(handover.INTERRUPTED))
        except Exception as error:
            # Whatever went wrong, the jobs that did run still have their say.
            self.problems.append(cut_short(_unexpected(error)))
        finally:
            self.runner.title = ""
            left = undo(self.client, self.kinds, record)
        return left

    def _change(self, record: journal.Journal, step: Json) -> None:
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

    def look_again(self) -> None:
        """Look at the cluster once more. Raise if a daemon that the jobs did without has gone meanwhile."""

    def change_failed(self, step: Json, error: ClusterError) -> None:
        """A change could not be made. Unless the plan can do without it, no job is run."""
        raise ClusterError(f"{step['what']} could not be set up: {error}")

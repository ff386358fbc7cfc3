"""What a run has done to the cluster, written down before it is done, so that it can be undone after kill -9.

A run holds a lock on its journal while it lives. A journal that can be locked belongs to a dead run.
"""

import fcntl
import glob
import json
import os
from typing import IO, Iterator, List, Mapping

from ..base.errors import ClusterError
from ..contracts.changes import Change

FORMAT = 1


def folder() -> str:
    return os.path.expanduser("~/.local/state/clusterproof/journals")


def paths() -> List[str]:
    return sorted(glob.glob(os.path.join(glob.escape(folder()), "*.jsonl")))


def run_of(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def append(file: IO[str], line: Mapping[str, object]) -> None:
    file.write(json.dumps(line) + "\n")
    file.flush()
    os.fsync(file.fileno())


class Journal:
    """One JSON object a line, only ever appended to. The first line names the format and the cluster."""

    def __init__(self, path: str, file: IO[str]) -> None:
        self.path = path
        self._file = file
        self.run = run_of(path)
        self.cluster = ""
        self.steps: List[Change] = []
        self.problem = ""  # why its steps cannot be read

    def read(self) -> None:
        try:
            # A line cut short by a crash describes a step that was never started.
            header, *steps = (json.loads(line) for line in self._file if line.endswith("\n"))
            if header["format"] > FORMAT:
                self.problem = f"{self.path} was written by a newer clusterproof; clean up with that one"
            else:
                self.cluster, self.steps = header["cluster"], steps
        except (ValueError, LookupError, TypeError):
            self.problem = f"{self.path} is damaged; undo the steps that it lists by hand, then remove it"

    @classmethod
    def create(cls, run: str, cluster: str) -> "Journal":
        # A run can visit more than once, and must not write over what an earlier visit could not undo.
        path = os.path.join(folder(), f"{run}.{os.urandom(4).hex()}.jsonl")
        try:
            os.makedirs(folder(), mode=0o700, exist_ok=True)
            file = open(path + ".new", "x+", encoding="utf-8")  # noqa: SIM115 (the lock lives as long as the file)
            fcntl.flock(file, fcntl.LOCK_EX)
            journal = cls(path, file)
            append(file, {"format": FORMAT, "run": run, "cluster": cluster})
            # Only now can others see it, already locked.
            os.rename(path + ".new", path)
        except OSError as error:
            raise ClusterError(f"Nothing was submitted, because the run cannot keep its journal: {error}") from error
        return journal

    def record(self, step: Change) -> None:
        append(self._file, step)
        self.steps.append(step)

    def remove(self) -> None:
        os.unlink(self.path)


def of_dead_runs(cluster: str) -> Iterator[Journal]:
    """Each journal stays locked until the next is asked for. One that cannot be read might be of any cluster."""
    for path in paths():
        try:
            file = open(path, "r+", encoding="utf-8")  # noqa: SIM115
        except FileNotFoundError:
            continue
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            journal = Journal(path, file)
            journal.read()
            if os.path.exists(path) and (journal.problem or journal.cluster == cluster):
                yield journal

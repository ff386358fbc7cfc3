"""One visit to the submit host: make the plan's changes, run its jobs, and undo everything, however it ends."""

import os
import threading
from contextlib import suppress
from typing import List

from .. import journal
from ..command import ClusterError, Json
from ..interrupt import Abandoned, supervise
from . import changes, records
from .client import Client
from .queue import Queue
from .runner import Runner


def clean_up(client: Client, check_mode: bool) -> List[Json]:
    """Undo what dead runs left."""
    cluster = records.settings(client.run("scontrol", "show", "config").checked())["ClusterName"]
    return [
        {
            "run": dead.header["run"],
            "steps": [step["what"] for step in dead.steps],
            "problems": [] if check_mode else changes.undo(client, dead),
        }
        for dead in journal.of_dead_runs(cluster)
    ]


class Session:
    def __init__(self, client: Client, plan: Json) -> None:
        self.client = client
        self.plan = plan
        self.stop = threading.Event()
        self.runner = Runner(Queue(client, plan["tag"], plan["options"], self.stop), plan["deadline"])
        self.problems: List[Json] = []
        self._shown = ""
        self._cancelled = False

    def run(self) -> Json:
        # A module cannot stream, so the controller polls this file. "x" refuses a link that somebody planted.
        with open(self.plan["progress"], "xb", buffering=0) as progress:
            try:
                os.fchmod(progress.fileno(), 0o644)
                left = supervise(self._work, self.stop, lambda: self._tick(progress.fileno()))
            finally:
                os.unlink(self.plan["progress"])
        found = {"jobs": self.runner.observations, "lingering": self.runner.lingering, "problems": self.problems}
        return {**found, "left": left, "requests": self.client.requests}

    def _tick(self, progress: int) -> None:
        if self.stop.is_set() and not self._cancelled:
            # This ends the steps that threads are waiting for.
            self._cancelled = True
            self.client.submit("scancel", "--quiet", "--me", f"--name={self.plan['tag']}")
        status = self.runner.status()
        if status != self._shown:
            self._shown = status
            with suppress(OSError):
                os.pwrite(progress, status[:200].ljust(200).encode(), 0)

    def _work(self) -> List[str]:
        record = journal.Journal.create(self.plan["tag"], self.plan["cluster"])
        try:
            for step in self.plan["changes"]:
                self.runner.queue.pause(0)
                self._change(record, step)
            record.record({"kind": "jobs", "name": self.plan["tag"], "what": f"jobs named {self.plan['tag']}"})
            for batch in self.plan["batches"]:
                self.runner.run(batch)
        except ClusterError as error:
            self.problems.append({"what": "the jobs", "error": str(error), "nodes": []})
        except Abandoned:
            self.problems.append({"what": "the jobs", "error": "the run was interrupted", "nodes": []})
        finally:
            self.runner.title = ""
            left = changes.undo(self.client, record)
        return left

    def _change(self, record: journal.Journal, step: Json) -> None:
        error = changes.make(self.client, record, step)
        if not error:
            return
        sequences = [sequence for batch in self.plan["batches"] for sequence in batch["sequences"]]
        lanes = [job["lane"] for sequence in sequences for job in sequence]
        if step["kind"] == "reservation" and not any(lane["outranks"] for lane in lanes):
            # It was only a way past the queue, and a node may simply have been taken meanwhile.
            for lane in lanes:
                lane["reservation"] = "" if lane["reservation"] == step["name"] else lane["reservation"]
            return
        self.problems.append({"what": step["what"], "error": error, "nodes": list(step.get("reasons", ()))})
        # The jobs that needed it would only be refused, each with a finding of its own.
        for sequence in sequences:
            sequence[:] = [job for job in sequence if not _needs(job["lane"], step)]


def _needs(lane: Json, step: Json) -> bool:
    accounts = [account["name"] for account in step.get("declaration", {}).get("accounts", ())]
    return lane["reservation"] == step.get("name") or lane["account"] in accounts

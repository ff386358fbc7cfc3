"""A visit to Slurm, where a plan goes on without a change that could not be made."""

import threading
from typing import Callable, List, Optional, cast

from ..base.errors import ClusterError
from ..base.hostlist import fold
from ..contracts.changes import Change, Loan, Reservation, TemporaryAccounts
from ..contracts.job import Job, Request
from ..contracts.results import GRANTED
from ..jobs.session import Session
from . import job_records
from .changes import KINDS
from .client import Client
from .queue import Queue
from .runner import SlurmRunner


class SlurmSession(Session):
    def __init__(self, client: Client, request: Request) -> None:
        queue = Queue(client, request.tag, request.options, threading.Event(), request.deadline)
        self.slurm = SlurmRunner(queue, request.deadline, request.probe)
        self.slurm.outages.give_up(request.given_up)
        super().__init__(client, KINDS, self.slurm, request)

    def node_notes(self) -> List[str]:
        return [node["Reason"] for node in self.slurm.client.nodes("").values()]

    def read_cluster_again(self) -> None:
        out = self.slurm.outages.refresh(0)
        nodes = self.slurm.client.nodes(fold(out)) if out else {}
        self.runner.results["taken_out"] = sorted([name, node["Reason"]] for name, node in nodes.items())
        self.runner.results["taken_out_by"] = sorted([name, node["ReasonUser"]] for name, node in nodes.items())
        if self.request.accounting and self.client.run("sacctmgr", "-n", "show", "cluster").problem:
            raise ClusterError("slurmdbd stopped answering during the run")
        wanted = {job.number for job in self.jobs() if job.look_up}
        granted = [job for job in self.runner.results["jobs"] if job["number"] in wanted and job["outcome"] == GRANTED]
        job_records.look_up(self.slurm.client, granted, self.slurm.queue.pause)

    def change_failed(self, step: Change, error: ClusterError) -> None:
        """The jobs that needed the change are left out. They would only be refused, each with a finding of its own."""
        nodes: List[str] = []
        if step["kind"] == "accounting":
            accounts = [account["name"] for account in cast(TemporaryAccounts, step)["declaration"]["accounts"]]
            self._replace_jobs(lambda job: None if job.target.account in accounts else job)
        else:
            name = cast(Reservation, step)["name"]
            if step["kind"] == "reservation" and not any(job.target.outranks for job in self.jobs()):
                # It was only a way past the queue, and a node may simply have been taken meanwhile.
                self._replace_jobs(lambda job: _outside_reservation(job, name))
                return
            if step["kind"] == "borrow":
                nodes = list(cast(Loan, step)["reasons"])
            self._replace_jobs(lambda job: None if job.target.reservation == name else job)
        self.problems.append({"what": step["what"], "error": str(error), "nodes": nodes, "ended_run": False})

    def _replace_jobs(self, replacement: Callable[[Job], Optional[Job]]) -> None:
        for batch in self.request.batches:
            for sequence in batch.sequences:
                sequence[:] = filter(None, map(replacement, sequence))


def _outside_reservation(job: Job, name: str) -> Job:
    if job.target.reservation != name:
        return job
    return job._replace(target=job.target._replace(reservation=""))

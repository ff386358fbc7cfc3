"""A visit to Slurm, where a plan goes on without a change that could not be made."""

import threading
from typing import List

from ..command import ClusterError, Json
from ..hostlist import fold
from ..session import Session
from .changes import KINDS
from .client import Client
from .queue import Queue
from .runner import SlurmRunner


class SlurmSession(Session):
    def __init__(self, client: Client, plan: Json) -> None:
        queue = Queue(client, plan["tag"], plan["options"], threading.Event(), plan["deadline"])
        self.slurm = SlurmRunner(queue, plan["deadline"])
        super().__init__(client, KINDS, self.slurm, plan)

    def node_notes(self) -> List[str]:
        return [node["Reason"] for node in self.slurm.client.nodes("").values()]

    def look_again(self) -> None:
        out = self.slurm.outages.refresh(0)
        nodes = self.slurm.client.nodes(fold(out)) if out else {}
        self.runner.found["taken_out"] = sorted((name, node["Reason"]) for name, node in nodes.items())
        self.runner.found["taken_out_by"] = sorted((name, node["ReasonUser"]) for name, node in nodes.items())
        if self.plan["accounting"] and self.client.run("sacctmgr", "-n", "show", "cluster").problem:
            raise ClusterError("slurmdbd stopped answering during the run")

    def change_failed(self, step: Json, error: ClusterError) -> None:
        sequences = [sequence for batch in self.plan["batches"] for sequence in batch["sequences"]]
        lanes = [job["lane"] for sequence in sequences for job in sequence]
        if step["kind"] == "reservation" and not any(lane["outranks"] for lane in lanes):
            # It was only a way past the queue, and a node may simply have been taken meanwhile.
            for lane in lanes:
                lane["reservation"] = "" if lane["reservation"] == step["name"] else lane["reservation"]
            return
        self.problems.append({"what": step["what"], "error": str(error), "nodes": list(step.get("reasons", ()))})
        # The jobs that needed it would only be refused, each with a finding of its own.
        for sequence in sequences:
            sequence[:] = [job for job in sequence if not _needs(job["lane"], step)]


def _needs(lane: Json, step: Json) -> bool:
    accounts = [account["name"] for account in step.get("declaration", {}).get("accounts", ())]
    return lane["reservation"] == step.get("name") or lane["account"] in accounts

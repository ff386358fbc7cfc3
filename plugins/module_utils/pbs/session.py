"""A visit to PBS."""

from typing import List

from ..contracts.job import Request
from ..jobs.session import Session
from .changes import KINDS
from .client import Client
from .queue import Queue
from .runner import PbsRunner


class PbsSession(Session):
    def __init__(self, client: Client, request: Request) -> None:
        self.queue = Queue(client, request.tag, request.options)
        super().__init__(client, KINDS, PbsRunner(self.queue, request.deadline, request.probe), request)

    def node_notes(self) -> List[str]:
        return [node.get("comment", "") for node in self.queue.client.objects("node").values()]

    def read_cluster_again(self) -> None:
        self.runner.results["taken_out"] = sorted([name, why] for name, why in self.queue.taken_out(0).items())

"""A visit to PBS."""

from typing import List

from ..command import Json
from ..session import Session
from .changes import KINDS
from .client import Client
from .queue import Queue
from .runner import PbsRunner


class PbsSession(Session):
    def __init__(self, client: Client, plan: Json) -> None:
        self.queue = Queue(client, plan["tag"], plan["options"])
        super().__init__(client, KINDS, PbsRunner(self.queue, plan["deadline"]), plan)

    def node_notes(self) -> List[str]:
        return [node.get("comment", "") for node in self.queue.client.objects("node").values()]

    def look_again(self) -> None:
        self.runner.found["taken_out"] = sorted(self.queue.taken_out(0).items())

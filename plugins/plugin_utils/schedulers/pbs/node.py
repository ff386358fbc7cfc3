"""One host, as `pbsnodes` has its vnodes."""

import re
from functools import cached_property

from ....module_utils.contracts.cluster_state import Objects
from ....module_utils.contracts.resources import Gres
from ....module_utils.pbs.changes import provisionable
from ...core.saved import Snapshot
from ..node import Node

_SIZE = re.compile(r"(\d+)([kmgtp]?)b?")
_DRAINED = {"down", "Stale", "unresolvable", "offline", "maintenance"}
_UNAVAILABLE = {*_DRAINED, "state-unknown", "sleep"}


class PbsNode(Node):
    def __init__(self, name: str, vnodes: Objects, queues: tuple[str, ...], snapshot: Snapshot | None = None) -> None:
        """`name` is that of the vnode that stands for all of the host's `vnodes`."""
        super().__init__(name, snapshot)
        self.vnodes = vnodes
        self.attributes = vnodes[name]
        self._queues = queues

    @property
    def states(self) -> set[str]:
        return set(self.attributes["state"].split(","))

    @property
    def unavailable(self) -> bool:
        return bool(self.states & _UNAVAILABLE)

    @property
    def drained(self) -> bool:
        return bool(self.states & _DRAINED)

    @property
    def idle(self) -> bool:
        in_use = self.attributes.get("jobs") or self.attributes.get("resv")
        return not in_use and (self.unavailable or self.states == {"free"})

    @property
    def reason(self) -> str:
        return self.attributes.get("comment", "")

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.attributes.get("Mom", ""), self.attributes.get("resources_available.host", "")

    @property
    def cpus(self) -> int:
        return int(self.attributes.get("resources_available.ncpus", "1"))

    @property
    def memory_mb(self) -> int:
        sizes = (_SIZE.fullmatch(vnode.get("resources_available.mem", "").lower()) for vnode in self.vnodes.values())
        return sum(int(size[1]) << (10 * " kmgtp".index(size[2] or " ")) for size in sizes if size) >> 20

    @property
    def partitions(self) -> tuple[str, ...]:
        return self._queues

    @cached_property
    def gres(self) -> list[Gres]:
        counts = (vnode.get("resources_available.ngpus", "") for vnode in self.vnodes.values())
        gpus = sum(map(int, filter(str.isdigit, counts)))
        return [Gres("gpu", "", gpus, [])] if gpus else []

    @property
    def gres_as_shown(self) -> str:
        return f"resources_available.ngpus={self.gpus}"

    @property
    def aoes(self) -> list[str]:
        return list(filter(None, self.attributes.get("resources_available.aoe", "").split(",")))

    @property
    def provisionable(self) -> bool:
        return provisionable(self.attributes)

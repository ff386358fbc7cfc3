"""The settings, partitions, reservations and accounting of a running slurmctld."""

import re
from functools import cached_property
from typing import NamedTuple

from ....module_utils.base.hostlist import expand, natural
from ....module_utils.contracts.cluster_state import SlurmState
from ....module_utils.slurm import drains, records
from ....module_utils.slurm.versions import version_of
from ...slurm_files import enforcement
from ..cluster import Cluster
from ..node import Node
from .accounting import Accounting
from .node import SlurmNode


class ComingReservation(NamedTuple):
    seconds: int  # until it begins
    name: str


class Controller(Cluster):
    """What Slurm says. SlurmCluster adds what follows from that for a run's jobs."""

    nodes: dict[str, SlurmNode]

    def __init__(self, state: SlurmState) -> None:
        super().__init__(state)
        self.groups = state.get("groups", [])
        self.jobs_waiting = state.get("jobs_waiting", False)
        self.config = records.settings(state.get("config", ""))
        self.name = self.config.get("ClusterName", "")
        self.release = self.config.get("SLURM_VERSION", "")
        self.version = version_of(self.release)
        self.partitions = records.one_per_line(state.get("partitions", ""), "PartitionName")
        self.reservations = records.one_per_line(state.get("reservations", ""), "ReservationName")
        self.accounting = Accounting(state.get("accounting", {}))
        found = records.nodes(state.get("nodes", ""))
        self.nodes = {name: SlurmNode(name, found[name]) for name in sorted(found, key=natural)}

    def words(self, key: str) -> set[str]:
        """The items of a list setting, in lower case."""
        return set(filter(None, self.config.get(key, "").lower().split(",")))

    @property
    def enforces_limits(self) -> bool:
        return enforcement.enforces_limits(self.words("AccountingStorageEnforce"))

    @property
    def cons_tres(self) -> bool:
        return self.config.get("SelectType") == "select/cons_tres"

    @cached_property
    def members(self) -> dict[str, set[str]]:
        return {name: set(expand(partition.get("Nodes", ""))) for name, partition in self.partitions.items()}

    @cached_property
    def reserved(self) -> dict[str, list[str]]:
        """The reservations that each node is in at the moment."""
        by_node: dict[str, list[str]] = {}
        for name, reservation in self.reservations.items():
            if reservation.get("State") == "ACTIVE":
                for node in expand(reservation.get("Nodes", "")):
                    by_node.setdefault(node, []).append(name)
        return by_node

    @cached_property
    def next_reservation(self) -> dict[str, ComingReservation]:
        """By node. One of only some cores leaves room for a small job."""
        found: dict[str, ComingReservation] = {}
        for name, reservation in self.reservations.items():
            start = reservation.get("StartTime", "")
            if self.surroundings and reservation.get("State") == "INACTIVE" and start.isdigit():
                coming = ComingReservation(int(start) - int(self.surroundings["time"]), name)
                if coming.seconds > 0 and "CoreIDs" not in reservation:
                    for node in expand(reservation.get("Nodes", "")):
                        found[node] = min(coming, found.get(node, coming))
        return found

    @property
    def slurm_uid(self) -> int:
        """scontrol shows SlurmUser as NAME(UID)."""
        return int(self.config.get("SlurmUser", "").rstrip(")").partition("(")[2] or 0)

    def other_slurm_uid(self, node: Node) -> int | None:
        """SlurmUser's uid on the node, if slurmd would therefore refuse the controller. It always accepts root."""
        uid = node.snapshot["slurm"].get("slurm_uid") if "slurm" in node.snapshot else None
        return uid if self.slurm_uid not in (0, uid) else None

    def slurms_cause(self, node: SlurmNode) -> str:
        """Why Slurm itself took the node out. Nothing if it is in service, or an admin or a health check did."""
        return drains.slurms_cause(node.record["Reason"], node.record.get("ReasonUser", ""), self.config)

    def whole_nodes(self, partition: str) -> bool:
        """Whether every job there is given all of its nodes."""
        record = self.partitions[partition]
        exclusive = record.get("OverSubscribe") == "EXCLUSIVE" or record.get("Exclusive") in ("NODE", "TOPO")
        return exclusive or record.get("ExclusiveTopo") == "YES" or self.config.get("SelectType") == "select/linear"

    def time_limit(self, partition: str) -> str:
        return self.partitions[partition].get("MaxTime", "")

    def max_nodes(self, partition: str) -> int | None:
        most = self.partitions[partition]["MaxNodes"]
        return int(most) if most.isdigit() else None

    def default_memory_per_cpu(self, partition: str) -> int:
        record = self.partitions[partition]
        value = record.get("DefMemPerCPU", "") if "DefMemPerCPU" in record else self.config.get("DefMemPerCPU", "")
        return int(value) if value.isdigit() else 0

    def select_parameters(self, partition: str) -> str:
        own = self.partitions[partition].get("SelectTypeParameters", "NONE")
        return (self.config.get("SelectTypeParameters", "") if own == "NONE" else own).upper()

    def default_cpus_per_gpu(self, partition: str) -> int:
        defaults = f"{self.partitions[partition].get('JobDefaults', '')},{self.config.get('JobDefaults', '')}"
        found = re.search(r"DefCpuPerGPU=(\d+)", defaults, re.IGNORECASE)
        return int(found[1]) if found else 0

"""The running cluster, as the submit host saw it."""

import re
from functools import cached_property

from ...module_utils.command import Json
from ...module_utils.hostlist import expand, natural
from ...module_utils.slurm import drains, records
from ..versions import version_of
from .accounting import Accounting
from .node import Node, node_among


class Cluster:
    scheduler = "Slurm"
    where_gpus_are_set = "slurm.conf and gres.conf"

    def __init__(self, view: Json) -> None:
        self.error: str = view.get("error", "")
        self.submit_host: str = view.get("host", "")
        self.user: str = view.get("user", "")
        self.groups: list[str] = view.get("groups", [])
        self.leftovers: list[Json] = view.get("leftovers", [])
        self.jobs_waiting: bool = view.get("jobs_waiting", False)
        self.config = records.settings(view.get("config", ""))
        self.release = self.config.get("SLURM_VERSION", "")
        self.partitions = records.one_per_line(view.get("partitions", ""), "PartitionName")
        self.reservations = records.one_per_line(view.get("reservations", ""), "ReservationName")
        self.accounting = Accounting(view.get("accounting", {}))
        found = records.nodes(view.get("nodes", ""))
        self.nodes = {name: Node(name, found[name]) for name in sorted(found, key=natural)}

    @property
    def name(self) -> str:
        return self.config.get("ClusterName", "")

    @cached_property
    def version(self) -> tuple[int, ...]:
        return version_of(self.release)

    def words(self, key: str) -> set[str]:
        """The items of a list setting, in lower case."""
        return set(filter(None, self.config.get(key, "").lower().split(",")))

    @property
    def enforces_limits(self) -> bool:
        return bool(self.words("AccountingStorageEnforce") & {"limits", "safe", "all"})

    @property
    def cons_tres(self) -> bool:
        return self.config.get("SelectType") == "select/cons_tres"

    @cached_property
    def members(self) -> dict[str, set[str]]:
        return {name: set(expand(partition.get("Nodes", ""))) for name, partition in self.partitions.items()}

    @cached_property
    def reserved(self) -> dict[str, list[str]]:
        """The reservations that each node is in at the moment."""
        found: dict[str, list[str]] = {}
        for name, reservation in self.reservations.items():
            for node in expand(reservation.get("Nodes", "")) if reservation.get("State") == "ACTIVE" else ():
                found.setdefault(node, []).append(name)
        return found

    def slurms_cause(self, node: Node) -> str:
        """Why Slurm itself took the node out. Nothing if it is in service, or an admin or a health check did."""
        return drains.slurms_cause(node.record["Reason"], node.record.get("ReasonUser", ""), self.config)

    def whole_nodes(self, partition: str) -> bool:
        """Whether every job there is given all of its nodes."""
        found = self.partitions[partition]
        exclusive = found.get("OverSubscribe") == "EXCLUSIVE" or found.get("Exclusive") in ("NODE", "TOPO")
        return exclusive or found.get("ExclusiveTopo") == "YES" or self.config.get("SelectType") == "select/linear"

    def max_minutes(self, partition: str) -> int:
        """Up to a day."""
        found = re.fullmatch(r"(\d+):(\d+):\d+", self.partitions[partition].get("MaxTime", ""))
        return max(1, int(found[1]) * 60 + int(found[2])) if found else 1440

    def default_memory_per_cpu(self, partition: str) -> int:
        own = self.partitions[partition]
        value = own.get("DefMemPerCPU", "") if "DefMemPerCPU" in own else self.config.get("DefMemPerCPU", "")
        return int(value) if value.isdigit() else 0

    def select_parameters(self, partition: str) -> str:
        own = self.partitions[partition].get("SelectTypeParameters", "NONE")
        return (self.config.get("SelectTypeParameters", "") if own == "NONE" else own).upper()

    def default_cpus_per_gpu(self, partition: str) -> int:
        defaults = f"{self.partitions[partition].get('JobDefaults', '')},{self.config.get('JobDefaults', '')}"
        found = re.search(r"DefCpuPerGPU=(\d+)", defaults, re.IGNORECASE)
        return int(found[1]) if found else 0

    @cached_property
    def _by_host(self) -> dict[str, str]:
        names = {
            node.record.get(key, ""): name for key in ("NodeAddr", "NodeHostName") for name, node in self.nodes.items()
        }
        return {**names, **{name: name for name in self.nodes}}

    def node_on(self, host: str, snapshot: Json) -> str:
        return node_among(self._by_host, host, snapshot)

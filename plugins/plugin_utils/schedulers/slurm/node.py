"""One node, as `scontrol show node` has it."""

from functools import cached_property

from ....module_utils.contracts.resources import Gres
from ....module_utils.slurm import records
from ....module_utils.slurm_files.gres import Files
from ...core.saved import Snapshot
from ...slurm_files.cpu_layout import cpu_layout_of
from ..node import Node


class SlurmNode(Node):
    def __init__(self, name: str, record: records.Record, snapshot: Snapshot | None = None) -> None:
        super().__init__(name, snapshot)
        self.record = record

    @classmethod
    def declared_in(cls, files: Files | None, name: str, snapshot: Snapshot | None = None) -> "SlurmNode":
        """As a controller would show it after reading these files."""
        shape = cpu_layout_of(files.nodes.get(name, {}) if files else {})
        record = {
            "Sockets": str(shape.sockets),
            "CoresPerSocket": str(shape.cores),
            "ThreadsPerCore": str(shape.threads),
            "CPUTot": str(shape.sockets * shape.cores * shape.threads),
            "Gres": ",".join(map(str, files.declared(name))) if files else "",
        }
        return cls(name, record, snapshot)

    @cached_property
    def states(self) -> set[str]:
        return set(records.states(self.record))

    @property
    def idle(self) -> bool:
        return "IDLE" in self.states

    @property
    def drained(self) -> bool:
        return bool(self.states & {"DRAIN", "DOWN"})

    @property
    def in_cloud(self) -> bool:
        return "CLOUD" in self.states

    @property
    def reason(self) -> str:
        return self.record["Reason"]

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.record.get("NodeAddr", ""), self.record.get("NodeHostName", "")

    @property
    def cpus(self) -> int:
        return int(self.record["CPUTot"])

    @property
    def memory_mb(self) -> int:
        return int(self.record["RealMemory"]) - int(self.record.get("MemSpecLimit", "0"))

    @property
    def sockets(self) -> int:
        return int(self.record["Sockets"])

    @property
    def cores(self) -> int:
        return int(self.record["CoresPerSocket"])

    @property
    def threads(self) -> int:
        return int(self.record["ThreadsPerCore"])

    @property
    def usable_cores(self) -> int:
        return int(self.record.get("CPUEfctv") or self.cpus) // self.cpus_per_core

    @cached_property
    def partitions(self) -> tuple[str, ...]:
        return tuple(filter(None, self.record.get("Partitions", "").split(",")))

    @cached_property
    def gres(self) -> list[Gres]:
        return records.gres(self.gres_as_shown)

    @property
    def gres_as_shown(self) -> str:
        return self.record.get("Gres", "")

    @property
    def slurmd_started(self) -> int:
        """In seconds since 1970. It is 0 for a node that has not registered, such as one that is powered down."""
        started = self.record.get("SlurmdStartTime", "")
        return int(started) if started.isdigit() else 0

    @property
    def slurmd_version(self) -> str:
        return self.record.get("Version", "")

    def features(self, key: str) -> set[str]:
        return set(filter(None, self.record.get(key, "").split(",")))

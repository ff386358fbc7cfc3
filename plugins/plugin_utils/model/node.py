"""One Slurm node: what the controller says of it, beside its own files and hardware."""

from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils.command import Json
from ...module_utils.hostlist import natural
from ...module_utils.node import hardware
from ...module_utils.node.hardware import Gpu
from ...module_utils.slurm import records
from ...module_utils.slurm.gres import Files
from ..config.held import files_of
from ..config.shape import shape_of


def runs(snapshot: Json, daemon: str) -> bool:
    return any(found["name"] == daemon for found in snapshot.get("slurm", {}).get("daemons", ()))


def node_among(aliases: dict[str, str], host: str, snapshot: Json) -> str:
    """Which Slurm node an inventory host is, if any. The machine's own name counts for more than the inventory's."""
    own = [daemon["node"] for daemon in snapshot.get("slurm", {}).get("daemons", ())]
    hostname = snapshot.get("hostname", "")
    names = (snapshot.get("node"), *own, hostname, hostname.partition(".")[0], host, host.partition(".")[0])
    return next((aliases[name] for name in (*names, snapshot.get("address")) if name and name in aliases), "")


def is_named(name: str, host: str, snapshot: Json) -> bool:
    return bool(node_among({name: name}, host, snapshot))


@dataclass(eq=False)
class Node:
    name: str
    record: records.Record
    snapshot: Json = field(default_factory=dict)  # over ssh, or else from inside a job
    expect: Json = field(default_factory=dict)

    @classmethod
    def declared_in(cls, files: Files | None, name: str, snapshot: Json | None = None) -> "Node":
        """As a controller would show it after reading these files."""
        shape = shape_of(files.nodes.get(name, {}) if files else {})
        record = {"Sockets": shape.sockets, "CoresPerSocket": shape.cores, "ThreadsPerCore": shape.threads}
        record["CPUTot"] = shape.sockets * shape.cores * shape.threads
        gres = ",".join(map(str, files.declared(name))) if files else ""
        return cls(name, {**{key: str(value) for key, value in record.items()}, "Gres": gres}, snapshot or {})

    @cached_property
    def states(self) -> set[str]:
        return set(records.states(self.record))

    @property
    def refused(self) -> str:
        """What the node was told when the controller would not take its credentials."""
        return str(self.snapshot.get("slurm", {}).get("refused", ""))

    @property
    def sockets(self) -> int:
        return int(self.record["Sockets"])

    @property
    def cores(self) -> int:
        """On each socket."""
        return int(self.record["CoresPerSocket"])

    @property
    def threads(self) -> int:
        return int(self.record["ThreadsPerCore"])

    @property
    def cpus_per_core(self) -> int:
        """1 where a site counts cores as CPUs, although they have more threads."""
        return max(1, int(self.record["CPUTot"]) // (self.sockets * self.cores))

    @property
    def usable_cores(self) -> int:
        """On the whole node, less those set aside for the system."""
        return int(self.record.get("CPUEfctv") or self.record["CPUTot"]) // self.cpus_per_core

    @cached_property
    def partitions(self) -> tuple[str, ...]:
        return tuple(filter(None, self.record.get("Partitions", "").split(",")))

    @cached_property
    def gres(self) -> list[records.Gres]:
        return records.gres(self.record.get("Gres", ""))

    def features(self, key: str) -> set[str]:
        return set(filter(None, self.record.get(key, "").split(",")))

    def count(self, name: str) -> int:
        return sum(item.number for item in self.gres if item.name == name)

    @property
    def gpus(self) -> int:
        return self.count("gpu")

    @property
    def gpus_declared(self) -> int:
        """In the node's own slurm.conf."""
        return self.files.count(self.name, "gpu") if self.files else 0

    @property
    def gpu_types(self) -> list[str]:
        return sorted({item.type for item in self.gres if item.name == "gpu" and item.type and item.number})

    @property
    def shape(self) -> tuple[object, ...]:
        """Nodes of one shape can take the same requests."""
        offers = tuple(sorted((item.name, item.type, item.number) for item in self.gres))
        return self.sockets, self.cores, self.threads, self.usable_cores, self.cpus_per_core, offers

    @cached_property
    def files(self) -> Files | None:
        return files_of(self.snapshot)

    @cached_property
    def cards(self) -> list[Gpu]:
        return hardware.gpus(self.snapshot["hardware"]) if self.snapshot else []

    @cached_property
    def simulated(self) -> bool:
        return bool(self.snapshot) and hardware.simulated(self.snapshot["hardware"], self.cards)

    @cached_property
    def cards_by_index(self) -> list[Gpu]:
        """The card behind each of Slurm's GPU indexes, or nothing if that cannot be told."""
        if not self.files:
            return []
        if detect := self.files.autodetect(self.name):
            # NVML and RSMI report links, by which Slurm sorts the cards into PCI order.
            by_address = detect != "nvidia"
            cards = sorted(self.cards, key=lambda card: (card.address if by_address else "", natural(card.device)))
        else:
            by_device = {card.device: card for card in self.cards}
            used, _ = self.files.gpus(self.name)
            cards = [by_device[path] for device in used for path in device.files if path in by_device]
        return cards if len(cards) == self.gpus else []

    def cards_at(self, indexes: list[int]) -> list[Gpu]:
        return [self.cards_by_index[index] for index in indexes if index < len(self.cards_by_index)]

    @cached_property
    def socket_of_cpu(self) -> dict[int, int]:
        """Slurm's socket for each of the kernel's CPU ids, or nothing if Slurm's counts are not the hardware's."""
        cores = hardware.cores(self.snapshot["hardware"]) if self.snapshot else []
        if len(cores) == self.sockets * self.cores:
            return {cpu: index // self.cores for index, cpus in enumerate(cores) for cpu in cpus}
        cpus = [cpu for core in cores for cpu in core]
        if len(cpus) == self.sockets * self.cores * self.threads:
            return {cpu: index // (self.cores * self.threads) for index, cpu in enumerate(cpus)}
        return {}

    def sockets_near(self, card: Gpu) -> frozenset[int]:
        """By the card's PCI locality. Where the hardware does not say, every socket is as near as any other."""
        near = {self.socket_of_cpu[cpu] for cpu in card.local_cpus if cpu in self.socket_of_cpu}
        return frozenset(near or range(self.sockets))

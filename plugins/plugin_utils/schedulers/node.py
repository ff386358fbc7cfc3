"""One node, for either scheduler: what the scheduler says of it, beside what was read on the node itself."""

from abc import ABC, abstractmethod
from functools import cached_property

from ...module_utils.base.hostlist import natural
from ...module_utils.contracts.resources import Gres
from ...module_utils.node import hardware
from ...module_utils.node.hardware import Gpu
from ...module_utils.slurm_files.gres import Files
from ..core.saved import Expectation, Snapshot
from ..slurm_files.parsed import files_of


def runs(snapshot: Snapshot, daemon: str) -> bool:
    """Whether the host runs this Slurm daemon."""
    return "slurm" in snapshot and any(found["name"] == daemon for found in snapshot["slurm"]["daemons"])


def node_among(aliases: dict[str, str], host: str, snapshot: Snapshot) -> str:
    """Which node an inventory host is, if any. The machine's own name counts for more than the inventory's."""
    daemons = snapshot["slurm"]["daemons"] if "slurm" in snapshot else []
    hostname = snapshot.get("hostname", "")
    names = [snapshot.get("node"), *(daemon["node"] for daemon in daemons)]
    names += [hostname, hostname.partition(".")[0], host, host.partition(".")[0], snapshot.get("address")]
    return next((aliases[name] for name in names if name and name in aliases), "")


def is_named(name: str, host: str, snapshot: Snapshot) -> bool:
    return bool(node_among({name: name}, host, snapshot))


class Node(ABC):
    def __init__(self, name: str, snapshot: Snapshot | None = None) -> None:
        self.name = name
        self.snapshot: Snapshot = snapshot or {}  # over ssh, or else from inside a job
        self.expect: Expectation = {}

    @property
    @abstractmethod
    def cpus(self) -> int: ...

    @property
    @abstractmethod
    def memory_mb(self) -> int:
        """What the scheduler has for jobs."""

    @property
    @abstractmethod
    def gres(self) -> list[Gres]:
        """The GPUs, and the shares of them, that the scheduler hands out."""

    @property
    @abstractmethod
    def gres_as_shown(self) -> str:
        """The same in the scheduler's own words, for evidence."""

    @property
    @abstractmethod
    def partitions(self) -> tuple[str, ...]:
        """Under PBS, the queues whose jobs can run on it."""

    @property
    @abstractmethod
    def idle(self) -> bool:
        """It runs no job. It may still be out of service."""

    @property
    @abstractmethod
    def drained(self) -> bool:
        """It is drained, offline or down."""

    @property
    @abstractmethod
    def reason(self) -> str:
        """Why it was taken out: Slurm's Reason, or PBS's comment."""

    @property
    @abstractmethod
    def aliases(self) -> tuple[str, ...]:
        """Its address and its host name. A later one counts for more."""

    # A scheduler that knows only the number of a node's CPUs treats each as a core of one socket.

    @property
    def sockets(self) -> int:
        return 1

    @property
    def cores(self) -> int:
        """On each socket."""
        return self.cpus

    @property
    def threads(self) -> int:
        return 1

    @property
    def usable_cores(self) -> int:
        """On the whole node, less those set aside for the system."""
        return self.cpus // self.cpus_per_core

    @property
    def cpus_per_core(self) -> int:
        """1 where a site counts cores as CPUs, although they have more threads."""
        return max(1, self.cpus // max(1, self.sockets * self.cores))

    @property
    def in_cloud(self) -> bool:
        """The scheduler makes the machine when a job needs it, so it is usually not there to be read."""
        return False

    @property
    def refused(self) -> str:
        """What the node was told when the scheduler would not take its credentials."""
        return self.snapshot["slurm"].get("refused", "") if "slurm" in self.snapshot else ""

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
        """Its slurm.conf, gres.conf and cgroup.conf, if it has them and they could be read."""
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
            used, __ = self.files.gpus(self.name)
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

    @property
    def has_real_cpus(self) -> bool:
        """Whether each CPU that the scheduler hands out is one that the kernel runs."""
        return bool(self.socket_of_cpu) and self.socket_of_cpu.keys() <= set(self.snapshot["hardware"]["running_cpus"])

    def sockets_near(self, card: Gpu) -> frozenset[int]:
        """By the card's PCI locality. Where the hardware does not say, every socket is as near as any other."""
        near = {self.socket_of_cpu[cpu] for cpu in card.local_cpus if cpu in self.socket_of_cpu}
        return frozenset(near or range(self.sockets))

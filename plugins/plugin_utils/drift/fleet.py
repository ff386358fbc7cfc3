"""All that one drift run knows. Each snapshot is reduced to its facts as it is read, and equal facts are shared."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

from ...module_utils.base.errors import ClusterError, unexpected
from ...module_utils.contracts.snapshot import Watched
from ...module_utils.contracts.typed import Json
from ...module_utils.node import hardware
from ...module_utils.slurm_files import gres
from ..core.convert import saved_settings
from ..core.finding import Finding, untested
from ..core.saved import DriftHeader, Snapshot, WaiverEntry, damaged_snapshot, snapshot_damage
from ..core.waivers import matches, waivers_of_hosts
from ..schedulers.cluster import Cluster
from ..schedulers.node import Node, node_among, runs
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import ParsedFile, combined, parsed_files
from . import facts
from .difference import CLUSTER, Outcomes
from .facts import Sections
from .saved import Baseline, Declared, Memory
from .settings import Settings


@dataclass(eq=False)
class Host:
    name: str  # the scheduler's for a node, and otherwise the inventory's
    node: Node | None = None
    sections: Sections = field(default_factory=dict)
    parsed: tuple[ParsedFile, ...] = ()  # Slurm's files, only where a later comparison needs more than their facts
    changed: dict[str, float] = field(default_factory=dict)  # the latest ctime of each of them and its Includes
    started: dict[str, float] = field(default_factory=dict)  # when each of Slurm's running daemons did
    fully_read: bool = True
    controller: bool = False  # it runs slurmctld or PBS's server
    configless: bool = False
    chosen_class: str = ""
    model: str = ""  # of most of its GPUs
    simulated: bool = False  # its GPUs
    hooks: dict[str, str] | None = None  # the digest of each of a mom's hook files
    snapshot: Snapshot | None = None  # only where the inventory declares something for it


class Loaded(NamedTuple):
    """What a running daemon is known to have read of its host's files."""

    started: int
    sections: Sections


class Scheduler(ABC):
    """All that `drift` does differently for Slurm and PBS.

    A method that is not abstract gives the answer of a scheduler that has no such thing.
    """

    how_to_add_node: ClassVar[str]  # to a run whose inventory lacks it
    cluster: Cluster

    @abstractmethod
    def facts(self) -> Sections:
        """What its database says of the cluster as a whole."""

    def node_facts(self, node: str) -> Sections:
        """What its database says of one node."""
        return {}

    @property
    def accounting_error(self) -> str:
        return ""

    @abstractmethod
    def cpu_class(self, host: Host) -> object:
        """A value that is equal for nodes which were built with the same CPUs."""

    def daemon_version(self, host: Host) -> str:
        """Of the node's running daemon, if the scheduler shows it."""
        return ""

    def compare_accounting(self, fleet: "Fleet", declared: Json) -> Outcomes:
        raise ClusterError("configure_accounting is set, and the cluster has no accounting database")

    def compare_objects(self, fleet: "Fleet", declared: Json) -> Outcomes:
        raise ClusterError("configure_pbs is set, and the cluster does not run PBS")

    @abstractmethod
    def compare_daemons(self, fleet: "Fleet") -> Outcomes:
        """The files on disk against what the daemons run."""

    def compare_caches(self, fleet: "Fleet") -> Outcomes:
        """The copies of its files that the controller serves to nodes, against its own."""
        return iter(())

    def loaded(self, fleet: "Fleet") -> dict[str, Loaded]:
        """By host. The next run needs it to know what a daemon runs whose files have changed since."""
        return {}


class Fleet:
    def __init__(
        self,
        header: DriftHeader,
        snapshots: Iterable[tuple[str, Snapshot]],
        scheduler: Scheduler,
        *,
        baseline: Baseline | None = None,
        declared: Declared | None = None,
        earlier: Memory | None = None,
        fanned_out: bool = False,
    ) -> None:
        self.header = header
        self.settings = saved_settings(Settings, header["settings"])
        self.scheduler = scheduler
        self.cluster = scheduler.cluster
        self.baseline: Baseline = baseline or {}
        self.declared: Declared = declared or {}
        self.earlier: Memory = earlier or {}
        self.fanned_out = fanned_out  # whether the nodes were read through Slurm
        self.hosts: dict[str, Host] = {}
        self.gaps: list[Finding] = []  # what was not seen
        self.asked_for: dict[str, bool] = {}  # a site's files and commands, and whether any host has each
        self.resolver = facts.GresResolver()
        self._shared: dict[object, NormalizedSettings] = {}
        self._waivers_of: dict[str, list[WaiverEntry]] = {}
        for name, snapshot in snapshots:
            try:
                self._add(name, snapshot)
            except Exception as error:
                self._add(name, damaged_snapshot(snapshot_damage(snapshot) or unexpected(error)))
        self.waivers = waivers_of_hosts(self._waivers_of)
        self.cluster_facts = scheduler.facts()

    @cached_property
    def everyone(self) -> dict[str, Host]:
        """The hosts, and CLUSTER as one more that has the scheduler's own facts."""
        return {CLUSTER: Host(CLUSTER, sections=self.cluster_facts), **self.hosts}

    @cached_property
    def controller(self) -> Host | None:
        return next((host for host in self.hosts.values() if host.controller and host.sections), None)

    @cached_property
    def _in_inventory(self) -> set[str]:
        return set(self.header["inventory"])

    def gone(self, name: str) -> bool:
        """Whether a host has left the cluster. Only a run that covers all of the scheduler's nodes can tell."""
        known = name in self.everyone or name in self.cluster.nodes or name in self._in_inventory
        return bool(self.cluster.name) and not known and self.cluster.nodes.keys() <= self.hosts.keys()

    def ignores(self, key: str) -> bool:
        return any(matches(key, pattern) for pattern in self.settings.ignore)

    def waived_for(self, key: str) -> set[str]:
        """The hosts that a waiver singles out."""
        fitting = [waiver for waiver in self.waivers if waiver.is_for(key)]
        return {host for waiver in fitting if not waiver.covers("") for host in self.hosts if waiver.covers(host)}

    def _node_on(self, known_as: str, snapshot: Snapshot, parsed: tuple[ParsedFile, ...]) -> Node | None:
        if self.cluster.name or not parsed:
            return self.cluster.nodes.get(self.cluster.node_on(known_as, snapshot))
        # With the controller down, a host's own slurm.conf still says which node it is.
        slurm_file, __, __ = parsed
        name = node_among(slurm_file.aliases, known_as, snapshot)
        return SlurmNode.declared_in(combined(*parsed), name) if name else None

    def _add(self, known_as: str, snapshot: Snapshot) -> None:
        parsed = parsed_files(snapshot)
        node = self._node_on(known_as, snapshot, parsed)
        name = node.name if node else known_as
        if name in self.hosts and self.hosts[name].sections:
            return
        if name in self.hosts:
            self.gaps = [gap for gap in self.gaps if name not in gap.nodes]
        host = self.hosts[name] = Host(name, node, chosen_class=snapshot.get("class", ""))
        # A node that only Slurm reached has no variables. A snapshot of version 0.2.0 has the run's waivers.
        if "waivers" in snapshot or known_as in self._in_inventory:
            self._waivers_of[name] = snapshot.get("waivers", self.settings.waivers)
        if "error" in snapshot:
            evidence = [f"{known_as}: {snapshot['detail']}"] if snapshot.get("detail") else []
            self.gaps.append(untested(snapshot["error"], [name], evidence=evidence, fix=snapshot.get("fix", "")))
            return
        try:
            self._add_facts(host, snapshot, parsed)
            self._note_asked_for(snapshot["watched"])
            _describe(host, snapshot, parsed)
        except Exception:
            host.sections.clear()  # The error is to take the place of what was read so far.
            raise

    def _add_facts(self, host: Host, snapshot: Snapshot, parsed: tuple[ParsedFile, ...]) -> None:
        gpus = hardware.gpus(snapshot["hardware"])
        results = [
            *facts.of_slurm(snapshot, parsed, host.name if host.node else "", self.resolver),
            *facts.of_system(snapshot),
            *facts.of_watched(snapshot),
        ]
        if host.node or gpus:
            numbered = bool(parsed) and not combined(*parsed).autodetect(host.name)
            results += facts.of_gpus(snapshot, gpus, numbered)
        if host.node:
            results += self.scheduler.node_facts(host.name).items()
        for result in results:
            if isinstance(result, Finding):
                self.gaps.append(replace(result, nodes=(host.name,)))
                host.fully_read = False
            else:
                section, values = result
                host.sections[section] = self._share(section, values)
        host.model = next((model for model, __ in Counter(gpu.model for gpu in gpus).most_common(1)), "")
        host.simulated = bool(gpus) and hardware.simulated(snapshot["hardware"], gpus)

    def _note_asked_for(self, watched: Watched) -> None:
        for kind, entries in (("file", watched["site_files"]), ("command", watched["commands"])):
            for entry in entries:
                name, seen = next(iter(entry["found"].items()))
                key = f"{kind} {name}"
                self.asked_for[key] = seen != {"value": "missing"} or self.asked_for.get(key, False)

    def _share(self, section: str, values: NormalizedSettings) -> NormalizedSettings:
        # The facts of these two files are shared already, and no two hosts have the same cards.
        if section in ("slurm.conf", "cgroup.conf", "card"):
            return values
        return self._shared.setdefault((section, *values.values.items(), *values.where.values()), values)


def _describe(host: Host, snapshot: Snapshot, parsed: tuple[ParsedFile, ...]) -> None:
    """Keep what the comparisons need of a snapshot beside its facts."""
    slurm = snapshot["slurm"]
    pbs = snapshot["pbs"]
    host.controller = runs(snapshot, "slurmctld") or pbs.get("settings", {}).get("PBS_START_SERVER") == "1"
    # Of several processes of one name, the oldest is the daemon.
    newest_first = sorted(slurm["daemons"], key=lambda daemon: -daemon["started"])
    host.started = {daemon["name"]: daemon["started"] for daemon in newest_first}
    host.configless = slurm["configless"]
    host.hooks = pbs.get("hooks")
    if host.controller or "options" in snapshot:
        host.parsed = parsed
    if "options" in snapshot:
        host.snapshot = _for_planners(snapshot, parsed)
    for section, file in zip(gres.NAMES, parsed, strict=False):
        host.changed[section] = max((slurm["changed"].get(path, 0) for path in file.texts), default=0)


def _for_planners(snapshot: Snapshot, parsed: tuple[ParsedFile, ...]) -> Snapshot:
    """A snapshot that takes little memory: hosts share its texts, and it has the hardware only to discover GPUs."""
    texts = {path: text for file in parsed for path, text in file.texts.items() if text is not None}
    options = snapshot["options"]
    small: Snapshot = {"options": options, "slurm": {**snapshot["slurm"], "files": texts, "devices": {}}}
    if any(declared["discover"] for declared in (options, *options["by_nodes"].values())):
        small["hardware"] = snapshot["hardware"]
    return small

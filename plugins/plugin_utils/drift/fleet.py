"""All that one drift run knows. Each snapshot is reduced to its facts as it is read, and equal facts are shared."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...module_utils.base.errors import unexpected
from ...module_utils.contracts.typed import Json
from ...module_utils.node import hardware
from ...module_utils.slurm_files import gres
from ..core import saved
from ..core.convert import saved_settings
from ..core.finding import Finding, untested
from ..core.waivers import matches, waivers_of_hosts
from ..schedulers.choice import cluster_from
from ..schedulers.node import Node, node_among, runs
from ..schedulers.pbs.cluster import PbsCluster
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import ParsedFile, combined, parsed_files
from . import facts, scheduler
from .difference import CLUSTER
from .settings import Settings

GIVEN = ("baseline", "declared", "earlier")  # what a run is compared with


@dataclass(eq=False)
class Host:
    name: str  # the scheduler's for a node, and otherwise the inventory's
    node: Node | None = None
    sections: dict[str, NormalizedSettings] = field(default_factory=dict)
    held: tuple[ParsedFile, ...] = ()  # only where a later comparison needs the files themselves
    changed: dict[str, float] = field(default_factory=dict)  # of each of Slurm's files, with its Includes
    started: dict[str, float] = field(default_factory=dict)  # of each daemon that runs
    whole: bool = True  # nothing of it went unseen
    controller: bool = False
    configless: bool = False
    chosen_class: str = ""
    model: str = ""  # of most of its GPUs
    hooks: dict[str, str] | None = None  # a mom's
    snapshot: Json = field(default_factory=dict)  # only where the inventory declares something for it


class Fleet:
    def __init__(self, header: Json, snapshots: Iterable[tuple[str, Json]], cluster_state: Json, **given: Json) -> None:
        self.header = header
        self.baseline, self.declared, self.earlier = (given.get(name, {}) for name in GIVEN)
        self.asked_for: dict[str, bool] = {}  # a site's files and commands, and whether any host has each
        self.settings = saved_settings(Settings, header["settings"])
        self.cluster: SlurmCluster = cluster_from(cluster_state)
        self.hosts: dict[str, Host] = {}
        self.gaps: list[Finding] = []  # what was not seen
        self.simulated: list[str] = []
        self._shared: dict[object, NormalizedSettings] = {}
        self._waivers_of: dict[str, list[Json]] = {}
        for name, snapshot in snapshots:
            try:
                self._add(name, snapshot)
            except Exception as error:
                self._add(name, saved.damaged_snapshot(saved.snapshot_damage(snapshot) or unexpected(error)))
        self.waivers = waivers_of_hosts(self._waivers_of)
        self.scheduler = Host(CLUSTER)
        if isinstance(self.cluster, PbsCluster):
            self.scheduler.sections = scheduler.of_pbs(self.cluster)
        elif self.cluster.accounting.state:
            self.scheduler.sections = {"accounting": scheduler.of_accounting(self.cluster.accounting.state)}

    @cached_property
    def everyone(self) -> dict[str, Host]:
        """With the scheduler's own facts."""
        return {CLUSTER: self.scheduler, **self.hosts}

    @cached_property
    def controller(self) -> Host | None:
        return next((host for host in self.hosts.values() if host.controller and host.sections), None)

    @cached_property
    def _in_inventory(self) -> set[str]:
        return set(self.header["inventory"])

    def gone(self, name: str) -> bool:
        """Only the scheduler can say so. A slice of the inventory does not show what the other slices have."""
        known = name in self.everyone or name in self.cluster.nodes or name in self._in_inventory
        return bool(self.cluster.name) and not known and self.cluster.nodes.keys() <= self.hosts.keys()

    def ignores(self, key: str) -> bool:
        return any(matches(key, pattern) for pattern in self.settings.ignore)

    def waived_for(self, key: str) -> set[str]:
        """The hosts that a waiver singles out."""
        fitting = [waiver for waiver in self.waivers if waiver.is_for(key)]
        return {host for waiver in fitting if not waiver.covers("") for host in self.hosts if waiver.covers(host)}

    def _add(self, known_as: str, snapshot: Json) -> None:
        held = parsed_files(snapshot)
        name = self.cluster.node_on(known_as, snapshot)
        node = self.cluster.nodes.get(name)
        # With the controller down, a host's own slurm.conf still says which node it is.
        if held and not self.cluster.name and (name := node_among(held[0].aliases, known_as, snapshot)):
            node = SlurmNode.declared_in(combined(*held), name)
        name = name or known_as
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
        else:
            try:
                self._reduce(host, snapshot, held)
            except Exception:
                host.sections.clear()  # so that the error takes the place of what was read so far
                raise

    def _reduce(self, host: Host, snapshot: Json, held: tuple[ParsedFile, ...]) -> None:
        gpus, slurm, pbs = hardware.gpus(snapshot["hardware"]), snapshot["slurm"], snapshot["pbs"]
        found = [*facts.of_slurm(snapshot, held, host.name if host.node else "")]
        found += [*facts.of_system(snapshot), *facts.of_watched(snapshot)]
        if host.node or gpus:
            numbered = bool(held) and not combined(*held).autodetect(host.name)
            found += facts.of_gpus(snapshot, gpus, numbered)
        if host.node and isinstance(self.cluster, PbsCluster):
            found += scheduler.of_vnodes(self.cluster, host.name).items()
        for one in found:
            if isinstance(one, Finding):
                self.gaps.append(replace(one, nodes=(host.name,)))
                host.whole = False
            else:
                host.sections[one[0]] = self._share(*one)
        for kind, entries in (
            ("file", snapshot["watched"]["site_files"]),
            ("command", snapshot["watched"]["commands"]),
        ):
            for entry in entries:
                key, has = (
                    f"{kind} {next(iter(entry['found']))}",
                    next(iter(entry["found"].values())) != {"value": "missing"},
                )
                self.asked_for[key] = has or self.asked_for.get(key, False)
        host.controller = runs(snapshot, "slurmctld") or pbs.get("settings", {}).get("PBS_START_SERVER") == "1"
        host.started = {
            one["name"]: one["started"] for one in sorted(slurm["daemons"], key=lambda one: -one["started"])
        }
        host.configless, host.hooks = slurm["configless"], pbs.get("hooks")
        host.model = next((model for model, _ in Counter(gpu.model for gpu in gpus).most_common(1)), "")
        host.held = held if host.controller or "options" in snapshot else ()
        host.snapshot = _for_planners(snapshot, held) if "options" in snapshot else {}
        for section, file in zip(gres.NAMES, held, strict=False):
            host.changed[section] = max((slurm["changed"].get(path, 0) for path in file.texts), default=0)
        if gpus and hardware.simulated(snapshot["hardware"], gpus):
            self.simulated.append(host.name)

    def _share(self, section: str, found: NormalizedSettings) -> NormalizedSettings:
        if section in ("slurm.conf", "cgroup.conf", "card"):
            return found
        return self._shared.setdefault((section, *found.values.items(), *found.where.values()), found)


def _for_planners(snapshot: Json, held: tuple[ParsedFile, ...]) -> Json:
    """With texts that all hosts share, and with the hardware only if the GPUs are to be discovered."""
    texts = {path: text for one in held for path, text in one.texts.items() if text is not None}
    options = snapshot["options"]
    discovers = any(one["discover"] for one in (options, *options["by_nodes"].values()))
    return {
        "options": options,
        "slurm": {**snapshot["slurm"], "files": texts, "devices": {}},
        **({"hardware": snapshot["hardware"]} if discovers else {}),
    }

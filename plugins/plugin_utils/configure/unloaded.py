"""The edits in a cluster's files that its daemons have not read yet. A reload would make them live with the run's own.

The controller shows most of its settings. slurmd shows none, so a node's file that is newer than its slurmd is held to
what is known to be in use: the controller's settings, and the files of nodes that have been loaded.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ...module_utils.base.hostlist import fold
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.conf import Pair
from ...module_utils.slurm_files.gres import Files
from ..core.saved import Snapshot
from ..schedulers.slurm import running
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files import defaults, keys, normalized
from ..slurm_files.cpu_layout import cpu_layout_of
from ..slurm_files.parsed import parsed_files
from .change import Change
from .live_state import LOGGING, difference
from .wanted import Wanted

CHECK = "reload.edits"
ADVICE = "If that is meant, declare it too, or load it yourself first. If it is not, undo it."
# The settings that are unset unless slurm.conf has them, so that the controller shows when a line has been removed.
_UNSET_BY_DEFAULT = re.compile(
    r"\w*(Prolog|Epilog)(Slurmctld)?|\w+(Program|Plugins)|(Scheduler|Launch|Slurmd|Slurmctld|Preempt)Parameters"
    r"|GresTypes|Licenses|PrologFlags|PriorityFlags|TaskPlugin|PreemptType|JobAcctGatherType|JobCompType|PrivateData"
    r"|AccountingStorage(Enforce|Type)|(Def|Max)MemPerCPU|ReconfigFlags|PriorityWeight\w+|EnforcePartLimits"
    r"|Slurm(ctl)?dLogFile|AuthAltTypes|AccountingStorageBackupHost|AccountingStoreFlags|CommunicationParameters"
)
# What the controller shows when slurm.conf lacks the setting. That depends on the version and on other settings.
_WHEN_UNSET = {
    "StateSaveLocation": ("/var/spool",),
    "SlurmdSpoolDir": ("/var/spool/slurmd",),
    "AccountingStorageHost": ("", "localhost"),
    "SelectTypeParameters": ("", "none", "cr_core_memory", "cr_cpu"),
}
# The words that the controller adds to a list by itself.
_ADDED = {"GresTypes": set(), "PrologFlags": {"alloc", "contain"}}
_AS_IF_UNSET = ("", "0", "no", "none", "prep/script", "unlimited")


@dataclass(eq=False)
class Reader:
    """A daemon, and the files that a reload makes it read."""

    name: str  # of the node, or of the controller's host
    snapshot: Snapshot  # of the host that holds the files, which for a configless node is the controller's
    change: Change
    loaded_at: float
    declared_cgroup: set[str]  # lower-case keys
    in_play: bool

    def newer(self, name: str, time: Literal["modified", "changed"] = "modified") -> bool:
        """Whether the file, or one that it includes, is newer than what the daemon has read.

        `cp -p` and `mv` keep a file's mtime (`modified`), so only its ctime (`changed`) shows when it arrived.
        """
        times = self.snapshot["slurm"][time]
        return any(
            times.get(path, 0) > self.loaded_at for path in parsed_files(self.snapshot)[gres.NAMES.index(name)].texts
        )

    @cached_property
    def may_be_behind(self) -> bool:
        lost_an_include = any(
            config.failed_includes
            for config in (self.change.before.slurm, self.change.before.gres, self.change.before.cgroup)
        )
        return lost_an_include or any(self.newer(name, "changed") for name in gres.NAMES)

    @property
    def newer_others(self) -> list[str]:
        return [path for path, at in self.snapshot["slurm"]["others_modified"].items() if at > self.loaded_at]


def slurmd_loaded_at(snapshot: Snapshot, node: SlurmNode) -> float:
    return _loaded_at(snapshot, "slurmd", node.slurmd_started)


def slurmctld_loaded_at(snapshot: Snapshot, cluster: SlurmCluster) -> float:
    shown = cluster.config.get("BOOT_TIME", "")
    return _loaded_at(snapshot, "slurmctld", int(shown) if shown.isdigit() else 0)


def _loaded_at(snapshot: Snapshot, daemon: str, shown: int) -> float:
    """When the daemon last read its files for sure. `shown` is Slurm's time for that in whole seconds, or 0."""
    starts = sorted(process["started"] for process in snapshot["slurm"]["daemons"] if process["name"] == daemon)
    if not shown:
        return min(starts, default=float("inf"))
    # A process's start time is finer than Slurm's, but it is wrong if the clock has been set since.
    return next((float(start) for start in starts if -5 < start - shown < 1.5), float(shown))


def of_controller(controller: Reader, cluster: SlurmCluster, declared: set[str], goal: dict[str, Wanted]) -> list[str]:
    """The controller's partitions, and all else that scontrol can change, are left to `live_state`."""
    files = controller.change.before
    edits = list(_gres(files, cluster, goal))
    if cluster.config.get("HASH_VAL") != "Match" and controller.newer("slurm.conf", "changed"):
        edits += [*_settings(files, cluster, declared), *_nodes(files, cluster)]
    edits += [f"{path} on {controller.name} was edited after slurmctld started" for path in controller.newer_others]
    return edits


def _settings(files: Files, cluster: SlurmCluster, declared: set[str]) -> Iterator[str]:
    written = normalized.of_slurm(files.slurm)
    known = running.differences(written, files, cluster)
    shown = {name.lower(): value for name, value in cluster.config.items()}
    usual = defaults.SLURM | defaults.RARE_SLURM
    for lower, key in keys.SLURM.items():
        if lower in declared or key.name in LOGGING:
            continue
        # scontrol adds a unit to some values, and the id to a user's name.
        bare = re.sub(r"( \w[\w/]*|\(\d+\))$", "", shown.get(lower) or shown.get(f"{lower}[0]", ""))
        live = normalized.normal(key, bare)
        value = written.values.get(key.name) or usual.get(key.name)
        if key.name in known:
            yield difference(key.name, *reversed(known[key.name]))
        elif value is None:
            if _was_removed(key.name, live):
                yield difference(key.name, live, "")
        elif _lost_a_word(key.name, live, value) or (
            lower in shown
            and running.is_shown_as_written(key, value, cluster)
            and live != normalized.normal(key, value)
        ):
            yield difference(key.name, live, value)


def _was_removed(name: str, live: str) -> bool:
    """Whether the controller's value can only have come from a line that slurm.conf no longer has."""
    if _UNSET_BY_DEFAULT.fullmatch(name) and live not in _AS_IF_UNSET:
        return True
    return name in _WHEN_UNSET and live.lower() not in _WHEN_UNSET[name]


def _lost_a_word(name: str, live: str, written: str) -> bool:
    """Whether the controller's list has a word that slurm.conf lacks, and that the controller did not add itself."""
    if not written or name not in _ADDED:
        return False
    return bool({*live.split(",")} - {"", *written.split(","), *_ADDED[name]})


def _nodes(files: Files, cluster: SlurmCluster) -> Iterator[str]:
    known = running.differences(normalized.NormalizedSettings(), files, cluster)
    if "Node.RealMemory" in known:
        yield difference("RealMemory", *(text.replace("\n", ", ") for text in reversed(known["Node.RealMemory"])))
    alike: dict[tuple[str, str, str], list[str]] = {}
    for name in files.nodes.keys() & cluster.nodes.keys():
        for what, live, written in _node_numbers(cluster.nodes[name], files.nodes[name], cluster):
            if live != written:
                alike.setdefault((what, live, written), []).append(name)
    for (what, live, written), names in alike.items():
        yield difference(f"{what} of {fold(names)}", live, written)


def _node_numbers(node: SlurmNode, settings: dict[str, Pair], cluster: SlurmCluster) -> Iterator[tuple[str, str, str]]:
    """The name of each of the node's numbers, its value in the controller, and its value in the file."""
    shape = cpu_layout_of(settings)
    live_threads = node.sockets * node.cores * node.threads
    yield "the number of threads", str(live_threads), str(shape.sockets * shape.cores * shape.threads)
    usual = {"TmpDisk": "0", "MemSpecLimit": "0", "Port": cluster.config.get("SlurmdPort", "")}
    if "cpuspeclist" not in settings:  # the controller works CoreSpecCount out from CpuSpecList
        usual["CoreSpecCount"] = "0"
    for key, default in usual.items():
        written = settings[key.lower()].value if key.lower() in settings else default
        if re.fullmatch(r"0|[1-9]\d*", written):
            yield key, node.record.get(key, default), written


def _gres(files: Files, cluster: SlurmCluster, goal: dict[str, Wanted]) -> Iterator[str]:
    alike: dict[tuple[str, str], list[str]] = {}
    for name in files.nodes.keys() & cluster.nodes.keys():
        node = cluster.nodes[name]
        managed = {*goal[name].names, "gpu"} if name in goal else set()
        tracked = cluster.words("GresTypes") - managed
        live = running.counts(item for item in node.gres if item.name in tracked)
        written = running.counts(item for item in files.declared(name) if item.name in tracked)
        if live != written and "INVALID_REG" not in node.states:
            alike.setdefault((live, written), []).append(name)
    for (live, written), names in alike.items():
        yield difference(f"Gres of {fold(names)}", live, written)


def of_nodes(nodes: list[Reader], controller: Reader, cluster: SlurmCluster, goal: dict[str, Wanted]) -> list[str]:
    untouched = [
        node for node in nodes if node.change.before.cgroup.exists and not node.newer("cgroup.conf", "changed")
    ]
    loaded_cgroups = [_cgroup(change) for change in _changes(untouched)]
    gres_edited = _with_unloaded_gres(nodes, cluster, goal)
    nodes_of: dict[str, list[str]] = {}
    for node in nodes:
        edits = [f"{path} was edited after slurmd started" for path in node.newer_others]
        if node.newer("slurm.conf", "changed"):
            edits += _unlike_controllers(node, controller)
        is_gone = not node.change.before.cgroup.exists
        if (is_gone or node.newer("cgroup.conf", "changed")) and _cgroup(node.change) not in loaded_cgroups:
            what = "is missing, which means" if is_gone else "was edited after slurmd started, and has"
            edits += [f"cgroup.conf {what} {line}" for line in _unlike_running_cgroup(node, cluster)]
        gres_conf = node.change.after.gres
        if cluster.nodes[node.name].gpus and not gres_conf.exists:
            edits.append(f"{gres_conf.path} is missing")
        if node in gres_edited:
            edits.append(
                f"{gres_conf.path} was edited after slurmd started, and the inventory does not declare all of it"
            )
        for edit in edits:
            nodes_of.setdefault(edit, []).append(node.name)
    return [f"{fold(names)}: {edit}" for edit, names in nodes_of.items()]


def _with_unloaded_gres(nodes: list[Reader], cluster: SlurmCluster, goal: dict[str, Wanted]) -> set[Reader]:
    """The nodes whose gres.conf is new, is not wholly declared, and is unlike every copy that is in use."""
    loaded = _LoadedGres([node for node in nodes if not node.newer("gres.conf")])
    untouched: dict[str, list[Reader]] = {}
    for node in nodes:
        if not node.newer("gres.conf", "changed"):
            untouched.setdefault(cluster.nodes[node.name].gres_as_shown, []).append(node)
    loaded_by_gres = {shown: _LoadedGres(readers) for shown, readers in untouched.items()}
    edited = set()
    for node in nodes:
        peers = None
        if node.newer("gres.conf"):
            peers = loaded
        elif node.newer("gres.conf", "changed"):
            # A mere chmod also gives a new ctime, so such a file is compared only if there are nodes of the same Gres.
            peers = loaded_by_gres.get(cluster.nodes[node.name].gres_as_shown)
        if peers and not _is_declared(node, goal) and not peers.has(node):
            edited.add(node)
    return edited


def _changes(readers: Iterable[Reader]) -> list[Change]:
    return list(dict.fromkeys(reader.change for reader in readers))


def _cgroup(change: Change) -> dict[str, str]:
    return normalized.of_cgroup(change.after.cgroup).values


def _slurm_settings(change: Change, applied: bool) -> dict[str, str]:
    before, after = change.slurm_settings
    return after if applied else before


def _unlike_controllers(node: Reader, controller: Reader) -> list[str]:
    # A host that the play leaves out does not get the run's edits.
    ours, theirs = (_slurm_settings(reader.change, node.in_play) for reader in (node, controller))
    return [
        f"slurm.conf was edited after slurmd started, and has {name}={ours.get(name, '')[:100]} "
        f"where the controller's has {theirs.get(name, 'none')[:100]}"
        for name in sorted({*ours, *theirs})
        if ours.get(name) != theirs.get(name)
    ]


def _unlike_running_cgroup(node: Reader, cluster: SlurmCluster) -> Iterator[str]:
    """The controller shows the cgroup.conf that it has read."""
    written = _cgroup(node.change)
    usual = defaults.CGROUP | defaults.RARE_CGROUP
    for lower, key in keys.CGROUP.items():
        shown = re.sub(r"\s*(%|MB|ms)$", "", cluster.config.get(key.name, usual.get(key.name, "")))
        value = written.get(key.name) or usual.get(key.name)
        if lower not in node.declared_cgroup and value and cluster.version < key.defunct:
            live = normalized.normal(key, shown)
            if live != normalized.normal(key, value) and (key.name in cluster.config or key.name in usual):
                yield f"{key.name}={value} where the controller runs with {live}"


def _is_declared(node: Reader, goal: dict[str, Wanted]) -> bool:
    files = node.change.after
    names = {line.value("name").lower() for line in files.lines(node.name)} - {""}
    return node.name in goal and names <= set(goal[node.name].names)


class _LoadedGres:
    """What the copies of gres.conf that are in use say."""

    def __init__(self, nodes: list[Reader]) -> None:
        self._nodes = nodes

    @cached_property
    def _of_peers(self) -> set[frozenset[tuple[str, str]]]:
        return {self._settings_for(node.change.after, node.name) for node in self._nodes}

    def has(self, node: Reader) -> bool:
        """Whether a peer runs the same for itself, or has the same for this node in a copy of one file for all."""
        settings = self._settings_for(node.change.after, node.name)
        copies = (change.after for change in _changes(self._nodes) if node.name in change.after.named_nodes)
        return settings in self._of_peers or any(settings == self._settings_for(files, node.name) for files in copies)

    @staticmethod
    def _settings_for(files: Files, node: str) -> frozenset[tuple[str, str]]:
        return frozenset(normalized.of_gres(files, node).values.items())

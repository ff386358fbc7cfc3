"""The edits in a cluster's files that its daemons have not read yet. A reload would make them live with the run's own.

The controller shows most of its settings. slurmd shows none, so a node's file that is newer than its slurmd is held to
what is known to be in use: the controller's settings, and the files of nodes that have been loaded.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.conf import Pair
from ...module_utils.slurm_files.gres import Files
from ..schedulers.slurm import running
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files import defaults, keys, normalized
from ..slurm_files.cpu_layout import shape_of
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
    snapshot: Json  # of the host that holds the files, which for a configless node is the controller's
    change: Change
    loaded_at: float
    declared_cgroup: set[str]  # lower-case keys
    in_play: bool

    def newer(self, name: str, time: str = "modified") -> bool:
        """`time` is `changed` to count also a file that was moved or copied here with its old time."""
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


def loaded_at(snapshot: Json, daemon: str, shown: str) -> float:
    """When the daemon last read its files for sure. `shown` is Slurm's own time for that, in whole seconds."""
    started = [one["started"] for one in snapshot["slurm"]["daemons"] if one["name"] == daemon]
    if not shown.isdigit():
        return min(started, default=float("inf"))
    # The process's own time is finer, but a clock that was set since has moved it.
    return next((float(own) for own in sorted(started) if -5 < own - int(shown) < 1.5), float(shown))


def of_controller(controller: Reader, cluster: SlurmCluster, declared: set[str], goal: dict[str, Wanted]) -> list[str]:
    """Its partitions and what scontrol can change are left to `live_state`."""
    files = controller.change.before
    found = list(_gres(files, cluster, goal))
    if cluster.config.get("HASH_VAL") != "Match" and controller.newer("slurm.conf", "changed"):
        found += [*_settings(files, cluster, declared), *_nodes(files, cluster)]
    return found + [
        f"{path} on {controller.name} was edited after slurmctld started" for path in controller.newer_others
    ]


def _settings(files: Files, cluster: SlurmCluster, declared: set[str]) -> Iterator[str]:
    written = normalized.of_slurm(files.slurm)
    known = running.differences(written, files, cluster)
    shown = {name.lower(): value for name, value in cluster.config.items()}
    usual = defaults.SLURM | defaults.RARE_SLURM
    for lower, key in keys.SLURM.items():
        if lower in declared or key.name in LOGGING:
            continue
        # Without its unit, and without a user's id.
        live = normalized.normal(
            key, re.sub(r"( \w[\w/]*|\(\d+\))$", "", shown.get(lower) or shown.get(f"{lower}[0]", ""))
        )
        value = written.values.get(key.name) or usual.get(key.name)
        if key.name in known:
            yield difference(key.name, *reversed(known[key.name]))
        elif (value is None and _UNSET_BY_DEFAULT.fullmatch(key.name) and live not in _AS_IF_UNSET) or (
            value is None and key.name in _WHEN_UNSET and live.lower() not in _WHEN_UNSET[key.name]
        ):
            yield difference(key.name, live, "")
        elif (value and key.name in _ADDED and {*live.split(",")} - {"", *value.split(","), *_ADDED[key.name]}) or (
            value is not None
            and lower in shown
            and running.is_shown_as_written(key, value, cluster)
            and live != normalized.normal(key, value)
        ):
            yield difference(key.name, live, value)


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
    """What each is, its value in the controller, and its value in the file."""
    shape = shape_of(settings)
    threads = node.sockets * node.cores * node.threads, shape.sockets * shape.cores * shape.threads
    yield "the number of threads", str(threads[0]), str(threads[1])
    usual = {"TmpDisk": "0", "MemSpecLimit": "0", "Port": cluster.config.get("SlurmdPort", "")}
    if "cpuspeclist" not in settings:  # from which the controller works the count out
        usual["CoreSpecCount"] = "0"
    for key, default in usual.items():
        written = settings[key.lower()].value if key.lower() in settings else default
        if re.fullmatch(r"0|[1-9]\d*", written):
            yield key, node.record.get(key, default), written


def _gres(files: Files, cluster: SlurmCluster, goal: dict[str, Wanted]) -> Iterator[str]:
    alike: dict[tuple[str, str], list[str]] = {}
    for name in files.nodes.keys() & cluster.nodes.keys():
        node = cluster.nodes[name]
        own = {*goal[name].names, "gpu"} if name in goal else set()
        tracked = cluster.words("GresTypes") - own
        live = running.counts(item for item in node.gres if item.name in tracked)
        written = running.counts(item for item in files.declared(name) if item.name in tracked)
        if live != written and "INVALID_REG" not in node.states:
            alike.setdefault((live, written), []).append(name)
    for (live, written), names in alike.items():
        yield difference(f"Gres of {fold(names)}", live, written)


def of_nodes(nodes: list[Reader], controller: Reader, cluster: SlurmCluster, goal: dict[str, Wanted]) -> list[str]:
    untouched = [one for one in nodes if one.change.before.cgroup.exists and not one.newer("cgroup.conf", "changed")]
    loaded_cgroups = [_cgroup(change) for change in _changes(untouched)]
    loaded_gres = _LoadedGres([one for one in nodes if not one.newer("gres.conf")])
    # A gres.conf that has an old time but was put there lately is held only to like nodes, since chmod looks the same.
    untouched_alike: dict[str, list[Reader]] = {}
    for node in (one for one in nodes if not one.newer("gres.conf", "changed")):
        untouched_alike.setdefault(cluster.nodes[node.name].record["Gres"], []).append(node)
    loaded_gres_alike = {shown: _LoadedGres(readers) for shown, readers in untouched_alike.items()}
    hosts_of: dict[str, list[str]] = {}
    for node in nodes:
        found = [f"{path} was edited after slurmd started" for path in node.newer_others]
        if node.newer("slurm.conf", "changed"):
            found += _unlike_controllers(node, controller)
        is_gone = not node.change.before.cgroup.exists
        if (is_gone or node.newer("cgroup.conf", "changed")) and _cgroup(node.change) not in loaded_cgroups:
            what = "is missing, which means" if is_gone else "was edited after slurmd started, and has"
            found += [f"cgroup.conf {what} {line}" for line in _unlike_running_cgroup(node, cluster)]
        if cluster.nodes[node.name].gpus and not node.change.after.gres.exists:
            found.append(f"{node.change.after.gres.path} is missing")
        peers = None
        if node.newer("gres.conf"):
            peers = loaded_gres
        elif node.newer("gres.conf", "changed"):
            peers = loaded_gres_alike.get(cluster.nodes[node.name].record["Gres"])
        if peers and not _is_declared(node, goal) and not peers.has(node):
            found.append(
                f"{node.change.after.gres.path} was edited after slurmd started, "
                "and the inventory does not declare all of it"
            )
        for line in found:
            hosts_of.setdefault(line, []).append(node.name)
    return [f"{fold(names)}: {line}" for line, names in hosts_of.items()]


def _changes(readers: Iterable[Reader]) -> list[Change]:
    return list(dict.fromkeys(reader.change for reader in readers))


def _cgroup(change: Change) -> dict[str, str]:
    return normalized.of_cgroup(change.after.cgroup).values


def _unlike_controllers(node: Reader, controller: Reader) -> list[str]:
    # A host that the play leaves out does not get the run's edits.
    ours, theirs = (one.change.slurm_meanings[node.in_play] for one in (node, controller))
    return [
        f"slurm.conf was edited after slurmd started, and has {name}={ours.get(name, '')[:100]} "
        f"where the controller's has {theirs.get(name, 'none')[:100]}"
        for name in sorted({*ours, *theirs})
        if ours.get(name) != theirs.get(name)
    ]


def _unlike_running_cgroup(node: Reader, cluster: SlurmCluster) -> Iterator[str]:
    """The controller shows the cgroup.conf that it has read."""
    written, usual = _cgroup(node.change), defaults.CGROUP | defaults.RARE_CGROUP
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
        return {self._said(one.change.after, one.name) for one in self._nodes}

    def has(self, node: Reader) -> bool:
        """Whether a peer runs the same for itself, or has the same for this node in a copy of one file for all."""
        own = self._said(node.change.after, node.name)
        copies = (change.after for change in _changes(self._nodes) if node.name in change.after.named_nodes)
        return own in self._of_peers or any(own == self._said(files, node.name) for files in copies)

    @staticmethod
    def _said(files: Files, node: str) -> frozenset[tuple[str, str]]:
        return frozenset(normalized.of_gres(files, node).values.items())

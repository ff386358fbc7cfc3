"""Where the running controller has other settings than a slurm.conf."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ....module_utils.base.hostlist import expand, fold
from ....module_utils.base.masking import HIDDEN
from ....module_utils.contracts.resources import Gres
from ....module_utils.slurm.versions import RELOAD_RESTARTS
from ....module_utils.slurm_files.conf import REPEATED
from ....module_utils.slurm_files.gres import Declared, Files
from ...slurm_files import enforcement, keys
from ...slurm_files.normalized import NormalizedSettings, normal
from .cluster import SlurmCluster

# Lists to which the controller adds, so that it shows at least what the file has.
_GROWN = ("GresTypes", "AccountingStorageTRES", "PrologFlags", "SelectTypeParameters")
_AS_WRITTEN = re.compile(
    r"(Select|Preempt|Proctrack|Scheduler|Priority|JobAcctGather)Type|TaskPlugin|JobSubmitPlugins|SchedulerParameters"
    r"|Slurm(ctl)?dParameters|LaunchParameters|(Task|Srun|Resv)(Prolog|Epilog)|\w+Program|Priority(MaxAge|DecayHalfLife)"
)
# Numbers that the controller raises or works out for itself.
_ADJUSTED = re.compile(
    r"Max(DBDMsgs|NodeCount|JobCount|JobId)|MinJobAge|\w+MemPer\w+|Prolog\w*Timeout|EpilogTimeout|\w+Port"
)

Differences = dict[str, tuple[str, str]]  # by name: in the file, and in the controller


def how_to_reload(cluster: SlurmCluster) -> str:
    return "Run scontrol reconfigure." if cluster.version >= RELOAD_RESTARTS else "Restart slurmctld and slurmd."


def differences(written: NormalizedSettings, files: Files, cluster: SlurmCluster) -> Differences:
    return dict((*_settings(written, cluster), *_nodes(files, cluster), *_partitions(written, cluster)))


def _settings(written: NormalizedSettings, cluster: SlurmCluster) -> Iterator[tuple[str, tuple[str, str]]]:
    shown = {name.lower(): value for name, value in cluster.config.items()}
    forced = ["TrackWCKey"] if "wckeys" in cluster.words("AccountingStorageEnforce") else []
    for name, value in written.values.items():
        key = keys.SLURM.get(name.lower())
        text = shown.get(name.lower())
        if name in ("Prolog", "Epilog"):
            scripts = [text for at, text in shown.items() if re.fullmatch(rf"{name.lower()}(\[\d+\])?", at) and text]
            # Before 24.05 the last line wins.
            if scripts not in (value.split("\n"), value.split("\n")[-1:]):
                yield name, (value, "\n".join(scripts) or "unset")
        elif key is None or text is None or cluster.version >= key.defunct or name in forced:
            continue
        elif name == "AccountingStorageEnforce":
            if enforcement.in_effect(value.lower().split(",")) != enforcement.in_effect(text.lower().split(",")):
                yield name, (value, normal(key, text) or "unset")
        elif name in _GROWN:
            have = {word.rpartition("/")[2] for word in text.lower().split(",")}
            if {word.rpartition("/")[2] for word in value.split(",")} - have:
                yield name, (value, normal(key, text) or "unset")
        elif key.kind == "#":
            number = text.partition(" ")[0]
            if value.isdigit() and number.isdigit() and value != number and not _ADJUSTED.fullmatch(name):
                yield name, (value, number)
        elif (key.kind or _AS_WRITTEN.fullmatch(name)) and normal(key, text) != value:
            yield name, (value, normal(key, text) or "unset")


def is_shown_as_written(key: keys.KeySpec, value: str, cluster: SlurmCluster) -> bool:
    """Whether the controller shows the setting's value with nothing added, adjusted or hidden."""
    adjusted = key.name in (
        *_GROWN,
        "AccountingStorageEnforce",
        "TrackWCKey",
        "MaxDBDMsgs",
        "MaxNodeCount",
        "AccountingStoragePort",
    )
    return not (adjusted or key.name.lower() in REPEATED or HIDDEN in value or cluster.version >= key.defunct)


def totals(items: Iterable[Gres | Declared]) -> dict[str, int]:
    by_name: Counter[str] = Counter()
    for item in items:
        by_name[item.name] += item.number
    return dict(+by_name)


def counts(items: Iterable[Gres | Declared]) -> str:
    return ",".join(f"{name}:{number}" for name, number in sorted(totals(items).items())) or "none"


def _nodes(files: Files, cluster: SlurmCluster) -> Iterator[tuple[str, tuple[str, str]]]:
    # Slurm hides nodes that do not exist yet, and cloud nodes while they are off.
    hidden = {
        name
        for name, settings in files.nodes.items()
        if "state" in settings and settings["state"].value.upper() in ("CLOUD", "FUTURE")
    }
    fixed = {
        name for name, node in cluster.nodes.items() if not any(state.startswith("DYNAMIC") for state in node.states)
    }
    if files.nodes.keys() - hidden - cluster.nodes.keys() or fixed - files.nodes.keys():
        yield "NodeName", (fold(files.nodes.keys() - hidden), fold(fixed - hidden))
    alike: dict[tuple[int, str, str], list[str]] = {}
    for name in fixed & files.nodes.keys():
        if "INVALID_REG" in cluster.nodes[name].states:
            continue
        record = cluster.nodes[name].record
        alike.setdefault((id(files.nodes[name]), record["Gres"], record["RealMemory"]), []).append(name)
    lines: dict[str, list[tuple[str, str]]] = {}
    for names in alike.values():
        node = cluster.nodes[names[0]]
        memory = files.nodes[names[0]].get("realmemory")
        known = [item for item in files.declared(node.name) if item.name in cluster.words("GresTypes")]
        both = {"Node.Gres": (counts(known), counts(node.gres))}
        if memory and re.fullmatch(r"[1-9]\d*", memory.value):
            both["Node.RealMemory"] = (memory.value, node.record["RealMemory"])
        for name, (written, shown) in both.items():
            if written != shown:
                lines.setdefault(name, []).append((f"{written} for {fold(names)}", f"{shown} for {fold(names)}"))
    for name, pairs in lines.items():
        in_file, in_controller = zip(*sorted(pairs), strict=True)
        yield name, ("\n".join(in_file), "\n".join(in_controller))


def _partitions(written: NormalizedSettings, cluster: SlurmCluster) -> Iterator[tuple[str, tuple[str, str]]]:
    fixed = set(expand(written.values.get("NodeName", ""))) & cluster.nodes.keys()
    names = set(filter(None, written.values.get("PartitionName", "").split(",")))
    if names - cluster.partitions.keys():
        yield "PartitionName", (",".join(sorted(names)), ",".join(sorted(cluster.partitions)))
    for name in sorted(names & cluster.partitions.keys()):
        value = written.values.get(f"Partition.{name}.MaxTime", "unlimited")
        if value != (shown := normal(keys.PARTITION["maxtime"], cluster.partitions[name].get("MaxTime", value))):
            yield f"Partition.{name}.MaxTime", (value, shown)
        # Where the file names only nodes that the controller shows: no node set, and nothing hidden.
        members = set(expand(written.values.get(f"Partition.{name}.Nodes", "")))
        shown_members = cluster.members[name] & fixed
        if members and members <= fixed and members != shown_members:
            yield f"Partition.{name}.Nodes", (fold(members), fold(shown_members) or "unset")

"""Where the running controller has other settings than a slurm.conf."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...module_utils.hostlist import fold
from ...module_utils.slurm.gres import Declared, Files
from ...module_utils.slurm.records import Gres
from ..config import keys
from ..config.meaning import Meaning, normal
from ..versions import RELOAD_RESTARTS
from .cluster import Cluster

# Lists to which the controller adds, so that it shows at least what the file has.
_GROWN = ("GresTypes", "AccountingStorageTRES", "AccountingStorageEnforce", "PrologFlags", "SelectTypeParameters")
_AS_WRITTEN = re.compile(
    r"(Select|Preempt|Proctrack|Scheduler|Priority|JobAcctGather)Type|TaskPlugin|JobSubmitPlugins|SchedulerParameters"
    r"|Slurm(ctl)?dParameters|LaunchParameters|(Task|Srun|Resv)(Prolog|Epilog)|\w+Program|Priority(MaxAge|DecayHalfLife)"
)
# Numbers that the controller raises or works out for itself.
_ADJUSTED = re.compile(
    r"Max(DBDMsgs|NodeCount|JobCount|JobId)|MinJobAge|\w+MemPer\w+|Prolog\w*Timeout|EpilogTimeout|\w+Port"
)

Differences = dict[str, tuple[str, str]]  # by name: in the file, and in the controller


def reload(cluster: Cluster) -> str:
    return "Run scontrol reconfigure." if cluster.version >= RELOAD_RESTARTS else "Restart slurmctld and slurmd."


def differences(written: Meaning, files: Files, cluster: Cluster) -> Differences:
    return dict((*_settings(written, cluster), *_nodes(files, cluster), *_partitions(written, cluster)))


def _settings(written: Meaning, cluster: Cluster) -> Iterator[tuple[str, tuple[str, str]]]:
    shown = {name.lower(): value for name, value in cluster.config.items()}
    for name, value in written.values.items():
        key, text = keys.SLURM.get(name.lower()), shown.get(name.lower())
        if name in ("Prolog", "Epilog"):
            own = [text for at, text in shown.items() if re.fullmatch(rf"{name.lower()}(\[\d+\])?", at) and text]
            # Before 24.05 the last line wins.
            if own not in (value.split("\n"), value.split("\n")[-1:]):
                yield name, (value, "\n".join(own) or "unset")
        elif key is None or text is None or cluster.version >= key.defunct:
            continue
        elif name in _GROWN:
            have = {word.rpartition("/")[2] for word in text.lower().split(",")}
            if {word.rpartition("/")[2] for word in value.split(",")} - {"none", "all", "0", "1", "2"} - have:
                yield name, (value, normal(key, text) or "unset")
        elif key.kind == "#":
            number = text.partition(" ")[0]
            if value.isdigit() and number.isdigit() and value != number and not _ADJUSTED.fullmatch(name):
                yield name, (value, number)
        elif (key.kind or _AS_WRITTEN.fullmatch(name)) and normal(key, text) != value:
            yield name, (value, normal(key, text) or "unset")


def _counts(items: Iterable[Gres | Declared]) -> str:
    totals: Counter[str] = Counter()
    for item in items:
        totals[item.name] += item.number
    return ",".join(f"{name}:{number}" for name, number in sorted((+totals).items())) or "none"


def _nodes(files: Files, cluster: Cluster) -> Iterator[tuple[str, tuple[str, str]]]:
    # Slurm hides nodes that do not exist yet, and cloud nodes while they are off.
    hidden = {
        name
        for name, own in files.nodes.items()
        if "state" in own and own["state"].value.upper() in ("CLOUD", "FUTURE")
    }
    fixed = {
        name for name, node in cluster.nodes.items() if not any(state.startswith("DYNAMIC") for state in node.states)
    }
    if files.nodes.keys() - hidden - cluster.nodes.keys() or fixed - files.nodes.keys():
        yield "NodeName", (fold(files.nodes.keys() - hidden), fold(fixed - hidden))
    alike: dict[tuple[int, str], list[str]] = {}
    for name in (name for name in fixed & files.nodes.keys() if "INVALID_REG" not in cluster.nodes[name].states):
        alike.setdefault((id(files.nodes[name]), cluster.nodes[name].record["Gres"]), []).append(name)
    lines = []
    for names in alike.values():
        known = [item for item in files.declared(names[0]) if item.name in cluster.words("GresTypes")]
        if (both := (_counts(known), _counts(cluster.nodes[names[0]].gres)))[0] != both[1]:
            lines.append([f"{one} for {fold(names)}" for one in both])
    if lines:
        yield "Node.Gres", ("\n".join(one for one, _ in sorted(lines)), "\n".join(other for _, other in sorted(lines)))


def _partitions(written: Meaning, cluster: Cluster) -> Iterator[tuple[str, tuple[str, str]]]:
    names = set(filter(None, written.values.get("PartitionName", "").split(",")))
    if names - cluster.partitions.keys():
        yield "PartitionName", (",".join(sorted(names)), ",".join(sorted(cluster.partitions)))
    for name in sorted(names & cluster.partitions.keys()):
        value = written.values.get(f"Partition.{name}.MaxTime", "unlimited")
        if value != (shown := normal(keys.PARTITION["maxtime"], cluster.partitions[name].get("MaxTime", value))):
            yield f"Partition.{name}.MaxTime", (value, shown)

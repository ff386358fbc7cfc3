"""A partition's settings in slurm.conf against those that the controller shows."""

import math
import re
from collections.abc import Iterator

from ....module_utils.base import durations
from ....module_utils.base.hostlist import expand, fold
from ....module_utils.slurm_files import gres
from ....module_utils.slurm_files.conf import Config, Pair
from ...slurm_files import keys
from ...slurm_files.normalized import normal
from .cluster import SlurmCluster

Values = dict[str, str]  # by lower-case key

# Each setting as scontrol names it, with what it shows when slurm.conf has none.
_DEFAULTS = dict(
    setting.split("=")
    for setting in """
    State=UP AllowGroups=ALL AllowAccounts=ALL DenyAccounts= AllowQos=ALL DenyQos= AllocNodes=ALL Alternate= QoS=
    Default=NO Hidden=NO LLN=NO RootOnly=NO ReqResv=NO PowerDownOnIdle=NO DisableRootJobs=NO Exclusive=NO
    MaxTime=UNLIMITED DefaultTime=NONE OverTimeLimit=NONE GraceTime=0 MaxNodes=UNLIMITED MinNodes=0 PreemptMode=OFF
    MaxCPUsPerNode=UNLIMITED MaxCPUsPerSocket=UNLIMITED PriorityJobFactor=1 PriorityTier=1 CpuBind= Topology=
    DefMemPerCPU= DefMemPerNode= MaxMemPerCPU= MaxMemPerNode= DefCpuPerGPU= DefMemPerGPU= TRESBillingWeights=
    SelectTypeParameters=NONE ResumeTimeout=GLOBAL SuspendTimeout=GLOBAL SuspendTime=GLOBAL OverSubscribe=NO
    """.split()  # noqa: SIM905
)
# scontrol shows these only where power saving is on.
_POWER_SAVING = ("ResumeTimeout", "SuspendTimeout", "SuspendTime", "PowerDownOnIdle")
# Some versions do not take these from a PartitionName=DEFAULT line.
_NOT_ALWAYS_INHERITED = (
    "disablerootjobs",
    "exclusiveuser",
    "exclusivetopo",
    "powerdownonidle",
    "suspendtime",
    "selecttypeparameters",
)
# What ReconfigFlags=KeepPartInfo does not keep.
NEVER_KEPT = re.compile(r"AllowGroups|(Def|Max)MemPer\w+|DefCpuPerGPU|TRESBillingWeights|(Resume|Suspend)Time\w*")


def differences(slurm: Config, cluster: SlurmCluster) -> Iterator[tuple[str, str, str, str]]:
    """The partition, the setting, and its value in the controller and in the file. No setting means the whole."""
    lines = {line.pairs[0].value: (line, own) for line, own in gres.with_defaults(slurm, "partitionname")}
    yield from ((name, "", "exists", "") for name in cluster.partitions if name not in lines)
    yield from ((name, "", "", "exists") for name in lines if name not in cluster.partitions)
    defaults = [
        name
        for name, (__, own) in lines.items()
        if "default" in own and _plain("Default", own["default"].value) == "yes"
    ]
    for name, (line, settings) in lines.items():
        if name not in cluster.partitions:
            continue
        shown = _shown(cluster.partitions[name])
        own = {key: pair for key, pair in settings.items() if key in line.by_key or key not in _NOT_ALWAYS_INHERITED}
        written, alternative = (_written(one, name in defaults[-1:], cluster) for one in (settings, own))
        for key in _DEFAULTS:
            is_shown = key.lower() in shown or key not in _POWER_SAVING
            value = _value(key, shown)
            if is_shown and value not in (_value(key, written), _value(key, alternative)):
                yield name, key, value, _value(key, written)
        members = _members(written.get("nodes", ""), slurm, cluster)
        if members != (shown_members := cluster.members[name] & cluster.nodes.keys()):
            yield name, "Nodes", fold(shown_members), fold(members)


def _shown(record: dict[str, str]) -> Values:
    values = {key.lower(): value for key, value in record.items()}
    for setting in filter(None, values.get("jobdefaults", "").split(",")):
        key, __, value = setting.partition("=")
        values[key.lower()] = value
    return values


def _written(settings: dict[str, Pair], is_default: bool, cluster: SlurmCluster) -> Values:
    """With what the partition takes from the cluster, and without what Slurm ignores."""
    values = {key.lower(): cluster.config.get(key, "") for key in ("DisableRootJobs", "PreemptMode")}
    values |= {key: pair.value for key, pair in settings.items()}
    values["default"] = "yes" if is_default else "no"
    values.setdefault("oversubscribe", values.get("shared", ""))
    if "priority" in values:
        values["priorityjobfactor"] = values["prioritytier"] = values["priority"]
    for kind in ("def", "max"):
        if f"{kind}mempernode" in values:
            values.pop(f"{kind}mempercpu", None)
    if _seconds(_value("DefaultTime", values)) > _seconds(_value("MaxTime", values)):
        values.pop("defaulttime", None)
    return values


def _seconds(time: str) -> float:
    """Infinite for UNLIMITED and NONE."""
    seconds = durations.slurm_seconds(time)
    return math.inf if seconds is None else seconds


def _plain(key: str, text: str) -> str:
    return normal(keys.PARTITION[key.lower()], text)


def _value(key: str, values: Values) -> str:
    """One spelling, whether the value comes from the file or from scontrol."""
    text = values.get(key.lower()) or _DEFAULTS[key]
    if key == "Exclusive":
        return _exclusive(values)
    if key == "OverSubscribe":
        return {"yes": "yes:4", "force": "force:4", "yes:1": "no", "exclusive": "no"}.get(text.lower(), text.lower())
    if key == "PreemptMode":
        return (
            ",".join(sorted(set(text.lower().split(",")) - {"gang", "within", "priority", "off", "cluster"})) or "off"
        )
    if key == "CpuBind":
        return "" if text.lower() == "off" else text.lower().rstrip("s")
    if key.startswith("Deny") and _value(key.replace("Deny", "Allow"), values) != "all":
        return ""
    if text == "-1":
        return "unlimited"
    if re.fullmatch(r"\d+[kK]", text):
        return str(int(text[:-1]) * 1024)
    value = "all" if text.upper() == "ALL" else _plain(key, text)
    return "" if re.fullmatch(r"(Def|Max)MemPer(CPU|Node)", key) and value in ("0", "unlimited") else value


def _exclusive(values: Values) -> str:
    """26.05 shows as one setting what were three."""
    asked = {
        "topo": _plain("ExclusiveTopo", values.get("exclusivetopo", "")) == "yes",
        "node": values.get("oversubscribe", "").lower() == "exclusive",
        "user": _plain("ExclusiveUser", values.get("exclusiveuser", "")) == "yes",
    }
    return next((kind for kind, is_set in asked.items() if is_set or kind == values.get("exclusive", "").lower()), "no")


def _members(listed: str, slurm: Config, cluster: SlurmCluster) -> set[str]:
    """Of the nodes that the controller shows."""
    node_sets = {line.pairs[0].value: line for line in slurm.lines if line.key == "nodeset"}
    members = set(expand(listed))
    for name in members & node_sets.keys():
        members |= set(gres.names(node_sets[name], "nodes"))
        features = set(filter(None, re.split(r"[,|]", node_sets[name].value("feature"))))
        members |= {node.name for node in cluster.nodes.values() if features & node.features("AvailableFeatures")}
    if any(name.upper() == "ALL" for name in members):
        return set(cluster.nodes)
    return members & cluster.nodes.keys()

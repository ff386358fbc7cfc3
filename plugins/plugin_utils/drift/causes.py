"""Which differences merely follow from another, so that one change gets one headline."""

import re

from ...module_utils.base.hostlist import HostlistError, expand
from .difference import UNSET, Difference


def causes(one: Difference) -> list[str]:
    """The keys whose difference on the same host might explain this one. No key leads back to itself."""
    section, name = one.section, one.name
    absent, whole = UNSET in (one.value, one.expected), ["file", "unreadable", "ClusterName"]
    found = [f"{section}:{part}" for part in whole[: whole.index(name) if name in whole else None]]
    found *= section.endswith(".conf")
    if section == "slurm.conf":
        found += ["slurm.conf:NodeName"] * bool(re.fullmatch(r"Node\..*|Partition\..*\.Nodes", name))
        found += ["slurm.conf:PartitionName"] * (name.startswith("Partition.") and absent)
    elif section == "gres.conf" and "." in name:
        own, _, part = name.partition(".")
        found += ["gpu:count"] if name == "gpu.File" else ["gres.conf:gpu.File"]
        found += [f"gres.conf:{own}.File"] * (part != "File") + [f"gres.conf:{own}.Count"] * (
            part not in ("File", "Count") and absent
        )
    elif section == "card":
        found += ["gpu:count"] * (absent or name == "order") + ["gpu:model"] * (name != "order")
    elif section == "gpu":
        found += {"vbios": ["gpu:model"], "mig_instances": ["gpu:mig_mode"], "mig_profiles": ["gpu:mig_instances"]}.get(
            name, []
        )
    elif section in ("accounting", "pbs", "hook") and absent:
        found += [f"{section}:{name.partition(' in account ')[0]}", f"{section}:{name.partition(': ')[0]}"]
    return [key for key in found if key != one.key]


def explains(cause: Difference, one: Difference) -> bool:
    """A list of nodes or devices that has changed explains only what concerns those that came or went."""
    if not re.fullmatch(r"slurm.conf:NodeName|gres.conf:.*\.File", cause.key):
        return True
    if cause.sides or one.sides:
        return False
    have, want = (_members(text) for text in (cause.value, cause.expected))
    if one.name.endswith((".Nodes", ".File")):
        return _members(one.value) ^ _members(one.expected) <= have ^ want
    if one.name.endswith(".Count"):
        return have != want
    ours, theirs = _by_member(one.value, have), _by_member(one.expected, want)
    return all(ours.get(member) == theirs.get(member) for member in have & want)


def _members(text: str) -> set[str]:
    try:
        return set(expand(text)) - {UNSET}
    except HostlistError:
        return {text}


def _by_member(text: str, everyone: set[str]) -> dict[str, str]:
    lines = (line.rpartition(" for ") for line in text.split("\n") if text != UNSET)
    return {
        member: value or listed for value, _, listed in lines for member in (_members(listed) if value else everyone)
    }

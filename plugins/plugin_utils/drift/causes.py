"""Which differences merely follow from another, so that one change gets one headline."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ...module_utils.base.hostlist import HostlistError, expand
from .difference import UNSET, Difference

_WHOLE_FILE = ("file", "unreadable", "ClusterName")  # each explains the later ones, and all else in its file
_GPU_CAUSES = {"vbios": "gpu:model", "mig_instances": "gpu:mig_mode", "mig_profiles": "gpu:mig_instances"}


def causes(difference: Difference) -> list[str]:
    """The keys whose difference on the same host might explain this one. No key leads back to itself."""
    return [key for key in _possible_causes(difference) if key != difference.key]


def _possible_causes(difference: Difference) -> Iterator[str]:
    section = difference.section
    name = difference.name
    came_or_went = UNSET in (difference.value, difference.expected)
    if section.endswith(".conf"):
        yield from (f"{section}:{cause}" for cause in takewhile(lambda cause: cause != name, _WHOLE_FILE))
    if section == "slurm.conf":
        if re.fullmatch(r"Node\..*|Partition\..*\.Nodes", name):
            yield "slurm.conf:NodeName"
        if name.startswith("Partition.") and came_or_went:
            yield "slurm.conf:PartitionName"
    elif section == "gres.conf" and "." in name:
        gres, __, attribute = name.partition(".")
        yield "gpu:count" if name == "gpu.File" else "gres.conf:gpu.File"
        yield f"gres.conf:{gres}.File"
        if attribute != "File" and came_or_went:
            yield f"gres.conf:{gres}.Count"
    elif section == "card":
        if came_or_went or name == "order":
            yield "gpu:count"
        if name != "order":
            yield "gpu:model"
    elif section == "gpu" and name in _GPU_CAUSES:
        yield _GPU_CAUSES[name]
    elif section in ("accounting", "pbs", "hook") and came_or_went:
        # An association goes with its user, and an attribute with its object.
        yield f"{section}:{name.partition(' in account ')[0]}"
        yield f"{section}:{name.partition(': ')[0]}"


def explains(cause: Difference, effect: Difference) -> bool:
    """A list of nodes or devices that has changed explains only what concerns those that came or went."""
    if not re.fullmatch(r"slurm.conf:NodeName|gres.conf:.*\.File", cause.key):
        return True
    if cause.sides or effect.sides:
        return False
    have = _members(cause.value)
    want = _members(cause.expected)
    if effect.name.endswith((".Nodes", ".File")):
        return _members(effect.value) ^ _members(effect.expected) <= have ^ want
    if effect.name.endswith(".Count"):
        return have != want
    values = _by_member(effect.value, have)
    expected = _by_member(effect.expected, want)
    return all(values.get(member) == expected.get(member) for member in have & want)


def _members(text: str) -> set[str]:
    try:
        return set(expand(text)) - {UNSET}
    except HostlistError:
        return {text}


def _by_member(text: str, everyone: set[str]) -> dict[str, str]:
    """The value of each node or device. A fact has a line `VALUE for MEMBERS` for each value, or one value for all."""
    if text == UNSET:
        return {}
    values: dict[str, str] = {}
    for line in text.split("\n"):
        value, __, members = line.rpartition(" for ")
        values |= dict.fromkeys(_members(members), value) if value else dict.fromkeys(everyone, members)
    return values

"""One fact that is not what it should be, and the line that says so."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.finding import Finding
from ..schedulers.comparisons import differing_names
from ..slurm_files.normalized import NormalizedSettings
from .facts import PARTIAL

CLUSTER = ""  # stands for a host where a fact belongs to the scheduler as a whole
UNSET = "unset"
PRESENT = "present"  # the value of the fact that an account, a queue or the like exists
# The source and the fix of a difference from the inventory.
DECLARED = "the inventory declares"
CONFIGURE = "Run `clusterproof configure`, or change the inventory."
_LONG = 100
# What to do where there is no file to change.
REPAIRS = {
    "gpu:count": "Drain the node, and look for the card with `lspci` and `dmesg`.",
    "gpu:pcie_width": "Reseat the card or its riser; `lspci -vv` shows the link.",
    "gpu:missing_devices": "Run `nvidia-smi` as root to make the device files again.",
    "gpu:ecc": "Set it with `nvidia-smi --ecc-config`, and reboot.",
    "gpu:persistence": "See whether nvidia-persistenced runs.",
    "gpu:compute_mode": "Set it with `nvidia-smi --compute-mode`.",
    "gpu:driver": "Install the same driver, and reboot.",
    "gpu:vbios": "Ask the vendor for the same firmware.",
    "system:kernel": "Install the same kernel, and reboot.",
    "system:cpus": "Compare the firmware's settings, and `lscpu`.",
}


@dataclass
class Difference:
    section: str
    name: str
    hosts: list[str]
    value: str
    expected: str
    source: str  # who has the expected value, as the start of a clause: "the baseline has"
    fix: str
    where: str = ""
    against: Sequence[str] = ()  # the hosts that have the expected value
    sides: dict[str, list[str]] = field(default_factory=dict)  # the hosts by value, where neither is to blame

    @property
    def key(self) -> str:
        return f"{self.section}:{self.name}"

    @property
    def headline(self) -> str:
        actual, other = contrast(self.value, self.expected)
        if not self.section.endswith(".conf"):
            return f"{self.key}={actual}; {self.source} {other}"
        place = f"at {os.path.basename(self.where)}" if self.where else f"in {self.section}"
        return f"{self.name}={actual} {place}; {self.source} {other}"


class Compared(NamedTuple):
    """What a comparison looked at. Only that can pass, or be resolved."""

    section: str
    hosts: Sequence[str]


Outcomes = Iterator[Difference | Compared | Finding]
# Hosts that share their facts are compared once. The key is a section, what they have, and what they should have.
HostsByPair = dict[tuple[str, NormalizedSettings, NormalizedSettings], list[str]]


def _parts(text: str, separator: str) -> list[str]:
    return text.split("\n") if separator == "\n" else re.split(r",(?![^\[]*\])", text)


def contrast(value: str, other: str) -> tuple[str, str]:
    """Of values that are long, only the lines or items that differ."""
    separator = "\n" if "\n" in value + other else ","
    if separator == "," and max(len(value), len(other)) <= _LONG:
        return value, other

    def only_in(text: str, rest: str) -> str:
        known = set(_parts(rest, separator))
        extra = [part for part in _parts(text, separator) if part not in known]
        shown = (" and " if separator == "\n" else ",").join(extra)
        return shown if len(shown) <= 2 * _LONG else f"{shown[: 2 * _LONG]}..."

    ours = only_in(value, other)
    theirs = only_in(other, value)
    if not ours and not theirs:
        return "the same items", "them in another order"
    nothing = "no such line" if separator == "\n" else "no such item"
    return ours or f"({nothing})", theirs or nothing


def place(facts: NormalizedSettings, name: str, other: str) -> str:
    """The file and line of the first part of the value that the other lacks."""
    known = set(other.split("\n"))
    line = next((line for line in facts.values.get(name, "").split("\n") if line not in known), "")
    return facts.where.get(f"{name}\n{line}") or facts.where.get(name, "")


def between(
    section: str, have: NormalizedSettings, want: NormalizedSettings, hosts: list[str], source: str, fix: str
) -> list[Difference]:
    differences = []
    for name in differing_names(have, want):
        if section not in PARTIAL or (name in have.values and name in want.values):
            value = have.values.get(name, UNSET)
            expected = want.values.get(name, UNSET)
            where = place(have, name, expected)
            differences.append(Difference(section, name, hosts, value, expected, source, fix, where))
    return differences


def declared_between(section: str, have: NormalizedSettings, want: NormalizedSettings, hosts: list[str]) -> Outcomes:
    """The comparison of a section with what the inventory declares."""
    yield Compared(section, hosts)
    yield from between(section, have, want, hosts, DECLARED, CONFIGURE)

"""What slurm.conf and gres.conf together give one node."""

import re
from typing import Dict, List, NamedTuple, Optional, Tuple

from ..hostlist import HostlistError, expand
from .conf import Config, Line, Pair

SHARED = ("mps", "shard")
_SUFFIXES = {
    **{letter + ending: 1024**power for power, letter in enumerate("kmgtp", 1) for ending in ("", "ib")},
    **{letter + "b": 1000**power for power, letter in enumerate("kmgtp", 1)},
    "": 1,
}


class Declared(NamedTuple):
    """One item of a node's Gres= in slurm.conf."""

    name: str
    type: str
    number: int


class Device(NamedTuple):
    """One GPU as gres.conf describes it."""

    files: List[str]
    type: str
    cores: Optional[Pair]
    line: Line


def count(text: str) -> Optional[int]:
    found = re.fullmatch(r"\+?([0-9]{0,18})([a-z]*)", text.lower())
    return int(found[1] or 0) * _SUFFIXES[found[2]] if found and found[2] in _SUFFIXES else None


def declared(text: str) -> List[Declared]:
    """name[:type][:no_consume][:count]. A last field that starts with a digit is the count, whatever was meant."""
    found = []
    for item in filter(None, re.sub(r"\([^)]*\)", "", text).split(",")):
        name, *fields = item.split(":")
        number = count(fields.pop()) if fields and fields[-1][:1].isdigit() else 1
        if number is None:
            raise ValueError(f"{item} ends in a field that starts with a digit but is not a count")
        found.append(Declared(name, next((field for field in fields if field.lower() != "no_consume"), ""), number))
    return found


def core_indexes(text: str) -> List[range]:
    """Cores= as Slurm reads it: characters that mean nothing to it are skipped."""
    ranges = []
    for piece in re.sub(r"[^0-9,:-]", "", text).split(","):
        bounds, _, step = piece.partition(":")
        low, _, high = (bound[:9] for bound in bounds.partition("-"))
        first, last = int(low or 0), int(high.partition("-")[0] or low or 0)
        ranges.append(range(first, last, int(step)) if step.isdigit() and int(step) else range(first, last + 1))
    return ranges


def names(line: Line) -> List[str]:
    try:
        return expand(line.pairs[0].value)
    except HostlistError:
        return []


class Files:
    """The three files of one host, indexed so that looking up a node does not read them again."""

    def __init__(self, slurm: Config, gres: Config, cgroup: Config) -> None:
        self.slurm, self.gres, self.cgroup = slurm, gres, cgroup
        self.nodes: Dict[str, Dict[str, Pair]] = {}
        defaults: Dict[str, Pair] = {}
        for line in (line for line in slurm.lines if line.key == "nodename"):
            settings = {**defaults, **{pair.key.lower(): pair for pair in line.pairs}}
            if line.pairs[0].value.upper() == "DEFAULT":
                defaults = settings
            else:
                self.nodes.update(dict.fromkeys(names(line), settings))
        self._everywhere = [line for line in gres.lines if line.key == "name"]
        self._named: Dict[str, List[Line]] = {}
        for line in (line for line in gres.lines if line.key == "nodename"):
            for name in dict.fromkeys(names(line)):
                self._named.setdefault(name, []).append(line)

    def lines(self, node: str) -> List[Line]:
        """All Name= lines come before all NodeName= lines, whatever their order in the file."""
        return self._everywhere + self._named.get(node, [])

    def records(self, node: str, name: str) -> List[Line]:
        return [line for line in self.lines(node) if line.value("name").lower() == name]

    def autodetect(self, node: str) -> str:
        own = [line.value("autodetect") for line in self._named.get(node, []) if line.get("autodetect")]
        value = (own[-1] if own else self.gres.value("autodetect")).lower()
        return next((kind for kind in ("full", "nvml", "rsmi", "oneapi", "nrt", "nvidia") if kind in value), "")

    def declared(self, node: str) -> List[Declared]:
        pair = self.nodes.get(node, {}).get("gres")
        try:
            return declared(pair.value) if pair else []
        except ValueError:
            return []

    def count(self, node: str, name: str) -> int:
        return sum(item.number for item in self.declared(node) if item.name == name)

    def flags(self, node: str) -> str:
        """Lower case, and to be searched for substrings, as Slurm does."""
        return ",".join(line.value("flags") for line in self.records(node, "gpu")).lower()

    def gpus(self, node: str) -> Tuple[List[Device], List[Device]]:
        """The GPUs that Slurm uses, in the order of its indexes, and those that it drops as surplus."""
        surplus = [device for line in self.records(node, "gpu") for device in devices(line)]
        used: List[Device] = []
        for wanted in (item for item in self.declared(node) if item.name == "gpu"):
            fitting = [device for device in surplus if wanted.type.lower() in ("", device.type.lower())][
                : wanted.number
            ]
            used += fitting
            surplus = [device for device in surplus if not any(device is taken for taken in fitting)]
        return used, surplus


def devices(line: Line) -> List[Device]:
    try:
        groups = [[path] for path in expand(line.value("file", "files"))] or [expand(line.value("multiplefiles"))]
    except HostlistError:
        return []
    return [Device(files, line.value("type"), line.get("cores", "cpus"), line) for files in groups if files]

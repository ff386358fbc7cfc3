"""What slurm.conf and gres.conf together give one node."""

import os
import re
from typing import Callable, Dict, FrozenSet, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from ..base.hostlist import HostlistError, expand
from . import conf
from .conf import Config, Line, Pair

NAMES = ("slurm.conf", "gres.conf", "cgroup.conf")
SHARED = ("mps", "shard")
ENV_FLAGS = frozenset(("nvidia_gpu_env", "amd_gpu_env", "intel_gpu_env", "opencl_env"))
FLAGS = ENV_FLAGS | {"countonly", "no_gpu_env", "one_sharing", "all_sharing", "explicit", "env_uuid"}
DETECTIONS = ("full", "nvml", "rsmi", "oneapi", "nrt", "nvidia")
_SUFFIXES = {
    **{letter + ending: 1024**power for power, letter in enumerate("kmgtp", 1) for ending in ("", "ib")},
    **{letter + "b": 1000**power for power, letter in enumerate("kmgtp", 1)},
    "": 1,
}

Nodes = Dict[str, Dict[str, Pair]]  # the settings of each


class Declared(NamedTuple):
    """One item of a node's Gres= in slurm.conf."""

    name: str
    type: str
    number: int
    no_consume: bool = False

    def __str__(self) -> str:
        return ":".join(filter(None, [self.name, self.type, "no_consume" if self.no_consume else "", str(self.number)]))


class Device(NamedTuple):
    """One GPU as gres.conf describes it."""

    files: List[str]
    type: str
    cores: Optional[Pair]
    line: Line


class Allotment(NamedTuple):
    """What gres.conf gives one item of Gres=."""

    wanted: Declared
    taken: Dict[int, int]  # how much of each offer, by its position
    missing: int


def allot(wanted: Iterable[Declared], offers: Sequence[Tuple[str, str, int]]) -> Iterator[Allotment]:
    """Slurm's rule for matching Gres= with gres.conf, which offers each name, type and count.

    Each item takes offers in their order until its count is met. An item without a type takes any type. An offer serves
    one item only, even if that takes just a part of it.
    """
    unused = dict(enumerate(offers))
    for item in wanted:
        taken: Dict[int, int] = {}
        missing = item.number
        for position, (name, kind, number) in list(unused.items()):
            if missing and name == item.name and item.type.lower() in ("", kind.lower()):
                taken[position] = min(missing, number)
                missing -= taken[position]
                del unused[position]
        yield Allotment(item, taken, missing)


def count(text: str) -> Optional[int]:
    found = re.fullmatch(r"\+?([0-9]{0,18})([a-z]*)", text.lower())
    return int(found[1] or 0) * _SUFFIXES[found[2]] if found and found[2] in _SUFFIXES else None


def declared(text: str) -> List[Declared]:
    """name[:type][:no_consume][:count]. A last field that starts with a digit is the count, whatever was meant."""
    items = []
    for item in filter(None, re.sub(r"\([^)]*\)", "", text).split(",")):
        name, *fields = item.split(":")
        number = count(fields.pop()) if fields and fields[-1][:1].isdigit() else 1
        if number is None:
            raise ValueError(f"{item} ends in a field that starts with a digit but is not a count")
        kinds = [field for field in fields if field.lower() != "no_consume"]
        items.append(Declared(name, kinds[0] if kinds else "", number, len(kinds) < len(fields)))
    return items


def declared_in(settings: Dict[str, Pair]) -> List[Declared]:
    """Nothing where Slurm rejects the node's Gres=."""
    try:
        return declared(settings["gres"].value) if "gres" in settings else []
    except ValueError:
        return []


def flag_words(text: str) -> FrozenSet[str]:
    """Slurm searches Flags= for substrings."""
    return frozenset(flag for flag in FLAGS if flag in text.lower())


def detection(text: str) -> Optional[str]:
    """What an AutoDetect= turns on: nothing for `off`, and None for a value that Slurm does not know."""
    return "" if text.lower() == "off" else next((kind for kind in DETECTIONS if kind in text.lower()), None)


def core_indexes(text: str) -> List[range]:
    """Cores= as Slurm reads it: characters that mean nothing to it are skipped."""
    ranges = []
    for piece in re.sub(r"[^0-9,:-]", "", text).split(","):
        bounds, __, step = piece.partition(":")
        low, __, high = (bound[:9] for bound in bounds.partition("-"))
        first, last = int(low or 0), int(high.partition("-")[0] or low or 0)
        ranges.append(range(first, last, int(step)) if step.isdigit() and int(step) else range(first, last + 1))
    return ranges


def names(line: Line, key: str = "nodename") -> List[str]:
    try:
        return expand(line.value(key))
    except HostlistError:
        return []


def with_defaults(slurm: Config, key: str) -> Iterator[Tuple[Line, Dict[str, Pair]]]:
    """Each NodeName= or PartitionName= line, with what the DEFAULT lines above it add."""
    defaults: Dict[str, Pair] = {}
    for line in slurm.lines:
        if line.key != key:
            continue
        settings = {**defaults, **line.by_key}
        if line.pairs[0].value.upper() == "DEFAULT":
            defaults = settings
        else:
            yield line, settings


def nodes_in(slurm: Config) -> Nodes:
    return {name: settings for line, settings in with_defaults(slurm, "nodename") for name in names(line)}


def aliases(slurm: Config) -> Dict[str, str]:
    """Each node by its name, its host name and its address."""
    by_alias: Dict[str, str] = {}
    for line in slurm.lines:
        if line.key == "nodename":
            for key in ("nodeaddr", "nodehostname"):
                by_alias.update(zip(names(line, key), names(line)))  # noqa: B905 (Python 3.6)
    return {**by_alias, **{name: name for name in nodes_in(slurm)}}


class Files:
    """The three files of one host, indexed so that looking up a node does not read them again."""

    def __init__(self, slurm: Config, gres: Config, cgroup: Config, nodes: Optional[Nodes] = None) -> None:
        self.slurm = slurm
        self.gres = gres
        self.cgroup = cgroup
        self.nodes = nodes_in(slurm) if nodes is None else nodes
        self._position = {id(line): position for position, line in enumerate(gres.lines)}
        self._everywhere = [line for line in gres.lines if line.key == "name"]
        self._named: Dict[str, List[Line]] = {}
        for line in gres.lines:
            if line.key == "nodename":
                for name in dict.fromkeys(names(line)):
                    self._named.setdefault(name, []).append(line)

    @property
    def gres_types(self) -> Optional[List[str]]:
        """None without a slurm.conf to say."""
        return self.slurm.words("grestypes") if self.slurm.exists else None

    @property
    def named_nodes(self) -> List[str]:
        return list(self._named)

    def in_file_order(self, lines: List[Line]) -> List[Line]:
        return sorted(lines, key=lambda line: self._position[id(line)])

    def lines(self, node: str) -> List[Line]:
        """All Name= lines come before all NodeName= lines, whatever their order in the file."""
        return self._everywhere + self._named.get(node, [])

    def records(self, node: str, name: str) -> List[Line]:
        return [line for line in self.lines(node) if line.value("name").lower() == name]

    def autodetect(self, node: str) -> str:
        values = [line.value("autodetect") for line in self._named.get(node, []) if line.get("autodetect")]
        return detection(values[-1] if values else self.gres.value("autodetect")) or ""

    def declared(self, node: str) -> List[Declared]:
        return declared_in(self.nodes.get(node, {}))

    def count(self, node: str, name: str) -> int:
        return sum(item.number for item in self.declared(node) if item.name == name)

    def flags(self, node: str) -> str:
        """Lower case, and to be searched for substrings, as Slurm does."""
        return ",".join(line.value("flags") for line in self.records(node, "gpu")).lower()

    def gpus(self, node: str) -> Tuple[List[Device], List[Device]]:
        """The GPUs that Slurm uses, in the order of its indexes, and those that it drops as surplus."""
        listed = [device for line in self.records(node, "gpu") for device in devices(line)]
        allotments = allot(self.declared(node), [("gpu", device.type, 1) for device in listed])
        used = {position: listed[position] for allotment in allotments for position in allotment.taken}
        surplus = [device for position, device in enumerate(listed) if position not in used]
        return list(used.values()), surplus


def devices(line: Line) -> List[Device]:
    try:
        groups = [[path] for path in expand(line.value("file", "files"))] or [expand(line.value("multiplefiles"))]
    except HostlistError:
        return []
    return [Device(files, line.value("type"), line.get("cores", "cpus"), line) for files in groups if files]


def beside(slurm_conf: str, gres_conf: str = "") -> Dict[str, str]:
    """Slurm looks for the other two files in slurm.conf's folder."""
    folder = os.path.dirname(slurm_conf)
    return {
        "slurm.conf": slurm_conf,
        "gres.conf": gres_conf or f"{folder}/gres.conf",
        "cgroup.conf": f"{folder}/cgroup.conf",
    }


def load(paths: Dict[str, str], read: Callable[[str], str]) -> Files:
    slurm, listed, cgroup = (conf.load(paths[name], read) for name in NAMES)
    return Files(slurm, listed, cgroup)

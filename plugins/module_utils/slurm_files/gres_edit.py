"""Give some nodes the GRES that they should have in gres.conf, leaving comments and other nodes' lines alone."""

from functools import lru_cache
from typing import Callable, Dict, FrozenSet, List, NamedTuple, Optional, Set, Tuple

from ..base.errors import ClusterError
from ..base.hostlist import expand, fold, fold_ids
from ..contracts.rollout import GresEdit
from . import conf, gres
from .conf import Line
from .edit import Splice, literal, new_lines, new_value, removal, spliced
from .gres import Files

GresLine = Dict[str, str]  # a line without NodeName=, such as {"Name": "gpu", "File": "/dev/nvidia[0-3]"}
Read = Callable[[str], str]


def written(record: GresLine) -> str:
    return " ".join(f"{key}={literal(value)}" for key, value in record.items())


def parsed(records: List[GresLine]) -> List[Line]:
    return conf.parse("", "\n".join(map(written, records)))


class Described(NamedTuple):
    name: str
    type: str
    cores: str
    links: str
    flags: FrozenSet[str]
    files: Tuple[str, ...]
    number: Optional[float]


def meaning(lines: List[Line]) -> List[Described]:
    """Device by device and in order, whatever the spelling and however the devices are grouped into lines."""
    described: List[Described] = []
    flags: FrozenSet[str] = frozenset()
    for line in lines:
        flags = gres.flag_words(line.value("flags")) if line.get("flags") else flags
        cores = _cores(line.value("cores", "cpus")) if line.get("cores", "cpus") else ""
        devices = [tuple(device.files) for device in gres.devices(line)] or [()]
        number = gres.count(line.value("count")) if line.get("count") else len(devices)
        common = (line.value("name"), line.value("type"), cores, line.value("link", "links"), flags)
        described += [Described(*common, files, None if number is None else number / len(devices)) for files in devices]
    return described


@lru_cache(maxsize=256)
def _cores(text: str) -> str:
    return fold_ids(index for indexes in gres.core_indexes(text) for index in indexes[:65536])


def edit(files: Files, read: Read, change: GresEdit) -> Dict[str, str]:
    """The new text of each file that changes."""
    path = files.gres.path
    shared = change["shared"]
    texts: Dict[str, str] = {}

    def current(at: str) -> str:
        return texts[at] if at in texts else read(at)

    for entry in change["gres"]:
        for name in entry["names"]:
            records = [record for record in entry["records"] if record["Name"] == name]
            wanted = meaning(parsed(records))
            # In a node's own file, lines for other nodes have no place.
            nodes = [node for node in expand(entry["nodes"]) if shared or node == change["node"]]
            stale = {node for node in nodes if meaning(files.records(node, name)) != wanted}
            if stale:
                texts.update(spliced(current, _replace(files, current, stale, name, records, shared)))
                files = Files(files.slurm, conf.load(path, current), files.cgroup)
        if entry.get("autodetect"):
            nodes = [node for node in expand(entry["nodes"]) if shared or node == change["node"]]
            texts.update(spliced(current, _autodetect(files, current, nodes, entry["autodetect"], shared)))
            files = Files(files.slurm, conf.load(path, current), files.cgroup)
    return texts


def _replace(
    files: Files, read: Read, nodes: Set[str], name: str, records: List[GresLine], shared: bool
) -> List[Splice]:
    lines = [line for line in files.gres.lines if line.value("name").lower() == name]
    old = [line for line in lines if line.key == "name" or nodes & set(gres.names(line))]
    elsewhere = [line for line in old if line.path != files.gres.path]
    if elsewhere:
        raise ClusterError(f"{elsewhere[0].where} is in an included file; name that file as the one to change")
    bare = [position for position, line in enumerate(lines) if line.key == "name"]
    if shared and bare and len(bare) <= bare[-1]:
        # Slurm puts it before the NodeName= lines above it. Giving it a NodeName= would renumber other nodes' devices.
        raise ClusterError(f"{lines[bare[-1]].where} applies to all nodes; move it above the NodeName= lines first")
    joined = (
        _twins([line for line in lines if line.key == "nodename" and line.path == files.gres.path], records)
        if shared
        else None
    )
    splices = [
        new_value(line.pairs[0], fold({*gres.names(line), *nodes}))
        for line in joined or ()
        if not nodes <= set(gres.names(line))
    ]
    splices += [
        splice for line in old if line not in (joined or ()) for splice in _leave(files, read, line, nodes, shared)
    ]
    if joined is None and records:
        prefix = f"NodeName={fold(nodes)} " if shared else ""
        splices.append(
            new_lines(
                read, files.gres.path, [prefix + written(record) for record in records], old[-1].end if old else None
            )
        )
    return splices


def _twins(lines: List[Line], records: List[GresLine]) -> Optional[List[Line]]:
    """Lines that already say each of the records, in their order, so that a node need only be added to them."""
    twins = []
    rest = (line for line in lines if not line.get("autodetect"))
    for record in parsed(records):
        twin = next((line for line in rest if meaning([line]) == meaning([record])), None)
        if twin is None:
            return None
        twins.append(twin)
    return twins


def _leave(files: Files, read: Read, line: Line, nodes: Set[str], shared: bool) -> List[Splice]:
    """Take the nodes off a line, which goes when it applies to nobody else."""
    name = line.value("name").lower()
    if line.key == "nodename":
        others = set(gres.names(line)) - nodes
    else:
        others = {node for node in files.nodes if files.count(node, name)} - nodes if shared else set()
    if not others:
        splices = [removal(read, line)]
    elif line.key == "nodename":
        splices = [new_value(line.pairs[0], fold(others))]
    else:
        splices = [Splice(line.path, line.pairs[0].start, line.pairs[0].start, f"NodeName={fold(others)} ")]
    if line.key == "nodename" and line.get("autodetect") and line.get("name"):
        kept = f"NodeName={fold(nodes & set(gres.names(line)))} AutoDetect={line.value('autodetect')}"
        splices.append(new_lines(read, line.path, [kept], line.start))
    return splices


def _autodetect(files: Files, read: Read, nodes: List[str], kind: str, shared: bool) -> List[Splice]:
    stale = {node for node in nodes if (files.autodetect(node) or "off") != kind}
    old = [
        line
        for line in files.gres.lines
        if line.key == "nodename" and line.get("autodetect") and stale & set(gres.names(line))
    ]
    mixed = [line for line in old if line.get("name") or line.path != files.gres.path]
    if mixed:
        raise ClusterError(f"{mixed[0].where} sets AutoDetect together with a GRES; give it a line of its own first")
    everywhere = files.gres.settings.get("autodetect")
    splices = [splice for line in old for splice in _leave(files, read, line, stale, shared)]
    if stale and everywhere and not shared:
        return [*splices, new_value(everywhere, kind)]
    line = f"NodeName={fold(stale)} AutoDetect={kind}" if shared else f"AutoDetect={kind}"
    return [*splices, new_lines(read, files.gres.path, [line])] if stale else []

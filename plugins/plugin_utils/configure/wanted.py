"""From what an admin declares, and what the hardware has, to a node's lines of gres.conf and its Gres=."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import HostlistError, expand, fold_ids, fold_in_order
from ...module_utils.contracts.typed import Json
from ...module_utils.node.hardware import Gpu
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.conf import Line
from ...module_utils.slurm_files.gres import SHARED, Declared, Files
from ...module_utils.slurm_files.gres_edit import Record, meaning, parsed
from ..core.finding import plural
from ..schedulers.node import Node
from ..slurm_files.versions import ONE_SOCKET

# The module's options, and gres.conf's keys for them, with the old spelling of each.
KEYS = {
    "type": ("Type",),
    "file": ("File", "Files"),
    "multiple_files": ("MultipleFiles",),
    "count": ("Count",),
    "cores": ("Cores", "CPUs"),
    "links": ("Links", "Link"),
    "flags": ("Flags",),
}


@dataclass(frozen=True)
class Wanted:
    names: list[str]  # the GRES whose lines are replaced
    records: list[Record]
    autodetect: str
    declared: list[Declared]  # all of the node's Gres=

    @property
    def gres(self) -> str:
        return ",".join(map(str, self.declared))


def entry_of(line: Line) -> Json:
    """A line of gres.conf as the module takes it."""
    values = {option: line.value(*map(str.lower, keys)) for option, keys in KEYS.items()}
    return {"name": line.value("name"), **{option: value for option, value in values.items() if value}}


def _record(entry: Json) -> Record:
    values = {keys[0]: entry.get(option) for option, keys in KEYS.items()}
    written = {
        key: ",".join(item.strip() for item in value) if isinstance(value, list) else value
        for key, value in values.items()
    }
    return {"Name": entry["name"].strip().lower(), **{key: value for key, value in written.items() if value}}


def _files(record: Record) -> list[str]:
    try:
        return expand(record.get("File") or record.get("MultipleFiles", ""))
    except HostlistError as error:
        raise ClusterError(f"The files of gres/{record['Name']} are not a list: {error}.") from error


def devices_named(entries: list[Json]) -> list[str]:
    return [path for entry in entries for path in _files(_record(entry))]


def _number(record: Record) -> int:
    implied = 1 if "MultipleFiles" in record else len(_files(record))
    counted = gres.count(record["Count"]) if "Count" in record else None
    return counted if counted is not None and (record["Name"] in SHARED or not implied) else implied or 1


def wanted(node: Node, files: Files, options: Json, version: tuple[int, ...]) -> Wanted:
    """`options` are those of module slurm_gres."""
    entries = [entry for entry in options["gres"] if entry["state"] == "present"]
    names = list(dict.fromkeys(_record(entry)["Name"] for entry in options["gres"]))
    autodetect = options["autodetect"] or ""
    records, detected = [_record(entry) for entry in entries], []
    if options["discover"]:
        found = _discover(node, files, [record for record in records if record["Name"] == "gpu"], options, version)
        records, names = (
            [record for record in records if record["Name"] != "gpu"],
            [name for name in names if name != "gpu"],
        )
        # AutoDetect drops a GPU whose line differs from what it finds, so there the hardware gives only the count.
        if gres.detection(autodetect) if autodetect else files.autodetect(node.name):
            detected = found
        elif found or files.records(node.name, "gpu"):
            records, names = found + records, ["gpu", *names]
    before = files.declared(node.name)
    gpus = sum(map(_number, detected or [record for record in records if record["Name"] == "gpu"]))
    gpus = gpus if detected or "gpu" in names else files.count(node.name, "gpu")
    shares = iter(entry for entry in entries if _record(entry)["Name"] in SHARED)
    for record in (record for record in records if record["Name"] in SHARED):
        if per_gpu := next(shares).get("per_gpu"):
            record["Count"] = str(per_gpu * (len(_files(record)) or gpus))
    records = [record for record in records if record["Name"] not in SHARED or record.get("Count") != "0"]
    # Gres= stays for what is not changing, whatever its spelling, and for GPUs that AutoDetect counts.
    replaced = [name for name in names if not _unchanged(node.name, files, name, records)] + ["gpu"] * bool(detected)
    counted = [record for record in detected + records if record["Name"] in replaced]
    return Wanted(names, records, autodetect, _declared(before, replaced, counted))


def _unchanged(node: str, files: Files, name: str, records: list[Record]) -> bool:
    own = [record for record in records if record["Name"] == name]
    agreed = files.count(node, name) == sum(map(_number, own)) or (name == "gpu" and bool(files.autodetect(node)))
    return agreed and meaning(files.records(node, name)) == meaning(parsed(own))


def _declared(before: list[Declared], names: list[str], records: list[Record]) -> list[Declared]:
    totals: Counter[tuple[str, str]] = Counter()
    for record in records:
        totals[record["Name"], "" if record["Name"] in SHARED else record.get("Type", "")] += _number(record)
    unconsumed = {item.name for item in before if item.no_consume}
    new = [Declared(name, kind, number, name in unconsumed) for (name, kind), number in totals.items()]
    items = [item for item in before if item.name not in names] + new
    order = ["gpu", *(item.name for item in (*before, *new))]
    return sorted(items, key=lambda item: order.index(item.name))


def type_of(model: str) -> str:
    """A part of the name that AutoDetect would give: h100 for NVIDIA H100 80GB HBM3, rtx_4090, mi300x."""
    words = [word for word in model.lower().split() if word not in ("nvidia", "amd", "tesla", "geforce", "instinct")]
    last = next((position for position, word in enumerate(words) if re.search(r"\d", word)), 0)
    name = re.sub(r"[^\w.]", "_", "_".join(words[: last + 1]).partition("-")[0], flags=re.ASCII)
    return name if name[:1].isalpha() else ""


def cores_near(node: Node, card: Gpu, version: tuple[int, ...]) -> str:
    """Slurm's core indexes of the card's sockets. Nothing where the hardware gives no locality."""
    sockets = sorted(node.sockets_near(card))
    if len(sockets) == node.sockets:
        return ""
    sockets = sockets[:1] if version >= ONE_SOCKET else sockets
    return fold_ids(socket * node.cores + core for socket in sockets for core in range(node.cores))


def _discover(node: Node, files: Files, given: list[Record], options: Json, version: tuple[int, ...]) -> list[Record]:
    if len(given) > 1 or any(record.keys() - {"Name", "Type", "Flags"} for record in given):
        raise ClusterError("With discover, one gpu entry may give a type and flags. The rest comes from the hardware.")
    if any(card.mig for card in node.cards):
        raise ClusterError(
            f"{node.name} has MIG instances, which cannot be discovered. Use autodetect: nvml, and set its Gres=."
        )
    lines = {device.files[0]: line for line in files.records(node.name, "gpu") for device in gres.devices(line)}
    had = max(files.count(node.name, "gpu"), len(lines))
    if len(node.cards) < had and not options["allow_fewer_gpus"]:
        raise ClusterError(
            f"The driver on {node.name} shows {plural(len(node.cards), 'GPU')}, and the configuration has {had}. "
            "A card may be dead; if it is gone for good, allow fewer GPUs."
        )
    if node.cards and node.sockets > 1 and not node.socket_of_cpu:
        raise ClusterError(
            f"slurm.conf's CPU counts for {node.name} are not the hardware's, so Cores= cannot be worked out."
        )
    kinds = {item.type for item in files.declared(node.name) if item.name == "gpu"}
    flags = next((line.value("flags") for line in lines.values()), None)
    one_model = len({card.model for card in node.cards}) == 1
    # Users' scripts name the type, so a model keeps the one that it has, if it has only one.
    by_model = {
        card.model: {
            lines[other.device].value("type")
            for other in node.cards
            if other.model == card.model and other.device in lines
        }
        for card in node.cards
    }

    def described(card: Gpu) -> Record:
        known = kinds if one_model and len(kinds) == 1 else by_model[card.model] - {""}
        old = lines.get(card.device)
        record = {
            "Type": next(iter(known)) if len(known) == 1 else type_of(card.model),
            "Cores": cores_near(node, card, version) or (old.value("cores", "cpus") if old else ""),
            "Links": old.value("link", "links") if old and len(lines) == len(node.cards) else "",
            "Flags": f"{card.vendor}_gpu_env" if flags is None else flags,
        }
        return {key: value for key, value in (record | (given[0] if given else {})).items() if value}

    return [
        {
            "Name": "gpu",
            **({"Type": rest["Type"]} if "Type" in rest else {}),
            "File": fold_in_order([card.device for card in cards]),
            **rest,
        }
        for rest, cards in groupby(node.cards, described)
    ]

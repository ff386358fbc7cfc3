"""From what an admin declares, and what the hardware has, to a node's lines of gres.conf and its Gres=."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import TypedDict, cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import HostlistError, expand, fold_ids, fold_in_order
from ...module_utils.contracts.typed import Json
from ...module_utils.node.hardware import Gpu
from ...module_utils.slurm.versions import ONE_SOCKET
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.conf import Line
from ...module_utils.slurm_files.gres import SHARED, Declared, Files
from ...module_utils.slurm_files.gres_edit import GresLine, meaning, parsed
from ..core.finding import plural
from ..schedulers.node import Node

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


class GresEntry(TypedDict, total=False):
    """An entry of option `gres`. It may also have each of the options in KEYS."""

    name: str
    state: str
    per_gpu: int | None


class GresOptions(TypedDict):
    """The options of module slurm_gres that role `configure` has as variables too."""

    gres: list[GresEntry]
    discover: bool
    autodetect: str | None
    allow_fewer_gpus: bool
    ignore_checks: list[str]


@dataclass(frozen=True)
class Wanted:
    names: list[str]  # the GRES whose lines are replaced
    records: list[GresLine]
    autodetect: str
    declared: list[Declared]  # all of the node's Gres=

    @property
    def gres(self) -> str:
        return ",".join(map(str, self.declared))


def entry_of(line: Line) -> Json:
    """A line of gres.conf as the module takes it."""
    values = {option: line.value(*map(str.lower, keys)) for option, keys in KEYS.items()}
    return {"name": line.value("name"), **{option: value for option, value in values.items() if value}}


def _record(entry: GresEntry) -> GresLine:
    record = {"Name": entry["name"].strip().lower()}
    for option, keys in KEYS.items():
        value = entry.get(option)
        if isinstance(value, list):
            value = ",".join(item.strip() for item in value)
        if value:
            record[keys[0]] = str(value)
    return record


def _files(record: GresLine) -> list[str]:
    try:
        return expand(record.get("File") or record.get("MultipleFiles", ""))
    except HostlistError as error:
        raise ClusterError(f"The files of gres/{record['Name']} are not a list: {error}.") from error


def devices_named(entries: list[GresEntry]) -> list[str]:
    return [path for entry in entries for path in _files(_record(entry))]


def _number(record: GresLine) -> int:
    implied = 1 if "MultipleFiles" in record else len(_files(record))
    counted = gres.count(record["Count"]) if "Count" in record else None
    if counted is not None and (record["Name"] in SHARED or not implied):
        return counted
    return implied or 1


def _named(name: str, records: list[GresLine]) -> list[GresLine]:
    return [record for record in records if record["Name"] == name]


def wanted(node: Node, files: Files, options: Json, version: tuple[int, ...]) -> Wanted:
    """`options` are the arguments of module slurm_gres, once they have been checked against its documentation."""
    given = cast(GresOptions, options)
    entries = [entry for entry in given["gres"] if entry["state"] == "present"]
    names = list(dict.fromkeys(_record(entry)["Name"] for entry in given["gres"]))
    autodetect = given["autodetect"] or ""
    records = [_record(entry) for entry in entries]
    detected: list[GresLine] = []  # the GPUs that AutoDetect will find, and that get no lines
    if given["discover"]:
        discovered = _discover(node, files, _named("gpu", records), given["allow_fewer_gpus"], version)
        records = [record for record in records if record["Name"] != "gpu"]
        names = [name for name in names if name != "gpu"]
        detection = gres.detection(autodetect) if autodetect else files.autodetect(node.name)
        # AutoDetect drops a GPU whose line differs from what it finds, so there the hardware gives only the count.
        if detection:
            detected = discovered
        elif discovered or files.records(node.name, "gpu"):
            records = discovered + records
            names = ["gpu", *names]
    if detected or "gpu" in names:
        gpus = sum(map(_number, detected or _named("gpu", records)))
    else:
        gpus = files.count(node.name, "gpu")
    records = _with_shares_counted(records, entries, gpus)
    # Gres= stays for what is not changing, whatever its spelling, and for GPUs that AutoDetect counts.
    replaced = [name for name in names if not _unchanged(node.name, files, name, records)]
    if detected:
        replaced.append("gpu")
    counted = [record for record in detected + records if record["Name"] in replaced]
    return Wanted(names, records, autodetect, _declared(files.declared(node.name), replaced, counted))


def _with_shares_counted(records: list[GresLine], entries: list[GresEntry], gpus: int) -> list[GresLine]:
    """Turn each `per_gpu` into a Count, and leave out the lines of mps and shard whose Count is 0."""
    share_records = [record for record in records if record["Name"] in SHARED]
    share_entries = [entry for entry in entries if _record(entry)["Name"] in SHARED]
    for record, entry in zip(share_records, share_entries, strict=True):
        if per_gpu := entry.get("per_gpu"):
            record["Count"] = str(per_gpu * (len(_files(record)) or gpus))
    return [record for record in records if record["Name"] not in SHARED or record.get("Count") != "0"]


def _unchanged(node: str, files: Files, name: str, records: list[GresLine]) -> bool:
    new = _named(name, records)
    agreed = files.count(node, name) == sum(map(_number, new)) or (name == "gpu" and bool(files.autodetect(node)))
    return agreed and meaning(files.records(node, name)) == meaning(parsed(new))


def _declared(before: list[Declared], names: list[str], records: list[GresLine]) -> list[Declared]:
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


def _discover(
    node: Node, files: Files, given: list[GresLine], allow_fewer: bool, version: tuple[int, ...]
) -> list[GresLine]:
    """The lines for the node's cards. Neighbours that are described alike share a line."""
    if len(given) > 1 or any(record.keys() - {"Name", "Type", "Flags"} for record in given):
        raise ClusterError("With discover, one gpu entry may give a type and flags. The rest comes from the hardware.")
    lines = {device.files[0]: line for line in files.records(node.name, "gpu") for device in gres.devices(line)}
    _refuse_undiscoverable(node, max(files.count(node.name, "gpu"), len(lines)), allow_fewer)
    types = _types_by_model(node, files, lines)
    flags = next((line.value("flags") for line in lines.values()), None)

    def described(card: Gpu) -> GresLine:
        old = lines.get(card.device)
        record = {
            "Type": types[card.model],
            "Cores": cores_near(node, card, version) or (old.value("cores", "cpus") if old else ""),
            "Links": old.value("link", "links") if old and len(lines) == len(node.cards) else "",
            "Flags": f"{card.vendor}_gpu_env" if flags is None else flags,
        }
        if given:
            record |= given[0]
        return {key: value for key, value in record.items() if value}

    records = []
    for description, cards in groupby(node.cards, described):
        record = {"Name": "gpu"}
        if "Type" in description:
            record["Type"] = description["Type"]
        record["File"] = fold_in_order([card.device for card in cards])
        records.append(record | description)
    return records


def _refuse_undiscoverable(node: Node, configured: int, allow_fewer: bool) -> None:
    if any(card.mig for card in node.cards):
        raise ClusterError(
            f"{node.name} has MIG instances, which cannot be discovered. Use autodetect: nvml, and set its Gres=."
        )
    if len(node.cards) < configured and not allow_fewer:
        raise ClusterError(
            f"The driver on {node.name} shows {plural(len(node.cards), 'GPU')}, and the configuration has "
            f"{configured}. A card may be dead; if it is gone for good, allow fewer GPUs."
        )
    if node.cards and node.sockets > 1 and not node.socket_of_cpu:
        raise ClusterError(
            f"slurm.conf's CPU counts for {node.name} are not the hardware's, so Cores= cannot be worked out."
        )


def _types_by_model(node: Node, files: Files, lines: dict[str, Line]) -> dict[str, str]:
    """Users' scripts name the type, so a model keeps the type that it has, if it has only one."""
    models = {card.model for card in node.cards}
    declared = {item.type for item in files.declared(node.name) if item.name == "gpu"}
    types = {}
    for model in models:
        if len(models) == 1 and len(declared) == 1:
            known = declared
        else:
            devices = [card.device for card in node.cards if card.model == model]
            known = {lines[device].value("type") for device in devices if device in lines} - {""}
        types[model] = next(iter(known)) if len(known) == 1 else type_of(model)
    return types

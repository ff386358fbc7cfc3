"""What Slurm's files say, as named values that are equal whenever Slurm would read them alike."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...module_utils.base import durations
from ...module_utils.base.hostlist import HostlistError, expand, fold, fold_in_order
from ...module_utils.slurm_files import gres, gres_edit
from ...module_utils.slurm_files.conf import REPEATED, SWITCHES, Config, Line, Pair
from ...module_utils.slurm_files.gres import Files
from . import defaults, keys
from .cpu_layout import cpu_layout_of

_SYNONYMS = {"feature": "features", "shared": "oversubscribe", "files": "file"}
_KEEPS_CASE = re.compile(
    r".*(User|Users|Host|Addr|Machine|Loc|Groups|Features|Licenses|Alternate|Reason|Options|Name|Prolog|Epilog|Program)"
)
_KEEPS_ORDER = re.compile(r"(JobSubmit|CliFilter|PrEp)Plugins|.*Options|Reason")
_LAYOUT_KEYS = ("boards", "sockets", "socketsperboard", "corespersocket", "threadspercore", "cpus", "procs")
_TIMES = ("MaxTime", "DefaultTime", "PriorityDecayHalfLife", "PriorityMaxAge", "PriorityCalcPeriod")


@dataclass(eq=False)
class NormalizedSettings:
    values: dict[str, str] = field(default_factory=dict)
    where: dict[str, str] = field(default_factory=dict)  # by name, or by name and one line of its value

    def add(self, name: str, value: str, where: str = "") -> None:
        if value:
            self.values[name] = value
            self.where[name] = where


def _time(text: str) -> str:
    """Slurm rounds up to minutes."""
    seconds = durations.slurm_seconds(text)
    if seconds is None:
        return text
    return durations.slurm_text(math.ceil(seconds / durations.MINUTE) * durations.MINUTE)


def _nodes(text: str) -> list[str]:
    try:
        return expand(text)
    except HostlistError:
        return [text]


def normal(key: keys.KeySpec, text: str) -> str:
    """One spelling for each value."""
    if text.lower() in ("unlimited", "infinite"):
        return "unlimited"
    if key.kind == "?":
        return SWITCHES.get(text.lower(), text)
    if key.name in _TIMES:
        return _time(text.lower())
    if key.name.endswith("Nodes") and not key.kind and ":" not in text:
        return "ALL" if text.upper() == "ALL" else fold(_nodes(text))
    if re.fullmatch(r"\+?(0|[1-9]\d*)(\.0+)?", text):
        return text.lstrip("+").partition(".")[0]
    if key.name == "Gres":
        try:
            # Only the order of the GPU types numbers anything.
            return ",".join(map(str, sorted(gres.declared(text), key=lambda item: item.name))).lower()
        except ValueError:
            return text
    items = [item for item in text.split(",") if item]
    if key.name == "ClusterName" or not _KEEPS_CASE.fullmatch(key.name):
        # Each item goes into lower case only up to where a path begins.
        items = [re.sub(r"^(?!/).*?(?==/|$)", lambda part: part[0].lower(), item) for item in items]
    if key.name.endswith(("Type", "Plugin", "Default")) and [item.rpartition("/")[2] for item in items] == ["none"]:
        return ""
    if key.name == "TaskPlugin":
        items = [f"task/{item.rpartition('/')[2]}" for item in items]
    return ",".join(items if _KEEPS_ORDER.fullmatch(key.name) else sorted(set(items)))


def _key(table: dict[str, keys.KeySpec], pair: Pair) -> keys.KeySpec:
    name = _SYNONYMS.get(pair.key.lower(), pair.key.lower())
    return table.get(name) or keys.KeySpec(name)


def _unless_default(key: keys.KeySpec, text: str, usual: dict[str, str]) -> str:
    value = normal(key, text)
    return "" if key.name in usual and value == normal(key, usual[key.name]) else value


def _settings(
    config: Config, table: dict[str, keys.KeySpec], named: dict[str, str], rare: dict[str, str]
) -> NormalizedSettings:
    normalized = NormalizedSettings({"file": "present" if config.exists else "missing", **named})
    lists: dict[str, list[str]] = {}
    for line in config.lines:
        if line.key in REPEATED or line.key in keys.OTHER_RECORDS:
            own = line.pairs[0].value if line.key in REPEATED else _record(line)
            name = _key(table, line.pairs[0]).name
            lists.setdefault(name, []).append(own)
            normalized.add(name, "\n".join(lists[name] if line.key in REPEATED else sorted(lists[name])), line.where)
        elif line.pairs and line.key not in ("nodename", "partitionname"):
            for pair in line.pairs:
                key = _key(table, pair)
                normalized.values.pop(key.name, "")
                normalized.add(key.name, _unless_default(key, pair.value, rare), pair.where)
    _unreadable(normalized, config)
    return normalized


def _record(line: Line) -> str:
    values = {key: fold(_nodes(pair.value)) if "nodes" in key else pair.value for key, pair in line.by_key.items()}
    return " ".join(f"{key}={value}" for key, value in sorted(values.items()))


def _unreadable(normalized: NormalizedSettings, config: Config) -> None:
    """Text that Slurm would refuse is never the same as none."""
    bad = [line for line in config.lines if line.rest] + [line for line, __ in config.failed_includes]
    normalized.add("unreadable", "\n".join(line.text for line in bad), bad[0].where if bad else "")


def of_cgroup(config: Config) -> NormalizedSettings:
    return _settings(config, keys.CGROUP, defaults.CGROUP, defaults.RARE_CGROUP)


def of_slurm(config: Config) -> NormalizedSettings:
    normalized = _settings(config, keys.SLURM, defaults.SLURM, defaults.RARE_SLURM)
    nodes = _add_nodes(normalized, config)
    partitions = {line.pairs[0].value: settings for line, settings in gres.with_defaults(config, "partitionname")}
    normalized.add("PartitionName", ",".join(sorted(partitions)))
    for name, settings in partitions.items():
        # Of several partitions with Default=YES, the last wins.
        if "default" in settings and normal(keys.PARTITION["default"], settings["default"].value) == "yes":
            normalized.add("DefaultPartition", name, settings["default"].where)
        for lower_case_key, pair in settings.items():
            if lower_case_key in ("partitionname", "default"):
                continue
            key = _key(keys.PARTITION, pair)
            every = (key.name, pair.value.upper()) == ("Nodes", "ALL")
            value = nodes if every else _unless_default(key, pair.value, defaults.PARTITION)
            normalized.add(f"Partition.{name}.{key.name}", value, pair.where)
    return normalized


def _add_nodes(normalized: NormalizedSettings, config: Config) -> str:
    """A value for each key, with a line for the nodes that share one, however the file groups them."""
    holders: dict[str, dict[str, list[str]]] = {}
    where: dict[tuple[str, str], str] = {}
    every: list[str] = []
    for line, settings in gres.with_defaults(config, "nodename"):
        nodes = gres.names(line)
        layout = cpu_layout_of(settings)
        every += nodes
        product = layout.sockets * layout.cores * layout.threads
        cpus = "" if layout.cpus in (0, product) else f" as {layout.cpus} CPUs"
        values = [("Shape", f"{layout.sockets}x{layout.cores}x{layout.threads}{cpus}", nodes, line.where)]
        for lower_case_key, pair in settings.items():
            if lower_case_key in ("nodename", *_LAYOUT_KEYS):
                continue
            key = _key(keys.NODE, pair)
            if key.name in ("NodeAddr", "NodeHostname", "BcastAddr"):
                pairs = zip(nodes, _nodes(pair.value), strict=False)
                values += [(key.name, address, [node], pair.where) for node, address in pairs if address != node]
            elif value := _unless_default(key, pair.value, defaults.NODE):
                values.append((key.name, value, nodes, pair.where))
        for name, value, members, place in values:
            holders.setdefault(name, {}).setdefault(value, []).extend(members)
            where.setdefault((name, value), place)
    for name, by_value in holders.items():
        lines = {f"{value} for {fold(members)}": where[name, value] for value, members in sorted(by_value.items())}
        normalized.add(f"Node.{name}", "\n".join(lines))
        normalized.where |= {f"Node.{name}\n{text}": place for text, place in lines.items()}
    normalized.add("NodeName", fold(every))
    return fold(every)


def of_gres(files: Files, node: str) -> NormalizedSettings:
    """gres.conf as it is resolved for one node. The order of File= is kept, because it numbers the devices."""
    normalized = NormalizedSettings()
    detecting = [line for line in files.lines(node) if line.get("autodetect")]
    setting = detecting[-1].get("autodetect") if detecting else files.gres.settings.get("autodetect")
    normalized.add("AutoDetect", files.autodetect(node) or "off", setting.where if setting else "")
    for name in sorted({line.value("name").lower() for line in files.lines(node)} - {""}):
        add_gres(
            normalized,
            name,
            files.records(node, name),
            [item.type for item in files.declared(node) if item.name == name],
        )
    _unreadable(normalized, files.gres)
    return normalized


def add_gres(normalized: NormalizedSettings, name: str, lines: list[Line], types: list[str]) -> None:
    """Slurm takes the devices type by type, in the order of the `types` in slurm.conf."""
    rank = {kind.lower(): position for position, kind in reversed(list(enumerate(types)))}
    described = zip(gres_edit.meaning(lines), _line_of_each(lines), strict=True)
    devices = sorted(described, key=lambda pair: rank.get(pair[0].type.lower(), len(rank)))
    paths = ["+".join(device.files) for device, __ in devices if device.files]
    normalized.add(f"{name}.File", fold_in_order(paths), lines[0].where)
    if name != "gpu" or not paths:
        normalized.add(f"{name}.Count", f"{sum(device.number or 0 for device, __ in devices):.0f}", lines[0].where)
    attributes = {
        "Type": [device.type.lower() for device, __ in devices],
        "Cores": [device.cores for device, __ in devices],
        "Links": [device.links for device, __ in devices],
        "Flags": [",".join(sorted(device.flags)) for device, __ in devices],
        "Shares": [f"{device.number or 0:g}" for device, __ in devices],
    }
    for attribute, values in attributes.items():
        by_value: dict[str, list[str]] = {}
        where: dict[str, str] = {}
        for value, (device, line) in zip(values, devices, strict=True):
            by_value.setdefault(value, []).extend(device.files)
            where.setdefault(value, line.where)
        if len(by_value) > 1:
            texts = {f"{value or 'none'} for {fold(by_value[value])}": where[value] for value in sorted(by_value)}
            normalized.add(f"{name}.{attribute}", "\n".join(texts))
            normalized.where |= {f"{name}.{attribute}\n{text}": place for text, place in texts.items()}
        elif attribute != "Shares":
            normalized.add(f"{name}.{attribute}", values[0], lines[0].where)


def _line_of_each(lines: list[Line]) -> Iterable[Line]:
    return (line for line in lines for __ in range(len(gres.devices(line)) or 1))

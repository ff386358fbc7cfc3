"""Change settings in slurm.conf or cgroup.conf, leaving every other byte as it is."""

from collections import Counter
from typing import Callable, Dict, List, NamedTuple, Optional

from ..base.errors import ClusterError
from ..base.hostlist import expand, fold_in_order
from ..contracts.rollout import SettingsEdit
from . import conf, gres
from .conf import SWITCHES, Config, Line, Pair

# Lists that run parallel to NodeName, and must be split with it.
_PARALLEL = ("nodename", "nodeaddr", "nodehostname", "bcastaddr", "port")
# 1 and 0 are left out, because a key that takes a number must not match yes or no.
_BOOLEANS = {word: meant for word, meant in SWITCHES.items() if not word.isdigit()}


class Splice(NamedTuple):
    path: str
    start: int
    end: int
    text: str


def spliced(read: Callable[[str], str], splices: List[Splice]) -> Dict[str, str]:
    """The new text of each file that changes."""
    texts = {}
    for path in {splice.path for splice in splices}:
        old = text_of(read, path)
        pieces = []
        position = 0
        newline = "\r\n" if "\r\n" in old else "\n"
        for splice in sorted((splice for splice in splices if splice.path == path), key=lambda splice: splice[1:3]):
            pieces += [old[position : splice.start], splice.text.replace("\n", newline)]
            position = splice.end
        texts[path] = "".join([*pieces, old[position:]])
    return {path: text for path, text in texts.items() if text != text_of(read, path)}


def text_of(read: Callable[[str], str], path: str) -> str:
    try:
        return read(path)
    except FileNotFoundError:
        return ""


def literal(value: str) -> str:
    """The value, written so that Slurm reads it back unchanged."""
    if any(letter in value for letter in '"\n\r\0'):
        raise ClusterError(f"Slurm's files cannot hold a double quote or a line break, as in {value!r}")
    escaped = value.replace("\\", "\\\\").replace("#", "\\#")
    return f'"{escaped}"' if value.split() != [value] else escaped


def new_value(pair: Pair, value: str) -> Splice:
    return Splice(pair.path, pair.value_start, pair.end, literal(value))


def new_lines(read: Callable[[str], str], path: str, lines: List[str], at: Optional[int] = None) -> Splice:
    text = text_of(read, path)
    at = len(text) if at is None else at
    before = text[:at]
    # Nothing may be joined to a last line that has no end, or that ends in a continuation.
    lead = "\n" if before and not before.endswith("\n") else ""
    if before.rstrip("\r\n").endswith("\\"):
        lead += "\n"
    return Splice(path, at, at, lead + "".join(f"{line}\n" for line in lines))


def removal(read: Callable[[str], str], line: Line) -> Splice:
    """A comment after the setting stays."""
    after = read(line.path)[line.pairs[-1].end : line.end]
    return Splice(line.path, line.start, line.end - len(after.lstrip(" \t")) if after.strip() else line.end, "")


def edit(path: str, read: Callable[[str], str], change: SettingsEdit) -> Dict[str, str]:
    """The new text of each file that changes."""
    config = conf.load(path, read)
    wanted: Dict[str, Optional[str]] = dict(change.get("settings", {}))
    spelling = {key.lower(): key for key in wanted}
    for key, values in change.get("include", {}).items():
        key = spelling.get(key.lower(), key)
        have = [item for item in (wanted.get(key, config.value(key.lower())) or "").split(",") if item]
        missing = [value for value in dict.fromkeys(values) if value.lower() not in map(str.lower, have)]
        if missing:
            wanted[key] = ",".join([*(item for item in have if item.lower() not in ("none", "0")), *missing])
    splices = _set_gres(config, read, change.get("gres", {}))
    added = []
    for key, value in wanted.items():
        lines = [line for line in config.lines if line.key == key.lower()]
        if value is None:
            splices += [removal(read, line) for line in lines]
        elif not lines:
            added.append(f"{key}={literal(value)}")
        elif not _same(lines[-1].pairs[0].value, value):
            splices.append(new_value(lines[-1].pairs[0], value))
    return spliced(read, splices + ([new_lines(read, path, added)] if added else []))


def _same(old: str, new: str) -> bool:
    return _BOOLEANS.get(old.lower(), old) == _BOOLEANS.get(new.lower(), new)


def _set_gres(config: Config, read: Callable[[str], str], by_nodes: Dict[str, str]) -> List[Splice]:
    files = gres.Files(config, Config(""), config)
    wanted = {node: value for nodes, value in by_nodes.items() for node in expand(nodes)}
    unknown = [node for node in wanted if node not in files.nodes]
    if unknown:
        raise ClusterError(f"{config.path} has no node {fold_in_order(unknown)}")
    try:
        changing = {
            node: value
            for node, value in wanted.items()
            if Counter(gres.declared(value)) != Counter(files.declared(node))
        }
    except ValueError as error:
        raise ClusterError(f"Slurm would reject this Gres=: {error}") from error
    splices = []
    for line in config.lines:
        if line.key != "nodename":
            continue
        values = [changing.get(node) for node in gres.names(line)]
        if len(set(values)) > 1:
            splices.append(_split(read, line, values))
        elif values and values[0] is not None:
            splices.append(_gres_splice(line, values[0]))
    return splices


def _gres_splice(line: Line, value: str) -> Splice:
    pair = line.get("gres")
    end = line.pairs[-1].end
    return new_value(pair, value) if pair else Splice(line.path, end, end, f" Gres={literal(value)}")


def _split(read: Callable[[str], str], line: Line, values: List[Optional[str]]) -> Splice:
    """One line for each run of nodes with the same new value, so that the nodes keep their order."""
    starts = [at for at, value in enumerate(values) if not at or value != values[at - 1]]
    written = []
    for start, end in zip(starts, [*starts[1:], len(values)]):  # noqa: B905 (Python 3.6)
        pairs = {pair.key.lower(): (pair.key, pair.value) for pair in line.pairs}
        for key in _PARALLEL:
            if key not in pairs:
                continue
            items = expand(f"[{pairs[key][1].strip('[]')}]" if key == "port" else pairs[key][1])
            part = items[start:end] if len(items) > 1 else items
            pairs[key] = (pairs[key][0], ",".join(part) if key == "port" else fold_in_order(part))
        if values[start] is not None:
            pairs["gres"] = ("Gres", values[start] or "")
        written.append(" ".join(f"{key}={literal(value)}" for key, value in pairs.values()))
    # Comments inside a continued line would go with it.
    comments = [
        f"#{text.partition('#')[2]}".rstrip()
        for text in read(line.path)[line.start : line.pairs[-1].end].split("\n")[:-1]
        if "#" in text
    ]
    return Splice(line.path, line.pairs[0].start, line.pairs[-1].end, "\n".join(comments + written))

"""What is wrong with single lines, whichever node reads them."""

import difflib
import re
from collections.abc import Iterator
from functools import lru_cache

from ...module_utils.base.hostlist import HostlistError, expand
from ...module_utils.slurm.versions import (
    Version,  # validate/offline.py imports it from here
    written,
)
from ...module_utils.slurm_files.conf import REPEATED, SWITCHES, Config, Line, Pair
from ...module_utils.slurm_files.gres import Files, declared
from . import keys
from .keys import KeySpec
from .problem import Problem, error, fatal, warning, write

MAX_FAILURES = 200
_REPEATABLE = ("name", "nodename", "partitionname", *keys.OTHER_RECORDS, *REPEATED)
_NUMBER = re.compile(r"(?i)\+?(0x[0-9a-f]+|0[0-7]*|[1-9][0-9]*)k?|unlimited|infinite")


def problems(files: Files, version: Version) -> Iterator[Problem]:
    yield from _of_slurm_conf(files.slurm, version)
    yield from _file(files.gres, keys.GRES_TOP, dict.fromkeys(("name", "nodename"), keys.GRES), version)
    yield from _file(files.cgroup, keys.CGROUP, {}, version)


@lru_cache(maxsize=64)
def _of_slurm_conf(slurm: Config, version: Version) -> list[Problem]:
    records = {"nodename": keys.NODE, "partitionname": keys.PARTITION, **dict.fromkeys(keys.OTHER_RECORDS)}
    problems = [*_file(slurm, keys.SLURM, records, version), *_nodes(slurm)]
    if slurm.exists and not slurm.failed_includes:
        for spellings in (("clustername",), ("slurmctldhost", "controlmachine")):
            if not any(map(slurm.value, spellings)):
                name = keys.SLURM[spellings[0]].name
                problems.append(Problem(f"slurm.conf has no {name}", (slurm.path,), f"Add {name}=.", fatal=True))
    return problems


def _file(
    config: Config, top: dict[str, KeySpec], records: dict[str, dict[str, KeySpec] | None], version: Version
) -> Iterator[Problem]:
    """Up to MAX_FAILURES. With that many, the file is not a Slurm file at all, and each one costs time and memory."""
    failures = 0
    for problem in _each_problem(config, top, records, version):
        failures += problem.status == "fail"
        if failures > MAX_FAILURES:
            summary = f"the file has more than {MAX_FAILURES} faults, and the rest of it was not checked"
            yield Problem(summary, (config.path,), "See that this is the right file, and correct those that are named.")
            return
        yield problem


def _each_problem(
    config: Config, top: dict[str, KeySpec], records: dict[str, dict[str, KeySpec] | None], version: Version
) -> Iterator[Problem]:
    for line, why in config.failed_includes:
        yield fatal(f"an Include cannot be read: {why}", "Name one existing file, with no quotes.", line)
    seen: dict[str, Line] = {}
    for line in config.lines:
        if line.rest:
            yield _unreadable(line)
        elif line.pairs:
            yield from _pair(line, line.pairs[0], top, version)
            if line.key in records:
                yield from _record(line, records[line.key], version)
            elif line.pairs[1:] and line.key in top:
                apart = " and ".join(f"{pair.key}={pair.value}" for pair in line.pairs)
                yield fatal("a line holds more than one setting", f"Put {apart} on lines of their own.", line)
            earlier = seen.setdefault(line.key, line)
            if earlier is not line and line.key not in _REPEATABLE and earlier.pairs[0].value != line.pairs[0].value:
                yield warning(
                    f"{line.pairs[0].key} is set twice, and the last one wins",
                    write(earlier, **{line.key: None}),
                    earlier,
                    line,
                )


def _unreadable(line: Line) -> Problem:
    if line.rest.startswith("\ufeff"):
        return fatal(
            "the file starts with a byte-order mark, which Slurm refuses", "Save it as UTF-8 without one.", line
        )
    if re.match(r"(?i)include\s", line.text) and not line.include:
        return fatal("Include must start in the first column", f"Write: {line.text}", line)
    if line.pairs and (line.pairs[-1].value.endswith((",", "-")) or line.rest.startswith((",", "-"))):
        return fatal(
            "a space ends a value in the middle of a list", "Write: " + re.sub(r"\s*([,-])\s*", r"\1", line.text), line
        )
    fix = "Write each setting as Key=Value, with double quotes around a value that has spaces."
    return fatal(f"Slurm cannot read {line.rest[:40]!r}", fix, line)


def _record(line: Line, table: dict[str, KeySpec] | None, version: Version) -> Iterator[Problem]:
    values = {line.key: line.pairs[0]}
    checked = line.pairs[1:] if table else []
    for pair in checked:
        if pair.key.lower() == "nodename" and table is keys.GRES:
            fix = write(line._replace(pairs=[pair, *(other for other in line.pairs if other is not pair)]))
            yield fatal("NodeName= must come first on its line", fix, line)
            continue
        yield from _pair(line, pair, table or {}, version)
        if values.setdefault(pair.key.lower(), pair).value != pair.value:
            yield warning(f"{pair.key} is set twice on one line, and only one counts", write(line), line)
    if line.key == "nodename":
        try:
            expand(line.pairs[0].value)
        except HostlistError as reason:
            yield fatal(f"NodeName is not a host list: {reason}", "Write it like gpu[01-16,20].", line)


def _pair(line: Line, pair: Pair, table: dict[str, KeySpec], version: Version) -> Iterator[Problem]:
    key = table.get(pair.key.lower())
    if key is None:
        close = difflib.get_close_matches(pair.key.lower(), table, 1, 0.75)
        renamed = [
            other._replace(key=table[close[0]].name) if close and other is pair else other for other in line.pairs
        ]
        fix = write(line._replace(pairs=renamed), **{pair.key: None})
        if pair.key.lower() == "include":
            fix = f"Write: Include {pair.value}"
        # A Slurm newer than the table may well know it.
        report = warning if version[:2] > keys.NEWEST else fatal
        yield report(f"Slurm does not know the key {pair.key} here", fix, line)
    elif version and not key.added <= version < key.removed:
        when = f"before {written(key.added)}" if version < key.added else f"from {written(key.removed)} on"
        yield fatal(f"Slurm does not know {key.name} {when}", write(line, **{pair.key: None}), line)
    elif version >= key.defunct:
        yield warning(f"Slurm ignores {key.name} from {written(key.defunct)} on", write(line, **{pair.key: None}), line)
    elif key.removed != keys.NEVER:
        yield warning(f"Slurm {written(key.removed)} will refuse {key.name}", write(line, **{pair.key: None}), line)
    elif key.kind == "?" and pair.value.lower() not in SWITCHES:
        yield fatal(f"{key.name} must be yes or no", write(line, **{pair.key: "yes"}), line)
    elif key.kind == "#" and not _NUMBER.fullmatch(pair.value) and table is not keys.SLURM:
        yield fatal(
            f"{key.name} must be a whole number",
            write(line, **{pair.key: re.sub(r"\D.*", "", pair.value).lstrip("0") or "N"}),
            line,
        )
    elif key.kind == "#" and re.fullmatch(r"0+[1-7][0-7]+", pair.value) and table is keys.NODE and key.name != "Weight":
        yield error(
            f"Slurm reads {key.name}={pair.value} as octal, {int(pair.value, 8)}",
            write(line, **{pair.key: int(pair.value)}),
            line,
        )
    elif (swallowed := pair.value.partition("="))[1] and swallowed[0].lower() in table and table is not keys.SLURM:
        fix = write(line, **{pair.key: None, swallowed[0]: swallowed[2]})
        yield error(f"the empty {pair.key}= takes the next setting as its value", fix, line)


def _nodes(slurm: Config) -> Iterator[Problem]:
    for line in slurm.lines:
        if line.key != "nodename":
            continue
        if line.pairs[0].value.upper() == "ALL":
            yield fatal("no node may be called ALL", write(line, NodeName="DEFAULT"), line)
        try:
            declared(line.value("gres"))
        except ValueError as reason:
            yield error(
                f"Slurm rejects this Gres=: {reason}", "End each item with its count, as in gpu:1g.5gb:7.", line
            )

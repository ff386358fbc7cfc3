"""Merge gres.conf with a node's Gres= as slurmd does: what the node gets, and what would stop slurmd."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...module_utils.base.hostlist import HostlistError, expand, fold
from ...module_utils.slurm.versions import Version, compares_all_gres_flags
from ...module_utils.slurm_files.conf import Line
from ...module_utils.slurm_files.gres import ENV_FLAGS, SHARED, Declared, Files, allot, count, detection, flag_words
from .problem import Problem, fatal, write


@dataclass(frozen=True)
class GresRecord:
    """An amount of one GRES on a node."""

    name: str
    type: str
    files: tuple[str, ...]
    number: int
    line: Line | None  # None for what slurm.conf has and gres.conf does not describe
    multiple: bool = False  # its files together are one GRES


@dataclass
class Resolution:
    listed: list[GresRecord] = field(default_factory=list)  # what gres.conf says
    granted: list[GresRecord] = field(default_factory=list)  # what slurm.conf's counts leave of that
    problems: list[Problem] = field(default_factory=list)  # all fatal

    def total(self, name: str) -> int:
        """GPUs that have no file are deleted, and so are shares of files that are not GPUs."""
        records = [record for record in self.granted if record.name == name]
        if name in SHARED and any(record.files for record in records):
            gpus = {path for record in self.granted if record.name == "gpu" for path in record.files}
            shares = {path: record.number // len(record.files) for record in reversed(records) for path in record.files}
            return sum(share for path, share in shares.items() if path in gpus)
        return sum(record.number for record in records if record.files or name != "gpu")


def resolve(files: Files, node: str, version: Version) -> Resolution:
    result = Resolution()
    types = files.gres_types
    if types == []:
        return result  # with no GresTypes, slurmd does not even read gres.conf
    lines = [line for line in files.lines(node) if line.get("name") and not line.rest]
    for line in lines:
        record = _record(line)
        if isinstance(record, Problem):
            result.problems.append(record)
        elif types is None or record.name in types:
            result.listed.append(record)
    result.problems += _flags(files.in_file_order(lines), version)
    result.problems += _autodetect(files.lines(node))
    for name in dict.fromkeys(record.name for record in result.listed):
        result.problems += _mixtures([record for record in result.listed if record.name == name])
    wanted = [item for item in files.declared(node) if item.name in (types or ())]
    result.granted = _merge(result.listed, wanted) if files.slurm.exists else result.listed
    if not result.problems:
        result.problems += _after_merge(files, node, result, wanted)
    return result


def _record(line: Line) -> GresRecord | Problem:
    name = line.value("name")
    single = line.get("file", "files")
    multiple = line.get("multiplefiles")
    if single and multiple:
        return fatal("File and MultipleFiles exclude each other", write(line, MultipleFiles=None), line)
    try:
        paths = tuple(expand(line.value("file", "files", "multiplefiles")))
    except HostlistError as error:
        return fatal(f"File is not a list of files: {error}", "Write it like /dev/nvidia[0-3,6].", line)
    if multiple and len(paths) < 2:
        return fatal(
            "MultipleFiles needs at least two files", write(line, MultipleFiles=None, File=multiple.value), line
        )
    implied = 1 if multiple else len(paths)
    number = count(line.value("count")) if line.get("count") else implied or 1
    if number is None:
        return fatal(
            "Count must be a whole number, with at most a suffix such as K, M or G",
            write(line, Count=implied or "N"),
            line,
        )
    if implied and number != implied and name not in SHARED:
        return fatal(f"Count={number} disagrees with the {implied} in File", write(line, Count=None), line)
    return GresRecord(name.lower(), line.value("type"), paths, number, line, bool(multiple))


def _flags(lines: list[Line], version: Version) -> Iterator[Problem]:
    """Flags carry over from the previous line of the same name, and may not change."""
    compares_all = compares_all_gres_flags(version)
    previous: tuple[str, frozenset[str], Line] | None = None
    for line in lines:
        name = line.value("name").lower()
        words = flag_words(line.value("flags"))
        vendors = words & ENV_FLAGS
        if compares_all and name == "mps" and "all_sharing" not in words:
            words |= {"one_sharing"}
        words = words - {"all_sharing"} if compares_all else words & {*ENV_FLAGS, "no_gpu_env"}
        if vendors and "no_gpu_env" in words:
            yield fatal("no_gpu_env excludes the vendors' flags", write(line, Flags=",".join(sorted(vendors))), line)
        elif line.get("flags") and (compares_all or words):
            if previous and previous[0] == name and previous[1] != words:
                yield fatal(
                    "Flags differ between lines of one GRES",
                    write(previous[2], Flags=line.value("flags")),
                    previous[2],
                    line,
                )
            previous = (name, words, line)
        elif name == "gpu" and not (previous and previous[0] == name and previous[1]):
            previous = (name, ENV_FLAGS, line)


def _autodetect(lines: list[Line]) -> Iterator[Problem]:
    detecting = [line for line in lines if line.key == "nodename" and line.get("autodetect")]
    if len({detection(line.value("autodetect")) for line in detecting} - {None}) > 1:
        yield fatal("a node has two different values of AutoDetect", write(detecting[-1], AutoDetect=None), *detecting)


def _mixtures(records: list[GresRecord]) -> Iterator[Problem]:
    lines = [record.line for record in records if record.line]
    name = records[0].name
    for key, having in (
        ("File", [line.get("file", "files", "multiplefiles") for line in lines]),
        ("Type", [line.get("type") for line in lines]),
    ):
        if any(having) and not all(having):
            value = next((pair.value for pair in having if pair), "") if key == "Type" else "DEVICE"
            lacking = lines[having.index(None)]
            yield fatal(f"some {name} lines have {key}= and others do not", write(lacking, **{key: value}), lacking)
    if len(records) > 1 and not any(record.files or record.type for record in records):
        fix = write(lines[0], Count=sum(record.number for record in records)) + ", and remove the others."
        yield fatal(f"several {name} lines have neither File nor Type", fix, *lines)


def _merge(listed: list[GresRecord], wanted: list[Declared]) -> list[GresRecord]:
    """What slurm.conf's counts leave of gres.conf's records. A shortfall becomes a record with no file."""
    totals: Counter[tuple[str, str]] = Counter()
    for item in wanted:
        totals[item.name, item.type] += item.number
    summed = [Declared(name, kind, number) for (name, kind), number in totals.items()]
    granted = []
    for item, taken, missing in allot(summed, [(record.name, record.type, record.number) for record in listed]):
        for position, number in taken.items():
            record = listed[position]
            paths = record.files[:number] if number < record.number else record.files
            granted.append(replace(record, type=record.type if item.type else "", number=number, files=paths))
        if missing:
            granted.append(GresRecord(item.name, item.type, (), missing, None))
    return granted


def _after_merge(files: Files, node: str, result: Resolution, wanted: list[Declared]) -> Iterator[Problem]:
    where = tuple(str(pair) for pair in [files.nodes.get(node, {}).get("gres")] if pair)
    for name in dict.fromkeys(record.name for record in result.granted):
        records = [record for record in result.granted if record.name == name]
        lines = [record.line for record in records if record.line]
        if len({bool(item.type) for item in wanted if item.name == name and item.number}) > 1:
            yield Problem(
                f"Gres= gives some {name} a type and others none", where, "Give all of them a type.", fatal=True
            )
        paths = Counter(path for record in records if not record.multiple for path in record.files)
        if (twice := [path for path, times in paths.items() if times > 1]) and name not in SHARED:
            yield fatal(f"{fold(twice)} is listed twice", "Name each device once.", *lines)
        if name in SHARED and not result.total("gpu") and not files.autodetect(node):
            fix = "Give the node's GPUs a File=, and the Type that slurm.conf has."
            yield Problem(f"gres/{name} has no GPU to share", where, fix, fatal=True)
        elif name in SHARED and len(records) > 1 and not all(record.files for record in records):
            described = sum(record.number for record in records if record.line)
            problem = fatal(
                f"gres.conf describes {described} of gres/{name}, and slurm.conf more",
                "Make the two counts equal.",
                *lines,
            )
            yield problem._replace(evidence=problem.evidence + where)

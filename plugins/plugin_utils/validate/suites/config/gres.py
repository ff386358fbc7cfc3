"""Suite `config`: what gres.conf gives each node, as far as the files alone show it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from .....module_utils.base.hostlist import fold, fold_ids
from .....module_utils.slurm.versions import ONE_SOCKET, WHOLE_SOCKETS, Version, since, written
from .....module_utils.slurm_files.conf import Config, Line
from .....module_utils.slurm_files.gres import (
    ENV_FLAGS,
    FLAGS,
    SHARED,
    Declared,
    core_indexes,
    detection,
    devices,
    names,
    nodes_in,
)
from ....slurm_files.configuration import Configuration, Group
from ....slurm_files.cpu_layout import CpuLayout, cpu_layout_of
from ....slurm_files.problem import Problem, error, shown, warning, write
from ...check import check, each_configuration, each_group

FILES_FIRST = ("config.syntax", "config.types")


@check("config.gres", fault="cluster", follows=(*FILES_FIRST, "gpu.count"))
@each_group("slurmd accepts the node's GRES")
def records(configuration: Configuration, group: Group) -> Iterator[Problem]:
    """slurmd would start with the node's lines of gres.conf.

    Count agrees with File, no device is listed twice, File, Type and Flags are alike on all lines of one GRES, and
    mps and shard have a GPU to share.
    """
    return iter(group.resolution.problems)


@check("config.counts", fault="cluster", follows=(*FILES_FIRST, "gpu.count", "config.gres"))
@each_group("slurm.conf and gres.conf agree")
def counts(configuration: Configuration, group: Group) -> Iterator[Problem]:
    """gres.conf describes as much of each GRES and type as the node's Gres= has.

    With too little, the controller drains the node. With too much, Slurm drops the rest in silence, and leaves those
    devices open to every job.
    """
    if group.resolution.problems or not group.settings:
        return
    files = configuration.files
    declared = [item for item in files.declared(group.nodes[0]) if item.name.lower() in (files.gres_types or ())]
    in_use = [*(item.name.lower() for item in declared), *(record.name for record in group.resolution.listed)]
    for name in dict.fromkeys(in_use):
        yield from _wrong_count(configuration, group, name, declared)


def _wrong_count(configuration: Configuration, group: Group, name: str, declared: list[Declared]) -> Iterator[Problem]:
    wanted = [item for item in declared if item.name.lower() == name]
    listed = [record for record in group.resolution.listed if record.name == name]
    lines = [record.line for record in listed if record.line]
    # Under `lint`, a gres.conf without NodeName= may well be meant only for the nodes that have its GRES.
    for_every_node = all(line.key == "name" for line in lines)
    if not wanted and not configuration.holders and for_every_node and name in configuration.gres_in_use:
        return
    described: Counter[str] = Counter()
    for record in listed:
        described[record.type if any(item.type for item in wanted) or not wanted else ""] += record.number
    summary = _disagreement(configuration, group, name, sum(item.number for item in wanted), described)
    if not summary:
        return
    has_files = any(record.files for record in listed)
    if has_files or name != "gpu":
        right = ",".join(str(Declared(name, kind, number)) for kind, number in described.items())
        others = [str(item) for item in declared if item not in wanted]
        fix = f"Write: Gres={','.join([*others, right])}, or correct gres.conf."
    elif lines:
        fix = write(lines[0], Count=None, File="/dev/nvidia[0-N]")
    else:
        fix = "Add Name=gpu File=/dev/nvidia[0-N] to gres.conf."
    gres = group.settings.get("gres")
    where = str(gres) if gres else f"{group.settings['nodename'].where} has no Gres="
    yield Problem(
        summary, (where, *map(shown, lines[:8])), fix, "fail" if name in ("gpu", *SHARED) or has_files else "warn"
    )


def _disagreement(configuration: Configuration, group: Group, name: str, wanted: int, described: Counter[str]) -> str:
    files = configuration.files
    node = group.nodes[0]
    result = group.resolution
    items = [item for item in files.declared(node) if item.name.lower() == name]
    if any(item.name != name for item in items):
        return f"Gres= must spell {name} in lower case"
    if name == "gpu" and len(items) == 1 and not items[0].type and wanted > 128:
        return f"Slurm reads Gres=gpu:{wanted} as {wanted} GPUs, not as a type"
    if name == "gpu" and files.autodetect(node):
        return "" if wanted or not described else "the node has no Gres=gpu, so Slurm drops the GPUs that it detects"
    if name == "gpu" and wanted and not any(record.files for record in result.listed if record.name == name):
        return "Slurm deletes GPUs that have no File, and drains the node"
    kinds = {item.type for item in items if item.type}
    if kinds and described and kinds != set(described) and name not in SHARED:
        return (
            f"slurm.conf has {name} type {', '.join(sorted(kinds))}, "
            f"and gres.conf {', '.join(sorted(filter(None, described))) or 'none'}"
        )
    if described.total() > wanted:
        return f"gres.conf has {described.total()} of gres/{name} and slurm.conf {wanted}, so Slurm drops the rest"
    if result.total(name) < wanted and not files.autodetect(node):
        return (
            f"gres.conf yields {result.total(name)} of gres/{name} and slurm.conf has {wanted}, "
            "so Slurm drains the node"
        )
    return ""


@check("config.cores", fault="cluster")
@each_group("Cores= is whole sockets")
def cores(configuration: Configuration, group: Group) -> Iterator[Problem]:
    """Cores= holds Slurm's core indexes, not the kernel's CPU ids, and covers one whole socket.

    Up to 24.05 Slurm accepts part of a socket in silence, and from 24.11 it rejects the node. From 25.11 it also
    rejects several sockets, short of all. What a later version will reject is a warning.
    """
    layout = cpu_layout_of(group.settings)
    lines = [record.line for record in group.resolution.listed if record.line and record.name not in SHARED]
    declared = {item.name for item in configuration.files.declared(group.nodes[0])}
    for line in lines:
        if group.settings and line.get("cores", "cpus") and line.value("name").lower() in declared:
            yield from _bad_cores(configuration, line, layout)
    gpus = [line for line in lines if line.value("name").lower() == "gpu"]
    without = [line for line in gpus if not line.get("cores", "cpus")]
    if 0 < len(without) < len(gpus):
        yield error(
            "some GPUs of the node have Cores= and others do not",
            write(without[0], Cores=f"0-{layout.cores - 1}"),
            *without,
        )


def _bad_cores(configuration: Configuration, line: Line, layout: CpuLayout) -> Iterator[Problem]:
    total = layout.sockets * layout.cores
    ranges = core_indexes(line.value("cores", "cpus"))
    # The kernel numbers a core's second thread after all first threads.
    ids = {index % total for indexes in ranges for index in indexes[: total * layout.threads]}
    sockets = sorted({index // layout.cores for index in ids}) or [0]
    fix = write(line, CPUs=None, Cores=fold_ids(range(sockets[0] * layout.cores, (sockets[0] + 1) * layout.cores)))
    version = configuration.version
    if any(indexes and indexes[-1] >= total for indexes in ranges):
        yield error(f"Cores= goes past the node's {total} cores: it takes core indexes, not CPU ids", fix, line)
    elif len(ids) != len(sockets) * layout.cores:
        report = error if version >= WHOLE_SOCKETS else warning
        summary = f"Cores= is not whole sockets of {layout.cores} cores"
        yield report(f"{summary}, which Slurm rejects from {written(WHOLE_SOCKETS)} on", fix, line)
    elif 1 < len(sockets) < layout.sockets:
        report = error if version >= ONE_SOCKET else warning
        yield report(f"Cores= spans several sockets, which Slurm rejects from {written(ONE_SOCKET)} on", fix, line)


@lru_cache(maxsize=64)
def _by_lower_case(slurm: Config) -> dict[str, str]:
    return {name.lower(): name for name in nodes_in(slurm)}


@check("config.ignored", fault="cluster")
@each_configuration("Slurm uses all that gres.conf says")
def ignored(configuration: Configuration) -> Iterator[Problem]:
    """Slurm uses everything that gres.conf says. It passes over much that it does not understand, mostly in silence."""
    files = configuration.files
    for line in files.gres.lines:
        if line.rest or not line.pairs:
            continue
        yield from _ignored_values(line, configuration.version)
        # With MaxNodeCount, nodes may join that slurm.conf does not list.
        unknown = [name for name in names(line) if name not in files.nodes] if line.key == "nodename" else []
        if unknown and files.slurm.exists and not files.slurm.value("maxnodecount"):
            by_lower_case = _by_lower_case(files.slurm)
            known = fold(by_lower_case[name.lower()] for name in names(line) if name.lower() in by_lower_case)
            fix = write(line, NodeName=known) if known else "Name the nodes as slurm.conf does, or remove the line."
            yield warning(f"slurm.conf has no node {fold(unknown)[:60]}", fix, line)
        if (
            line.key == "nodename"
            and not line.get("name")
            and any(pair.key.lower() != "autodetect" for pair in line.pairs[1:])
        ):
            yield warning("Slurm drops the settings of a line that has no Name=", write(line, Name="gpu"), line)
        if line.key == "name" and line.get("autodetect"):
            yield warning(
                "AutoDetect does nothing on a line that starts with Name=",
                f"{write(line, AutoDetect=None)}, with AutoDetect on a line of its own.",
                line,
            )


def _ignored_values(line: Line, version: Version) -> Iterator[Problem]:
    name = line.value("name")
    detect = line.get("autodetect")
    if name != name.lower() and name.lower() in ("gpu", *SHARED):
        yield error(f"Slurm builds no device list for Name={name}", write(line, Name=name.lower()), line)
    if detect and (detection(detect.value) is None or version < since(detection(detect.value) or "")):
        yield error(f"this Slurm does not know AutoDetect={detect.value}", write(line, AutoDetect="nvml"), line)
    flags = line.value("flags").split(",") if line.get("flags") else []
    if unknown := [flag for flag in flags if flag.lower() not in FLAGS or version < since(flag.lower())]:
        yield warning(
            f"this Slurm ignores the flag {unknown[0]}",
            write(line, Flags=",".join(flag for flag in flags if flag not in unknown) or None),
            line,
        )
    if (text := line.value("cores", "cpus")) and not re.fullmatch(r"\[?\d+(-\d+)?(,\d+(-\d+)?)*\]?", text):
        read = fold_ids(index for indexes in core_indexes(text) for index in indexes[:4096])
        yield warning(f"Slurm reads Cores={text[:40]} as {read[:40]}", write(line, CPUs=None, Cores=read), line)
    if (links := line.value("link", "links")) and not _valid_links(links):
        yield warning(
            "Slurm ignores Links that are not numbers from -2 to 1023 with exactly one -1",
            write(line, Link=None, Links=None),
            line,
        )
    for winner, loser in (("Cores", "CPUs"), ("File", "Files"), ("Link", "Links")):
        if line.get(winner.lower()) and line.get(loser.lower()):
            yield warning(f"Slurm ignores {loser} beside {winner}", write(line, **{loser: None}), line)
    if re.search(r"(?i)\b(file|cores|count|flags)\s*[-+*/]=", line.text):
        yield warning("gres.conf reads += and the like as a plain =", write(line), line)


def _valid_links(text: str) -> bool:
    links = text.split(",")
    return links.count("-1") == 1 and all(
        re.fullmatch(r"-?\d{1,4}", link) and -2 <= int(link) <= 1023 for link in links
    )


@check("config.nodes", fault="cluster")
@each_group("the node's definition holds together")
def nodes(configuration: Configuration, group: Group) -> Iterator[Problem]:
    """The node's definition holds together.

    CPUs agrees with sockets, cores and threads. Links has no more entries than there are GPUs. A cloud node does not
    use AutoDetect, which the controller refuses for it. AMD cards have a vendor flag, since two vendors' variables
    together can hide a GPU. DefCpuPerGPU fits on the socket that a GPU is bound to.
    """
    files = configuration.files
    node = group.nodes[0]
    layout = cpu_layout_of(group.settings)
    gpus = [line for line in group.lines if line.value("name").lower() == "gpu"]
    if not layout.consistent:
        right = layout.sockets * layout.cores * layout.threads
        where = group.settings.get("cpus") or group.settings["procs"]
        yield Problem(
            f"CPUs={layout.cpus} fits no product of sockets, cores and threads, so Slurm uses {right}",
            (str(where),),
            f"Write: CPUs={right}",
            "warn",
        )
    number = files.count(node, "gpu")
    for line in gpus:
        if number and line.value("link", "links").count(",") >= number:
            yield error(
                f"Links has more entries than the node's {number} GPUs, so the controller rejects the node",
                write(line, Link=None, Links=None),
                line,
            )
    state = group.settings.get("state")
    if state and "cloud" in state.value.lower() and files.autodetect(node) and number:
        fix = "List the GPUs of cloud nodes with NodeName= and File=, and AutoDetect=off."
        yield Problem(
            "the controller refuses AutoDetect for a cloud node", (str(state), *map(shown, group.lines)), fix, "warn"
        )
    amd = [line for line in gpus if any("/dev/dri/" in path for device in devices(line) for path in device.files)]
    if amd and not files.autodetect(node) and not any(flag in files.flags(node) for flag in (*ENV_FLAGS, "no_gpu_env")):
        yield warning(
            "with no vendor flag, jobs get both CUDA_ and ROCR_VISIBLE_DEVICES",
            write(amd[0], Flags="amd_gpu_env"),
            amd[0],
        )
    yield from _too_many_cpus_per_gpu(files.slurm, group, layout, gpus)


def _too_many_cpus_per_gpu(slurm: Config, group: Group, layout: CpuLayout, gpus: list[Line]) -> Iterator[Problem]:
    default = slurm.settings.get("defcpupergpu")
    bound = group.settings and layout.sockets > 1 and any(line.get("cores", "cpus") for line in gpus)
    if bound and default and default.value.isdigit() and int(default.value) > layout.cores * layout.threads:
        most = layout.cores * layout.threads
        yield Problem(
            f"DefCpuPerGPU is more than the {most} CPUs next to a GPU, so one-GPU jobs may wait for ever",
            (str(default),),
            f"Write: DefCpuPerGPU={most}",
            "warn",
        )

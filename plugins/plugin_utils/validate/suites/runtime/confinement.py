"""Whether memory and CPUs are handed out and enforced as GPUs are."""

import re
from collections.abc import Iterator
from math import ceil

from .....module_utils.base.hostlist import expand, fold_ids
from .....module_utils.node import hardware
from .....module_utils.node.measurements import confinement
from .....module_utils.node.measurements.confinement import Memory
from ....core.finding import NODES, Finding, failed, passed, plural, skipped
from ....schedulers.node import Node
from ....schedulers.observation import Observation
from ...check import BOTH, check
from ...run import Run
from ..gpu.devices import BROKEN_NODE
from . import jobs
from .readings import Reading, from_jobs, peer_groups, raised, readings, severity

# Where the scheduler has less than this part of a node's memory, most of it can never be asked for.
# A Grace Hopper node counts its GPU's memory too, and rightly offers about half.
LEAST_PART = 1 / 4
# A site may let a job use somewhat more than it asked for.
MOST_TOLERANCE = 2


@check("runtime.memory", fault="cluster", on=BOTH, jobs=True, follows=BROKEN_NODE)
@from_jobs(confinement.memory)
def memory(run: Run, by_node: dict[str, Reading[Memory]]) -> Iterator[Finding]:
    """A job can ask for one GPU's share of the node's memory, and the scheduler offers most of what the node has.

    A Slurm node with no RealMemory has 1 MB, and every job that asks for memory is refused.
    """
    wording = run.cluster.wording
    for job in run.ran(jobs.FAIR_SHARE):
        nodes, asked = expand(job.stands_for), job.expect["memory_mb"]
        offered = run.cluster.nodes[job.nodes[0]].memory_mb
        evidence = [f"{job.request}: {job.reason}"]
        if not job.granted and offered < asked:
            summary = f"the scheduler has {offered} MB for the node, so a job that asks for memory is refused"
            yield failed(summary, nodes, evidence=evidence, fix=wording.declare_memory)
        elif job.impossible and job.nodes[0] in by_node:
            fix = "Unless that is meant, raise the partition's MaxMemPerNode or MaxMemPerCPU."
            summary = "a job may not have one GPU's share of the node's memory"
            yield failed(summary, nodes, evidence=evidence, fix=fix, status="warn")
        elif not job.granted:
            yield skipped(f"a job that asks for memory did not start: {job.reason}", nodes)
        else:
            yield passed("a job can ask for its share of the memory", nodes)
            for reading in (by_node[node] for node in nodes if node in by_node):
                if offered < LEAST_PART * reading.value["total_mb"]:
                    evidence = reading.evidence(f"it has {reading.value['total_mb']:,} MB")
                    summary = f"the scheduler has only {offered:,} MB of the node's memory"
                    yield failed(summary, [reading.node], evidence=evidence, fix=wording.declare_memory, status="warn")


@check("runtime.defaults", fault="cluster", jobs=True)
@from_jobs(confinement.memory)
def defaults(run: Run, by_node: dict[str, Reading[Memory]]) -> Iterator[Finding]:
    """A job that asks only for one GPU leaves the node enough memory and CPUs for a job on each of the others.

    Where memory is consumable and has no default, the first job is given all of it. Partitions that give whole nodes
    are left out.
    """
    for name, reading in by_node.items():
        node, given = run.cluster.nodes[name], reading.job.placements[name]
        if run.gives_whole_nodes(node) or run.cluster.default_memory_is_too_much(node, run.target(node)):
            yield skipped("jobs get whole nodes here, or must say how much memory they need", [name])
            continue
        by_memory = node.memory_mb // given.memory_mb if given.memory_mb else node.gpus
        cores = ceil(len(given.cpus) / node.threads)
        # One core is the least that a job can have.
        by_cpus = node.usable_cores // cores if cores > 1 else node.gpus
        if min(by_memory, by_cpus) >= node.gpus:
            yield passed("default requests let each GPU run a job of its own", [name])
            continue
        if by_memory <= by_cpus:
            what = "all of the node's memory" if by_memory <= 1 else f"{given.memory_mb:,} MB"
            fix = f"Write: DefMemPerGPU={node.memory_mb // node.gpus}"
        else:
            what = plural(cores, "core")
            fix = f"Write: DefCpuPerGPU={max(1, node.usable_cores // node.gpus) * node.cpus_per_core}"
        fitting = plural(max(1, min(by_memory, by_cpus)), "job")
        yield failed(
            f"by default a 1-GPU job takes {what}, so a node with {node.gpus} GPUs runs {fitting} at a time",
            [name],
            evidence=reading.evidence(f"it was given {given.memory_mb:,} MB and {plural(cores, 'core')}"),
            fix=fix,
            reproduce=reading.job.reproduce(name),
            status="warn",
        )


@check("runtime.memory_limit", fault="node", on=BOTH, jobs=True)
def memory_limit(run: Run) -> Iterator[Finding]:
    """Where the scheduler counts memory, the kernel holds a job to what it was given.

    A job reads the limit of its own cgroup. At level `changes`, one job for each class of nodes also goes 8 MB over a
    limit of 128 MB, and must be killed. That leaves an OOM kill in the node's log.
    """
    yield from raised(run, confinement.exceed_memory)
    scheduled = set()
    for node in run.reachable:
        if run.cluster.schedules_memory(run.target(node)):
            scheduled.add(node.name)
        else:
            yield skipped("the scheduler does not count memory", [node.name])
    by_node = {one.node: one for one in reversed(readings(run, confinement.memory)) if _given_mb(one)}
    held = {node for node, reading in by_node.items() if _is_held(reading)}
    for group in peer_groups(run, {node: by_node[node] for node in scheduled if node in by_node}):
        peers_hold = any(reading.node in held for reading in group)
        for reading in group:
            # A scheduler that does not show a job's memory is tried once for each class.
            nodes = [reading.node] if reading.job.placements[reading.node].memory_mb else expand(reading.job.stands_for)
            limit = reading.value["limit_mb"]
            if reading.node in held:
                yield passed("the kernel holds a job to its memory", nodes)
            elif not reading.value["visible"]:
                yield skipped("a job cannot read its cgroups", nodes)
            else:
                shown = f"a limit of {limit:,} MB" if limit else "no limit"
                yield failed(
                    "memory is scheduled but not enforced, so one job can exhaust the node",
                    nodes,
                    evidence=reading.evidence(f"it was given {_given_mb(reading):,} MB, and its cgroup has {shown}"),
                    fix=run.cluster.wording.confine_memory,
                    status=severity(peers_hold),
                )
    for job in run.ran(jobs.FAIR_SHARE):
        unmeasured = scheduled.intersection(expand(job.stands_for)) - by_node.keys()
        if unmeasured and not job.granted:
            yield skipped("no job could ask for memory", unmeasured)
    for job in run.ran(jobs.EXCEED):
        if job.nodes[0] in held:
            yield _exceeding(run, job, by_node[job.nodes[0]].value)


def _given_mb(reading: Reading[Memory]) -> int:
    return reading.job.placements[reading.node].memory_mb or int(reading.job.expect.get("memory_mb", 0))


def _is_held(reading: Reading[Memory]) -> bool:
    limit = reading.value["limit_mb"]
    return limit is not None and limit <= MOST_TOLERANCE * max(_given_mb(reading), jobs.LEAST_MEMORY_MB)


def _exceeding(run: Run, job: Observation[jobs.Memory], memory: Memory) -> Finding:
    results = readings(run, confinement.exceed_memory, [job])
    # A site can have the whole step killed, with the probe.
    error = job.steps[jobs.STEP]["error"] if jobs.STEP in job.steps else ""
    if any(result.value["killed"] for result in results) or re.search(r"(?i)\boom|out of memory", error):
        return passed("a job that exceeds its memory is killed", job.nodes)
    if not results:
        return skipped(f"the job that was to exceed its memory gave no result: {job.reason or error}", job.nodes)
    evidence = results[0].evidence(f"it asked for {job.expect['memory_mb']} MB and used {results[0].value['used_mb']}")
    if memory["swap_mb"]:
        summary = "a job that exceeds its memory goes on in swap"
        fix = f"Constrain swap too on {NODES}, or turn it off."
        return failed(summary, job.nodes, evidence=evidence, fix=fix, status="warn")
    summary = "a job that exceeds its memory is not killed"
    return failed(summary, job.nodes, evidence=evidence, fix=run.cluster.wording.confine_memory)


@check("runtime.cpus", fault="node", on=BOTH, jobs=True)
@from_jobs(confinement.widest_cpus)
def cpus(run: Run, by_node: dict[str, Reading[list[int]]]) -> Iterator[Finding]:
    """A task cannot move itself to cores that its job was not given.

    An affinity mask alone is only advice: OpenMP and MPI libraries set their own. It takes a cpuset to hold them.
    """
    for group in peer_groups(run, by_node):
        surplus = {reading.node: _cores_too_many(run.cluster.nodes[reading.node], reading) for reading in group}
        peers_hold = 0 in surplus.values()
        for reading in group:
            node = reading.node
            if surplus[node] is None:
                yield skipped("the node's CPUs are not real, or a job has them all", [node])
            elif surplus[node]:
                yield failed(
                    "a task can move itself to other jobs' CPUs",
                    [node],
                    evidence=reading.evidence(f"it could run on CPUs {fold_ids(reading.value)}"),
                    fix=run.cluster.wording.confine_cpus,
                    status=severity(peers_hold),
                )
            else:
                yield passed("a task cannot leave its job's CPUs", [node])


def _cores_too_many(node: Node, reading: Reading[list[int]]) -> int | None:
    """None if the node cannot show it."""
    if not node.has_real_cpus or not reading.value:
        return None
    cores, widest = hardware.cores(node.snapshot["hardware"]), set(reading.value)
    # Each of the job's CPUs may be on another core. PBS does not show them, and was asked for one.
    given = max(1, len(reading.job.placements[node.name].cpus))
    return max(0, sum(not widest.isdisjoint(core) for core in cores) - given) if given < len(cores) else None

"""What belongs to a node is measured on every node, in the jobs of suite `gpu`. The rest is once for each class."""

from typing import TypedDict

from .....module_utils.contracts.job import Job, Resources, Step
from .....module_utils.node.measurements import confinement, environment, job_end, peers
from ....core.finding import skipped
from ....schedulers.node import Node
from ...check import BOTH
from ...job_kind import JobKind, PlainJob
from ...plan import Phase, Plan, measure, names
from ...suite import planner
from ..gpu.jobs import ONE, SWEEP

STEP = "runtime"
LEAST_MEMORY_MB = 64  # any job needs this much
SMALL_LIMIT_MB = 128  # of the job that exceeds its memory; the probe itself must fit in it


class Memory(TypedDict):
    memory_mb: int  # that the job asks for


# These two stand in for the jobs of suite `gpu` in a run without it.
FIRST = PlainJob("runtime", "first")
SECOND = PlainJob("runtime", "second")
FAIR_SHARE = JobKind[Memory]("runtime", "fair share")
EXCEED = JobKind[Memory]("runtime", "exceed")
# The witness runs while the neighbour starts and ends. The third job then tells it so.
WITNESS = PlainJob("runtime", "witness")
NEIGHBOUR = PlainJob("runtime", "neighbour")
AFTER_NEIGHBOUR = PlainJob("runtime", "after neighbour")


@planner(on=BOTH)
def every_node(plan: Plan) -> None:
    run = plan.run
    first, second = ONE, SWEEP
    if "gpu" not in run.settings.suites:
        _add_own_jobs(plan)
        first, second = FIRST, SECOND  # type: ignore[assignment]
    end_strays = measure(job_end.end_strays, run.header["id"])

    def with_measurements(job: Job) -> Job:
        return job._replace(steps=[*job.steps, _on_each_node(plan, job.nodes)], look_up=run.cluster.records_jobs)

    def with_search(job: Job) -> Job:
        step, *others = job.steps
        return job._replace(steps=[step._replace(measurements=[end_strays, *step.measurements]), *others])

    plan.amend(first, with_measurements)
    plan.amend(second, with_search)


def _add_own_jobs(plan: Plan) -> None:
    for nodes in plan.run.classes(plan.run.reachable):
        if not plan.within_limits(nodes, "gres/gpu", 1):
            continue
        for phase, together in plan.spread(nodes, 1):
            first = plan.job(FIRST, together, Resources(gpus=1))
            plan.add(phase, [first, plan.job(SECOND, together, Resources(gpus=1), steps=[Step()])])


def _on_each_node(plan: Plan, node_names: list[str]) -> Step:
    """All that is measured on each node. It is a step of its own, so that no GPU's result waits for a file system."""
    run = plan.run
    nodes = [run.cluster.nodes[name] for name in node_names]
    there = run.cluster.surroundings
    users = [user["name"] for user in there["identities"]["users"]] if there else []
    groups = [group["name"] for group in there["identities"]["groups"]] if there else []
    expected = {path for node in nodes for path in node.expect.get("mounts", ())}
    # Whether these hold anything tells a missing mount from a folder that is merely part of the node's own disk.
    mounted_there = {mount["path"] for mount in there["mounts"]} if there else set()
    spools = {node.name: node.snapshot["spool"]["folder"] for node in nodes if "spool" in node.snapshot}
    # Slurm hands a job the addresses of cloud nodes, which no name server need know.
    addresses = {node.name: node.aliases[0] or node.name for node in nodes if not node.in_cloud}
    measurements = [
        measure(job_end.leave_stray, run.header["id"]),
        measure(environment.limits),
        measure(environment.scratch, ["/dev/shm", *run.cluster.scratch_folders]),
        measure(environment.identities, users, groups),
        measure(environment.batch_spool, spools),
        measure(confinement.memory),
        measure(confinement.widest_cpus),
        measure(peers.reach, addresses),
        *([measure(peers.mpi_plugins)] if run.cluster.features.mpi_plugins else []),
        measure(environment.file_systems, sorted(expected | mounted_there)),
        measure(environment.clock),
    ]
    return Step(STEP, measurements)


def _sample(plan: Plan, nodes: list[Node]) -> tuple[Phase, Node]:
    idle = plan.idle(nodes)
    return (Phase.PROMPT, idle[0]) if idle else (Phase.BUSY, nodes[0])


@planner(on=BOTH)
def memory(plan: Plan) -> None:
    run = plan.run
    for nodes in run.classes(run.reachable, lambda node: node.memory_mb):
        if not plan.within_limits(nodes, "gres/gpu", 1):
            continue
        phase, node = _sample(plan, nodes)
        is_scheduled = run.cluster.schedules_memory(run.target(node))
        share = max(LEAST_MEMORY_MB, node.memory_mb // node.gpus)
        steps = [Step(STEP, [measure(confinement.memory)])] if is_scheduled else []
        jobs = [_memory_job(plan, FAIR_SHARE, node, nodes, share, steps)]
        # An OOM kill sets off sites' alarms.
        if is_scheduled and run.settings.level == "changes" and not run.gives_whole_nodes(node):
            step = Step(STEP, [measure(confinement.exceed_memory, SMALL_LIMIT_MB)], may_be_killed=True)
            jobs.append(_memory_job(plan, EXCEED, node, nodes, SMALL_LIMIT_MB, [step]))
        plan.add(phase, jobs, "runtime: memory")


def _memory_job(
    plan: Plan, kind: JobKind[Memory], node: Node, stands_for: list[Node], memory_mb: int, steps: list[Step]
) -> Job:
    resources = Resources(gpus=1, memory_mb=memory_mb)
    expect = Memory(memory_mb=memory_mb)
    return plan.job(kind, [node], resources, steps=steps, expect=expect, optional=True, stands_for=stands_for)


@planner(on=BOTH)
def side_by_side(plan: Plan) -> None:
    run = plan.run
    for nodes in run.classes(run.reachable):
        if why := _why_not_two_jobs(plan, nodes):
            plan.note("runtime.neighbours", skipped(why, names(nodes)))
            continue
        node, run_id = plan.idle(nodes)[0], run.header["id"]
        resources = Resources(gpus=1, tasks=1, memory_mb=plan.memory(node, 2))
        witness, neighbour, after = (
            plan.job(kind, [node], resources, steps=[step], optional=True, minutes=3, stands_for=nodes)
            for kind, step in (
                (WITNESS, Step(STEP, [measure(job_end.witness, run_id)], may_be_killed=True)),
                (NEIGHBOUR, Step(STEP, [measure(job_end.greet_witness, run_id)])),
                (AFTER_NEIGHBOUR, Step(STEP, [measure(job_end.release_witness, run_id)])),
            )
        )
        plan.add(Phase.PROMPT, [witness], "runtime: two jobs on a node")
        plan.add(Phase.PROMPT, [neighbour, after], "runtime: two jobs on a node")


def _why_not_two_jobs(plan: Plan, nodes: list[Node]) -> str:
    run, node = plan.run, nodes[0]
    if run.gives_whole_nodes(node) or node.gpus < 2 or node.usable_cores < 2:
        return "a node has room for only one GPU job here"
    allowance, at_once = plan.allowance(node, "gres/gpu"), run.cluster.jobs_at_once(run.target(node))
    if (allowance and allowance.amount < 2) or (at_once and at_once.amount < 2):
        return "the user may run only one GPU job at a time"
    return "" if plan.idle(nodes) else "running two jobs side by side takes an idle node"

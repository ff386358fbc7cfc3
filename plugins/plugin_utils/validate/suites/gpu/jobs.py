"""Devices belong to a node, so they are tried on every node. Ways of asking are tried once for each class."""

from typing import TypedDict

from .....module_utils.contracts.job import BATCH, HELD, Job, Resources, Step
from .....module_utils.node.measurements import cuda
from ....schedulers.node import Node
from ...check import BOTH
from ...job_kind import JobKind, PlainJob
from ...plan import Phase, Plan, measure
from ...suite import planner


class GpuCount(TypedDict):
    gpus: int  # that the job asks for on each node


class TypeByName(TypedDict):
    type: str
    flag: str  # the option that names it


ONE = JobKind[GpuCount]("gpu", "one")
NONE = JobKind[GpuCount]("gpu", "none")
SWEEP = JobKind[GpuCount]("gpu", "sweep")
BY_TYPE = JobKind[TypeByName]("gpu", "type")
HELD_JOB = PlainJob("gpu", "held")
BATCH_JOB = PlainJob("gpu", "batch")

# The sweep's other steps, beside the one that has all of its GPUs.
WITHOUT_GPUS = "none"
TASK_FOR_EACH_GPU = "tasks"


@planner(on=BOTH)
def every_gpu(plan: Plan) -> None:
    has_more_modes = plan.run.cluster.features.held_and_batch_jobs
    for nodes in plan.run.classes(plan.run.reachable):
        if not plan.within_limits(nodes, "gres/gpu", 1):
            continue
        idle = plan.idle(nodes)
        sample = (idle or nodes)[0]
        for phase, together in plan.spread(nodes, nodes[0].gpus):
            jobs = _small_jobs(plan, together)
            if has_more_modes and sample in together:
                jobs += _ways_of_asking(plan, sample)
            plan.add(phase, jobs + _sweep(plan, together))
        if has_more_modes:
            plan.add(
                Phase.QUEUED if idle else Phase.BUSY, [plan.job(BATCH_JOB, [sample], Resources(gpus=1), mode=BATCH)]
            )


def _small_jobs(plan: Plan, nodes: list[Node]) -> list[Job]:
    # Many sites refuse a job without GPUs. The sweep's step without GPUs then stands in for it.
    optional = plan.run.cluster.features.step_resources
    return [
        plan.job(ONE, nodes, Resources(gpus=1), steps=[Step()], expect=GpuCount(gpus=1)),
        plan.job(NONE, nodes, Resources(), steps=[Step()], expect=GpuCount(gpus=0), optional=optional),
    ]


def _ways_of_asking(plan: Plan, node: Node) -> list[Job]:
    jobs = [plan.job(HELD_JOB, [node], Resources(gpus=1), mode=HELD)]
    for name in node.gpu_types:
        flags = [f"--gres=gpu:{name}:1"]
        if plan.run.cluster.takes_gpu_totals:
            flags.append(f"--gpus={name}:1")
        for flag in flags:
            jobs.append(
                plan.job(
                    BY_TYPE, [node], Resources(options=[flag]), expect=TypeByName(type=name, flag=flag), judged=True
                )
            )
    return jobs


def _sweep(plan: Plan, nodes: list[Node]) -> list[Job]:
    """Take all GPUs of the nodes at once: in one job, or in several if a job may not have them all."""
    node = nodes[0]
    if not plan.within_limits(nodes, "gres/gpu", node.gpus, per_node=False, per_job=False):
        return []
    allowance = plan.allowance(node, "gres/gpu")
    size = min(node.gpus, allowance.amount) if allowance else node.gpus
    sizes = [min(size, node.gpus - taken) for taken in range(0, node.gpus, size)]
    return [_part_of_sweep(plan, nodes, gpus, len(sizes)) for gpus in sizes]


def _part_of_sweep(plan: Plan, nodes: list[Node], gpus: int, parts: int) -> Job:
    cluster = plan.run.cluster
    tasks = 1
    if cluster.features.step_resources and cluster.takes_gpu_totals:
        tasks = max(1, min(gpus, nodes[0].usable_cores // parts))
    # One task for each GPU computes on all of them at the same time, and is the only way to reach each MIG instance.
    each_task_computes = tasks == gpus > 1
    compute = [measure(cuda.compute)]
    steps = [Step(measurements=[] if each_task_computes else compute)]
    if cluster.features.step_resources:
        steps.append(Step(WITHOUT_GPUS, gpus_per_task=0))
    if tasks > 1:
        steps.append(
            Step(TASK_FOR_EACH_GPU, compute if each_task_computes else [], tasks, gpus_per_task=1, cpus_per_task=1)
        )
    resources = Resources(gpus=gpus, tasks=tasks, memory_mb=plan.memory(nodes[0], parts) if parts > 1 else 0)
    return plan.job(SWEEP, nodes, resources, steps=steps, keep=parts > 1, minutes=5, expect=GpuCount(gpus=gpus))

"""Jobs for 1, 2, ... N GPUs, all at once, so that they queue and contend for the same devices."""

from itertools import accumulate
from math import ceil
from typing import TypedDict

from .....module_utils.contracts.job import ALLOCATE, ANY, QUEUE, Resources, Step
from ....core.finding import skipped, untested
from ....schedulers.node import Node
from ...check import BOTH
from ...job_kind import JobKind
from ...plan import Phase, Plan, names
from ...suite import planner

USUAL_NODES = 2
USUAL_GPUS = 32


class Load(TypedDict):
    gpus: int  # on all of the job's nodes together
    can_overlap: bool  # whether the nodes have room for two jobs at a time


LOAD = JobKind[Load]("load", "load")


def sizes(gpus: int) -> list[int]:
    """Every size from 1 to `gpus`, in pairs that fill the pool: each turn then has two jobs side by side."""
    pairs = [size for small in range(gpus // 2, 0, -1) for size in (gpus - small, small)]
    if not pairs:
        return [1, 1]
    # Jobs can reach the queue out of order. Among few, a spare one makes sure that two neighbours still fit together.
    return [*pairs, 1, gpus] if gpus < 8 else [*pairs, gpus]


@planner(on=BOTH)
def contend(plan: Plan) -> None:
    run = plan.run
    if not run.cluster.takes_gpu_totals:
        plan.note("load.contention", skipped("jobs can ask for a number of GPUs only with SelectType=select/cons_tres"))
        return
    if not run.reachable:
        return
    idle = max(map(plan.idle, run.classes(run.reachable)), key=lambda nodes: sum(node.gpus for node in nodes))
    if not idle:
        plan.note("load.contention", untested("there is no idle node to put under load", names(run.reachable)))
        return
    each = idle[0].gpus
    gpus = min(run.settings.load_gpus or min(USUAL_NODES * each, USUAL_GPUS), plan.max_nodes(idle) * each)
    if not plan.within_limits(idle[: ceil(gpus / each)], "gres/gpu", 1):
        return
    if allowance := plan.allowance(idle[0], "gres/gpu"):
        gpus = min(gpus, allowance.amount)
    _add_jobs(plan, idle[: ceil(gpus / each)], gpus)


def _add_jobs(plan: Plan, pool: list[Node], gpus: int) -> None:
    """`gpus` is the size of the largest job."""
    run = plan.run
    capacity = len(pool) * pool[0].gpus
    shares_nodes = not run.gives_whole_nodes(pool[0]) and pool[0].usable_cores > 1
    can_overlap = gpus > 1 and (shares_nodes or len(pool) > 1)
    # A pool that a limit keeps from filling would never make a job wait, so then there are more jobs.
    rounds = max(run.settings.load_rounds, capacity // sum(sizes(gpus)) + 1)
    wanted = sizes(gpus) * rounds
    for size, so_far in zip(wanted, accumulate(wanted), strict=True):
        resources = Resources(total_gpus=size, memory_mb=plan.memory(pool[0], 4))
        # A job that first asks in vain loses its place. That parts a pair, and costs a scheduling pass.
        mode = QUEUE if so_far > capacity else ALLOCATE
        expect = Load(gpus=size, can_overlap=can_overlap)
        take = ceil(size / pool[0].gpus)
        job = plan.job(
            LOAD, pool, resources, steps=[Step()], expect=expect, mode=mode, place=ANY, take=take, overlap=True
        )
        plan.add(Phase.LOAD, [job])

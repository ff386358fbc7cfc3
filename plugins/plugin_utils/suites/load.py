"""Jobs for 1, 2, ... N GPUs, all at once, so that they queue and contend for the same devices."""

from itertools import accumulate

from ...module_utils.job import ALLOCATE, ANY, QUEUE
from ..finding import skipped, untested
from .plan import Phase, Plan, names, step

USUAL_NODES, USUAL_GPUS = 2, 32
HOLD_SECONDS = 0.2


def sizes(gpus: int) -> list[int]:
    """Every size from 1 to `gpus`, in pairs that fill the pool: each turn then has two jobs side by side."""
    pairs = [size for small in range(gpus // 2, 0, -1) for size in (gpus - small, small)]
    # Jobs can reach the queue out of order. Among few, a spare one makes sure that two neighbours still fit together.
    return [*pairs, *[1] * (gpus < 8), gpus] if pairs else [1, 1]


def plan(into: Plan) -> None:
    run = into.run
    if not run.cluster.cons_tres:
        into.note("load.contention", skipped("jobs can ask for a number of GPUs only with SelectType=select/cons_tres"))
        return
    reachable = run.reached("free", "borrowed", "busy")
    idle = max(map(into.idle, run.classes(reachable)), key=lambda nodes: sum(node.gpus for node in nodes), default=[])
    if not idle:
        if reachable:
            into.note("load.contention", untested("there is no idle node to put under load", names(reachable)))
        return
    each = idle[0].gpus
    most_nodes = run.cluster.partitions[run.lane(idle[0]).partition]["MaxNodes"]
    gpus = run.settings.load_gpus or min(USUAL_NODES * each, USUAL_GPUS)
    pool = idle[: min(-(-gpus // each), int(most_nodes) if most_nodes.isdigit() else len(idle))]
    limit = into.tightest(pool[0], "gres/gpu")
    gpus = min(gpus, len(pool) * each, limit.value if limit else gpus)
    if not into.within_limits(pool, "gres/gpu", 1):
        return
    pool = pool[: -(-gpus // each)]
    shares_nodes = not run.cluster.whole_nodes(run.lane(pool[0]).partition) and pool[0].usable_cores > 1
    expect = {"can_overlap": gpus > 1 and (shares_nodes or len(pool) > 1)}
    # A pool that a limit keeps from filling would never make a job wait, so then there are more jobs.
    rounds = max(run.settings.load_rounds, len(pool) * each // sum(sizes(gpus)) + 1)
    steps, wanted = [step(sleep=HOLD_SECONDS)], sizes(gpus) * rounds
    for size, so_far in zip(wanted, accumulate(wanted), strict=True):
        flags = [f"--gpus={size}", "--cpus-per-task=1", *into.memory(pool[0], 4)]
        # A job that first asks in vain loses its place. That parts a pair, and costs a scheduling pass.
        mode = QUEUE if so_far > len(pool) * each else ALLOCATE
        job = into.job("load", "load", pool, flags, mode=mode, place=ANY, steps=steps, expect={**expect, "gpus": size})
        into.add(Phase.LOAD, [job])

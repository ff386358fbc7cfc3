"""Shares of a GPU, through MPS and through shards."""

from typing import TypedDict

from .....module_utils.contracts.job import ALLOCATE, BLOCKED, Job, Resources, Step
from .....module_utils.node.measurements import cuda
from .....module_utils.slurm_files.gres import SHARED, count, devices
from ....core.finding import skipped, untested
from ....schedulers.node import Node
from ...job_kind import JobKind
from ...plan import Phase, Plan, measure, names
from ...suite import planner


class Shared(TypedDict):
    kind: str  # mps or shard


class Share(Shared):
    percentages: list[int]  # of a GPU; several where the node's GPUs have unequal counts


SHARE = JobKind[Share]("sharing", "share")
WHOLE_CARD = "card"  # the step of an MPS share that counts the card's multiprocessors
# The jobs that fill one GPU: one takes the node's other GPUs, some fit, and one should not.
OTHERS = JobKind[Shared]("sharing", "others")
FITTING = JobKind[Shared]("sharing", "fitting")
EXTRA = JobKind[Shared]("sharing", "extra")


def units(node: Node, kind: str) -> list[int]:
    """How many units of mps or shard each shared GPU has."""
    lines = [line for line in node.files.records(node.name, kind) if devices(line)] if node.files else []
    # A Count is spread over the files of its line, and a count with no File over all GPUs.
    spread = [(count(line.value("count")) or 0, len(devices(line))) for line in lines] or [
        (node.count(kind), node.gpus)
    ]
    return [share for total, gpus in spread for index in range(gpus) if (share := (total + index) // gpus)]


@planner()
def every_kind(plan: Plan) -> None:
    run = plan.run
    for kind in SHARED:
        nodes = [node for node in run.reachable if units(node, kind) and node.count(kind)]
        if not any(node.count(kind) for node in run.nodes):
            plan.note("sharing.share", skipped(f"no node offers gres/{kind}"))
        for group in run.classes(nodes, lambda node, kind=kind: tuple(units(node, kind))):  # type: ignore[misc]
            if run.gives_whole_nodes(group[0]):
                plan.note("sharing.share", skipped("jobs get whole nodes here, so nothing is shared", names(group)))
                continue
            _one_share_on_each(plan, group, kind)
            plan.add(Phase.PROMPT, _fill_one_gpu(plan, group, kind), f"sharing: {kind} capacity")


def _one_share_on_each(plan: Plan, nodes: list[Node], kind: str) -> None:
    """On every node, because each has its own MPS control daemon, or lacks it."""
    sizes = units(nodes[0], kind)
    share = max(1, min(sizes) // 4)
    if not plan.within_limits(nodes, f"gres/{kind}", share):
        return
    expect = Share(kind=kind, percentages=sorted({max(1, share * 100 // size) for size in sizes}))
    steps = [Step()]
    if kind == "mps":
        steps = [Step(measurements=[measure(cuda.compute)]), Step(WHOLE_CARD, [measure(cuda.multiprocessors)])]
    for phase, together in plan.spread(nodes, 1):
        job = plan.job(SHARE, together, Resources(options=[f"--gres={kind}:{share}"]), steps=steps, expect=expect)
        plan.add(phase, [job], f"sharing: {kind}")


def _fill_one_gpu(plan: Plan, nodes: list[Node], kind: str) -> list[Job]:
    """Take all GPUs but one, fill that one with shares, and ask for one share more."""
    idle, sizes = plan.idle(nodes), units(nodes[0], kind)
    if not idle:
        plan.note("sharing.capacity", untested("filling a GPU needs an idle node, and these are in use", names(nodes)))
        return []
    node = idle[0]
    if len(sizes) != node.gpus or len(set(sizes)) > 1:
        plan.note("sharing.capacity", skipped(f"the GPUs of a node have unequal {kind} counts", names(nodes)))
        return []
    shares = [share for share in (sizes[0] // 2, sizes[0] - sizes[0] // 2) if share]
    if node.usable_cores < len(shares) + 1 + (node.gpus > 1):
        plan.note("sharing.capacity", skipped("the node has too few cores to hold a full GPU's shares", names(nodes)))
        return []
    if (most := plan.run.cluster.jobs_at_once(plan.run.target(node))) and most.amount < len(shares) + 2:
        plan.note(
            "sharing.capacity",
            skipped(f"filling a GPU takes more than the {most.amount} jobs that the user may run", names(nodes)),
        )
        return []
    if not (
        plan.within_limits(nodes, "gres/gpu", node.gpus - 1) and plan.within_limits(nodes, f"gres/{kind}", sizes[0] + 1)
    ):
        return []

    def job(job_kind: JobKind[Shared], gres: str, mode: str = ALLOCATE) -> Job:
        resources = Resources(options=[f"--gres={gres}", "--cpus-per-task=1"], memory_mb=plan.memory(node, 5))
        return plan.job(
            job_kind, [node], resources, expect=Shared(kind=kind), mode=mode, keep=mode == ALLOCATE, minutes=5
        )

    jobs = [job(OTHERS, f"gpu:{node.gpus - 1}")] if node.gpus > 1 else []
    jobs += [job(FITTING, f"{kind}:{share}") for share in shares]
    return [*jobs, job(EXTRA, f"{kind}:1", BLOCKED)]

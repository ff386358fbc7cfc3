"""Shares of a GPU, through MPS and through shards."""

from ...module_utils.job import BLOCKED, Job
from ...module_utils.slurm.gres import SHARED, count, devices
from ..finding import skipped, untested
from ..model.node import Node
from .plan import Phase, Plan, names, step


def units(node: Node, kind: str) -> list[int]:
    """How many units of mps or shard each shared GPU has."""
    lines = [line for line in node.files.records(node.name, kind) if devices(line)] if node.files else []
    # A Count is spread over the files of its line, and a count with no File over all GPUs.
    spread = [(count(line.value("count")) or 0, len(devices(line))) for line in lines] or [
        (node.count(kind), node.gpus)
    ]
    return [share for total, gpus in spread for index in range(gpus) if (share := (total + index) // gpus)]


def plan(into: Plan) -> None:
    run = into.run
    for kind in SHARED:
        nodes = [node for node in run.reached("free", "borrowed", "busy") if units(node, kind) and node.count(kind)]
        if not any(node.count(kind) for node in run.nodes):
            into.note("sharing.share", skipped(f"no node offers gres/{kind}"))
        for group in run.classes(nodes, lambda node, kind=kind: tuple(units(node, kind))):  # type: ignore[misc]
            if run.cluster.whole_nodes(run.lane(group[0]).partition):
                into.note("sharing.share", skipped("jobs get whole nodes here, so nothing is shared", names(group)))
                continue
            _one_share_on_each(into, group, kind)
            into.add(Phase.PROMPT, _fill_one_gpu(into, group, kind), f"sharing: {kind} capacity")


def _one_share_on_each(into: Plan, nodes: list[Node], kind: str) -> None:
    """On every node, because each has its own MPS control daemon, or lacks it."""
    sizes = units(nodes[0], kind)
    share = max(1, min(sizes) // 4)
    if into.within_limits(nodes, f"gres/{kind}", share):
        expect = {"kind": kind, "percentages": sorted({max(1, share * 100 // size) for size in sizes})}
        for phase, together in into.spread(nodes, 1):
            steps = [step(cuda="computed"), step("card", cuda="multiprocessors")] if kind == "mps" else [step()]
            job = into.job("sharing", "share", together, [f"--gres={kind}:{share}"], steps=steps, expect=expect)
            into.add(phase, [job], f"sharing: {kind}")


def _fill_one_gpu(into: Plan, nodes: list[Node], kind: str) -> list[Job]:
    """Take all GPUs but one, fill that one with shares, and ask for one share more."""
    idle, sizes = into.idle(nodes), units(nodes[0], kind)
    if not idle:
        into.note("sharing.capacity", untested("filling a GPU needs an idle node, and these are in use", names(nodes)))
        return []
    node = idle[0]
    if sizes != sizes[:1] * node.gpus:
        into.note("sharing.capacity", skipped(f"the GPUs of a node have unequal {kind} counts", names(nodes)))
        return []
    shares = [share for share in (sizes[0] // 2, sizes[0] - sizes[0] // 2) if share]
    if node.usable_cores < len(shares) + 1 + (node.gpus > 1):
        into.note("sharing.capacity", skipped("the node has too few cores to hold a full GPU's shares", names(nodes)))
        return []
    if (most := into.run.jobs_at_once(into.run.lane(node))) is not None and most < len(shares) + 2:
        into.note(
            "sharing.capacity",
            skipped(f"filling a GPU takes more than the {most} jobs that the user may run", names(nodes)),
        )
        return []
    if not (
        into.within_limits(nodes, "gres/gpu", node.gpus - 1) and into.within_limits(nodes, f"gres/{kind}", sizes[0] + 1)
    ):
        return []

    def job(name: str, gres: str, **options: object) -> Job:
        flags = [f"--gres={gres}", "--cpus-per-task=1", *into.memory(node, 5)]
        return into.job(
            "sharing", name, [node], flags, expect={"kind": kind, "shares": len(shares)}, minutes=5, **options
        )

    return [
        *([job("others", f"gpu:{node.gpus - 1}", hold=True)] if node.gpus > 1 else []),
        *(job("fitting", f"{kind}:{share}", hold=True) for share in shares),
        job("extra", f"{kind}:1", mode=BLOCKED),
    ]

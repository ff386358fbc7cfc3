"""Devices belong to a node, so they are tried on every node. Ways of asking are tried once for each class."""

from ...module_utils.job import BATCH, HELD, Job
from ..model.node import Node
from .plan import Phase, Plan, step


def plan(into: Plan) -> None:
    for nodes in into.run.classes(into.run.reached("free", "borrowed", "busy")):
        if not into.within_limits(nodes, "gres/gpu", 1):
            continue
        idle = into.idle(nodes)
        sample = (idle or nodes)[0]
        for phase, together in into.spread(nodes, nodes[0].gpus):
            asked = _ways_of_asking(into, sample) if sample in together else []
            into.add(phase, [*_small_jobs(into, together), *asked, *_sweep(into, together)])
        batch = into.job("gpu", "batch", [sample], ["--gres=gpu:1"], mode=BATCH)
        into.add(Phase.QUEUED if idle else Phase.BUSY, [batch])


def _small_jobs(into: Plan, nodes: list[Node]) -> list[Job]:
    return [
        into.job("gpu", "one", nodes, ["--gres=gpu:1"], steps=[step()], expect={"gpus": 1}),
        # Many sites refuse this one. The step in the sweep then stands in for it.
        into.job("gpu", "none", nodes, [], steps=[step()], expect={"gpus": 0, "optional": True}),
    ]


def _ways_of_asking(into: Plan, node: Node) -> list[Job]:
    jobs = [into.job("gpu", "held", [node], ["--gres=gpu:1"], mode=HELD)]
    for name in node.gpu_types:
        for flag in [f"--gres=gpu:{name}:1", f"--gpus={name}:1"][: 2 if into.run.cluster.cons_tres else 1]:
            jobs.append(into.job("gpu", "type", [node], [flag], expect={"type": name, "flag": flag, "judged": True}))
    return jobs


def _sweep(into: Plan, nodes: list[Node]) -> list[Job]:
    """Hold all GPUs of the nodes at once: in one job, or in several if a job may not have them all."""
    node = nodes[0]
    if not into.within_limits(nodes, "gres/gpu", node.gpus, per_node=False, per_job=False):
        return []
    limit = into.tightest(node, "gres/gpu")
    size = min(node.gpus, limit.value) if limit else node.gpus
    sizes = [min(size, node.gpus - taken) for taken in range(0, node.gpus, size)]
    return [_part_of_sweep(into, nodes, gpus, len(sizes)) for gpus in sizes]


def _part_of_sweep(into: Plan, nodes: list[Node], gpus: int, parts: int) -> Job:
    tasks = max(1, min(gpus, nodes[0].usable_cores // parts)) if into.run.cluster.cons_tres else 1
    # One task for each GPU computes on all of them at the same time, and is the only way to reach each MIG instance.
    split = tasks == gpus > 1
    steps = [step(cuda="" if split else "computed"), step("none", ["--gres=none"])]
    if tasks > 1:
        steps.append(step("tasks", ["--gpus-per-task=1", "--cpus-per-task=1"], tasks, cuda="computed" if split else ""))
    flags = [f"--gres=gpu:{gpus}", f"--ntasks-per-node={tasks}", "--cpus-per-task=1"]
    flags += into.memory(nodes[0], parts) if parts > 1 else []
    return into.job(
        "gpu", "sweep", nodes, flags, steps=steps, hold=parts > 1, minutes=5, expect={"gpus": gpus, "tasks": tasks}
    )

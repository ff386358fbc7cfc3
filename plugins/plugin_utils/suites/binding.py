"""Placement belongs to a class of nodes, so its cases run once, on an idle one. Locality is tried on every node."""

import re
from collections import Counter
from collections.abc import Hashable

from ...module_utils.command import Json
from ...module_utils.hostlist import expand_ids, fold
from ...module_utils.job import IDLE, Job
from ..finding import skipped, untested
from ..model.node import Node
from ..model.run import Run
from .cases import Case, Layout, cases, fits
from .plan import MAX_CANDIDATES, Phase, Plan, names, step


def pins_tasks(node: Node) -> bool:
    if not node.files:
        return False
    plugins = node.files.slurm.value("taskplugin").lower()
    return "affinity" in plugins or ("cgroup" in plugins and node.files.cgroup.is_on("constraincores"))


def real_cpus(node: Node) -> bool:
    """Whether each CPU that Slurm hands out is one that the kernel runs."""
    return bool(node.socket_of_cpu) and node.socket_of_cpu.keys() <= set(node.snapshot["hardware"]["running_cpus"])


def _locality(node: Node) -> Hashable:
    """A node whose gres.conf or wiring differs is a class of its own, and is tested as one."""
    configured = node.files.gpus(node.name)[0] if node.files else []
    cores = tuple(device.cores.value if device.cores else "" for device in configured)
    return cores, tuple(map(node.sockets_near, node.cards_by_index))


def layout_of(node: Node) -> Layout:
    cards = node.cards_by_index or node.cards * (len(node.cards) == node.gpus)
    # Without its cards, go by the sockets that the controller shows: a task's GPUs must fit on one.
    shown = re.search(r"gpu[^,(]*\(S:([\d,-]+)\)", node.record["Gres"])
    sockets = expand_ids(shown[1]) if shown else [0]
    groups = Counter(map(node.sockets_near, cards)) or Counter(
        frozenset([gpu % len(sockets)]) for gpu in range(node.gpus)
    )
    cores = node.cores - (node.sockets * node.cores - node.usable_cores)
    return Layout(node.gpus, min(groups.values()), len(groups), node.cpus_per_core, max(1, cores))


def plan(into: Plan) -> None:
    run = into.run
    if not run.cluster.cons_tres:
        into.note("binding.placement", skipped("Slurm binds cores to GPUs only with SelectType=select/cons_tres"))
        return
    for nodes in run.classes(run.reached("free", "borrowed", "busy"), _locality):
        if run.cluster.whole_nodes(run.lane(nodes[0]).partition):
            into.note("binding.placement", skipped("jobs get whole nodes here, so there is no placement", names(nodes)))
            continue
        layout = layout_of(nodes[0])
        if not into.within_limits(nodes, "gres/gpu", 1):
            continue
        idle = into.idle(nodes)
        placed = _cases(into, nodes, idle[:MAX_CANDIDATES], layout)
        for phase, together in into.spread(nodes, 1):
            flags = ["--gres=gpu:1", "--ntasks-per-node=1", "--cpus-per-task=1", "--gres-flags=enforce-binding"]
            into.add(phase, [into.job("binding", "near", together, flags, steps=[step()])])
        into.add(Phase.PROMPT, placed, "binding cases")


def _cases(into: Plan, nodes: list[Node], idle: list[Node], layout: Layout) -> list[Job]:
    run = into.run
    if not idle:
        fix = "Run again when one of them is idle, or reserve one."
        into.note(
            "binding.placement", untested("placement needs an idle node, and these are in use", names(nodes), fix=fix)
        )
        return []
    default = run.cluster.default_cpus_per_gpu(run.lane(idle[0]).partition)
    jobs = []
    for case in cases(layout):
        if not fits(case, layout, default):
            into.note("binding.placement", skipped("some cases need more cores than a socket has", names(idle[:1])))
        elif case.nodes > len(idle) or (case.nodes > 1 and _single_node_jobs(run, idle[0])):
            _note_no_pair(into, nodes)
        elif into.within_limits(nodes, "gres/gpu", case.total_gpus, per_node=case.nodes < 2):
            expect = {**case.expectation(default), "stands_for": fold(names(nodes))}
            flags, steps = case.flags(run.cluster.version), _steps(case, idle[0])
            jobs.append(
                into.job(
                    "binding", case.name, idle, flags, place=IDLE, take=case.nodes or 1, expect=expect, steps=steps
                )
            )
    return jobs


def _single_node_jobs(run: Run, node: Node) -> bool:
    return run.cluster.partitions[run.lane(node).partition]["MaxNodes"] == "1"


def _note_no_pair(into: Plan, nodes: list[Node]) -> None:
    busy = [node.name for node in nodes if into.run.access[node.name].way == "busy"]
    if busy and not _single_node_jobs(into.run, nodes[0]):
        fix = "Run again when two nodes of this kind are idle."
        into.note("binding.placement", untested("the two-node cases need a second idle node", busy, fix=fix))
    else:
        into.note("binding.placement", skipped("the two-node cases need two like nodes in one job", names(nodes)))


def _steps(case: Case, node: Node) -> list[Json]:
    """Launch the case's tasks, where their affinity means something."""
    if not (case.enforce and case.nodes < 2 and case.gpus_for_each_task and pins_tasks(node) and real_cpus(node)):
        return []
    flags = [f"--cpus-per-task={case.cpus_per_task or 1}"]
    return [step(flags=flags + [f"--gpus-per-task={case.gpus_for_each_task}"] * (case.tasks > 1), tasks=case.tasks)]

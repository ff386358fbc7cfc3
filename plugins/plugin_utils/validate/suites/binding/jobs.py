"""Placement belongs to a class of nodes, so its cases run once, on an idle one. Locality is tried on every node."""

import re
from collections import Counter
from collections.abc import Hashable

from .....module_utils.base.hostlist import expand_ids
from .....module_utils.contracts.job import IDLE, Job, Resources, Step
from ....core.finding import skipped, untested
from ....schedulers.node import Node
from ...job_kind import JobKind, PlainJob
from ...plan import MAX_CANDIDATES, Phase, Plan, names
from ...run import Run
from ...suite import planner
from .cases import Case, Layout, Placed, cases, fits

ANY_JOB = JobKind[Placed]("binding")  # a case's job has the name of the case
NEAR = PlainJob("binding", "near")


def pins_tasks(node: Node) -> bool:
    if not node.files:
        return False
    plugins = node.files.slurm.value("taskplugin").lower()
    return "affinity" in plugins or ("cgroup" in plugins and node.files.cgroup.is_on("constraincores"))


def _locality(node: Node) -> Hashable:
    """A node whose gres.conf or wiring differs is a class of its own, and is tested as one."""
    configured = node.files.gpus(node.name)[0] if node.files else []
    cores = tuple(device.cores.value if device.cores else "" for device in configured)
    return cores, tuple(map(node.sockets_near, node.cards_by_index))


def layout_of(node: Node) -> Layout:
    cards = node.cards_by_index
    if not cards and len(node.cards) == node.gpus:
        cards = node.cards
    # Without its cards, go by the sockets that the controller shows: a task's GPUs must fit on one.
    shown = re.search(r"gpu[^,(]*\(S:([\d,-]+)\)", node.gres_as_shown)
    sockets = expand_ids(shown[1]) if shown else [0]
    groups = Counter(map(node.sockets_near, cards)) or Counter(
        frozenset([gpu % len(sockets)]) for gpu in range(node.gpus)
    )
    cores = node.cores - (node.sockets * node.cores - node.usable_cores)
    return Layout(node.gpus, min(groups.values()), len(groups), node.cpus_per_core, max(1, cores))


@planner()
def placements(plan: Plan) -> None:
    run = plan.run
    if not run.slurm.cons_tres:
        plan.note("binding.placement", skipped("Slurm binds cores to GPUs only with SelectType=select/cons_tres"))
        return
    for nodes in run.classes(run.reachable, _locality):
        if run.gives_whole_nodes(nodes[0]):
            plan.note("binding.placement", skipped("jobs get whole nodes here, so there is no placement", names(nodes)))
            continue
        layout = layout_of(nodes[0])
        if not plan.within_limits(nodes, "gres/gpu", 1):
            continue
        idle = plan.idle(nodes)
        placed = _cases(plan, nodes, idle[:MAX_CANDIDATES], layout)
        for phase, together in plan.spread(nodes, 1):
            resources = Resources(gpus=1, tasks=1, options=["--gres-flags=enforce-binding"])
            plan.add(phase, [plan.job(NEAR, together, resources, steps=[Step()])])
        plan.add(Phase.PROMPT, placed, "binding cases")


def _cases(plan: Plan, nodes: list[Node], idle: list[Node], layout: Layout) -> list[Job]:
    run = plan.run
    if not idle:
        fix = "Run again when one of them is idle, or reserve one."
        plan.note(
            "binding.placement", untested("placement needs an idle node, and these are in use", names(nodes), fix=fix)
        )
        return []
    default = run.slurm.default_cpus_per_gpu(run.target(idle[0]).partition)
    jobs = []
    for case in cases(layout):
        if not fits(case, layout, default):
            plan.note("binding.placement", skipped("some cases need more cores than a socket has", names(idle[:1])))
        elif case.nodes > len(idle) or (case.nodes > 1 and _single_node_jobs(run, idle[0])):
            _note_no_pair(plan, nodes)
        elif plan.within_limits(nodes, "gres/gpu", case.total_gpus, per_node=case.nodes < 2):
            job = plan.job(
                ANY_JOB.named(case.name),
                idle,
                Resources(options=case.flags(run.slurm.version)),
                steps=_steps(case, idle[0]),
                expect=case.expectation(default),
                place=IDLE,
                take=case.nodes or 1,
                judged=True,
                stands_for=nodes,
            )
            jobs.append(job)
    return jobs


def _single_node_jobs(run: Run, node: Node) -> bool:
    return run.cluster.max_nodes(run.target(node).partition) == 1


def _note_no_pair(plan: Plan, nodes: list[Node]) -> None:
    busy = [node.name for node in nodes if plan.is_busy(node)]
    if busy and not _single_node_jobs(plan.run, nodes[0]):
        fix = "Run again when two nodes of this kind are idle."
        plan.note("binding.placement", untested("the two-node cases need a second idle node", busy, fix=fix))
    else:
        plan.note("binding.placement", skipped("the two-node cases need two like nodes in one job", names(nodes)))


def _steps(case: Case, node: Node) -> list[Step]:
    """Launch the case's tasks, where their affinity means something."""
    if not (case.enforce and case.nodes < 2 and case.gpus_for_each_task and pins_tasks(node) and node.has_real_cpus):
        return []
    gpus = case.gpus_for_each_task if case.tasks > 1 else None
    return [Step(tasks=case.tasks, gpus_per_task=gpus, cpus_per_task=case.cpus_per_task or 1)]

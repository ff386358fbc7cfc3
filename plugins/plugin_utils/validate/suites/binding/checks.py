"""Suite `binding`: do jobs get cores next to their GPUs? Locality is the hardware's word, never gres.conf's."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .....module_utils.base.hostlist import fold, fold_ids
from .....module_utils.contracts.resources import Placement
from .....module_utils.node.hardware import Gpu
from .....module_utils.slurm.versions import known_defect
from .....module_utils.slurm_files.gres import Device, core_indexes
from ....core.finding import NODES, Finding, failed, passed, plural, skipped, untested
from ....core.report import Picture, PicturedGpu
from ....schedulers.node import Node
from ....schedulers.observation import Observation, opened
from ....schedulers.slurm.observation import allocated, fields, requested
from ...check import check, each_node
from ...due import for_jobs, where
from ...run import Run
from ..gpu.devices import BROKEN_NODE
from .cases import Placed
from .jobs import ANY_JOB, NEAR, pins_tasks

CORRECT_CORES = f"Correct Cores= in gres.conf on {NODES}, then restart slurmd and slurmctld."


def _sockets(ids: frozenset[int] | set[int]) -> str:
    return f"socket{'s' if len(ids) > 1 else ''} {fold_ids(ids)}" if ids else "no socket"


def _has_locality(node: Node) -> bool:
    return any(len(node.sockets_near(card)) < node.sockets for card in node.cards)


def _misplaced(node: Node) -> Iterator[tuple[Device, Gpu, set[int]]]:
    """Each card that the hardware has elsewhere than gres.conf does, with the sockets that the file gives it."""
    if not node.files or node.files.autodetect(node.name):
        return
    for device, card in zip(node.files.gpus(node.name)[0], node.cards_by_index, strict=False):
        ranges = core_indexes(device.cores.value) if device.cores else [range(node.sockets * node.cores)]
        said = {core // node.cores for cores in ranges for core in cores[: node.sockets * node.cores]}
        if len(near := node.sockets_near(card)) < node.sockets and not said <= near:
            yield device, card, said


def _pictured(finding: Finding, node: Node, job: Observation[object] | None = None) -> Finding:
    """With what the HTML report needs to draw the node, and what the job had of it."""
    placement = job.placements[node.name] if job else Placement([], [])
    given, cores = node.cards_at(placement.indexes()), sorted({cpu // node.threads for cpu in placement.cpus})
    own = {core // node.cores for core in cores}
    wrong = {card.device: "no core here" for card in given if not node.sockets_near(card) & own}
    wrong |= {card.device: f"gres.conf: {_sockets(said)}" for __, card, said in _misplaced(node)}
    gpus = [
        PicturedGpu(
            device=card.device,
            near=sorted(node.sockets_near(card)),
            held=card in given,
            wrong=wrong.get(card.device, ""),
        )
        for card in node.cards
    ]
    picture = Picture(
        node=node.name, sockets=node.sockets, cores=node.cores, gpus=gpus, job=job.id if job else "", held_cores=cores
    )
    return replace(finding, data={"picture": picture})


class _WrongCores(NamedTuple):
    evidence: str
    correction: str
    is_missing: bool  # the line has no Cores= at all


def _wrong_cores(node: Node) -> list[_WrongCores]:
    """One for each line of gres.conf that the hardware contradicts, and each socket that its cards are really on."""
    wrong: dict[tuple[str, str, str, bool], list[str]] = {}
    for device, card, said in _misplaced(node):
        near = node.sockets_near(card)
        right = fold_ids(socket * node.cores + core for socket in near for core in range(node.cores))
        what = f"{device.cores} is {_sockets(said)}" if device.cores else f"{device.line.where} has no Cores="
        wrong.setdefault((what, _sockets(near), right, not device.cores), []).append(card.device)
    return [
        _WrongCores(f"{what}, but {fold(paths)} is on {near}", f"Cores={right} for {fold(paths)}", is_missing)
        for (what, near, right, is_missing), paths in wrong.items()
    ]


def _cores_are_written(run: Run, node: Node) -> bool:
    return not (node.files and node.files.autodetect(node.name))


def _can_bind(run: Run, node: Node) -> bool:
    if not node.gpus or not run.slurm.cons_tres or run.gives_whole_nodes(node):
        return False
    return not node.cards or _has_locality(node)


@check("binding.cores", fault="node", due=where(_cores_are_written), also="config", follows=("config.cores",))
@each_node
def cores(run: Run, node: Node) -> Iterator[Finding]:
    """Cores= in gres.conf names, for every GPU, the socket that the card is wired to.

    Slurm compares the two only under AutoDetect. Otherwise it places jobs by the file, right or wrong, in silence.
    """
    if wrong := _wrong_cores(node):
        missing = all(line.is_missing for line in wrong)
        finding = failed(
            "gres.conf has no Cores=, so Slurm cannot bind"
            if missing
            else "Cores= in gres.conf puts GPUs on the wrong socket",
            evidence=[line.evidence for line in wrong],
            fix=(
                f"In gres.conf on {NODES}, set {' and '.join(line.correction for line in wrong)}. "
                "Restart slurmd and slurmctld."
            ),
        )
        yield _pictured(finding, node)
    elif node.cards and not node.socket_of_cpu:
        evidence = [
            f"{node.name}: Slurm has {node.sockets} x {node.cores} x {node.threads}; "
            f"the kernel has {len(node.snapshot['hardware']['cores'])} cores"
        ]
        yield untested(
            "Slurm's CPU counts are not the hardware's, so locality cannot be judged",
            evidence=evidence,
            fix="Copy the counts that `slurmd -C` prints into slurm.conf.",
        )
    elif node.cards and not _has_locality(node):
        yield skipped("the hardware puts no GPU nearer to one socket than to another")
    elif node.files and node.cards_by_index and not node.files.autodetect(node.name):
        yield passed("Cores= agrees with the hardware")


def _far_gpus(node: Node, job: Observation[object]) -> list[str]:
    """The job's GPUs on the node that have none of its cores next to them."""
    placement = job.placements[node.name]
    own = {cpu // (node.cores * node.threads) for cpu in placement.cpus}
    far = [card for card in node.cards_at(placement.indexes()) if not node.sockets_near(card) & own]
    near = {socket for card in far for socket in node.sockets_near(card)}
    where = f"job {job.id} on {node.name} has CPUs {fold_ids(placement.cpus)} on {_sockets(own)}"
    return [f"{where}, and {fold(card.device for card in far)} on {_sockets(near)}"] if far else []


def _far_finding(node: Node, job: Observation[object], far: list[str]) -> Finding:
    wrong = [line.evidence for line in _wrong_cores(node)]
    finding = failed(
        "a job with enforce-binding gets a GPU and no core on its socket" + (": Cores= is wrong" if wrong else ""),
        [node.name],
        evidence=[*far, *wrong],
        fix=CORRECT_CORES
        if wrong
        else f"Restart slurmctld, and slurmd on {NODES}: they may still use an older Cores=.",
        reproduce=job.reproduce(node.name),
    )
    return _pictured(finding, node, job)


@check("binding.locality", fault="node", due=where(_can_bind), jobs=True, follows=("binding.cores",))
@each_node
def locality(run: Run, node: Node) -> Iterator[Finding]:
    """On every node, a job with --gres-flags=enforce-binding gets a core on the socket of its GPU."""
    for job in run.ran_on(node, NEAR):
        if far := _far_gpus(node, job):
            yield _far_finding(node, job, far)
        elif _has_locality(node) and node.cards_by_index:
            yield passed("a job with enforce-binding gets a core next to its GPU")
        elif _has_locality(node):
            yield untested("gres.conf does not say which card each of Slurm's GPU indexes is")


def deviations(run: Run, job: Observation[Placed]) -> dict[str, Finding]:
    """The invariants that a placement breaks, by symptom."""
    nodes = [run.cluster.nodes[name] for name in job.placements]
    expect = job.expect
    found: dict[str, Finding] = {}
    cores = sum(len({cpu // node.threads for cpu in job.placements[node.name].cpus}) for node in nodes)
    cpus, gpus = cores * nodes[0].cpus_per_core, sum(len(placement.indexes()) for placement in job.placements.values())
    shown = " + ".join(
        f"{name} CPUs {fold_ids(had.cpus)} GPUs {fold_ids(had.indexes())}" for name, had in job.placements.items()
    )

    def broken(symptom: str, summary: str, at: list[Node] = nodes) -> None:
        evidence = [f"case {job.name}, job {job.id}: {shown}"]
        fix = f"Check Cores= on {NODES}, the partition's defaults and any submit filter; else report it to SchedMD."
        names, reproduce = [node.name for node in at], job.reproduce(nodes[0].name)
        found[symptom] = _pictured(failed(summary, names, evidence=evidence, fix=fix, reproduce=reproduce), at[0], job)

    if gpus != expect["gpus"]:
        broken("gpus", f"a job that asked for {plural(expect['gpus'], 'GPU')} has {gpus}")
    if cpus < expect["cpus"]:
        broken("cpus", f"a job that asked for {plural(expect['cpus'], 'CPU')} has {cpus}")
    if cores > _most_cores(run, job, nodes):
        broken("greedy", f"a job that asked for {plural(expect['cpus'], 'CPU')} takes {cpus}")
    # Under CR_CPU a job may be charged for fewer threads than its cores have.
    if (
        not min(expect["cpus"], cpus) <= allocated(job).get("cpu", 0) <= cpus
        or allocated(job).get("gres/gpu", gpus) != gpus
    ):
        broken("tres", f"AllocTRES does not agree with the job's {plural(cpus, 'CPU')} and {plural(gpus, 'GPU')}")
    if not expect["enforce"]:
        return found
    for node in nodes:
        if far := _far_gpus(node, job):
            found["far"] = replace(
                _far_finding(node, job, [f"case {job.name}: {far[0]}"]),
                nodes=[*(found["far"].nodes if "far" in found else ()), node.name],
            )
        if _splits_a_task(node, job):
            broken("split", "a task's GPUs are on two sockets, although they fit on one", [node])
    return found


def _most_cores(run: Run, job: Observation[Placed], nodes: list[Node]) -> int:
    parameters, first = run.slurm.select_parameters(fields(job)["Partition"]), nodes[0]
    # Slurm raises a job's CPUs to cover the site's memory rules, and then shows it as the request.
    asked = max(
        job.expect["cpus"], requested(job).get("cpu", 0), job.expect["tasks"] * int(fields(job).get("CPUs/Task") or 1)
    )
    most = max(
        -(-asked // first.cpus_per_core) + len(nodes) - 1, job.expect["tasks"] if "ONE_TASK" in parameters else 0
    )
    if job.expect["enforce"]:
        most += sum(len({node.sockets_near(card) for card in node.cards}) or node.sockets for node in nodes)
    return most * first.cores if "CR_SOCKET" in parameters else most


def _splits_a_task(node: Node, job: Observation[Placed]) -> bool:
    size, cards = int(job.expect["gpus_for_each_task"]), node.cards_at(job.placements[node.name].indexes())
    if not size or not cards:
        return False

    def room(counts: Counter[frozenset[int]]) -> int:
        return sum(number // size for number in counts.values())

    tasks = len(cards) // size
    return (
        room(Counter(map(node.sockets_near, cards)))
        < tasks
        <= room(Counter(map(node.sockets_near, node.cards_by_index)))
    )


@check(
    "binding.placement",
    fault="cluster",
    due=for_jobs(ANY_JOB, once=True),
    jobs=True,
    follows=(*BROKEN_NODE, "binding.cores", "binding.locality"),
)
def placement(run: Run) -> Iterator[Finding]:
    """Up to 21 ways of asking for GPUs and CPUs each get a sound placement, on an idle node of each class.

    Always: the GPUs asked for, at least the CPUs asked for and no more than whole cores require, and an AllocTRES that
    agrees. Under enforce-binding also: a core on the socket of every GPU, for which a job may take one more core for
    each GPU socket, and each task's GPUs on one socket where they fit. A defect of this Slurm version is `known`.
    """
    for job in run.ran(ANY_JOB):
        if job.name == NEAR.name or not (job.granted or job.impossible):
            continue
        if job.granted:
            found = deviations(run, job)
        else:
            fix = f"Check Cores= on {NODES}, and the partition's limits."
            summary, evidence = "Slurm refuses a request that the node can satisfy", [f"case {job.name}: {job.reason}"]
            found = {
                "refused": failed(summary, job.nodes, evidence=evidence, fix=fix, reproduce=job.reproduce(job.nodes[0]))
            }
        for symptom, finding in found.items():
            if fixed_in := known_defect(run.slurm.version, job.name, symptom):
                version = run.cluster.release
                fix = f"Case {job.name} is a defect of Slurm {version}; {fixed_in} does not have it."
                yield replace(finding, status="known", fix=fix)
            else:
                yield finding
        if not found:
            yield passed("the placement is sound", job.nodes, [f"case {job.name}"])


@check(
    "binding.affinity",
    fault="node",
    due=where(_can_bind),
    jobs=True,
    follows=("binding.cores", "binding.locality", "gpu.isolation"),
)
@each_node
def affinity(run: Run, node: Node) -> Iterator[Finding]:
    """Under enforce-binding, the CPUs that a task may really run on include one next to its GPUs.

    The task reads its own affinity mask. Without task/affinity or ConstrainCores, Slurm's placement is bookkeeping
    that nothing enforces, which is a warning.
    """
    seen = [(job, task) for job in run.ran_on(node, ANY_JOB) for task in job.tasks(node.name)]
    if not seen or not node.files or not _has_locality(node):
        return
    if not node.has_real_cpus:
        yield skipped("the node's CPUs are not real, so a task's affinity says nothing")
        return
    if not pins_tasks(node):
        evidence = [str(node.files.slurm.settings.get("taskplugin") or f"{node.files.slurm.path} has no TaskPlugin")]
        fix = "Add task/affinity to TaskPlugin, or set ConstrainCores=yes in cgroup.conf."
        yield failed("nothing keeps a task on the cores that Slurm chose", evidence=evidence, fix=fix, status="warn")
        return
    for job, task in seen:
        # Where devices are not constrained, what a task can open says nothing about what it was given.
        given = node.cards_at(job.placements[node.name].indexes())
        cards = [card for card in given if card.device in opened(task)]
        own = {node.socket_of_cpu[cpu] for cpu in task["affinity"] if cpu in node.socket_of_cpu}
        near = {socket for card in cards for socket in node.sockets_near(card)}
        if cards and not own & near:
            runs = f"a task of job {job.id} on {node.name} runs on CPUs {fold_ids(task['affinity'])} ({_sockets(own)})"
            yield failed(
                "a task runs on a socket away from its GPUs",
                evidence=[f"{runs}, and has {fold(card.device for card in cards)} ({_sockets(near)})"],
                fix=CORRECT_CORES,
                reproduce=job.reproduce(node.name, "grep Cpus_allowed_list /proc/self/status"),
            )
            return
    yield passed("tasks run on CPUs next to their GPUs")

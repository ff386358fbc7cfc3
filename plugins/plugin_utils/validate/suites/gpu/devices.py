"""What real jobs can do with the GPUs that they are given, and with the others."""

from collections.abc import Iterator
from typing import NamedTuple

from .....module_utils.base.hostlist import fold
from .....module_utils.contracts.results import Task
from .....module_utils.node.measurements import cuda
from ....core.damage import damage
from ....core.finding import NODES, Finding, failed, passed, plural, skipped, untested
from ....schedulers.node import Node
from ....schedulers.observation import Observation, measured, opened
from ...check import BOTH, check, each_node
from ...run import Run
from .jobs import NONE, ONE, SWEEP, TASK_FOR_EACH_GPU, WITHOUT_GPUS, GpuCount

# Prints each device that the task may open. The cgroup's refusal is EPERM.
TRY_DEVICES = """sh -c 'for d in /dev/nvidia[0-9]*; do (: <$d) 2>&1 | grep -q "not permitted" || echo $d; done'"""
BROKEN_NODE = ("gpu.driver", "gpu.count", "gpu.devices", "gpu.counted", "config.devices", "config.gres", "gpu.request")


def given(node: Node, job: Observation[object]) -> tuple[int, list[str]]:
    """How many GPUs the scheduler says that the job has on the node, and their devices where those are known."""
    indexes = job.placements[node.name].indexes()
    return len(indexes), [card.device for card in node.cards_at(indexes)]


def visible(node: Node, task: Task) -> tuple[str, list[str]] | None:
    """The vendor's variable and the GPUs that it lists, unless the site has turned it off."""
    if node.files and "no_gpu_env" in node.files.flags(node.name):
        return None
    name = "ROCR_VISIBLE_DEVICES" if node.cards and node.cards[0].vendor == "amd" else "CUDA_VISIBLE_DEVICES"
    return name, [item for item in task["env"].get(name, "").split(",") if item not in ("", "NoDevFiles")]


class _Trespass(NamedTuple):
    """A task that opened a GPU which was not its own."""

    job: Observation[object]
    given: int
    opened: int
    evidence: str


@check("gpu.isolation", fault="node", on=BOTH, jobs=True, follows=BROKEN_NODE)
@each_node
def isolation(run: Run, node: Node) -> Iterator[Finding]:
    """A job can open exactly the GPUs that it was given, and a job without GPUs can open none.

    Tasks try to open every GPU's device file, because CUDA_VISIBLE_DEVICES is only advice.
    """
    trespasses: list[_Trespass] = []
    tried = False
    for job in run.ran_on(node, ONE, NONE, SWEEP):
        for step, (number, files) in (("job", given(node, job)), (WITHOUT_GPUS, (0, []))):
            for task in job.tasks(node.name, step):
                tried = True
                got = opened(task)
                if len(got) > number or (files and not set(got) <= set(files)):
                    who = f"job {job.id}" if step == "job" else f"a step of job {job.id}"
                    evidence = (
                        f"{who} on {node.name} was given {fold(files) or plural(number, 'GPU')} and opened {fold(got)}"
                    )
                    trespasses.append(_Trespass(job, number, len(got), evidence))
    if trespasses:
        first, leak = trespasses[0], run.cluster.leak(node)
        who = f"a {first.given}-GPU job" if first.given else "a job without GPUs"
        what = plural(first.opened, "GPU") if first.opened > first.given else "another GPU than its own"
        yield failed(
            leak.explaining(f"{who} can open {what}"),
            evidence=[one.evidence for one in trespasses] + leak.evidence,
            fix=leak.fix,
            reproduce=first.job.reproduce(node.name, TRY_DEVICES),
        )
    elif tried and node.cards:
        yield passed("jobs can open only the GPUs that they were given")


@check("gpu.opened", fault="node", on=BOTH, jobs=True, follows=BROKEN_NODE)
@each_node
def every_gpu(run: Run, node: Node) -> Iterator[Finding]:
    """Every GPU of the node was handed out, and the job that had it could open it.

    A job completes just as well on a GPU that is not there, so this holds all of a node's GPUs and opens each.
    """
    jobs = [job for job in run.ran_on(node, ONE, SWEEP) if job.tasks(node.name)]
    for job in jobs:
        (number, files), task = given(node, job), job.tasks(node.name)[0]
        if number < job.expect["gpus"]:
            summary = f"a job that asked for {plural(job.expect['gpus'], 'GPU')} was given {number}"
            fix = "See the scheduler's log, and any submit filter or hook."
            yield failed(
                summary, evidence=[f"job {job.id}: {job.request}"], fix=fix, reproduce=job.reproduce(node.name)
            )
            return
        # A job that is given whole nodes has all their GPUs, and its step only those that it asked for.
        if len(opened(task)) < (number := job.expect["gpus"]):
            shut = [
                f"{path}: {result}"
                for path, result in task["devices"].items()
                if result != "open" and (path in files or not files)
            ]
            yield failed(
                f"a job that was given {plural(number, 'GPU')} can open {len(opened(task))}",
                evidence=[f"job {job.id} on {node.name}: {', '.join(shut) or 'the driver lists no other GPU'}"],
                fix=run.cluster.wording.check_device_files,
                reproduce=job.reproduce(node.name, "ls -l /dev/nvidia*"),
            )
            return
    if node.gpus and gpus_proved(run, node) >= node.gpus:
        yield passed("every GPU was handed out and opened")


def gpus_proved(run: Run, node: Node) -> int:
    """GPUs that a job was given and tried to open."""
    # Coverage calls this outside any check, where an exception would lose the report. So a damaged job is left out.
    jobs = [job for job in run.ran_on(node, ONE, SWEEP) if job.tasks(node.name) and not damage(job.expect, GpuCount)]
    asked_for = (job.placements[node.name].indexes()[: job.expect["gpus"]] for job in jobs)
    return len({index for indexes in asked_for for index in indexes})


@check("gpu.tasks", fault="node", jobs=True, follows=(*BROKEN_NODE, "gpu.isolation", "gpu.opened"))
@each_node
def tasks(run: Run, node: Node) -> Iterator[Finding]:
    """With --gpus-per-task=1, each task can open one GPU, and no two tasks the same one."""
    for job in run.ran_on(node, SWEEP):
        each = [opened(task) for task in job.tasks(node.name, TASK_FOR_EACH_GPU)]
        if any(len(own) != 1 for own in each) or len({own[0] for own in each}) < len(each):
            leak = run.cluster.leak(node)
            yield failed(
                leak.explaining("--gpus-per-task=1 does not give each task a GPU of its own"),
                evidence=[
                    f"the tasks of job {job.id} on {node.name} opened "
                    f"{'; '.join(fold(own) or 'nothing' for own in each)}",
                    *leak.evidence,
                ],
                fix=leak.fix,
                reproduce=job.reproduce(node.name, f"--gpus-per-task=1 --label {TRY_DEVICES}"),
            )
        elif each:
            yield passed("--gpus-per-task gives each task a GPU of its own")
        elif TASK_FOR_EACH_GPU not in job.steps:
            yield skipped("separating tasks takes two GPUs, two cores and select/cons_tres")


@check(
    "gpu.environment",
    fault="node",
    on=BOTH,
    jobs=True,
    follows=(*BROKEN_NODE, "gpu.isolation", "gpu.opened", "gpu.tasks"),
)
@each_node
def environment(run: Run, node: Node) -> Iterator[Finding]:
    """CUDA_VISIBLE_DEVICES, or ROCR_VISIBLE_DEVICES on AMD cards, lists as many GPUs as the task can open."""
    seen = [
        (job, task)
        for job in run.ran_on(node, ONE, NONE, SWEEP)
        for step in job.steps
        for task in job.tasks(node.name, step)
    ]
    for job, task in seen:
        listed = visible(node, task)
        if listed is None:
            yield skipped("gres.conf sets Flags=no_gpu_env")
            return
        name, items = listed
        if len(items) != len(opened(task)):
            flags = node.files.flags(node.name) if node.files and node.cards else ""
            lacking = f"{node.cards[0].vendor}_gpu_env" if flags.strip(",") else flags
            cause = f": Flags= in gres.conf lacks {lacking}" if lacking not in flags else ""
            yield failed(
                f"{name} lists {plural(len(items), 'GPU')} in a task that can open {len(opened(task))}{cause}",
                evidence=[
                    f"job {job.id} on {node.name} had {name}={task['env'].get(name, '(unset)')} and opened "
                    f"{fold(opened(task)) or 'nothing'}"
                ],
                fix=run.cluster.wording.check_gpu_variable.format(name),
                reproduce=job.reproduce(node.name, f"printenv {name}"),
            )
            return
    if seen and node.cards:
        yield passed("the job's environment lists the GPUs that it can open")


@check("gpu.compute", fault="node", on=BOTH, jobs=True, follows=(*BROKEN_NODE, "gpu.opened", "gpu.environment"))
@each_node
def compute(run: Run, node: Node) -> Iterator[Finding]:
    """Every NVIDIA GPU runs a small kernel and returns the right result.

    The probe loads libcuda through ctypes and hands it PTX, so the node needs the driver and no toolkit.
    """
    jobs = run.ran_on(node, SWEEP)
    tasks = [(job, task) for job in jobs for step in job.steps for task in job.tasks(node.name, step)]
    runs = [(job, result) for job, task in tasks if (result := measured(task, cuda.compute)) is not None]
    if jobs and node.cards and (node.simulated or node.cards[0].vendor != "nvidia"):
        yield skipped("simulated GPU" if node.simulated else "the computation is written for NVIDIA cards")
    if not runs:
        return
    job = runs[0][0]
    gpus = [gpu for __, result in runs for gpu in result["gpus"]]
    fix = f"Read `dmesg` on {NODES} for Xid errors, and run the vendor's diagnostics."
    if errors := [f"job {job.id} on {node.name}: {result['error']}" for job, result in runs if result["error"]]:
        fix = (
            f"Check that libcuda.so.1 is installed on {NODES}, matches the kernel module, "
            "and that /dev/nvidia-uvm exists."
        )
        yield failed("the CUDA driver does not load inside a job", evidence=dict.fromkeys(errors), fix=fix)
    elif bad := [gpu for gpu in gpus if gpu["error"] or gpu["wrong"]]:
        evidence = [
            f"job {job.id}, {gpu['uuid']}: {gpu['error'] or plural(gpu['wrong'], 'wrong result')}" for gpu in bad
        ]
        yield failed("a GPU does not compute correctly", evidence=evidence, fix=fix)
    elif len(gpus) < (total := sum(given(node, job)[0] for job in jobs)) and not any(
        step["error"] for job in jobs for step in job.steps.values()
    ):
        summary = f"CUDA finds {plural(len(gpus), 'GPU')} in a job that holds {total}"
        if node.cards[0].mig:
            yield untested("a process can use only one MIG instance, and the node has too few cores for a task on each")
        else:
            yield failed(summary, evidence=[f"job {job.id} on {node.name}"], fix=fix)
    else:
        yield passed("every GPU computed the right result", evidence=[f"{node.name}: {gpu['uuid']}" for gpu in gpus])

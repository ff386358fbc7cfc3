"""Suite `gpu`, the part that real jobs prove."""

import re
from collections.abc import Iterator

from ...module_utils.command import Json
from ...module_utils.hostlist import fold
from ...module_utils.node.probe import NO_GPU
from ..finding import NODES, Finding, failed, passed, skipped, some, untested
from ..model.node import Node
from ..model.observation import Observation, opened
from ..model.pbs import PbsCluster
from ..model.run import Run
from .check import BOTH, check, each_node
from .due import for_jobs

# Prints each device that the task may open. The cgroup's refusal is EPERM.
TRY_DEVICES = """sh -c 'for d in /dev/nvidia[0-9]*; do (: <$d) 2>&1 | grep -q "not permitted" || echo $d; done'"""
BROKEN_NODE = ("gpu.driver", "gpu.count", "gpu.devices", "gpu.counted", "config.devices", "config.gres", "gpu.request")


def given(node: Node, job: Observation) -> tuple[int, list[str]]:
    """How many GPUs Slurm says that the job has on the node, and their devices where those are known."""
    indexes = job.placements[node.name].indexes()
    return len(indexes), [card.device for card in node.cards_at(indexes)]


def visible(node: Node, task: Json) -> tuple[str, list[str]] | None:
    """The vendor's variable and the GPUs that it lists, unless the site has turned it off."""
    if node.files and "no_gpu_env" in node.files.flags(node.name):
        return None
    name = "ROCR_VISIBLE_DEVICES" if node.cards and node.cards[0].vendor == "amd" else "CUDA_VISIBLE_DEVICES"
    return name, [item for item in task["env"].get(name, "").split(",") if item not in ("", "NoDevFiles")]


def why_open(run: Run, node: Node) -> tuple[str, list[str], str]:
    """The cause of a leak as far as the node's files show it, with its evidence and its fix."""
    if isinstance(run.cluster, PbsCluster):
        found = run.cluster.why_open(node.name)
        return (f": {found[0]}", [], found[1]) if found else ("", [], f"See what hook pbs_cgroups logs on {NODES}.")
    reload = "then run scontrol reconfigure."
    if node.files and not node.files.cgroup.is_on("constraindevices"):
        line = node.files.cgroup.settings.get("constraindevices") or f"{node.files.cgroup.path} has no ConstrainDevices"
        return ": ConstrainDevices is off", [str(line)], f"Set ConstrainDevices=yes in cgroup.conf on {NODES}, {reload}"
    if node.files and "cgroup" not in node.files.slurm.value("taskplugin").lower():
        line = node.files.slurm.settings.get("taskplugin") or f"{node.files.slurm.path} has no TaskPlugin"
        return ": TaskPlugin lacks task/cgroup", [str(line)], "Add task/cgroup to TaskPlugin, and restart the daemons."
    return (
        "",
        [],
        f"Check that gres.conf on {NODES} lists every GPU, and that slurmd has read its files since they changed.",
    )


@check("gpu.isolation", fault="node", on=BOTH, jobs=True, follows=BROKEN_NODE)
@each_node
def isolation(run: Run, node: Node) -> Iterator[Finding]:
    """A job can open exactly the GPUs that it was given, and a job without GPUs can open none.

    Tasks try to open every GPU's device file, because CUDA_VISIBLE_DEVICES is only advice.
    """
    leaks, tried = [], False
    for job in run.ran_on(node, "gpu", "one", "none", "sweep"):
        for step, (number, files) in (("job", given(node, job)), ("none", (0, []))):
            for task in job.tasks(node.name, step):
                tried = True
                got = opened(task)
                if len(got) > number or (files and not set(got) <= set(files)):
                    who = f"job {job.id}" if step == "job" else f"a step of job {job.id}"
                    was = fold(files) or some(number, "GPU")
                    leaks.append((job, number, got, f"{who} on {node.name} was given {was} and opened {fold(got)}"))
    if leaks:
        job, number, got, _ = leaks[0]
        cause, lines, fix = why_open(run, node)
        who = f"a {number}-GPU job" if number else "a job without GPUs"
        what = some(len(got), "GPU") if len(got) > number else "another GPU than its own"
        evidence = [leak[3] for leak in leaks] + lines
        yield failed(
            f"{who} can open {what}{cause}", evidence=evidence, fix=fix, reproduce=job.reproduce(node.name, TRY_DEVICES)
        )
    elif tried and node.cards:
        yield passed("jobs can open only the GPUs that they were given")


@check("gpu.opened", fault="node", on=BOTH, jobs=True, follows=BROKEN_NODE)
@each_node
def every_gpu(run: Run, node: Node) -> Iterator[Finding]:
    """Every GPU of the node was handed out, and the job that had it could open it.

    A job completes just as well on a GPU that is not there, so this holds all of a node's GPUs and opens each.
    """
    jobs = [job for job in run.ran_on(node, "gpu", "one", "sweep") if job.tasks(node.name)]
    for job in jobs:
        (number, files), task = given(node, job), job.tasks(node.name)[0]
        if number < job.expect["gpus"]:
            summary = f"a job that asked for {some(job.expect['gpus'], 'GPU')} was given {number}"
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
                f"a job that was given {some(number, 'GPU')} can open {len(opened(task))}",
                evidence=[f"job {job.id} on {node.name}: {', '.join(shut) or 'the driver lists no other GPU'}"],
                fix=f"Check the device files on {NODES}: that they exist, their mode, and that File= names them.",
                reproduce=job.reproduce(node.name, "ls -l /dev/nvidia*"),
            )
            return
    if node.gpus and gpus_proved(run, node) >= node.gpus:
        yield passed("every GPU was handed out and opened")


def gpus_proved(run: Run, node: Node) -> int:
    """GPUs that a job was given and tried to open."""
    jobs = [job for job in run.ran_on(node, "gpu", "one", "sweep") if job.tasks(node.name)]
    held = (job.placements[node.name].indexes()[: job.expect.get("gpus") or 0] for job in jobs)
    return len({index for indexes in held for index in indexes})


@check("gpu.tasks", fault="node", jobs=True, follows=(*BROKEN_NODE, "gpu.isolation", "gpu.opened"))
@each_node
def tasks(run: Run, node: Node) -> Iterator[Finding]:
    """With --gpus-per-task=1, each task can open one GPU, and no two tasks the same one."""
    for job in run.ran_on(node, "gpu", "sweep"):
        each = [opened(task) for task in job.tasks(node.name, "tasks")]
        if any(len(own) != 1 for own in each) or len({own[0] for own in each}) < len(each):
            cause, lines, fix = why_open(run, node)
            yield failed(
                f"--gpus-per-task=1 does not give each task a GPU of its own{cause}",
                evidence=[
                    f"the tasks of job {job.id} on {node.name} opened "
                    f"{'; '.join(fold(own) or 'nothing' for own in each)}",
                    *lines,
                ],
                fix=fix,
                reproduce=job.reproduce(node.name, f"--gpus-per-task=1 --label {TRY_DEVICES}"),
            )
        elif each:
            yield passed("--gpus-per-task gives each task a GPU of its own")
        elif "tasks" not in job.steps:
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
    seen = [(job, task) for job in run.ran_on(node, "gpu") for step in job.steps for task in job.tasks(node.name, step)]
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
                f"{name} lists {some(len(items), 'GPU')} in a task that can open {len(opened(task))}{cause}",
                evidence=[
                    f"job {job.id} on {node.name} had {name}={task['env'].get(name, '(unset)')} and opened "
                    f"{fold(opened(task)) or 'nothing'}"
                ],
                fix=f"Check the vendor in Flags= of gres.conf on {NODES}, and any TaskProlog that sets {name}.",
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
    jobs = run.ran_on(node, "gpu", "sweep")
    runs = [
        (job, task["computed"])
        for job in jobs
        for step in job.steps
        for task in job.tasks(node.name, step)
        if "computed" in task
    ]
    if jobs and node.cards and (node.simulated or node.cards[0].vendor != "nvidia"):
        yield skipped("simulated GPU" if node.simulated else "the computation is written for NVIDIA cards")
    if not runs:
        return
    job, gpus = runs[0][0], [gpu for _, cuda in runs for gpu in cuda["gpus"]]
    fix = f"Read `dmesg` on {NODES} for Xid errors, and run the vendor's diagnostics."
    if errors := [f"job {job.id} on {node.name}: {cuda['error']}" for job, cuda in runs if cuda["error"]]:
        fix = (
            f"Check that libcuda.so.1 is installed on {NODES}, matches the kernel module, "
            "and that /dev/nvidia-uvm exists."
        )
        yield failed("the CUDA driver does not load inside a job", evidence=dict.fromkeys(errors), fix=fix)
    elif bad := [gpu for gpu in gpus if gpu["error"] or gpu["wrong"]]:
        evidence = [f"job {job.id}, {gpu['uuid']}: {gpu['error'] or some(gpu['wrong'], 'wrong result')}" for gpu in bad]
        yield failed("a GPU does not compute correctly", evidence=evidence, fix=fix)
    elif len(gpus) < (held := sum(given(node, job)[0] for job in jobs)) and not any(
        step["error"] for job in jobs for step in job.steps.values()
    ):
        summary = f"CUDA finds {some(len(gpus), 'GPU')} in a job that holds {held}"
        if node.cards[0].mig:
            yield untested("a process can use only one MIG instance, and the node has too few cores for a task on each")
        else:
            yield failed(summary, evidence=[f"job {job.id} on {node.name}"], fix=fix)
    else:
        yield passed("every GPU computed the right result", evidence=[f"{node.name}: {gpu['uuid']}" for gpu in gpus])


@check("gpu.batch", fault="cluster", due=for_jobs("gpu", "batch"), jobs=True, follows=(*BROKEN_NODE, "gpu.opened"))
def batch(run: Run) -> Iterator[Finding]:
    """A batch job that asks for a GPU completes, and could open one. It is tried once for each class of nodes."""
    for job in (job for job in run.ran("gpu", "batch") if job.granted):
        state, code = job.fields.get("JobState", ""), job.fields.get("ExitCode", "")
        evidence = [f"job {job.id} ended as {state or 'unknown'} with ExitCode={code}"]
        if state == "COMPLETED":
            yield passed("a batch job with a GPU completes", job.nodes)
        elif state in ("FAILED", "NODE_FAIL", "BOOT_FAIL", "TIMEOUT", "OUT_OF_MEMORY"):
            summary = (
                "a batch job that asked for a GPU can open none"
                if code == f"{NO_GPU}:0"
                else "a batch job with a GPU fails"
            )
            reproduce = f"sbatch {job.request} --wrap 'nvidia-smi -L'"
            yield failed(
                summary, job.nodes, evidence=evidence, fix=f"See slurmd's log on {NODES}.", reproduce=reproduce
            )
        else:
            yield untested("the batch job was stopped before its end", job.nodes, evidence=evidence)


@check("gpu.request", fault="cluster", due=for_jobs("gpu", "held"), jobs=True)
def request(run: Run) -> Iterator[Finding]:
    """A held job shows the GPU that it asked for, so that nothing between sbatch and the queue has dropped it."""
    for job in (job for job in run.ran("gpu", "held") if job.record):
        shown = job.fields.get("TresPerNode", "")
        if re.search(r"gres[:/]gpu", shown):
            yield passed("a held job shows its GPU request", job.nodes)
        else:
            evidence = [f"job {job.id} asked for --gres=gpu:1 and shows TresPerNode={shown or '(unset)'}"]
            fix = "See what the submit filter (JobSubmitPlugins, CliFilterPlugins) does with GRES."
            yield failed(
                "a held job has lost its GPU request",
                evidence=evidence,
                fix=fix,
                reproduce=f"sbatch --hold {job.request} --wrap true",
            )


@check("gpu.types", fault="cluster", due=for_jobs("gpu", "type"), jobs=True, follows=(*BROKEN_NODE, "gpu.gres"))
def types(run: Run) -> Iterator[Finding]:
    """Each GPU type can be asked for by name, through both --gres and --gpus, and is what the job then gets."""
    for job in run.ran("gpu", "type"):
        wanted, flag = job.expect["type"], job.expect["flag"]
        got = {
            gres.type
            for placement in job.placements.values()
            for gres in placement.gres
            if gres.name == "gpu" and gres.number
        }
        if job.granted and wanted in got:
            yield passed(f"type {wanted} can be asked for by name", job.nodes)
        elif job.granted or job.impossible:
            yield failed(
                f"{flag} does not get a GPU of type {wanted}",
                job.nodes,
                evidence=[f"job {job.id} was given type {', '.join(got) or 'none'}" if job.granted else job.reason],
                fix=f"Spell the type alike in slurm.conf and in gres.conf on {NODES}, and restart the daemons.",
                reproduce=job.reproduce(job.nodes[0]),
            )

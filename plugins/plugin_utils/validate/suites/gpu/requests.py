"""Slurm's ways of asking for a GPU, each tried once for a class of nodes."""

import re
from collections.abc import Iterator

from .....module_utils.node.probe import NO_GPU
from ....core.finding import NODES, Finding, failed, passed, untested
from ....schedulers.slurm.observation import fields
from ...check import check
from ...due import for_jobs, never
from ...run import Run
from .devices import BROKEN_NODE
from .jobs import BATCH_JOB, BY_TYPE, HELD_JOB, ONE


@check("gpu.select", fault="cluster", due=never, jobs=True)
def select(run: Run) -> Iterator[Finding]:
    """The select plugin can hand out GPUs. Only select/cons_tres knows --gpus and the other options for them.

    Another plugin is a warning, and fails if a job that asks with --gres is refused too.
    """
    if run.slurm.cons_tres:
        yield passed("SelectType supports every way of asking for GPUs")
        return
    refused = [f"{job.request}: {job.reason}" for job in run.ran(ONE) if job.impossible]
    setting = f"SelectType={run.slurm.config.get('SelectType')}"
    yield failed(
        f"{setting} does not support --gpus{', and jobs that use --gres are refused too' if refused else ''}",
        [node.name for node in run.nodes],
        evidence=refused or [f"the controller has {setting}"],
        fix="Write SelectType=select/cons_tres in slurm.conf, and restart the daemons while no job runs.",
        reproduce="srun --gpus=1 true",
        status="fail" if refused else "warn",
    )


@check(
    "gpu.batch",
    fault="cluster",
    due=for_jobs(BATCH_JOB),
    jobs=True,
    follows=(*BROKEN_NODE, "gpu.opened", "runtime.batch", "node.usable"),
)
def batch(run: Run) -> Iterator[Finding]:
    """A batch job that asks for a GPU completes, and could open one. It is tried once for each class of nodes."""
    for job in run.ran(BATCH_JOB):
        if not job.granted:
            continue
        state, code = fields(job).get("JobState", ""), fields(job).get("ExitCode", "")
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


@check("gpu.request", fault="cluster", due=for_jobs(HELD_JOB), jobs=True)
def request(run: Run) -> Iterator[Finding]:
    """A held job shows the GPU that it asked for, so that nothing between sbatch and the queue has dropped it."""
    for job in run.ran(HELD_JOB):
        if not job.record:
            continue
        shown = fields(job).get("TresPerNode", "")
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


@check("gpu.types", fault="cluster", due=for_jobs(BY_TYPE), jobs=True, follows=(*BROKEN_NODE, "gpu.gres", "gpu.select"))
def types(run: Run) -> Iterator[Finding]:
    """Each GPU type can be asked for by name, through both --gres and --gpus, and is what the job then gets."""
    for job in run.ran(BY_TYPE):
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

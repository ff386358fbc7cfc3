"""A job and its steps in the words of salloc, sbatch and srun."""

from typing import List

from ..base.hostlist import fold
from ..contracts.job import EACH, Job, Resources, Step, SubmitTarget


def of_job(job: Job, chosen: List[str]) -> List[str]:
    """The options that ask for the job, and keep it on the `chosen` ones of its nodes."""
    if job.place == EACH:
        where = [f"--nodes={len(chosen)}", f"--nodelist={fold(chosen)}"]
    else:
        # Both --nodes and --nodelist would change how Slurm places the job.
        others = ",".join(filter(None, [job.excluded, fold(set(job.nodes) - set(chosen))]))
        where = [f"--exclude={others}"] if others else []
    # The last of an option counts, so no option of a site's can move the job.
    return [*_of_resources(job.resources), *_of_target(job.target), *where, f"--time={job.minutes}"]


def _of_resources(resources: Resources) -> List[str]:
    options = list(resources.options)
    if resources.gpus:
        options.append(f"--gres=gpu:{resources.gpus}")
    if resources.total_gpus:
        options.append(f"--gpus={resources.total_gpus}")
    if resources.tasks:
        options.append(f"--ntasks-per-node={resources.tasks}")
    if resources.tasks or resources.total_gpus:
        options.append("--cpus-per-task=1")
    if resources.memory_mb:
        options.append(f"--mem={resources.memory_mb}M")
    return options


def _of_target(target: SubmitTarget) -> List[str]:
    names = {
        "partition": target.partition,
        "account": target.account,
        "qos": target.qos,
        "reservation": target.reservation,
    }
    return [f"--{option}={name}" for option, name in names.items() if name]


def of_step(step: Step, nodes: int) -> List[str]:
    options = [f"--nodes={nodes}", f"--ntasks={nodes * step.tasks}", f"--ntasks-per-node={step.tasks}"]
    if step.gpus_per_task == 0:
        options.append("--gres=none")
    elif step.gpus_per_task:
        options.append(f"--gpus-per-task={step.gpus_per_task}")
    if step.cpus_per_task:
        options.append(f"--cpus-per-task={step.cpus_per_task}")
    if step.unbound:
        options += ["--whole", "--cpu-bind=none"]
    return options

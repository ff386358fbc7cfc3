"""A job in the words of qsub."""

from typing import Dict, List, Sequence, Tuple

from ..contracts.job import Job

# PBS refuses these outside `select` in a job that has one, so a site's values go into each node's chunk.
_OF_A_CHUNK = ("ncpus", "mem", "vmem", "mpiprocs", "ompthreads", "arch")
# The run decides where a job goes, and how many GPUs it has.
_OURS = ("host", "vnode", "ngpus")


def of_job(job: Job) -> List[str]:
    others, site_chunk = _split(job.resources.options)
    chunks = "+".join(_chunk(job, node, site_chunk) for node in job.nodes)
    account = ["-A", job.target.account] if job.target.account else []
    # The last of an option counts, so no option of a site's can move the job.
    return [*others, *account, "-q", job.target.partition, "-l", f"select={chunks}"]


def _chunk(job: Job, node: str, site_chunk: Dict[str, str]) -> str:
    resources = job.resources
    wanted = {"ncpus": str(resources.tasks or 1)}
    if resources.memory_mb:
        wanted["mem"] = f"{resources.memory_mb}mb"
    wanted.update(site_chunk)
    gpus = resources.gpus_on[node] if resources.gpus_on else resources.gpus
    if gpus:
        wanted["ngpus"] = str(gpus)
    wanted["vnode"] = node
    return "1:" + ":".join(f"{name}={value}" for name, value in wanted.items())


def _split(options: Sequence[str]) -> Tuple[List[str], Dict[str, str]]:
    """A site's options, as those that qsub takes as they are, and the resources that it wants on each node."""
    others: List[str] = []
    chunk: Dict[str, str] = {}
    words = iter(options)
    for word in words:
        if not word.startswith("-l"):
            others.append(word)
            continue
        job_wide = []
        for item in (word[2:] or next(words, "")).split(","):
            name, value = item.partition("=")[::2]
            if name == "select":
                first_chunk = value.partition("+")[0]
                chunk.update(part.partition("=")[::2] for part in first_chunk.split(":") if "=" in part)
            elif name in _OF_A_CHUNK + _OURS:
                chunk[name] = value
            else:
                job_wide.append(item)
        if job_wide:
            others += ["-l", ",".join(job_wide)]
    return others, {name: value for name, value in chunk.items() if name not in _OURS}

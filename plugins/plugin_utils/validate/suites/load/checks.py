"""Suite `load`: GPUs stay exclusive while jobs contend for them."""

from collections.abc import Iterator

from .....module_utils.base.hostlist import expand, fold
from ....core.finding import NODES, Finding, failed, passed, plural, skipped, untested
from ....schedulers.cluster import Allowance
from ....schedulers.observation import Observation, opened
from ...check import BOTH, check
from ...due import Due, for_jobs
from ...run import Run
from ..gpu.devices import BROKEN_NODE, TRY_DEVICES, given, visible
from .jobs import LOAD, Load

LEAKING = (*BROKEN_NODE, "gpu.isolation", "gpu.opened")
UNDER_LOAD = for_jobs(LOAD, once=True)


def _load_is_due(run: Run) -> list[Due]:
    """With no job planned, the planner must have said why."""
    return UNDER_LOAD(run) or [Due([node.name for node in run.nodes if node.gpus], once=True)]


def _jobs(run: Run) -> list[Observation[Load]]:
    return [job for job in run.ran(LOAD) if job.granted and all(job.tasks(node) for node in job.placements)]


def _side_by_side(jobs: list[Observation[Load]]) -> Iterator[tuple[Observation[Load], Observation[Load]]]:
    """A job surely held its GPUs from its start until its step returned. One clock timed them all."""
    running: list[Observation[Load]] = []
    for job in sorted(jobs, key=lambda job: job.started):
        running = [other for other in running if other.ended > job.started]
        yield from ((other, job) for other in running)
        running.append(job)


@check("load.count", fault="cluster", due=UNDER_LOAD, on=BOTH, jobs=True, follows=(*LEAKING, "gpu.environment"))
def count(run: Run) -> Iterator[Finding]:
    """Under contention, each job has exactly the GPUs that it asked for, summed over its nodes.

    That holds both for the devices that it can open and for CUDA_VISIBLE_DEVICES.
    """
    for job in _jobs(run):
        nodes = [run.cluster.nodes[name] for name in job.placements]
        total, asked = sum(given(node, job)[0] for node in nodes), job.expect["gpus"]
        reproduce = job.reproduce(nodes[0].name, TRY_DEVICES)
        if total < asked or (total > asked and not run.gives_whole_nodes(nodes[0])):
            evidence = [f"job {job.id} asked for {plural(asked, 'GPU')} and was given {total}"]
            summary = "under load, a job is not given the GPUs that it asked for"
            yield failed(
                summary, job.placements, evidence=evidence, fix="See the scheduler's log.", reproduce=reproduce
            )
            continue
        # Of whole nodes, a step gets only what was asked for.
        seen = {node.name: len(opened(job.tasks(node.name)[0])) for node in nodes}
        partial = asked <= sum(seen.values()) < total and all(seen[node.name] <= given(node, job)[0] for node in nodes)
        for node in nodes:
            task, number = job.tasks(node.name)[0], seen[node.name] if partial else given(node, job)[0]
            listed = visible(node, task)
            if len(opened(task)) == number and (listed is None or len(listed[1]) == number):
                yield passed("under load, each job has exactly its GPUs", [node.name])
                continue
            leak = run.cluster.leak(node)
            shown = f", with {listed[0]}={','.join(listed[1])}" if listed else ""
            evidence = [
                f"job {job.id} was given {number} on {node.name} and opened {len(opened(task))}{shown}",
                *leak.evidence,
            ]
            summary = leak.explaining("under load, a job sees other GPUs than it was given")
            yield failed(summary, [node.name], evidence=evidence, fix=leak.fix, reproduce=reproduce)


@check("load.exclusive", fault="cluster", due=UNDER_LOAD, on=BOTH, jobs=True, follows=(*LEAKING, "load.count"))
def exclusive(run: Run) -> Iterator[Finding]:
    """No physical GPU is held by two jobs at the same time.

    A GPU is known by its node and device file, because indexes are renumbered in each job. Times are the submit host's.
    """
    jobs = _jobs(run)
    pairs = [(first, second) for first, second in _side_by_side(jobs) if first.placements.keys() & second.placements]
    if jobs and not pairs:
        yield skipped("no two jobs ran on one node at the same time")
    for first, second in pairs:
        for node in first.placements.keys() & second.placements.keys():
            both = set(opened(first.tasks(node)[0])) & set(opened(second.tasks(node)[0]))
            if both:
                seconds = min(first.ended, second.ended) - second.started
                yield failed(
                    "two jobs held the same GPU at the same time",
                    [node],
                    evidence=[f"jobs {first.id} and {second.id} both had {fold(both)} on {node} for {seconds:.1f} s"],
                    fix=run.cluster.wording.check_gpu_sharing,
                )
            else:
                yield passed("jobs side by side never share a GPU", [node])


def _jobs_at_once(run: Run, job: Observation[Load]) -> Allowance | None:
    return run.cluster.jobs_at_once(run.target(run.cluster.nodes[job.nodes[0]]))


@check("load.contention", fault="cluster", due=_load_is_due, on=BOTH, jobs=True)
def contention(run: Run) -> Iterator[Finding]:
    """The load was real: some jobs ran side by side, and some waited in the queue for others to end."""
    jobs = _jobs(run)
    if not jobs:
        return
    overlaps = sum(1 for __ in _side_by_side(jobs))
    waited = [job for job in jobs if job.queued and any(job.submitted < other.ended <= job.started for other in jobs)]
    pairs = plural(overlaps, "pair")
    evidence = [f"of {plural(len(jobs), 'job')}, {len(waited)} waited for others, and {pairs} ran side by side"]
    if waited and overlaps:
        yield passed("jobs overlapped and queued", {node for job in jobs for node in job.nodes}, evidence)
    elif waited and not jobs[0].expect["can_overlap"]:
        yield skipped("jobs queued, but there is room for only one at a time", jobs[0].nodes)
    elif (most := _jobs_at_once(run, jobs[0])) and most.amount < len(jobs):
        yield skipped(f"jobs could not both overlap and queue under {most.limit}", jobs[0].nodes)
    elif gone := [node for node in jobs[0].nodes if node in run.out_of_service]:
        yield untested("the node went out of service, so the load proved little", gone, evidence=evidence)
    elif not run.cut_short:  # the jobs that waited are then missing, and `run.jobs` says why
        summary = f"no job {'waited in the queue' if overlaps else 'ran beside another'}, so the load proved little"
        yield untested(summary, evidence=evidence, fix="Run again, or raise validate_load_rounds.")


@check("load.released", fault="cluster", due=UNDER_LOAD, on=BOTH, jobs=True)
def released(run: Run) -> Iterator[Finding]:
    """Afterwards, no job of the run still holds a GPU. Jobs get two minutes for their epilog."""
    stuck = [job for job in run.observed.get("lingering", ()) if job["suite"] == LOAD.suite]
    for job in stuck:
        evidence = [f"job {job['id']} is still {job['state']}"]
        fix = f"Look on {NODES} for an epilog that hangs, or a process that cannot be killed."
        yield failed("a job that has ended still holds its GPUs", expand(job["nodes"]), evidence=evidence, fix=fix)
    if _jobs(run) and not stuck and not run.cut_short:
        yield passed("every GPU was given back", _jobs(run)[0].nodes)

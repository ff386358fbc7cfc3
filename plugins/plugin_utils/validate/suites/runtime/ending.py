"""Whether a job's end is clean, and on record."""

from collections.abc import Iterator

from .....module_utils.base.hostlist import expand
from .....module_utils.node.measurements import job_end
from .....module_utils.node.measurements.job_end import STRAY_SECONDS, Strays
from .....module_utils.slurm import job_records, records
from ....core.finding import NODES, Finding, failed, passed, skipped
from ....schedulers.observation import Observation
from ...check import BOTH, check
from ...due import once_if
from ...run import Run
from . import jobs
from .readings import Reading, from_jobs, peer_groups, raised, readings, severity


@check("runtime.strays", fault="node", on=BOTH, jobs=True)
@from_jobs(job_end.end_strays)
def strays(run: Run, by_node: dict[str, Reading[Strays]]) -> Iterator[Finding]:
    """Nothing that a job started outlives it, and so keeps GPU memory from the next.

    One job starts a sleeping process that leaves its parent and its session. The next job on the node looks for it, and
    kills it if it is still there. Otherwise it would end by itself after two minutes.
    """
    yield from raised(run, job_end.leave_stray)
    left = {reading.node: reading for reading in readings(run, job_end.leave_stray)}
    for group in peer_groups(run, {node: reading for node, reading in by_node.items() if node in left}):
        in_time = {one.node for one in group if one.value["time"] - left[one.node].value < STRAY_SECONDS - 10}
        peers_are_clean = any(one.node in in_time and not one.value["found"] for one in group)
        for reading in group:
            node = reading.node
            if reading.value["found"]:
                yield failed(
                    "a process outlived its job",
                    [node],
                    evidence=reading.evidence(f"a process of job {left[node].job.id} was still running"),
                    fix=run.cluster.wording.track_processes,
                    status=severity(peers_are_clean),
                )
            elif node in in_time:
                yield passed("a job's processes end with it", [node])
            else:
                yield skipped("the next job on the node came too late to see what the last had left", [node])


@check("runtime.neighbours", fault="cluster", on=BOTH, jobs=True)
def neighbours(run: Run) -> Iterator[Finding]:
    """The end of a job harms no other job of the same user on the node. It is tried once for each class of nodes.

    One job keeps a process, and an empty file in /tmp and in /dev/shm, while another starts and ends. An epilog that
    cleans up after the user, and not after the job, takes them away.
    """
    for function in (job_end.witness, job_end.greet_witness, job_end.release_witness):
        yield from raised(run, function)
    witnessed = {one.node: one.value for one in readings(run, job_end.witness)}
    greeted = {one.node: one for one in readings(run, job_end.greet_witness)}
    alive = {one.node: one.value for one in readings(run, job_end.release_witness)}
    fix = f"Have the epilog on {NODES} clean up only what belongs to the job that ended."
    for job in run.ran(jobs.WITNESS):
        node, nodes = job.nodes[0], expand(job.stands_for)
        seen = witnessed.get(node)
        if node not in greeted or not greeted[node].value or node not in alive or (seen and not seen["released"]):
            yield skipped("two jobs did not meet on one node", nodes)
            continue
        ended = f"when job {greeted[node].job.id} ended on {node}"
        if seen and seen["lost_files"]:
            evidence = [f"{ended}, job {job.id} lost {', '.join(seen['lost_files'])}"]
            yield failed("the end of one job removes the files of another", nodes, evidence=evidence, fix=fix)
        elif seen:
            yield passed("a job's end leaves other jobs alone", nodes)
        elif alive[node] or _may_have_been_ended(run, job):
            yield skipped("one of the two jobs was ended too soon", nodes)
        else:
            evidence = [f"{ended}, the task of job {job.id} died"]
            yield failed("the end of one job kills the processes of another", nodes, evidence=evidence, fix=fix)


def _may_have_been_ended(run: Run, witness: Observation[object]) -> bool:
    """By its time limit, which is at least a minute, or by preemption. Under PBS a job always ends with its task."""
    return witness.ended - witness.started > 55 or (run.cluster.features.step_resources and not witness.granted)


def _looked_up(run: Run) -> list[Observation[object]]:
    return [job for job in run.jobs if job.accounted is not None]


@check(
    "runtime.accounted", fault="cluster", due=once_if(lambda run: run.reachable), jobs=True, follows=("gpu.request",)
)
def accounted(run: Run) -> Iterator[Finding]:
    """A job reaches `sacct` with its GPUs, within 30 seconds of its end.

    Jobs run just as well when the database refuses their records. Usage and fair share are then wrong.
    """
    if not run.cluster.records_jobs:
        yield skipped("this cluster keeps no records of jobs in a database")
    is_tracked = "gres/gpu" in run.slurm.words("AccountingStorageTRES")
    for job in _looked_up(run):
        reproduce = f"sacct -X -j {job.id} -o JobID,State,AllocTRES%80"
        if not job.accounted:
            yield failed(
                "jobs do not reach the accounting database",
                evidence=[f"job {job.id} is not in sacct {job_records.PATIENCE} s after its end"],
                fix="Read slurmdbd's log. `sdiag` shows the records that wait, as DBD Agent queue size.",
                reproduce=reproduce,
            )
        elif records.tres(job.accounted).get("gres/gpu"):
            yield passed("a job is accounted with its GPUs")
        elif is_tracked:
            evidence = [f"job {job.id} had a GPU, and sacct shows {job.accounted}"]
            fix = "Read slurmdbd's log, and see that `sacctmgr show tres` has gres/gpu."
            yield failed("jobs are accounted without their GPUs", evidence=evidence, fix=fix, reproduce=reproduce)
        else:
            yield skipped("jobs are accounted, but gres/gpu is not in AccountingStorageTRES")

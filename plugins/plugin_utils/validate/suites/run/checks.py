"""Whether the run itself got to see everything. These findings make a verdict `incomplete`."""

from collections.abc import Iterator

from .....module_utils.base.hostlist import expand
from .....module_utils.contracts.job import BLOCKED, HELD, OVER_LIMIT
from .....module_utils.contracts.results import LOST, NODE_GONE, REJECTED
from .....module_utils.node.bundle import NO_PYTHON
from ....core.finding import NODES, Finding, failed, untested
from ....schedulers.observation import Observation, Obstacle
from ...check import BOTH, check
from ...due import never
from ...job_kind import PlainJob
from ...run import Run
from .gaps import gaps

# What to add to the fix, by what a step's error says.
_HINTS = {
    "Socket timed out": "A prolog that outlasts srun's patience does this, unless PrologFlags has Alloc.",
    NO_PYTHON: "The probe needs /bin/sh and Python 3.6 or later there.",
    "called back": "The probe needs Python 3.6 or later there, and must be able to connect to the submit host.",
}


@check("run.hosts", fault="cluster", due=never, on=BOTH)
def hosts(run: Run) -> Iterator[Finding]:
    """Ansible read every host of the play.

    A host that cannot be reached does not stop the others, and its node still gets the job checks.
    """
    for host, snapshot in run.snapshots.items():
        if "error" in snapshot:
            evidence = [f"{host}: {snapshot['detail']}"] if snapshot.get("detail") else []
            yield untested(
                snapshot["error"], [run.node_on[host] or host], evidence=evidence, fix=snapshot.get("fix", "")
            )


@check("run.scheduler", fault="cluster", due=never, on=BOTH)
def scheduler(run: Run) -> Iterator[Finding]:
    """Some host has the scheduler's commands, its server answers them, and the run's scope holds a GPU node."""
    if run.cluster.error:
        yield untested(
            f"the scheduler cannot be used from {run.cluster.submit_host}: {run.cluster.error}",
            fix="Start it if it is down. validate_submit_host and validate_slurm_bin say where to submit from.",
        )
    elif not run.cluster.name:
        fix = (
            "Add the controller or a login host to the inventory, or set validate_slurm_bin to the folder of scontrol."
        )
        yield untested("neither Slurm nor PBS was found on any host that could be reached", fix=fix)
    elif not run.covered:
        evidence = [f"{len(run.scope)} of the cluster's {len(run.cluster.nodes)} nodes are in scope"]
        yield untested(
            "no node in scope has a GPU",
            evidence=evidence,
            fix=run.cluster.wording.no_gpu_node,
        )
    elif not run.finished:
        yield untested("the run ended before its jobs did", fix="Run again.")


@check(
    "run.jobs",
    fault="cluster",
    due=never,
    on=BOTH,
    jobs=True,
    follows=("gpu.count", "gpu.devices", "binding.cores", "gpu.select"),
)
def jobs(run: Run) -> Iterator[Finding]:
    """Every job that was planned got its turn and reported back.

    The pending reason tells a busy cluster from a broken one. A job that only waited is an `error`, and counts against
    coverage. A request that the node's own GRES should satisfy, but which is refused as impossible, is a failure.
    """
    for problem in run.observed.get("problems", ()):
        yield untested(f"{problem['error']} ({problem['what']})", problem["nodes"])
    yield from _missing_results(run)
    for job in run.jobs:
        # A job that is meant not to run has a check of its own. For one over a limit, that also judges a refusal.
        if job.mode == OVER_LIMIT or (job.mode in (HELD, BLOCKED) and job.outcome not in (REJECTED, LOST)):
            continue
        if job.granted:
            yield from _silent_tasks(run, job)
        elif not job.optional and not (job.judged and job.impossible):
            yield not_run(run, job)


def _missing_results(run: Run) -> Iterator[Finding]:
    fix = "Run again."
    if run.damaged_jobs:
        yield untested("a job's saved result is damaged", evidence=run.damaged_jobs, fix=fix)
    if run.cut_short:
        return  # another finding says why
    named = {node for problem in run.observed.get("problems", ()) for node in problem["nodes"]}
    for planned in run.plan:
        for gap in gaps(planned, run.results.get(planned["number"], [])):
            if not named.issuperset(gap.nodes):
                yield untested("a planned job has no result", gap.nodes, evidence=[gap.evidence], fix=fix)
    if any(case.get("stuck") for case in run.cases):
        return  # that case fails, and the others were rightly not tried
    tried = {case["name"] for case in run.cases}
    if untried := [name for name in run.observed.get("planned_cases", ()) if name not in tried]:
        yield untested("a planned provisioning case has no result", evidence=untried, fix=fix)
    # Version 0.2.0 saved only how many jobs it had planned.
    done = len(run.jobs) + len(run.damaged_jobs) + sum(len(case["jobs"]) for case in run.cases)
    if done < run.observed.get("planned", 0) and not named:
        yield untested(
            "a planned job has no result", evidence=[f"{done} of {run.observed['planned']} have one"], fix=fix
        )


def not_run(run: Run, job: Observation[object]) -> Finding:
    # A case that is run once for a class of nodes leaves all of them unproven.
    nodes = expand(job.stands_for) or job.nodes
    wording = run.cluster.wording
    evidence = [f"{f'job {job.id}' if job.id else 'request'}: {job.request}"]
    if job.impossible:
        fix = wording.check_request
        summary = f"{run.cluster.scheduler} refuses a job that the node's resources should satisfy: {job.reason}"
        return failed(summary, job.nodes, evidence=evidence, fix=fix, reproduce=job.reproduce(job.nodes[0]))
    if job.outcome == REJECTED:
        fix = wording.satisfy_site_rules
        return untested(f"{run.cluster.scheduler} refused the job: {job.reason}", nodes, evidence=evidence, fix=fix)
    if job.obstacle is Obstacle.NODE_REFUSES:
        # A site's hook may refuse such jobs everywhere, and mean to.
        elsewhere = any(other.granted for other in run.ran(PlainJob(job.suite, job.name))) and len(job.nodes) == 1
        fix = f"Read the mom's log on {NODES}: an execjob_begin or execjob_prologue hook may reject or raise."
        summary = "the mom refuses to start jobs, so PBS holds them"
        return failed(summary, nodes, evidence=evidence, fix=fix, status="fail" if elsewhere else "error")
    gone = [node for node in job.nodes if node in run.out_of_service]
    if job.reason == NODE_GONE and 0 < len(gone) < len(job.nodes):
        return untested("a job for several nodes could not do without the node", gone, evidence=evidence)
    if all(node in run.stuck for node in job.nodes):
        return untested("jobs waited behind one of this run's that does not end", nodes, evidence=evidence)
    if all(node in run.taken_out for node in job.nodes):
        return untested(f"the node was taken out during the run: {run.taken_out[job.nodes[0]]}", nodes)
    if job.outcome == LOST:
        return untested(
            f"a job could not be used: {job.reason.replace(job.id or NODES, 'N')}", nodes, evidence=evidence
        )
    return _kept_waiting(run, job, nodes, [f"{evidence[0]} ({job.reason or 'no reason given'})"])


def _kept_waiting(run: Run, job: Observation[object], nodes: list[str], evidence: list[str]) -> Finding:
    wording = run.cluster.wording
    if job.obstacle is Obstacle.LIMIT:
        fix = "Set validate_account, validate_qos, validate_partition or validate_user to one without that limit."
        return untested(f"a limit keeps jobs from starting: {job.reason}", nodes, evidence=evidence, fix=fix)
    if job.obstacle is Obstacle.MAINTENANCE:
        fix = "Run again after it, or inside it with validate_reservation."
        return untested("jobs cannot end before a maintenance begins", nodes, evidence=evidence, fix=fix)
    fix = "Run again later, raise validate_deadline, or accept this with validate_min_coverage."
    if job.obstacle is Obstacle.QUEUE:
        fix = wording.get_past_queue
        return untested(
            f"jobs did not reach the front of the queue in {run.settings.deadline} s", nodes, evidence=evidence, fix=fix
        )
    if job.obstacle is Obstacle.OTHER:
        return untested(f"jobs were kept waiting by {job.reason}", nodes, evidence=evidence, fix=fix)
    if job.unused_state:
        summary = (
            f"no job runs on the node, which is {job.unused_state}, and yet none started in {run.settings.deadline} s"
        )
        return untested(summary, nodes, evidence=evidence, fix=wording.check_request)
    return untested(
        f"the node was busy, and jobs did not start in {run.settings.deadline} s", nodes, evidence=evidence, fix=fix
    )


def _silent_tasks(run: Run, job: Observation[object]) -> Iterator[Finding]:
    for name, step in job.steps.items():
        for node in job.placements.keys() & job.nodes:
            if len(job.tasks(node, name)) < step["each"]:
                hint = next((hint for sign, hint in _HINTS.items() if sign in step["error"]), "")
                yield untested(
                    "a job was granted, but its tasks did not report",
                    [node],
                    evidence=[f"job {job.id}: {step['error'] or 'it printed no result'}"],
                    fix=f"{run.cluster.wording.read_node_log} {hint}".strip(),
                )


@check("run.leftovers", fault="cluster", due=never, on=BOTH)
def leftovers(run: Run) -> Iterator[Finding]:
    """No run has left anything on the cluster.

    Each run writes down a change before it makes it, in ~/.local/state/clusterproof on the submit host, and holds a
    lock on that record while it lives. `clusterproof cleanup`, or the next run at level `changes`, undoes the rest.
    """
    fix = "Run `clusterproof cleanup` with this inventory."
    for dead in run.cluster.leftovers:
        evidence = dead["steps"]
        yield failed(f"the killed run {dead['run']} has not been cleaned up", evidence=evidence, fix=fix, status="warn")
    for host, snapshot in run.snapshots.items():
        if "slurm" in snapshot and (journal := snapshot["slurm"].get("journal")):
            summary = "a run of `configure` is under way, or was stopped before its end"
            yield failed(summary, evidence=[f"{host} has {journal}"], fix=fix, status="warn")
    if run.observed.get("left"):
        yield untested("this run could not undo all of its changes", evidence=run.observed["left"], fix=fix)

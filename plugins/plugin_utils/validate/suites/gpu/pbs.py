"""Whether PBS counts GPUs at all. To PBS, ngpus is a site's own resource like any other."""

from collections.abc import Iterator

from .....module_utils.contracts.job import BLOCKED, Resources, Step
from ....core.finding import Finding, failed, passed, untested
from ....schedulers.pbs.findings import on_resources_line
from ...check import PBS, check
from ...due import for_jobs, once_if
from ...job_kind import PlainJob
from ...plan import Phase, Plan
from ...run import Run
from ...suite import planner

TOO_MANY = PlainJob("gpu", "extra")


@planner(on=PBS)
def one_gpu_too_many(plan: Plan) -> None:
    for nodes in plan.run.classes(plan.run.reachable):
        # On an idle node only: if the scheduler does not count GPUs, this job runs.
        for node in plan.idle(nodes)[:1]:
            plan.add(
                Phase.QUEUED, [plan.job(TOO_MANY, [node], Resources(gpus=node.gpus + 1), steps=[Step()], mode=BLOCKED)]
            )


@check("gpu.counted", fault="cluster", due=once_if(lambda run: run.nodes), on=PBS, also="config")
def counted(run: Run) -> Iterator[Finding]:
    """ngpus is a consumable resource of a host, and is on the scheduler's resources line."""
    flags = run.pbs.resources.get("ngpus", {}).get("flag", "")
    if not run.nodes:
        return
    if "h" not in flags or not set(flags) & set("nf"):
        fix = "Run: qmgr -c 'create resource ngpus type=long,flag=nh'"
        yield failed(
            "ngpus is not a resource that jobs use up on a host", evidence=[f"its flags are {flags or 'none'}"], fix=fix
        )
    else:
        yield on_resources_line(run.pbs, "ngpus", "GPU jobs run anywhere")


@check("gpu.scheduled", fault="cluster", due=for_jobs(TOO_MANY), on=PBS, jobs=True, follows=("gpu.counted",))
def scheduled(run: Run) -> Iterator[Finding]:
    """The running scheduler counts GPUs: a job that asks a node for one more than it has does not start."""
    for job in run.ran(TOO_MANY):
        evidence = [f"job {job.id}: {job.request}"]
        if job.granted:
            fix = "Put ngpus on the resources line of sched_config, and send pbs_sched a SIGHUP."
            yield failed("a job for more GPUs than its node has runs", evidence=evidence, fix=fix)
        elif job.id and "Insufficient amount of resource: ngpus" in job.reason:
            yield passed("the scheduler holds back a job for more GPUs than there are")
        elif job.id:
            yield untested(
                f"a job for too many GPUs waited for another reason: {job.reason}", job.nodes, evidence=evidence
            )

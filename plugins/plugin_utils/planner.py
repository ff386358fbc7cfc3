"""Put the suites' jobs, and the reservations that they run in, into one plan for the job runner."""

from collections.abc import Callable

from ..module_utils.command import Json
from ..module_utils.hostlist import fold
from .finding import skipped, some
from .model.run import Run
from .settings import SUITES
from .suites import binding, gpu, limits, load, pbs, provisioning, sharing, site, survey
from .suites.plan import Plan

PLANNERS: dict[str, dict[str, Callable[[Plan], None]]] = {
    "Slurm": {
        "gpu": gpu.plan,
        "binding": binding.plan,
        "sharing": sharing.plan,
        "limits": limits.plan,
        "load": load.plan,
        "site": site.plan,
    },
    "PBS": {"gpu": pbs.gpu, "load": pbs.load, "provisioning": provisioning.plan, "site": pbs.site},
}
SURVEYS = {"Slurm": survey.plan, "PBS": pbs.survey}
RESERVED_MINUTES = 60


def plan_survey(run: Run) -> Plan:
    """Busy nodes are left out. They wait with the other jobs for them, so their snapshots serve only the judges."""
    plan = Plan(run, "survey")
    SURVEYS[run.cluster.scheduler](plan, run.reached("free", "borrowed"))
    _reserve(plan)
    return plan


def plan_suites(run: Run) -> Plan:
    plan, planners = Plan(run, "suites"), PLANNERS[run.cluster.scheduler]
    SURVEYS[run.cluster.scheduler](plan, run.reached("busy"))
    for suite in run.settings.suites:
        if suite in planners:
            planners[suite](plan)
        elif suite != "config" and run.settings.suites != list(SUITES):
            plan.note("run.scheduler", skipped(f"suite {suite} is not for {run.cluster.scheduler}"))
    _reserve(plan)
    return plan


def plan_provisioning(run: Run) -> Plan:
    plan = Plan(run)
    if run.cluster.scheduler == "PBS" and "provisioning" in run.settings.suites and run.settings.provision_nodes:
        provisioning.plan_cases(plan)
    return plan


def _reserve(plan: Plan) -> None:
    run = plan.run
    used: dict[str, set[str]] = {}
    for job in plan.jobs:
        used.setdefault(job.lane["reservation"], set()).update(job.nodes)
    steps: list[Json] = []
    if nodes := used.get(run.tag):
        # It expires, so that a killed run does not keep good nodes from their users.
        minutes = RESERVED_MINUTES + sum(check.get("minutes", 5) for check, _ in run.site_checks)
        minutes += run.settings.load_rounds
        what = f"reservation {run.tag} of {fold(nodes)}"
        steps.append(
            {
                "kind": "reservation",
                "what": what,
                "name": run.tag,
                "nodes": sorted(nodes),
                "options": [f"Duration={minutes}"],
            }
        )
    if nodes := used.get(name := f"{run.tag}-drained"):
        reasons = {node: run.cluster.nodes[node].record["Reason"] for node in sorted(nodes)}
        what = f"drained {fold(nodes)} resumed inside reservation {name}"
        steps.append({"kind": "borrow", "what": what, "name": name, "reasons": reasons})
    plan.changes[:0] = steps


def describe(*plans: Plan) -> str:
    """The scope, shown before anything is submitted."""
    run, size = plans[0].run, sum(plan.size for plan in plans)
    lanes = [found.lane for found in run.access.values() if found.lane]
    where = (
        f"{'queue' if run.cluster.scheduler == 'PBS' else 'partition'} "
        f"{', '.join(sorted({lane.partition for lane in lanes}))}"
    )
    nodes, gpus = fold(node.name for node in run.covered), some(sum(node.gpus for node in run.nodes), "GPU")
    jobs = (
        f"about {some(size, 'job')} in {where}, as {run.cluster.user} from {run.cluster.submit_host}"
        if size
        else "no jobs"
    )
    scope = (
        f"Validating {nodes or 'no GPU node'} ({gpus}) of cluster {run.cluster.name} at level "
        f"{run.settings.level}: {jobs}."
    )
    return "\n".join(
        [scope, *(f"Temporary, and undone afterwards: {step['what']}." for plan in plans for step in plan.changes)]
    )

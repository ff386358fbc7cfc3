"""Put the suites' jobs, and the reservations that they run in, into one plan for the job runner."""

from collections.abc import Callable

from ..module_utils.command import Json
from ..module_utils.hostlist import fold
from .finding import some
from .model.run import Run
from .suites import binding, gpu, limits, load, sharing, site, survey
from .suites.plan import Plan

PLANNERS: dict[str, Callable[[Plan], None]] = {
    "gpu": gpu.plan,
    "binding": binding.plan,
    "sharing": sharing.plan,
    "limits": limits.plan,
    "load": load.plan,
    "site": site.plan,
}
RESERVED_MINUTES = 60


def plan_survey(run: Run) -> Plan:
    plan = Plan(run)
    survey.plan_idle(plan)
    _reserve(plan)
    return plan


def plan_suites(run: Run) -> Plan:
    plan = Plan(run)
    survey.plan_busy(plan)
    for suite in (suite for suite in run.settings.suites if suite in PLANNERS):
        PLANNERS[suite](plan)
    _reserve(plan)
    return plan


def _reserve(plan: Plan) -> None:
    run = plan.run
    used: dict[str, set[str]] = {}
    for job in (job for sequences in plan.batches.values() for sequence in sequences for job in sequence):
        used.setdefault(job.lane["reservation"], set()).update(job.nodes)
    steps: list[Json] = []
    if nodes := used.get(run.tag):
        # It expires, so that a killed run does not keep good nodes from their users.
        minutes = RESERVED_MINUTES + sum(check.get("minutes", 5) for check in run.settings.site_checks)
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


def describe(plan: Plan) -> str:
    """The scope, shown before anything is submitted."""
    run = plan.run
    partitions = sorted({run.lane(node).partition for node in run.reached("free", "borrowed", "busy")})
    gpus = sum(node.gpus for node in run.nodes)
    lines = [
        f"Validating {fold(node.name for node in run.nodes) or 'no GPU node'} ({some(gpus, 'GPU')}) of cluster "
        f"{run.cluster.name} at level {run.settings.level}: "
        + (
            f"about {some(plan.size, 'job')} in partition {', '.join(partitions)}, "
            f"as {run.cluster.user} from {run.cluster.submit_host}."
            if plan.size
            else "no jobs."
        ),
        *(f"Temporary, and undone afterwards: {step['what']}." for step in plan.changes),
    ]
    return "\n".join(lines)

"""Put the suites' jobs, and the reservations that they run in, into one plan for each visit to the submit host."""

from collections.abc import Sequence

from ...module_utils.base.hostlist import fold
from ..core.finding import plural, skipped
from . import catalogue, settings
from .plan import Plan
from .run import Run
from .suite import Planner, Stage, Suite

RESERVED_MINUTES = 60


def planners(run: Run, stage: Stage, site_suites: Sequence[Suite] = ()) -> list[Planner]:
    suites = [suite for suite in (*catalogue.SUITES, *site_suites) if suite.name in run.settings.suites_to_run]
    return [one for suite in suites for one in suite.planners if one.stage is stage and run.cluster.scheduler in one.on]


def plan_stage(run: Run, stage: Stage, site_suites: Sequence[Suite] = (), round_number: int = 1) -> Plan:
    plan = Plan(run, f"{stage.name.lower()}{round_number}", round_number)
    for one in planners(run, stage, site_suites):
        one.plan(plan)
    if stage is Stage.MAIN:
        _note_foreign_suites(plan)
    minutes = RESERVED_MINUTES + run.settings.load_rounds
    minutes += sum({job.name: job.minutes for job in plan.jobs if job.suite == "site"}.values())
    plan.changes[:0] = run.cluster.reservations_for(plan.jobs, run.submit_settings, minutes)
    return plan


def _note_foreign_suites(plan: Plan) -> None:
    """Say so if the admin named a suite that this scheduler does not have."""
    run = plan.run
    if run.settings.suites == list(settings.SUITES):
        return
    for suite in catalogue.SUITES:
        if suite.name in run.settings.suites and not any(run.cluster.scheduler in check.on for check in suite.checks):
            plan.note("run.scheduler", skipped(f"suite {suite.name} is not for {run.cluster.scheduler}"))


def describe(*plans: Plan) -> str:
    """The scope, shown before anything is submitted."""
    run = plans[0].run
    cluster = run.cluster
    jobs = "no jobs"
    if size := sum(plan.size for plan in plans):
        partitions = sorted({access.target.partition for access in run.access.values() if access.target})
        where = f"{cluster.wording.partition} {', '.join(partitions)}"
        jobs = f"about {plural(size, 'job')} in {where}, as {cluster.user} from {cluster.submit_host}"
    nodes = fold(node.name for node in run.covered) or "no GPU node"
    gpus = plural(sum(node.gpus for node in run.nodes), "GPU")
    lines = [f"Validating {nodes} ({gpus}) of cluster {cluster.name} at level {run.settings.level}: {jobs}."]
    lines += [f"Temporary, and undone afterwards: {change['what']}." for plan in plans for change in plan.changes]
    return "\n".join(lines)

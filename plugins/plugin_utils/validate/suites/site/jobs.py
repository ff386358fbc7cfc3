"""A site's own commands, each run as a job on every GPU node."""

from .....module_utils.contracts.job import Resources, Step
from .....module_utils.node.measurements import program
from ...check import BOTH
from ...job_kind import PlainJob
from ...plan import Plan, measure
from ...run import holding
from ...suite import planner

COMMAND = PlainJob("site")  # each job has the name of its entry in validate_site_checks


@planner(on=BOTH)
def commands(plan: Plan) -> None:
    for command, holders in plan.run.site_checks:
        minutes = command.get("minutes", 5)
        running = measure(program.run, command["command"], minutes * 60, command.get("pattern", ""))
        steps = [Step(measurements=[running], unbound=True)]
        for nodes in plan.run.classes(holding(holders, plan.run.reachable)):
            asked = command.get("gpus", "all")
            gpus = asked if isinstance(asked, int) else nodes[0].gpus
            if not plan.within_limits(nodes, "gres/gpu", gpus):
                continue
            resources = Resources(gpus=gpus, options=command.get("options", []))
            for phase, together in plan.spread(nodes, gpus):
                # With a minute more, so that the probe stops the command before the scheduler ends the job.
                job = plan.job(
                    COMMAND.named(command["name"]), together, resources, steps=steps, minutes=minutes + 1, exactly=True
                )
                plan.add(phase, [job], f"site: {command['name']}")

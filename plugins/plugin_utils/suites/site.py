"""A site's own commands, each run as a job on every GPU node."""

from ...module_utils.command import Json
from ..model.run import holding
from .plan import Plan, step


def probe_options(check: Json) -> Json:
    return {"command": check["command"], "seconds": check.get("minutes", 5) * 60, "pattern": check.get("pattern", "")}


def plan(into: Plan) -> None:
    for check, holders in into.run.site_checks:
        for nodes in into.run.classes(holding(holders, into.run.reached("free", "borrowed", "busy"))):
            gpus = nodes[0].gpus if check.get("gpus", "all") == "all" else check["gpus"]
            minutes = check.get("minutes", 5)
            if not into.within_limits(nodes, "gres/gpu", gpus):
                continue
            flags = [*check.get("options", []), *([f"--gres=gpu:{gpus}"] if gpus else [])]
            # --whole: the task gets all that the options asked for. It is stopped before Slurm ends the job.
            steps = [step(flags=["--whole", "--cpu-bind=none"], **probe_options(check))]
            for phase, together in into.spread(nodes, gpus):
                job = into.job("site", check["name"], together, flags, steps=steps, minutes=minutes + 1)
                into.add(phase, [job], f"site: {check['name']}")

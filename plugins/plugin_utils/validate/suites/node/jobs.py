"""Read, from inside a job, the nodes that Ansible did not reach."""

from .....module_utils.contracts.job import Resources, Step
from .....module_utils.node.measurements import host
from ....schedulers.node import Node
from ...check import BOTH
from ...job_kind import PlainJob
from ...plan import Plan, measure
from ...suite import Stage, planner

SURVEY = PlainJob("survey", "survey")


@planner(on=BOTH, stage=Stage.SURVEY)
def free_nodes(plan: Plan) -> None:
    """The other suites are planned from what this finds."""
    _survey(plan, plan.run.reached("free", "lent"))


@planner(on=BOTH)
def busy_nodes(plan: Plan) -> None:
    """These jobs wait with the others for their nodes, so their snapshots serve only the checks."""
    _survey(plan, plan.run.reached("busy"))


def _survey(plan: Plan, nodes: list[Node]) -> None:
    steps = [Step(measurements=[measure(host.snapshot)])]
    for alike in plan.run.classes(node for node in nodes if not node.snapshot):
        gpus = 0
        if plan.run.cluster.features.gpu_only_partitions and plan.within_limits(alike, "gres/gpu", 1):
            gpus = 1
        for phase, together in plan.spread(alike, gpus):
            plan.add(phase, [plan.job(SURVEY, together, Resources(gpus=gpus), steps=steps)], "reading the nodes")

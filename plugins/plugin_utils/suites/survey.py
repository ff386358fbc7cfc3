"""Read, from inside a job, the nodes that Ansible did not reach. The other suites are planned from what it finds."""

from ..model.node import Node
from .plan import Plan, step


def plan(into: Plan, nodes: list[Node]) -> None:
    for group in into.run.classes(node for node in nodes if not node.snapshot):
        # With a GPU, because many GPU partitions refuse a job without one.
        gpus = 1 if into.within_limits(group, "gres/gpu", 1) else 0
        for phase, together in into.spread(group, gpus):
            job = into.job("survey", "survey", together, ["--gres=gpu:1"] * gpus, steps=[step(snapshot=True)])
            into.add(phase, [job], "reading the nodes")

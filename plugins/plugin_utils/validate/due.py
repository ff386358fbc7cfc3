"""Where a check owes a result. Silence there is an error, so that a pass always rests on proof."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..schedulers.node import Node
from .job_kind import JobKind
from .run import Run


class Due(NamedTuple):
    nodes: list[str]
    once: bool = False  # one result serves for all of the nodes
    check: str = ""  # the id under which the result comes, if that is not the check's own


Dues = Callable[[Run], list[Due]]


def on_every_node(run: Run) -> list[Due]:
    return [Due([node.name for node in run.nodes])]


def where(applies: Callable[[Run, Node], object]) -> Dues:
    return lambda run: [Due([node.name for node in run.nodes if applies(run, node)])]


def once_if(applies: Callable[[Run], object]) -> Dues:
    return lambda run: [Due([node.name for node in run.covered], once=True)] if applies(run) else []


def for_jobs(kind: JobKind[Any], once: bool = False) -> Dues:
    """On the nodes of each planned job, of a check that is tried only on some nodes of a class."""

    def dues(run: Run) -> list[Due]:
        planned = [job for job in run.plan if kind.covers(job["suite"], job["name"])]
        return [Due(job["nodes"], once) for job in planned]

    return dues


def never(run: Run) -> list[Due]:
    """For a check that only names what kept others from their results."""
    return []

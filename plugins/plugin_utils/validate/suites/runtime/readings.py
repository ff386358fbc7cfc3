"""What the tasks measured, by node, and how a node is held to its peers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar, get_type_hints

from .....module_utils.contracts.results import StepResult
from ....core.damage import damage
from ....core.finding import Finding, Status, untested
from ....schedulers.observation import Observation, measurement_name
from ...check import REPORT_BUG, Judge
from ...run import Run

T = TypeVar("T")
MB = 1024 * 1024


@dataclass(frozen=True)
class Reading(Generic[T]):
    node: str
    value: T
    job: Observation[Any]
    step: StepResult

    def evidence(self, text: str) -> list[str]:
        return [f"job {self.job.id} on {self.node}: {text}"]


@cache
def _returned_by(function: Callable[..., object]) -> object:
    return get_type_hints(function)["return"]


def readings(run: Run, function: Callable[..., T], jobs: Iterable[Observation[Any]] | None = None) -> list[Reading[T]]:
    """Each sound result of the measurement, in the order in which the jobs ended."""
    name, shape = measurement_name(function), _returned_by(function)
    return [
        Reading(task["node"], task["measured"][name], job, step)
        for job in (run.jobs if jobs is None else jobs)
        for step in job.steps.values()
        for task in step["tasks"]
        if name in task.get("measured", ()) and task["node"] in job.nodes and not damage(task["measured"][name], shape)
    ]


def raised(run: Run, function: Callable[..., object]) -> Iterator[Finding]:
    name = measurement_name(function)
    for job in run.jobs:
        for task in (task for step in job.steps.values() for task in step["tasks"] if name in task.get("raised", ())):
            evidence = [f"job {job.id} on {task['node']}: {task['raised'][name]}"]
            yield untested("the measurement failed inside the job", [task["node"]], evidence=evidence, fix=REPORT_BUG)


def from_jobs(
    function: Callable[..., T],
) -> Callable[[Callable[[Run, dict[str, Reading[T]]], Iterable[Finding]]], Judge]:
    """Give a check the first result of the measurement on each node."""

    def decorate(judge: Callable[[Run, dict[str, Reading[T]]], Iterable[Finding]]) -> Judge:
        def judge_all(run: Run) -> Iterator[Finding]:
            yield from raised(run, function)
            yield from judge(run, {reading.node: reading for reading in reversed(readings(run, function))})

        judge_all.__doc__ = judge.__doc__
        return judge_all

    return decorate


def peer_groups(run: Run, by_node: Mapping[str, Reading[T]]) -> list[list[Reading[T]]]:
    """A node's peers are those with the same CPUs and GPUs. Other kinds of node may differ on purpose."""
    groups: dict[object, list[Reading[T]]] = {}
    for node in run.nodes:
        if node.name in by_node:
            groups.setdefault(node.shape, []).append(by_node[node.name])
    return list(groups.values())


def severity(peers_have_it: object) -> Status:
    """What all nodes lack alike may be the site's choice."""
    return "fail" if peers_have_it else "warn"


def size(amount: int) -> str:
    """Bytes, in the largest unit that there is one of."""
    for unit, each in (("TiB", 1024**4), ("GiB", 1024**3), ("MiB", MB), ("KiB", 1024)):
        if amount >= each:
            return f"{amount / each:.4g} {unit}"
    return f"{amount} bytes"

"""What became of one job, for either scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Generic, TypeVar, cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.contracts.resources import Placement
from ...module_utils.contracts.results import GRANTED, StepResult, Task

Expect = TypeVar("Expect", covariant=True)  # pylint: disable=typevar-name-incorrect-variance
Measured = TypeVar("Measured")


class Obstacle(Enum):
    """What the scheduler's reason says kept a job from running."""

    IMPOSSIBLE = auto()  # it was refused for what the nodes are, rather than for who asked
    NODE_REFUSES = auto()  # the node's daemon would not start it
    LIMIT = auto()  # one of the user's or the partition's
    MAINTENANCE = auto()  # it could not end before a reservation begins
    QUEUE = auto()  # other jobs wait ahead of it
    BUSY = auto()  # the node had no room
    OTHER = auto()


def opened(task: Task) -> list[str]:
    """The GPUs' device files that the task could open."""
    return [path for path, result in task["devices"].items() if result == "open"]


def measurement_name(function: Callable[..., object]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def measured(task: Task, function: Callable[..., Measured]) -> Measured | None:
    """What a function of node/measurements returned in this task. None if the task's step did not ask for it."""
    name = measurement_name(function)
    if name in task.get("raised", {}):
        raise ClusterError(f"measurement {name} failed on {task['node']}: {task['raised'][name]}")
    return cast(Measured | None, task.get("measured", {}).get(name))


@dataclass(eq=False)
class Observation(ABC, Generic[Expect]):
    """The fields are those of a JobResult, where they are explained."""

    suite: str
    name: str
    mode: str
    expect: Expect
    number: str
    optional: bool
    judged: bool
    stands_for: str
    nodes: list[str]
    request: str
    outcome: str
    id: str
    reason: str
    queued: bool
    record: str
    steps: dict[str, StepResult]
    submitted: float
    started: float
    ended: float
    alone: bool = False
    crowded_out: bool = False
    gpus: dict[str, int] = field(default_factory=dict)
    beside: list[str] = field(default_factory=list)
    unused_state: str = ""
    accounted: str | None = None  # None if it was not looked up

    @property
    @abstractmethod
    def placements(self) -> dict[str, Placement]:
        """What the job was given on each node."""

    @property
    @abstractmethod
    def obstacle(self) -> Obstacle:
        """For a job that was not granted."""

    @abstractmethod
    def reproduce(self, node: str, command: str = "") -> str:
        """A command line for the same request, on one node where it was the same on each."""

    @property
    def error_at_start(self) -> str:
        """What the scheduler said, if it launched the job's tasks and they exited before the probe ran."""
        return ""

    @property
    def granted(self) -> bool:
        return self.outcome == GRANTED

    @property
    def impossible(self) -> bool:
        return self.obstacle is Obstacle.IMPOSSIBLE

    @cached_property
    def _tasks(self) -> dict[tuple[str, str], list[Task]]:
        found: dict[tuple[str, str], list[Task]] = {}
        for name, step in self.steps.items():
            for task in step["tasks"]:
                found.setdefault((name, task["node"]), []).append(task)
        return found

    def tasks(self, node: str, step: str = "job") -> list[Task]:
        return self._tasks.get((step, node), [])

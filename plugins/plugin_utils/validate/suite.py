"""A suite is a folder of planners, which say what jobs to run, and of checks, which judge what came of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from types import ModuleType

from .check import SLURM, Check
from .plan import Plan


class Stage(Enum):
    """Each stage is one visit to the submit host. They come in this order."""

    ALONE = auto()  # for jobs that take their nodes away from the others
    SURVEY = auto()  # read the nodes that Ansible did not reach
    MAIN = auto()
    AGAIN = auto()  # planned from the results so far, round after round, until no planner adds a job


@dataclass(frozen=True)
class Planner:
    plan: Callable[[Plan], None]
    on: tuple[str, ...]  # the schedulers that it is for
    stage: Stage


def planner(*, on: tuple[str, ...] = SLURM, stage: Stage = Stage.MAIN) -> Callable[[Callable[[Plan], None]], Planner]:
    return lambda plan: Planner(plan, on, stage)


@dataclass(frozen=True)
class Suite:
    name: str
    planners: list[Planner]
    checks: list[Check]

    @classmethod
    def of(cls, name: str, *modules: ModuleType) -> "Suite":
        """With every planner and check of these modules, in their order."""
        found = [value for module in modules for value in vars(module).values()]
        return cls(
            name, [one for one in found if isinstance(one, Planner)], [one for one in found if isinstance(one, Check)]
        )

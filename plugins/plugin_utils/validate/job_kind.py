"""The name by which a planner and a check mean the same job, and the type of what the one tells the other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

Expect = TypeVar("Expect", bound=Mapping[str, object])


@dataclass(frozen=True)
class JobKind(Generic[Expect]):
    """`Expect` is the type of the job's `expect`, usually a TypedDict. Saved runs hold both names, so keep them."""

    suite: str
    name: str = ""  # with none, it stands for every job of the suite

    def named(self, name: str) -> "JobKind[Expect]":
        return JobKind(self.suite, name)

    def covers(self, suite: str, name: str) -> bool:
        return suite == self.suite and self.name in ("", name)


PlainJob = JobKind[Mapping[str, object]]  # its check needs to be told nothing

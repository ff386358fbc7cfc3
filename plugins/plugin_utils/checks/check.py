"""A check is a pure function from a run to findings. Its docstring is its explanation."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..finding import Finding
from ..model.node import Node
from ..model.run import Run

Judge = Callable[[Run], Iterable[Finding]]
NodeJudge = Callable[[Run, Node], Iterable[Finding]]


@dataclass(frozen=True)
class Check:
    id: str  # SUITE.NAME; those of `run` and `node` belong to every suite
    explanation: str
    judge: Judge
    jobs: bool  # whether it needs level `jobs`
    follows: tuple[str, ...]  # a failure of one of these on the same node explains a failure of this one
    also: str  # a second suite that it belongs to

    def applies(self, suites: list[str]) -> bool:
        return self.id.partition(".")[0] in ("run", "node", *suites) or self.also in suites


def check(name: str, *, jobs: bool = False, follows: tuple[str, ...] = (), also: str = "") -> Callable[[Judge], Check]:
    return lambda judge: Check(name, inspect.cleandoc(judge.__doc__ or ""), judge, jobs, follows, also)


def each_node(judge: NodeJudge) -> Judge:
    """Ask about each GPU node in turn. The findings are about that node."""

    def judge_all(run: Run) -> Iterable[Finding]:
        return (replace(finding, nodes=(node.name,)) for node in run.nodes for finding in judge(run, node))

    judge_all.__doc__ = judge.__doc__
    return judge_all

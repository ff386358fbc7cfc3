"""A check is a pure function from a run to findings. Its docstring is its explanation."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from ..config.configuration import Configuration, Group
from ..config.problem import Problem
from ..finding import Finding, passed
from ..model.node import Node
from ..model.run import Run

SLURM, PBS, BOTH = ("Slurm",), ("PBS",), ("Slurm", "PBS")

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
    live: bool  # whether it compares with running daemons, and so has nothing to say of a candidate
    on: tuple[str, ...]  # the schedulers that it is for

    def in_suite(self, *suites: str) -> bool:
        return self.id.partition(".")[0] in suites or self.also in suites


def check(
    name: str,
    *,
    jobs: bool = False,
    follows: tuple[str, ...] = (),
    also: str = "",
    live: bool = False,
    on: tuple[str, ...] = SLURM,
) -> Callable[[Judge], Check]:
    return lambda judge: Check(name, inspect.cleandoc(judge.__doc__ or ""), judge, jobs, follows, also, live, on)


def each_node(judge: NodeJudge) -> Judge:
    """Ask about each GPU node in turn. The findings are about that node."""

    def judge_all(run: Run) -> Iterable[Finding]:
        return (replace(finding, nodes=(node.name,)) for node in run.nodes for finding in judge(run, node))

    judge_all.__doc__ = judge.__doc__
    return judge_all


def each_configuration(
    sound: str, nodes_only: bool = False
) -> Callable[[Callable[[Configuration], Iterable[Problem]]], Judge]:
    """Ask about each distinct set of files. The findings are about the hosts that have it."""

    def decorate(judge: Callable[[Configuration], Iterable[Problem]]) -> Judge:
        def judge_all(run: Run) -> Iterator[Finding]:
            for found in run.configurations:
                nodes = set(found.nodes)
                holders = [host for host in found.holders if host in nodes or not nodes_only]
                yield from _findings(judge(found), holders, sound) if holders or not found.holders else ()

        judge_all.__doc__ = judge.__doc__
        return judge_all

    return decorate


def each_group(sound: str) -> Callable[[Callable[[Configuration, Group], Iterable[Problem]]], Judge]:
    """Ask about each group of nodes for which their files say the same."""

    def decorate(judge: Callable[[Configuration, Group], Iterable[Problem]]) -> Judge:
        def judge_all(run: Run) -> Iterator[Finding]:
            for found in run.configurations:
                for group in found.groups:
                    yield from _findings(judge(found, group), group.nodes, sound)

        judge_all.__doc__ = judge.__doc__
        return judge_all

    return decorate


def _findings(problems: Iterable[Problem], nodes: list[str], sound: str) -> list[Finding]:
    return [problem.finding(nodes) for problem in problems] or [passed(sound, nodes)]

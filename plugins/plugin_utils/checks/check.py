"""A check is a pure function from a run to findings. Its docstring is its explanation."""

import inspect
import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

from ..config.configuration import Configuration, Group
from ..config.problem import Problem
from ..finding import Finding, passed, untested
from ..model.node import Node
from ..model.run import Run
from ..saved import unexpected
from .due import Dues, on_every_node, where

T = TypeVar("T")

SLURM, PBS, BOTH = ("Slurm",), ("PBS",), ("Slurm", "PBS")

Judge = Callable[[Run], Iterable[Finding]]
NodeJudge = Callable[[Run, Node], Iterable[Finding]]


# Whose fault a failure is. Only a node's own fault can get the node drained.
Fault = Literal["node", "cluster"]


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
    fault: Fault
    due: Dues

    def in_suite(self, *suites: str) -> bool:
        return self.id.partition(".")[0] in suites or self.also in suites


def check(
    name: str,
    *,
    fault: Fault,
    due: Dues | None = None,
    jobs: bool = False,
    follows: tuple[str, ...] = (),
    also: str = "",
    live: bool = False,
    on: tuple[str, ...] = SLURM,
) -> Callable[[Judge], Check]:
    """Unless `due` says otherwise, a check owes a result for every node that has GPUs."""
    dues = due or (where(lambda run, node: node.gpus) if jobs else on_every_node)

    def decorate(judge: Judge) -> Check:
        return Check(name, inspect.cleandoc(judge.__doc__ or ""), judge, jobs, follows, also, live, on, fault, dues)

    return decorate


def guarded(judge: Callable[[], Iterable[T]]) -> Iterator[T | Finding]:
    """What the judge says. If it raises, an error takes the place of the rest, and the other checks go on."""
    try:
        yield from judge()
    except MemoryError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        evidence = [f"{unexpected(error)}, at {os.path.basename(place.filename)}:{place.lineno}"]
        fix = "If the run's files were edited, run again. Otherwise report this as a bug in clusterproof."
        yield untested("the check broke on what it was given", evidence=evidence, fix=fix)


def each_node(judge: NodeJudge) -> Judge:
    """Ask about each GPU node in turn. The findings are about that node."""

    def judge_all(run: Run) -> Iterator[Finding]:
        for node in run.nodes:
            for finding in guarded(partial(judge, run, node)):
                yield replace(finding, nodes=(node.name,))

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

"""A check is a pure function from a run to findings. Its docstring is its explanation."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from ...module_utils.base.errors import raised_at, unexpected
from ..core.finding import Finding, passed, untested
from ..schedulers.node import Node
from ..slurm_files.configuration import Configuration, Group
from ..slurm_files.problem import Problem
from .due import Dues, on_every_node, where
from .run import Run

T = TypeVar("T")

# The schedulers that a check or a planner is for.
SLURM = ("Slurm",)
PBS = ("PBS",)
BOTH = SLURM + PBS

REPORT_BUG = "If the run's files were edited, run again. Otherwise report this as a bug in clusterproof."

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
    except (Exception, SystemExit) as error:
        evidence = [f"{unexpected(error)}, at {raised_at(error)}"]
        yield untested("the check broke on what it was given", evidence=evidence, fix=REPORT_BUG)


def each_node(judge: NodeJudge) -> Judge:
    """Ask about each GPU node in turn. The findings are about that node."""

    def judge_all(run: Run) -> Iterator[Finding]:
        for node in run.nodes:
            for finding in guarded(partial(judge, run, node)):
                yield finding.on(node.name)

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
                # Files that `lint` reads belong to no host.
                if holders or not found.holders:
                    yield from _findings(judge(found), holders, sound)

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

"""observations.json: what a run set out to do, and what came of it."""

from typing import Any, TypedDict

from ...module_utils.contracts.results import Lingering, Problem
from ..core.finding import SavedFinding


class PlannedJob(TypedDict):
    number: str  # unique in the run; the job's results have it too
    suite: str
    name: str
    nodes: list[str]
    on_each: bool  # whether each of the nodes must have a result, or only some of them
    steps: dict[str, int]  # the tasks that each step has on a node


class SavedDue(TypedDict):
    nodes: list[str]
    once: bool


class SavedCheck(TypedDict):
    """A check from a site's own file, with what it found. Judging the run again does not run the site's code."""

    id: str
    explanation: str
    jobs: bool
    fault: str
    follows: list[str]
    dues: list[SavedDue]
    findings: list[SavedFinding]


class Observations(TypedDict, total=False):
    plan: list[PlannedJob]
    planned_cases: list[str]
    job_checks: list[str]  # the built-in checks that take jobs, in the version that made the plan
    planned: int  # version 0.2.0 saved only the number of its jobs
    notes: list[SavedFinding]  # what the planners left out, and why
    finished: bool
    # The Results of all visits to the submit host, joined.
    # Each job and case is checked on its own, so that a damaged one costs only its own proof.
    jobs: list[Any]
    cases: list[Any]
    problems: list[Problem]
    lingering: list[Lingering]
    taken_out: list[list[str]]
    taken_out_by: list[list[str]]
    left: list[str]
    requests: int
    # After the jobs.
    file_checks: list[SavedCheck]
    settled: dict[str, list[str]]  # the nodes that were `drained`, and those that were `released`

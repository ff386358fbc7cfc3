"""What the job runner saw. A key in a class with total=False is one that a result may lack."""

from typing import Any, Dict, List

from .provisioning import CaseResult
from .typed import TypedDict

# A job's outcome.
GRANTED = "granted"
WAITING = "waiting"  # it was pending when the runner let go of it
REJECTED = "rejected"
LOST = "lost"  # it could not be submitted safely, or was taken away
NODE_GONE = "a node went out of service during the run"  # the reason of a job that was lost for that


class _MoreTask(TypedDict, total=False):
    measured: Dict[str, Any]  # what each measurement returned, by its name
    raised: Dict[str, str]  # the error of each that raised


class Task(_MoreTask):
    """What the probe found inside a job."""

    node: str
    devices: Dict[str, str]  # "open" or the error's name, for each GPU's device file
    env: Dict[str, str]
    affinity: List[int]


class _MoreStepResult(TypedDict, total=False):
    between: List[float]  # two times by the submit host's wall clock, before its tasks began and after they reported


class StepResult(_MoreStepResult):
    tasks: List[Task]
    each: int  # the tasks that each node should have
    error: str


class _MoreAttempt(TypedDict, total=False):
    alone: bool  # no other job used its nodes
    crowded_out: bool  # it was given up, because other jobs kept landing on the node
    beside: List[str]  # our jobs that were running when one that should have waited started
    gpus: Dict[str, int]  # on each node, from a scheduler that does not say which ones
    unused_state: str  # of its nodes when it was given up, if no job was running on any of them
    accounted: str  # its TRES in the accounting database, or nothing if it is not there


class Attempt(_MoreAttempt):
    """What a scheduler's runner says of one job."""

    nodes: List[str]  # where it was asked for
    request: str  # its options, as a shell would take them
    outcome: str
    id: str
    reason: str  # the scheduler's, for a job that did not start
    queued: bool
    record: str  # what the scheduler showed of it
    steps: Dict[str, StepResult]
    # By the submit host's monotonic clock, so that nothing depends on the nodes' clocks.
    submitted: float
    started: float
    ended: float


class JobResult(Attempt):
    """With the fields of the `Job` that are for the checks."""

    suite: str
    name: str
    mode: str
    expect: Dict[str, Any]
    number: str
    optional: bool
    judged: bool
    stands_for: str


class Problem(TypedDict):
    what: str
    error: str
    nodes: List[str]
    ended_run: bool  # no job could go on after it


def cut_short(error: str) -> Problem:
    return {"what": "the jobs", "error": error, "nodes": [], "ended_run": True}


class _MoreLingering(TypedDict, total=False):
    suite: str
    stalled: bool  # it had its nodes, and could not run a task on each


class Lingering(_MoreLingering):
    """A job that was ended, and did not go."""

    id: str
    state: str
    nodes: str


class Results(TypedDict, total=False):
    """Of one visit to the submit host."""

    jobs: List[JobResult]
    cases: List[CaseResult]
    lingering: List[Lingering]
    problems: List[Problem]
    taken_out: List[List[str]]  # the name and reason of each node that was drained or down at the end
    taken_out_by: List[List[str]]  # its name, and who set that reason
    left: List[str]  # the changes that could not be undone
    requests: int  # commands sent to the scheduler


class DeadRun(TypedDict):
    """A run that was killed, and left its journal."""

    run: str
    steps: List[str]


class CleanedRun(DeadRun):
    problems: List[str]

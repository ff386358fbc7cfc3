"""A provisioning case for PBS, and what came of it."""

from typing import Dict, List, Optional, Sequence

from .typed import TypedDict

RUNNING = "42"  # the substate of a job that runs; job_state is R already while a node provisions


class JobExpectation(TypedDict, total=False):
    until: str  # submitted, queued, running or requeued
    on: Sequence[Sequence[Optional[str]]]  # each chunk's node and AOE; None stands for any other node
    comment: str  # a pattern
    refused: str  # qsub's words


class CaseExpectation(TypedDict, total=False):
    jobs: List[JobExpectation]
    refusal: bool  # the case provisions nothing
    stand_in: bool
    reboots: bool
    at_once: int  # the most nodes that may provision at the same time
    offline: str  # the node that must end offline


class CaseJob(TypedDict):
    until: str
    options: List[str]


class Case(TypedDict):
    name: str
    jobs: List[CaseJob]
    nodes: List[str]
    before: List[str]  # qmgr directives
    after: List[str]
    seconds: int  # to wait for each job
    minutes: int  # each job's walltime
    expect: CaseExpectation


class CaseJobResult(TypedDict, total=False):
    id: str  # empty if qsub refused it
    request: str
    reason: str  # qsub's
    job_state: str
    substate: str
    comment: str
    exec_vnode: str


class _MoreCaseResult(TypedDict, total=False):
    nodes: Dict[str, Dict[str, str]]
    log: List[str]
    stuck: bool  # a job that should have run did not


class CaseResult(_MoreCaseResult):
    name: str
    expect: CaseExpectation
    jobs: List[CaseJobResult]


class StandBy(TypedDict):
    """The mom to restart when the stand-in hook provisions its node."""

    node: str
    queue: str
    aoe: str

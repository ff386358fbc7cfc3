"""report.json. docs/reports.md describes it for users. A key in a class with total=False is one that it may lack."""

from typing import Final, TypedDict

from .finding import Status

NODE_ACTIONS: Final = ("drained", "released")  # the keys of a RunEntry that list what the run did to nodes


class MetricEntry(TypedDict):
    name: str
    value: float
    unit: str
    node: str  # empty for the cluster as a whole


class PicturedGpu(TypedDict):
    device: str
    near: list[int]  # the sockets that it is wired to
    held: bool  # whether the job had it
    wrong: str  # what is wrong with its placement, if anything


class Picture(TypedDict):
    """A node's sockets, cores and GPUs, and which of them a job had."""

    node: str
    sockets: int
    cores: int  # on each socket
    gpus: list[PicturedGpu]
    job: str
    held_cores: list[int]


class Side(TypedDict):
    """One of the values of a fact on which the hosts have no majority."""

    value: str
    nodes: list[str]


class DriftDetails(TypedDict, total=False):
    """A drifted fact has either `value`, `expected` and `source`, or `sides`."""

    key: str
    comparisons: list[str]  # the checks that saw it
    value: str
    expected: str
    source: str  # who has the expected value
    sides: list[Side]
    change: str  # "new" or "ongoing"
    since: str
    new_nodes: list[str]


class _MoreFindingEntry(DriftDetails, total=False):
    metrics: list[MetricEntry]
    picture: Picture


class FindingEntry(_MoreFindingEntry):
    status: Status
    summary: str
    nodes: list[str]
    evidence: list[str]
    fix: str
    reproduce: str
    check: str
    caused_by: str


class Resolved(TypedDict):
    """A finding of an earlier drift run that has gone."""

    check: str
    key: str
    summary: str
    nodes: list[str]
    since: str


class LoadJob(TypedDict):
    """A job of suite `load`. The times are in seconds from the first submission."""

    job: str
    submitted: float
    started: float
    ended: float
    devices: dict[str, list[str]]  # those that it could open, by node


class _GpuCoverage(TypedDict, total=False):
    gpus: int
    gpus_tested: int | None  # None if the run was not to open any


class Coverage(_GpuCoverage):
    nodes: int
    untested_nodes: list[str]
    percent: float
    minimum: float


class _MoreRunEntry(TypedDict, total=False):
    # Of `validate` and `drift`.
    kind: str
    id: str
    cluster: str
    submit_host: str
    user: str
    nodes: str  # a host list
    simulated: str  # a host list
    # Of `validate`.
    level: str
    suites: list[str]
    not_tested: list[str]
    jobs: int
    commands: int
    drained: list[str]
    released: list[str]
    # Of `drift`.
    baseline: str
    classes: list[str]  # a host list for each
    # Of `lint`.
    folder: str


class RunEntry(_MoreRunEntry):
    started: str
    scheduler: str
    version: str


class _MoreReport(TypedDict, total=False):
    coverage: Coverage  # `lint` has none
    load: list[LoadJob]
    resolved: list[Resolved]


class Report(_MoreReport):
    verdict: str
    run: RunEntry
    findings: list[FindingEntry]

"""What a run's saved files must hold. A file can be damaged or edited, and must then never count as proof."""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

from ..module_utils.command import Json

# A field that only some files have is in a base class with total=False. A field that is not named here is ignored.


class Header(TypedDict):
    """run.json"""

    id: str
    started: str
    settings: Json
    hosts: list[str]
    inventory: list[str]
    limited: bool


class DriftHeader(Header):
    time: float


class Output(TypedDict):
    out: str
    error: str


class Device(TypedDict):
    device: bool
    major: int


class _HardwareOptions(TypedDict, total=False):
    denied: list[str]
    opened: dict[str, str]
    modes: Output | None


class Hardware(_HardwareOptions):
    files: dict[str, str]
    render_nodes: dict[str, str]
    devices: dict[str, Device | None]
    cores: dict[str, int]
    numa: list[str]
    running_cpus: list[int]
    nvidia_smi: Output | None


class Daemon(TypedDict):
    name: str
    node: str


class _SlurmOptions(TypedDict, total=False):
    modified: dict[str, float]
    version: str
    refused: str


class SlurmHost(_SlurmOptions):
    daemons: list[Daemon]
    paths: dict[str, str]
    files: dict[str, str]
    unreadable: dict[str, str]


class _SnapshotOptions(TypedDict, total=False):
    expect: Json
    site_checks: list[Json]
    waivers: list[Json]


class FailedSnapshot(_SnapshotOptions):
    error: str


class Snapshot(_SnapshotOptions):
    """snapshots/HOST.json"""

    hostname: str
    hardware: Hardware
    slurm: SlurmHost


class Task(TypedDict):
    node: str
    devices: dict[str, str]
    env: dict[str, str]
    affinity: list[int]


class Step(TypedDict):
    tasks: list[Task]
    each: int
    error: str


class JobResult(TypedDict):
    suite: str
    name: str
    expect: Json
    nodes: list[str]
    request: str
    outcome: str
    id: str
    reason: str
    queued: bool
    record: str
    steps: dict[str, Step]
    submitted: float
    started: float
    ended: float


class CaseResult(TypedDict):
    """A provisioning case."""

    name: str
    expect: Json
    jobs: list[Json]


class PlannedJob(TypedDict):
    number: str  # unique in the run; the job's results have it too
    suite: str
    name: str
    nodes: list[str]
    on_each: bool  # whether each of the nodes must have a result, or only some of them
    steps: dict[str, int]  # the tasks that each step has on a node


class Note(TypedDict):
    status: str
    summary: str
    check: str
    nodes: list[str]


class Problem(TypedDict):
    what: str
    error: str
    nodes: list[str]


class Lingering(TypedDict):
    id: str
    state: str
    nodes: str


class Observations(TypedDict, total=False):
    """observations.json. Each job and case is checked on its own, so that a damaged one costs only its own proof."""

    plan: list[PlannedJob]
    planned_cases: list[str]
    planned: int
    finished: bool
    jobs: list[Any]
    cases: list[Any]
    notes: list[Note]
    problems: list[Problem]
    lingering: list[Lingering]
    taken_out: list[list[str]]
    taken_out_by: list[list[str]]
    settled: dict[str, list[str]]
    requests: int


def damage(value: object, shape: Any) -> str:
    """Where the value first departs from the shape, or nothing if it has that shape."""
    return _checker(shape)(value).lstrip(". ")


def snapshot_damage(snapshot: object) -> str:
    return damage(snapshot, FailedSnapshot if isinstance(snapshot, dict) and "error" in snapshot else Snapshot)


def damaged_snapshot(why: str) -> Json:
    return {"error": "the saved snapshot is damaged", "detail": why, "fix": "Run again."}


def unexpected(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:300]


Checker = Callable[[Any], str]


@cache
def _checker(shape: Any) -> Checker:
    origin, arguments = get_origin(shape), get_args(shape)
    if shape is Any:
        return lambda value: ""
    if is_typeddict(shape):
        return _record_checker(shape)
    if origin is UnionType:
        present = _checker(arguments[0])
        return lambda value: "" if value is None else present(value)
    if origin in (list, dict):
        return _items_checker(origin, _checker(arguments[-1]))
    kinds = (int, float) if shape is float else shape
    return lambda value: "" if isinstance(value, kinds) else f" is not a {shape.__name__}"


def _record_checker(shape: Any) -> Checker:
    fields = {name: _checker(kind) for name, kind in get_type_hints(shape).items()}

    def check(value: Any) -> str:
        if not isinstance(value, dict):
            return " is not a mapping"
        for name, check_field in fields.items():
            if name in value and (problem := check_field(value[name])):
                return f".{name}{problem}"
            if name not in value and name in shape.__required_keys__:
                return f".{name} is missing"
        return ""

    return check


def _items_checker(container: type, check_item: Checker) -> Checker:
    def check(value: Any) -> str:
        if not isinstance(value, container):
            return f" is not a {container.__name__}"
        items: Any = value.values() if isinstance(value, dict) else value
        problem = next(filter(None, map(check_item, items)), "")
        return f"[]{problem}" if problem else ""

    return check

"""What the controller saves of a run of any kind: its header, and each host's snapshot with that host's variables."""

from typing import TypedDict, cast

from ...module_utils.contracts.snapshot import HostSnapshot
from ...module_utils.contracts.typed import Json
from .damage import damage


class _MoreHeader(TypedDict, total=False):
    kind: str  # "drift"; a validation lacks it


class Header(_MoreHeader):
    """run.json"""

    id: str
    started: str
    settings: Json  # the role's variables; `saved_settings` checks them
    hosts: list[str]
    inventory: list[str]
    limited: bool


class _MergedSlices(TypedDict, total=False):
    first_slice: float  # the time of the earliest
    unsliced: list[str]  # the inventory's hosts that none of them read


class DriftHeader(Header, _MergedSlices):
    time: float  # when it began, in seconds since 1970


class Expectation(TypedDict, total=False):
    """validate_expect"""

    type: str
    count: int
    driver: str
    mounts: list[str]
    memlock: int  # bytes, or -1 for no limit


class SiteCommand(TypedDict, total=False):
    """An entry of validate_site_checks."""

    name: str
    command: list[str]
    gpus: int | str  # or "all"
    options: list[str]
    minutes: int
    rc: int
    pattern: str
    fix: str


class WaiverEntry(TypedDict, total=False):
    check: str
    nodes: list[str]
    reason: str
    expires: str


_DriftClass = TypedDict("_DriftClass", {"class": str}, total=False)


class Snapshot(HostSnapshot, _DriftClass, total=False):  # pylint: disable=inherit-non-class
    """snapshots/HOST.json. One with an `error` has nothing of what the collector reads."""

    error: str
    detail: str
    fix: str
    via: str  # "slurm", if Slurm fetched it rather than ssh
    from_job: bool  # it was read inside a job
    # From the host's variables.
    address: str
    node: str
    expect: Expectation
    site_checks: list[SiteCommand]
    waivers: list[WaiverEntry]
    options: Json  # what role `configure` declares, as module slurm_gres takes it


def snapshot_damage(snapshot: object) -> str:
    if problem := damage(snapshot, Snapshot):
        return problem
    keys = cast(Snapshot, snapshot).keys()
    missing = [key for key in ("hostname", "hardware", "slurm") if key not in keys]
    return f"{missing[0]} is missing" if missing and "error" not in keys else ""


def damaged_snapshot(why: str) -> Snapshot:
    return {"error": "the saved snapshot is damaged", "detail": why, "fix": "Run again."}

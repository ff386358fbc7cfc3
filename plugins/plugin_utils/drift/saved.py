"""The files that a drift run is compared with. Each is an empty mapping where there is none."""

from typing import TypedDict

from ...module_utils.contracts.typed import Json

SavedSections = dict[str, dict[str, str]]  # the values of facts, by section and name


class PackedFacts(TypedDict, total=False):
    scheduler: SavedSections
    hosts: dict[str, SavedSections]  # by host list; a host has the facts of every list that names it


class Baseline(PackedFacts, total=False):
    """The site's baseline file, and its copy in drift-baseline.json."""

    cluster: str


class OpenFinding(TypedDict):
    """A finding that no run has yet seen to be resolved."""

    identity: list[str]  # its status, its key and its value; a finding with no key has its summary as the value
    check: str
    summary: str
    since: dict[str, str]  # the day on which each host first had it
    among: int  # how many hosts the run had that last saw it


class Memory(TypedDict, total=False):
    """What one run passes on to the next: it writes drift-memory.json, which the next copies to drift-earlier.json."""

    time: float
    cluster: str
    open: list[OpenFinding]
    loaded: PackedFacts  # what each host's daemon read when it started
    started: dict[str, int]  # when that was


class Declared(TypedDict, total=False):
    """drift-declared.json: the variables configure_accounting and configure_pbs, as the site wrote them."""

    accounting: Json
    pbs: Json

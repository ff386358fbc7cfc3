"""Whether and how a run's jobs can reach a node."""

from dataclasses import dataclass
from typing import Literal

from ...module_utils.contracts.job import SubmitTarget

Way = Literal[
    "free",
    "busy",  # other jobs run there, and ours wait for their turn
    "lent",  # it is drained, and the admin lets this run resume it inside a reservation
    "unavailable",  # because of the node's state
    "no_permission",  # this user has no safe way to it
]


@dataclass(frozen=True)
class Access:
    way: Way
    target: SubmitTarget | None = None  # only if jobs can reach the node
    why: str = ""  # only if they cannot
    fix: str = ""


@dataclass(frozen=True)
class SubmitSettings:
    """What the admin has said about where the run's jobs may go. An empty name leaves the choice to the run."""

    tag: str  # the name of the run's jobs and of its own reservation
    partition: str
    account: str
    qos: str
    reservation: str
    may_reserve: bool
    may_wake: bool
    lent: frozenset[str]  # the drained nodes that the run may resume

"""The temporary changes that a run can make to a cluster. Each is written to the journal before it is made."""

from typing import Dict, List, Optional

from .typed import Json, TypedDict

Attributes = Dict[str, Optional[str]]  # of a PBS object; None for one that is not set


class Change(TypedDict):
    kind: str  # which of the classes below it is; the schedulers' changes.py have the names
    what: str  # for the admin


class _MoreJobs(Change, total=False):
    stuck_nodes: List[str]  # a job that is ending there is not waited for; the journal does not have this


class Jobs(_MoreJobs):
    name: str


class Reservation(Change):
    name: str
    nodes: List[str]
    options: List[str]


class Loan(Change):
    """Drained nodes that are resumed inside a reservation."""

    name: str
    reasons: Dict[str, str]


class TemporaryAccounts(Change):
    cluster: str
    declaration: Json  # the arguments of module slurm_accounting


class PbsObject(Change):
    object: str
    name: str
    during: Attributes
    before: Optional[Attributes]


class ProvisionLimit(Change):
    before: Optional[str]


class NewHook(Change):
    name: str
    script: str
    attributes: Attributes


class OwnQueue(Change):
    queue: str
    patience: int  # seconds to wait for a node that is still provisioning


class StandInHook(NewHook, OwnQueue):
    nodes: List[str]
    tag: str


class HookSetAside(Change):
    name: str
    enabled: str


class TiedNodes(OwnQueue):
    before: Dict[str, Attributes]
    during: Attributes
    stand_in: str

"""What a scheduler says about the whole cluster. A run saves it as cluster.json."""

from typing import Any, Dict, List

from .results import DeadRun
from .runtime import Surroundings
from .typed import TypedDict

Objects = Dict[str, Dict[str, str]]  # the attributes of PBS's objects of one kind, by name


class ClusterState(TypedDict, total=False):
    scheduler: str  # Slurm's state lacks it
    host: str  # the submit host
    error: str  # why the scheduler could not be read
    user: str
    leftovers: List[DeadRun]
    surroundings: Surroundings  # only for `validate`


class AccountingState(TypedDict, total=False):
    entries: List[Any]  # the items of accounting.fields.Entries
    error: str


class SlurmState(ClusterState, total=False):
    """The texts are scontrol's."""

    groups: List[str]
    config: str
    nodes: str
    partitions: str
    reservations: str
    jobs_waiting: bool
    accounting: AccountingState


class PbsState(ClusterState, total=False):
    server: Objects
    node: Objects
    queue: Objects
    resource: Objects
    denied: str  # why the rest could not be read
    hook: Objects
    counted: List[str]  # the resources line of sched_config
    digests: Dict[str, str]  # of each hook file
    scripts: List[str]  # the hooks that have one
    cgroups: str  # the configuration of hook pbs_cgroups
    meanings: Objects  # a digest of each hook's script and configuration, without their comments and layout
    content: Objects  # their text, if it was asked for

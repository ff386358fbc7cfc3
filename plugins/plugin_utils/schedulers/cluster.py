"""The one interface to a scheduler. A planner or a check that is for both schedulers uses nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from ...module_utils.base import durations
from ...module_utils.contracts.changes import Change
from ...module_utils.contracts.cluster_state import ClusterState
from ...module_utils.contracts.job import Job, SubmitTarget
from ...module_utils.contracts.results import JobResult
from ...module_utils.contracts.runtime import Surroundings
from ..core.damage import damage
from ..core.finding import Finding
from ..core.saved import Snapshot
from .access import Access, SubmitSettings
from .node import Node, node_among
from .observation import Observation

A_DAY = 1440  # minutes


class Features(NamedTuple):
    """What a scheduler can do, where a suite must allow for one that cannot."""

    step_resources: bool  # a step can have several tasks, or a part of the job's GPUs
    held_and_batch_jobs: bool  # the job modes HELD and BATCH
    gpu_types: bool
    node_files: bool  # each node has files of its own that declare its GPUs
    qos: bool
    draining: bool  # a run can drain nodes, and borrow drained ones
    provisioning: bool
    mpi_plugins: bool  # it starts the ranks of an MPI job itself
    gpu_only_partitions: bool  # sites commonly refuse a job that asks for no GPU


class Wording(NamedTuple):
    """The scheduler's own words, for findings that any scheduler can have. A fix may hold finding.NODES."""

    partition: str
    gpu_settings: str  # where a node's GPUs are declared
    read_node_log: str
    no_gpu_node: str
    remake_device_file: str
    check_device_files: str
    check_gpu_variable: str  # with {} for the variable's name
    check_gpu_sharing: str
    check_request: str
    satisfy_site_rules: str
    get_past_queue: str
    spool_setting: str
    raise_limit: str  # with {0} for its name, such as MEMLOCK
    declare_memory: str
    confine_memory: str
    confine_cpus: str
    track_processes: str


class Leak(NamedTuple):
    """Why a job can open GPUs that are not its own."""

    cause: str  # nothing if it is not known
    evidence: list[str]
    fix: str

    def explaining(self, summary: str) -> str:
        return f"{summary}: {self.cause}" if self.cause else summary


class Allowance(NamedTuple):
    """The most that the user's own limits let a job have."""

    amount: int
    limit: str  # as the admin knows it


class Cluster(ABC):
    """The running cluster, as the submit host saw it.

    A method that is not abstract gives the answer of a scheduler that has no such thing.
    """

    scheduler: ClassVar[str]
    module: ClassVar[str]  # the internal module that talks to it
    features: ClassVar[Features]
    wording: ClassVar[Wording]

    name: str  # empty if the scheduler could not be read
    release: str
    nodes: Mapping[str, Node]

    def __init__(self, state: ClusterState) -> None:
        self.error = state.get("error", "")
        self.submit_host = state.get("host", "")
        self.user = state.get("user", "")
        self.leftovers = state.get("leftovers", [])
        surroundings = state.get("surroundings")
        self.surroundings = None if damage(surroundings, Surroundings) else surroundings  # of the submit host

    @staticmethod
    def module_options(slurm_bin: str) -> dict[str, str]:
        return {}

    # Nodes and partitions

    @property
    @abstractmethod
    def members(self) -> dict[str, set[str]]:
        """The nodes of each partition."""

    @property
    def reservation_names(self) -> set[str]:
        return set()

    def node_on(self, host: str, snapshot: Snapshot) -> str:
        """Which node an inventory host is, if any."""
        return node_among(self._by_alias, host, snapshot)

    @cached_property
    def _by_alias(self) -> dict[str, str]:
        ranked = [(rank, alias, name) for name, node in self.nodes.items() for rank, alias in enumerate(node.aliases)]
        by_alias = {alias: name for __, alias, name in sorted(ranked, key=lambda entry: entry[0])}
        return by_alias | {name: name for name in self.nodes}

    @property
    def has_accounting(self) -> bool:
        """Whether it has an accounting database that answered."""
        return False

    @property
    def records_jobs(self) -> bool:
        """Whether that database is meant to have each job."""
        return False

    @property
    def nodes_know_only_the_job_user(self) -> bool:
        """Whether the scheduler tells a node who a job's user is, in place of a name service."""
        return False

    @property
    def scratch_folders(self) -> list[str]:
        return ["/tmp"]

    # Planning

    @abstractmethod
    def access(self, node: Node, settings: SubmitSettings) -> Access: ...

    @abstractmethod
    def fit(self, job: Job, position: int) -> Job:
        """Add what this scheduler must be told beside the request. `position` counts the jobs of the plan."""

    @abstractmethod
    def time_limit(self, partition: str) -> str:
        """As the scheduler shows it."""

    def max_minutes(self, partition: str) -> int:
        """Up to a day."""
        seconds = durations.clock_seconds(self.time_limit(partition))
        return A_DAY if seconds is None else min(max(1, seconds // durations.MINUTE), A_DAY)

    def longest_job(self, nodes: Sequence[Node], target: SubmitTarget) -> int:
        """The most minutes that a job can ask for and still start."""
        return self.max_minutes(target.partition)

    def jobs_at_once(self, target: SubmitTarget) -> Allowance | None:
        """The user's tightest limit on the number of jobs that run or wait."""
        return None

    @abstractmethod
    def schedules_memory(self, target: SubmitTarget) -> bool:
        """Whether jobs are given a part of a node's memory, which others then cannot have."""

    @property
    def takes_gpu_totals(self) -> bool:
        """Whether a job can ask for a number of GPUs, wherever they are."""
        return True

    def whole_nodes(self, partition: str) -> bool:
        """Whether every job there is given all of its nodes."""
        return False

    def max_nodes(self, partition: str) -> int | None:
        return None

    def allowance(self, node: Node, target: SubmitTarget, tres: str, per_node: bool, per_job: bool) -> Allowance | None:
        """The user's tightest limit on a resource such as gres/gpu. Those on one node or one job count if asked for."""
        return None

    def memory_share(self, node: Node, target: SubmitTarget, jobs: int, most_mb: int) -> int:
        """The megabytes to ask for so that this many jobs fit on the node together. 0 if the default will do."""
        return 0

    def default_memory_is_too_much(self, node: Node, target: SubmitTarget) -> bool:
        """Whether a job for all of the node's CPUs would by default ask for more memory than there is."""
        return False

    def reservations_for(self, jobs: Sequence[Job], settings: SubmitSettings, minutes: int) -> list[Change]:
        """The changes that make the reservations which the jobs' targets name."""
        return []

    # Judging

    @abstractmethod
    def observation(self, result: JobResult) -> Observation[Any]: ...

    @abstractmethod
    def leak(self, node: Node) -> Leak:
        """Why jobs on the node might open other GPUs than their own, as far as its settings show it."""

    @abstractmethod
    def blames_script(self, reason: str, set_by: str | None) -> bool:
        """Whether a node was taken out because a prolog, an epilog or a hook failed, or a job could not end."""

    def refused_registration(self, node: Node) -> Finding | None:
        """A failure, if the scheduler itself took the node out for what it reported."""
        return None

    def wrong_daemon_user(self, node: Node) -> Finding | None:
        """A failure, if the node takes the scheduler's own user for somebody else."""
        return None

    def without_partition(self, node: Node) -> Finding | None:
        """A failure, if no job of anybody's can reach the node."""
        return None

    @property
    def prologs(self) -> list[str]:
        """The settings that name a program to run before each job."""
        return []

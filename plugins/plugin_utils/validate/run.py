"""Everything known about one run so far. Planners and checks take this, and nothing else."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, cast

from ...module_utils.base.errors import UsageError, unexpected
from ...module_utils.base.hostlist import expand, fold
from ...module_utils.contracts.job import TAG, SubmitTarget
from ...module_utils.contracts.provisioning import CaseResult
from ...module_utils.contracts.results import GRANTED, LOST, REJECTED, WAITING, JobResult, Lingering
from ...module_utils.contracts.typed import Json
from ...module_utils.node import hardware
from ...module_utils.node.measurements import host as host_measurement
from ...module_utils.slurm_files.gres import Files
from ..core import saved
from ..core.convert import saved_settings
from ..core.damage import damage
from ..core.host_variables import Holders, holders_of_entries
from ..core.saved import Header, SiteCommand, Snapshot
from ..core.waivers import Waiver, waivers_of_hosts
from ..schedulers.access import Access, SubmitSettings, Way
from ..schedulers.choice import cluster_from
from ..schedulers.node import Node, runs
from ..schedulers.observation import Observation, measurement_name
from ..schedulers.pbs.cluster import PbsCluster
from ..schedulers.slurm.cluster import SlurmCluster
from ..slurm_files.configuration import Configuration
from ..slurm_files.parsed import files_of, parsed_files
from . import older_runs
from .job_kind import Expect, JobKind
from .observations import Observations
from .settings import Settings


def _sound(snapshot: Snapshot) -> Snapshot:
    """The snapshot, or an error in its place if it is damaged. Every check needs its cards and its files."""
    problem = saved.snapshot_damage(snapshot)
    if not problem and "error" not in snapshot:
        try:
            hardware.gpus(snapshot["hardware"])
            parsed_files(snapshot)
        except Exception as error:
            problem = unexpected(error)
    return saved.damaged_snapshot(problem) if problem else snapshot


def _observations(content: Json) -> Observations:
    try:
        content = older_runs.upgraded(content)
        problem = damage(content, Observations)
    except (LookupError, TypeError, AttributeError) as error:
        problem = unexpected(error)
    if problem:
        raise UsageError(f"The run's observations.json is damaged: {problem}.")
    return cast(Observations, content)


class Run:
    def __init__(self, header: Header, snapshots: dict[str, Snapshot], cluster_state: Json, observed: Json) -> None:
        """It takes the run's files as they were read. What is damaged in them never counts as proof."""
        self.header = header
        self.settings = saved_settings(Settings, header["settings"])
        self.tag = TAG + header["id"]
        self.snapshots = {host: _sound(snapshot) for host, snapshot in snapshots.items()}
        self.cluster = cluster_from(cluster_state)
        self.observed = _observations(observed)
        self.damaged_jobs: list[str] = []  # what is wrong with each
        self.jobs = [job for job in map(self._observation, self.observed.get("jobs", ())) if job]
        self.cases: list[CaseResult] = [case for case in self.observed.get("cases", ()) if not damage(case, CaseResult)]
        self.plan = self.observed["plan"] if "plan" in self.observed else older_runs.plan_from(self.jobs)
        self.node_on = {host: self.cluster.node_on(host, snapshot) for host, snapshot in self.snapshots.items()}
        self._attach_snapshots()
        self._attach_expectations()

    def _observation(self, content: Json) -> Observation[Any] | None:
        try:
            result = older_runs.upgraded_job(content)
            problem = damage(result, JobResult)
            if not problem:
                job = self.cluster.observation(cast(JobResult, result))
                strangers = {*job.nodes, *job.placements} - self.cluster.nodes.keys()
                if job.nodes and not strangers and job.outcome in (GRANTED, WAITING, REJECTED, LOST):
                    return job
                problem = "its nodes or its outcome are unknown"
        except Exception as error:
            problem = unexpected(error)
        self.damaged_jobs.append(problem)
        return None

    def _attach_snapshots(self) -> None:
        """One that Ansible took counts for more than one from inside a job, which may not open every GPU."""
        nodes = self.cluster.nodes
        tasks = [task for job in self.jobs for step in job.steps.values() for task in step["tasks"]]
        for task in tasks:
            snapshot = task.get("measured", {}).get(measurement_name(host_measurement.snapshot))
            if snapshot and task["node"] in nodes and "error" not in _sound(snapshot):
                nodes[task["node"]].snapshot = snapshot | {"from_job": True}
        for host, name in self.node_on.items():
            if name and "error" not in self.snapshots[host]:
                nodes[name].snapshot = self.snapshots[host]

    def _attach_expectations(self) -> None:
        """What every host expects is meant for all GPU nodes, in the inventory or not. The rest is a host's own."""
        expected = [snapshot.get("expect", {}) for snapshot in self.snapshots.values()]
        if expected and all(one == expected[0] for one in expected):
            for node in self.cluster.nodes.values():
                if expected[0] and (node.gpus or node.cards):
                    node.expect = expected[0]
            return
        for host, name in self.node_on.items():
            if name:
                self.cluster.nodes[name].expect = self.snapshots[host].get("expect", {})

    def check_settings(self) -> None:
        """Refuse what this cluster does not have, rather than quietly test something else."""
        settings, cluster = self.settings, self.cluster
        for variable, names, known in (
            ("validate_nodes", settings.nodes, cluster.nodes),
            ("validate_drained", settings.drained, cluster.nodes),
            ("validate_provision_nodes", settings.provision_nodes, cluster.nodes),
            ("validate_partition", [settings.partition], cluster.members),
            ("validate_reservation", [settings.reservation], cluster.reservation_names),
        ):
            if unknown := [name for name in names if name and name not in known]:
                raise UsageError(f"{variable} names {fold(unknown)}, which cluster {cluster.name} does not have.")
        for variable, value, is_supported in (
            ("validate_drained", settings.drained, cluster.features.draining),
            ("validate_drain_failed", settings.drain_failed, cluster.features.draining),
            ("validate_qos", settings.qos, cluster.features.qos),
        ):
            if value and not is_supported:
                raise UsageError(f"{variable} cannot be used with {cluster.scheduler}.")

    @property
    def slurm(self) -> SlurmCluster:
        """The cluster, for a planner or a check that is only for Slurm."""
        if not isinstance(self.cluster, SlurmCluster):
            raise AssertionError("this is only for Slurm; give the check or the planner on=SLURM")
        return self.cluster

    @property
    def pbs(self) -> PbsCluster:
        """The cluster, for a planner or a check that is only for PBS."""
        if not isinstance(self.cluster, PbsCluster):
            raise AssertionError("this is only for PBS; give the check or the planner on=PBS")
        return self.cluster

    @cached_property
    def taken_out(self) -> dict[str, str]:
        """The reason of each node that was drained or down when the jobs had ended."""
        return {pair[0]: pair[1] for pair in self.observed.get("taken_out", ())}

    @cached_property
    def taken_out_by(self) -> dict[str, str]:
        """Who set each of those reasons."""
        return {pair[0]: pair[1] for pair in self.observed.get("taken_out_by", ())}

    @cached_property
    def _snapshots_by_name(self) -> dict[str, Snapshot]:
        """By the name that findings use for the host."""
        return {self.node_on[host] or host: snapshot for host, snapshot in self.snapshots.items()}

    @cached_property
    def waivers(self) -> list[Waiver]:
        # A snapshot of version 0.2.0 has no waivers or site checks of its own, and takes the run's.
        hosts = self._snapshots_by_name.items()
        return waivers_of_hosts({name: own.get("waivers", self.settings.waivers) for name, own in hosts})

    @cached_property
    def site_checks(self) -> list[tuple[SiteCommand, Holders]]:
        hosts = self._snapshots_by_name.items()
        return holders_of_entries({name: own.get("site_checks", self.settings.site_checks) for name, own in hosts})

    @property
    def opens_gpus(self) -> bool:
        return self.settings.level != "read-only" and "gpu" in self.settings.suites

    @property
    def finished(self) -> bool:
        """Whether the run got to the end of its plan. Version 0.2.0 showed that by saving the plan's size."""
        return self.settings.level == "read-only" or self.observed.get("finished", "planned" in self.observed)

    @cached_property
    def results(self) -> dict[str, list[Observation[Any]]]:
        """By the number of the planned job."""
        found: dict[str, list[Observation[Any]]] = {}
        for job in self.jobs:
            found.setdefault(job.number, []).append(job)
        return found

    @property
    def was_ended(self) -> bool:
        """Something that is no one node's fault kept the jobs from going on."""
        return any(problem["ended_run"] for problem in self.observed.get("problems", ()))

    @property
    def cut_short(self) -> bool:
        return self.was_ended or not self.finished

    @cached_property
    def _ran_tasks(self) -> set[str]:
        return {task["node"] for job in self.jobs for step in job.steps.values() for task in step["tasks"]}

    @cached_property
    def tasks_died(self) -> dict[str, str]:
        """The nodes on which each task exited before the probe could run, each with what the scheduler said."""
        return {
            job.nodes[0]: f"job {job.id}: {error}"
            for job in reversed(self.jobs)
            if len(job.nodes) == 1 and job.nodes[0] not in self._ran_tasks and (error := job.error_at_start)
        }

    @cached_property
    def stuck(self) -> dict[str, Lingering]:
        """The nodes on which nothing ran, each with a job that could not start there and then did not end."""
        stalled = (job for job in self.observed.get("lingering", ()) if job.get("stalled"))
        return {node: job for job in stalled for node in expand(job["nodes"]) if node not in self._ran_tasks}

    @cached_property
    def out_of_service(self) -> set[str]:
        """The nodes that took no more jobs from some time in the run on."""
        return {*self.taken_out, *self.stuck, *self.tasks_died}

    @cached_property
    def covered(self) -> list[Node]:
        """What coverage counts. Provisioning is not only for GPU nodes."""
        provisions = self.cluster.features.provisioning and "provisioning" in self.settings.suites
        return self.scope if provisions and not self.nodes else self.nodes

    @cached_property
    def scope(self) -> list[Node]:
        """Every node that this run answers for, with or without GPUs."""
        chosen = set(self.cluster.nodes)
        in_play = set(filter(None, self.node_on.values()))
        # An inventory need not list the nodes. But when it does and the play leaves some out, that is meant.
        left_out = set(self.header["inventory"]) - set(self.snapshots)
        if self.header["limited"] or (in_play and left_out):
            chosen &= in_play
        if self.settings.nodes:
            chosen &= set(self.settings.nodes)
        if self.settings.partition:
            chosen &= self.cluster.members.get(self.settings.partition, set())
        return [node for name, node in self.cluster.nodes.items() if name in chosen]

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes in scope that have GPUs according to anybody."""
        return [
            node for node in self.scope if node.gpus or node.cards or node.gpus_declared or node.expect.get("count")
        ]

    @cached_property
    def configurations(self) -> list[Configuration]:
        """Each distinct set of Slurm files, among the nodes in scope and the hosts that are not nodes."""
        found: dict[Files, Configuration] = {}

        def add_holder(files: Files, holder: str) -> Configuration:
            one = found.setdefault(files, Configuration(files, self.slurm.version))
            one.holders.append(holder)
            return one

        for node in self.scope:
            if node.files:
                add_holder(node.files, node.name).nodes.append(node.name)
        unread = [node.name for node in self.scope if not node.files and node.in_cloud]
        for host, snapshot in self.snapshots.items():
            if not self.node_on[host] and (files := files_of(snapshot)) and self.cluster.name:
                # The controller reads gres.conf on behalf of cloud nodes.
                add_holder(files, host).nodes += unread if runs(snapshot, "slurmctld") else []
        return list(found.values())

    @cached_property
    def access(self) -> dict[str, Access]:
        return {node.name: self.access_to(node) for node in self.covered}

    @cached_property
    def submit_settings(self) -> SubmitSettings:
        settings = self.settings
        return SubmitSettings(
            tag=self.tag,
            partition=settings.partition,
            account=settings.account,
            qos=settings.qos,
            reservation=settings.reservation,
            may_reserve=settings.level == "changes" and settings.reserve,
            may_wake=settings.wake,
            lent=frozenset(settings.drained),
        )

    def access_to(self, node: Node) -> Access:
        return self.cluster.access(node, self.submit_settings)

    def reached(self, *ways: Way) -> list[Node]:
        return [node for node in self.nodes if node.gpus and self.access[node.name].way in ways]

    @property
    def reachable(self) -> list[Node]:
        """The GPU nodes that can be given jobs."""
        return self.reached("free", "lent", "busy")

    def target(self, node: Node) -> SubmitTarget:
        target = self.access[node.name].target
        if not target:
            raise AssertionError("jobs cannot reach the node; plan only for run.reachable")
        return target

    def gives_whole_nodes(self, node: Node) -> bool:
        target = self.access[node.name].target
        return bool(target and self.cluster.whole_nodes(target.partition))

    def classes(self, nodes: Iterable[Node], more: Callable[[Node], Hashable] = lambda _: None) -> list[list[Node]]:
        """Group nodes that can stand in for one another."""
        found: dict[object, list[Node]] = {}
        for node in nodes:
            target = self.target(node)
            found.setdefault((node.shape, target.partition, target.account, target.qos, more(node)), []).append(node)
        return list(found.values())

    def ran(self, *kinds: JobKind[Expect]) -> list[Observation[Expect]]:
        """The jobs of these kinds, whatever became of them."""
        return _of_kinds(self.jobs, kinds)

    @cached_property
    def _by_node(self) -> dict[str, list[Observation[Any]]]:
        found: dict[str, list[Observation[Any]]] = {}
        for job in self.jobs:
            for name in job.placements.keys() & job.nodes:
                found.setdefault(name, []).append(job)
        return found

    def ran_on(self, node: Node, *kinds: JobKind[Expect]) -> list[Observation[Expect]]:
        """The jobs of these kinds that were granted on this node."""
        return _of_kinds(self._by_node.get(node.name, []), kinds)


def _of_kinds(jobs: list[Observation[Any]], kinds: tuple[JobKind[Expect], ...]) -> list[Observation[Expect]]:
    return [job for job in jobs if any(kind.covers(job.suite, job.name) for kind in kinds)]


def holding(holders: Holders, nodes: Iterable[Node]) -> list[Node]:
    """The nodes whose hosts have a site check."""
    return [node for node in nodes if holders is None or node.name in holders]

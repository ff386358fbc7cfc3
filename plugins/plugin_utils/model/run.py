"""Everything known about one run so far. Planners and checks take this, and nothing else."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import cache, cached_property

from ...module_utils.accounting.fields import lineage
from ...module_utils.command import Json
from ...module_utils.hostlist import expand, fold
from ...module_utils.job import ALL_JOBS, GRANTED, LOST, REJECTED, WAITING
from ...module_utils.node import hardware
from ...module_utils.slurm.gres import Files
from .. import saved
from ..config.configuration import Configuration
from ..config.held import files_of, held_by
from ..convert import UsageError, saved_settings
from ..host_variables import Holders, holders_of_entries
from ..settings import Settings
from ..waivers import Waiver, waivers_of_hosts
from . import lanes
from .access import Access, Way, access
from .accounting import TAG, Limit, limits_of
from .lanes import Lane
from .node import Node, runs
from .observation import Observation
from .pbs import PbsCluster, cluster_from
from .saved_plan import plan_of


def _sound(snapshot: Json) -> Json:
    """The snapshot, or an error in its place if it is damaged. Every check needs its cards and its files."""
    damage = saved.snapshot_damage(snapshot)
    if not damage and "error" not in snapshot:
        try:
            hardware.gpus(snapshot["hardware"])
            held_by(snapshot)
        except Exception as error:
            damage = saved.unexpected(error)
    return saved.damaged_snapshot(damage) if damage else snapshot


class Run:
    def __init__(self, header: Json, snapshots: dict[str, Json], view: Json, observed: Json) -> None:
        self.header = header
        self.settings = saved_settings(Settings, header["settings"])
        self.tag = TAG + header["id"]
        self.snapshots = {host: _sound(snapshot) for host, snapshot in snapshots.items()}
        self.cluster = cluster_from(view)
        if damage := saved.damage(observed, saved.Observations):
            raise UsageError(f"The run's observations.json is damaged: {damage}.")
        self.observed = observed
        self.damaged_jobs: list[str] = []  # what is wrong with each
        self.jobs = [job for job in map(self._observation, observed.get("jobs", ())) if job]
        self.cases = [case for case in observed.get("cases", ()) if not saved.damage(case, saved.CaseResult)]
        self.plan = plan_of(observed, self.jobs)
        self.node_on = {host: self.cluster.node_on(host, snapshot) for host, snapshot in self.snapshots.items()}
        self._lane = cache(lambda partitions: lanes.choose(self.cluster, self.settings, partitions))
        self._attach_snapshots()

    def _observation(self, result: Json) -> Observation | None:
        try:
            damage = saved.damage(result, saved.JobResult)
            if not damage:
                job = Observation(**result)
                strangers = {*job.nodes, *job.placements} - self.cluster.nodes.keys()
                if job.nodes and not strangers and job.outcome in (GRANTED, WAITING, REJECTED, LOST):
                    return job
                damage = "its nodes or its outcome are unknown"
        except Exception as error:
            damage = saved.unexpected(error)
        self.damaged_jobs.append(damage)
        return None

    def _attach_snapshots(self) -> None:
        nodes = self.cluster.nodes
        for task in (task for job in self.jobs for step in job.steps.values() for task in step["tasks"]):
            if "snapshot" in task and task["node"] in nodes and "error" not in _sound(task["snapshot"]):
                nodes[task["node"]].snapshot = {**task["snapshot"], "from_job": True}
        for host, name in self.node_on.items():
            if name and "error" not in self.snapshots[host]:
                nodes[name].snapshot = self.snapshots[host]
        # What every host expects is meant for the GPU nodes, in the inventory or not. Anything else is a host's own.
        expected = [snapshot.get("expect", {}) for snapshot in self.snapshots.values()]
        common = expected[0] if expected and all(one == expected[0] for one in expected) else None
        for node in nodes.values():
            node.expect = common if common and (node.gpus or node.cards) else {}
        for host, name in self.node_on.items():
            if name and common is None:
                nodes[name].expect = self.snapshots[host].get("expect", {})

    def check_names(self) -> None:
        """Refuse names that this cluster does not have, rather than quietly test something else."""
        settings, cluster = self.settings, self.cluster
        for variable, names, known in (
            ("validate_nodes", settings.nodes, cluster.nodes),
            ("validate_drained", settings.drained, cluster.nodes),
            ("validate_provision_nodes", settings.provision_nodes, cluster.nodes),
            ("validate_partition", [settings.partition], cluster.partitions),
            ("validate_reservation", [settings.reservation], cluster.reservations),
        ):
            if unknown := [name for name in names if name and name not in known]:
                raise UsageError(f"{variable} names {fold(unknown)}, which cluster {cluster.name} does not have.")

        if isinstance(cluster, PbsCluster) and (
            settings.drained or settings.drain_failed or settings.account or settings.qos
        ):
            raise UsageError(
                "validate_drained, validate_drain_failed, validate_account and validate_qos are for Slurm."
            )

    @property
    def pbs(self) -> PbsCluster:
        assert isinstance(self.cluster, PbsCluster)
        return self.cluster

    @cached_property
    def taken_out(self) -> dict[str, str]:
        """The reason of each node that was drained or down when the jobs had ended."""
        return dict(self.observed.get("taken_out", ()))

    @cached_property
    def taken_out_by(self) -> dict[str, str]:
        """Who set each of those reasons."""
        return dict(self.observed.get("taken_out_by", ()))

    def _entries_of_hosts(self, setting: str) -> dict[str, list[Json]]:
        """By the name that findings use. A snapshot of version 0.2.0 has no entries of its own, and takes the run's."""
        return {
            self.node_on[host] or host: snapshot.get(setting, getattr(self.settings, setting))
            for host, snapshot in self.snapshots.items()
        }

    @cached_property
    def waivers(self) -> list[Waiver]:
        return waivers_of_hosts(self._entries_of_hosts("waivers"))

    @cached_property
    def site_checks(self) -> list[tuple[Json, Holders]]:
        return holders_of_entries(self._entries_of_hosts("site_checks"))

    @property
    def opens_gpus(self) -> bool:
        return self.settings.level != "read-only" and "gpu" in self.settings.suites

    @property
    def finished(self) -> bool:
        """Whether the run got to the end of its plan. Version 0.2.0 showed that by saving the plan's size."""
        return self.settings.level == "read-only" or self.observed.get("finished", "planned" in self.observed)

    @cached_property
    def results(self) -> dict[str, list[Observation]]:
        """By the number of the planned job."""
        found: dict[str, list[Observation]] = {}
        for job in self.jobs:
            found.setdefault(job.number, []).append(job)
        return found

    @property
    def cut_short(self) -> bool:
        """Something that is no one node's fault kept the jobs from finishing."""
        if not self.finished:
            return True
        return any(problem["what"] == ALL_JOBS for problem in self.observed.get("problems", ()))

    @cached_property
    def stuck(self) -> dict[str, Json]:
        """The nodes on which nothing ran, each with a job that could not start there and then did not end."""
        ran = {task["node"] for job in self.jobs for step in job.steps.values() for task in step["tasks"]}
        stalled = (job for job in self.observed.get("lingering", ()) if job.get("stalled"))
        return {node: job for job in stalled for node in expand(job["nodes"]) if node not in ran}

    @cached_property
    def covered(self) -> list[Node]:
        """What coverage counts. Provisioning is not only for GPU nodes."""
        provisions = isinstance(self.cluster, PbsCluster) and "provisioning" in self.settings.suites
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

        def held(files: Files, holder: str) -> Configuration:
            one = found.setdefault(files, Configuration(files, self.cluster.version))
            one.holders.append(holder)
            return one

        for node in self.scope:
            if node.files:
                held(node.files, node.name).nodes.append(node.name)
        unread = [node.name for node in self.scope if not node.files and "CLOUD" in node.states]
        for host, snapshot in self.snapshots.items():
            if not self.node_on[host] and (files := files_of(snapshot)) and self.cluster.name:
                # The controller reads gres.conf on behalf of cloud nodes.
                held(files, host).nodes += unread if runs(snapshot, "slurmctld") else []
        return list(found.values())

    @cached_property
    def access(self) -> dict[str, Access]:
        return {node.name: self.access_to(node) for node in self.covered}

    def access_to(self, node: Node) -> Access:
        if isinstance(self.cluster, PbsCluster):
            return self.cluster.access(self.settings, node)
        return access(self.cluster, self.settings, node, self._lane(node.partitions), self.tag)

    def reached(self, *ways: Way) -> list[Node]:
        return [node for node in self.nodes if node.gpus and self.access[node.name].way in ways]

    def lane(self, node: Node) -> Lane:
        lane = self.access[node.name].lane
        assert lane
        return lane

    def gives_whole_nodes(self, node: Node) -> bool:
        lane = self.access[node.name].lane
        return bool(lane and self.cluster.whole_nodes(lane.partition))

    def classes(self, nodes: Iterable[Node], more: Callable[[Node], Hashable] = lambda _: None) -> list[list[Node]]:
        """Group nodes that can stand in for one another."""
        found: dict[object, list[Node]] = {}
        for node in nodes:
            lane = self.lane(node)
            found.setdefault((node.shape, lane.partition, lane.account, lane.qos, more(node)), []).append(node)
        return list(found.values())

    def limits(self, lane: Lane) -> list[Limit]:
        """The GPU limits that the database sets on our jobs in this lane."""
        accounting = self.cluster.accounting
        association = accounting.association(self.cluster.user, lane.account, lane.partition)
        return accounting.binding(association, lane.qos, self.cluster.partitions[lane.partition].get("QoS", ""))

    def jobs_at_once(self, lane: Lane) -> int | None:
        """The tightest limit on the number of our running jobs."""
        accounting = self.cluster.accounting
        association = accounting.association(self.cluster.user, lane.account, lane.partition)
        qos = (lane.qos, self.cluster.partitions[lane.partition].get("QoS", "").lower())
        holders = (
            [*lineage(accounting.state, association), *(("qos", name) for name in qos)]
            if association in accounting.state
            else []
        )
        limits = (limit for key in holders for limit in limits_of(key, accounting.state.get(key, {})))
        counts = [limit.value for limit in limits if re.fullmatch(r"(grp|max)_jobs(_per_\w+)?", limit.option)]
        return min(counts, default=None) if self.cluster.enforces_limits else None

    def ran(self, suite: str, *names: str) -> list[Observation]:
        return [job for job in self.jobs if job.suite == suite and (job.name in names or not names)]

    @cached_property
    def _by_node(self) -> dict[str, list[Observation]]:
        found: dict[str, list[Observation]] = {}
        for job in self.jobs:
            for name in job.placements.keys() & job.nodes:
                found.setdefault(name, []).append(job)
        return found

    def ran_on(self, node: Node, suite: str, *names: str) -> list[Observation]:
        """The jobs that were granted on this node."""
        return [
            job for job in self._by_node.get(node.name, ()) if job.suite == suite and (job.name in names or not names)
        ]


def holding(holders: Holders, nodes: Iterable[Node]) -> list[Node]:
    """The nodes whose hosts have a site check."""
    return [node for node in nodes if holders is None or node.name in holders]

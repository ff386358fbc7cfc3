"""Whether a reload is safe. It reaches every daemon, also outside the play, and resets the controller."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm_files.gres import Files
from ..schedulers.node import runs
from ..schedulers.slurm.cluster import SlurmCluster
from ..slurm_files import named_paths
from ..slurm_files.parsed import files_of
from . import live_state, unloaded
from .change import Change, files_on, refuse
from .plan import Plan
from .unloaded import Reader, loaded_at

UNREAD = "reload.unread"
MAX_SHOWN = 20
# Where a host's value of these is not the controller's, it is cut off, registers wrongly, or cannot start jobs.
_MUST_AGREE = re.compile(
    r"(Auth|Cred|Cert|TLS|Hash|Topology|Communication|Switch|AcctGather|Control|Backup|Launch)\w+|ClusterName|GresTypes"
    r"|Slurmctld(Host|Addr|Port|Parameters)|Slurmd(Port|User|Timeout|Parameters)|SlurmUser|SelectType|RoutePlugin"
    r"|TreeWidth|MessageTimeout|MaxNodeCount|NodeFeaturesPlugins|PrologFlags|ProctrackType|JobAcctGatherType"
    r"|JobContainerType|NamespaceType"
)
_NO_SLURMD = {"NOT_RESPONDING", "POWERED_DOWN", "POWERING_DOWN", "FUTURE", "UNKNOWN"}


def _shares_files(plan: Plan, cluster: SlurmCluster) -> bool:
    """Whether a node that cannot be read may be taken to have the very files that the play has."""
    served = "enable_configless" in cluster.words("SlurmctldParameters")
    return served or any(snapshot["slurm"]["networked"] for snapshot in plan.hosts.values())


def hosts_to_read(plan: Plan, cluster: SlurmCluster, left_out: list[str]) -> list[str]:
    """Of the inventory's hosts that the play leaves out, those whose files the reload would put in use."""
    wanted = []
    for host in left_out:
        node = cluster.node_on(host, {})
        if (
            not node
            or not cluster.nodes[node].states & _NO_SLURMD
            or (not plan.controllers and node == cluster.config.get("SlurmctldHost[0]", "").partition("(")[0])
        ):
            wanted.append(host)
    return wanted


def controller_host(in_play: dict[str, Json], others: dict[str, Json]) -> str:
    """Of several, every run chooses the same, so that each sees the journal of the others."""
    snapshots = others | in_play
    found = [host for host, snapshot in snapshots.items() if runs(snapshot, "slurmctld")]
    if not found:
        raise ClusterError(
            "Nothing was written: to see what a reload would change takes the host that runs slurmctld. "
            "Add it to the inventory."
        )
    return min(found, key=lambda host: snapshots[host]["hostname"])


@dataclass
class Reload:
    plan: Plan
    others: dict[str, Json]  # the snapshots of `hosts_to_read`
    cluster: SlurmCluster  # as seen from the controller's host
    host: str  # the controller's

    def __post_init__(self) -> None:
        self._unchanged: dict[Files, Change] = {}

    @cached_property
    def controller(self) -> Reader:
        snapshot = self.plan.hosts.get(self.host) or self.others[self.host]
        change = self.plan.changes.get(self.host) or self._no_change(self.host)
        started = loaded_at(snapshot, "slurmctld", self.cluster.config.get("BOOT_TIME", ""))
        return Reader(self.host, snapshot, change, started, set(), self.host in self.plan.hosts)

    def _no_change(self, host: str) -> Change:
        return self._unchanged.setdefault(files_on(host, self.others[host]), Change(self.others[host], {}))

    @cached_property
    def nodes(self) -> list[Reader]:
        """Those whose files are known, and whose slurmd runs."""
        found = [self.plan.reader(name, self.cluster) for name in self.plan.nodes]
        for host, snapshot in self.others.items():
            name = self.cluster.node_on(host, snapshot)
            if name and name not in self.plan.nodes and files_of(snapshot) and not snapshot["slurm"]["configless"]:
                started = loaded_at(snapshot, "slurmd", self.cluster.nodes[name].record.get("SlurmdStartTime", ""))
                found.append(Reader(name, snapshot, self._no_change(host), started, set(), in_play=False))
        return [reader for reader in found if not self.cluster.nodes[reader.name].states & _NO_SLURMD]

    @cached_property
    def left_out(self) -> list[str]:
        """The nodes that are not in the play."""
        return [name for name in self.cluster.nodes if name not in self.plan.nodes]

    @property
    def with_old_files(self) -> list[str]:
        """The hosts outside the play that keep a slurm.conf of their own."""
        read = {
            self.cluster.node_on(host, one) or host: one["slurm"] for host, one in self.others.items() if files_of(one)
        }
        found = [name for name, slurm in read.items() if not slurm["configless"] and not slurm["networked"]]
        if not _shares_files(self.plan, self.cluster):
            found += [name for name in self.left_out if name not in read]
        return found

    @property
    def declared(self) -> set[str]:
        return self.controller.change.declared("slurm.conf")

    def request_for(self, host: str) -> Json:
        """What module _files needs to try and write the host's part of the change."""
        node, change = self._node_on.get(host, ""), self.plan.changes.get(host)
        if not change or not change.texts:
            change = Change(self.plan.hosts[host], {})
        return change.request(node, named=self._named_on(host, node))

    def _named_on(self, host: str, node: str) -> list[named_paths.Named]:
        roles = named_paths.roles(bool(node), host in self.plan.controllers)
        slurm = (self.plan.changes.get(host) or self.controller.change).after.slurm
        # A configless host has its files in another folder than the controller.
        slurm = slurm._replace(path=self.plan.hosts[host]["slurm"]["paths"]["slurm.conf"])
        found = named_paths.needed(slurm, roles, node, self._running, self.declared)
        if host not in self.plan.changes:
            # The controller sends it the scripts that are beside slurm.conf.
            found = [one for one in found if os.path.dirname(one["path"]) != os.path.dirname(slurm.path)]
        return [] if named_paths.CHECK in self.plan.hosts[host]["options"]["ignore_checks"] else found

    @cached_property
    def _node_on(self) -> dict[str, str]:
        return {host: name for name, host in self.plan.nodes.items()}

    @cached_property
    def _running(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.cluster.config.items()}

    def refuse_if_unsafe(self) -> None:
        self._refuse_leaving_hosts_behind()
        self._refuse_unread_nodes()
        self._judge_files_not_in_use()
        if unloaded.CHECK not in self.plan.ignored:
            edits = unloaded.of_controller(self.controller, self.cluster, self.declared, self.plan.goal)
            edits += unloaded.of_nodes(self.nodes, self.controller, self.cluster, self.plan.goal)
            _refuse("a reload would also load what this run does not declare", edits, unloaded.ADVICE, unloaded.CHECK)
        if live_state.CHECK not in self.plan.ignored:
            losses = live_state.losses(self.controller.change.after, self.cluster, self.plan.reload, self.declared)
            _refuse("a reload would reset what the controller has now", losses, live_state.ADVICE, live_state.CHECK)

    def _refuse_leaving_hosts_behind(self) -> None:
        changed = self.controller.change.changed_settings
        backups = [host for host, snapshot in self.others.items() if runs(snapshot, "slurmctld")]
        if changed and any(not self.others[host]["slurm"]["networked"] for host in backups):
            raise ClusterError(f"Nothing was written: {fold(backups)} runs slurmctld too, so add it to the play.")
        must_agree = [name for name in changed if _MUST_AGREE.fullmatch(name)]
        if must_agree and self.with_old_files and UNREAD not in self.plan.ignored:
            lines = [f"{fold(self.with_old_files)} would keep the old {', '.join(must_agree)}"]
            _refuse("it could take hosts out that are not in the play", lines, "Add them to the play.", UNREAD)

    def _refuse_unread_nodes(self) -> None:
        running = [name for name in self.left_out if not self.cluster.nodes[name].states & _NO_SLURMD]
        if not running or UNREAD in self.plan.ignored:
            return
        if _shares_files(self.plan, self.cluster):
            needs = named_paths.needed(
                self.controller.change.after.slurm, {named_paths.NODE}, "", self._running, self.declared
            )
            sharing = set(running) - set(self.with_old_files)
            lines = [f"{fold(sharing)} would need {one['setting']}" for one in needs if one["is_new"] and sharing]
            _refuse("nodes that are not in the play cannot be checked", lines, "Add them to the play.", UNREAD)
        elif unread := set(running) - {reader.name for reader in self.nodes}:
            lines = [f"{fold(unread)} would load files that could not be read"]
            advice = "Add them to the inventory; with --limit they are read and not changed."
            _refuse("a reload reaches every node", lines, advice, UNREAD)

    def _judge_files_not_in_use(self) -> None:
        """Whoever wrote them, they are about to be."""
        nodes_of: dict[tuple[Change, tuple[str, ...]], list[str]] = {}
        for reader in (reader for reader in self.nodes if reader.may_be_behind):
            ignored = self.plan.ignored_on(reader.name) if reader.in_play else sorted(self.plan.ignored)
            nodes_of.setdefault((reader.change, tuple(ignored)), []).append(reader.name)
        if self.controller.may_be_behind:
            nodes_of.setdefault((self.controller.change, tuple(self.plan.ignored)), [])
        machines = {reader.name: reader.snapshot for reader in self.nodes} | self.plan.machines(self.plan.nodes)
        for (change, checks), names in nodes_of.items():
            objections = change.objections(names, {name: machines[name] for name in names}, list(checks), in_use=False)
            refuse(objections, "a reload would load files that were edited after the daemons started, and are wrong")


def _refuse(why: str, lines: list[str], advice: str, check: str) -> None:
    if lines:
        shown = lines[:MAX_SHOWN]
        if lines[MAX_SHOWN:]:
            shown.append(f"and {len(lines) - MAX_SHOWN:,} more")
        listed = "".join(f"  {line}\n" for line in shown)
        raise ClusterError(
            f"Nothing was written, because {why}:\n{listed}{advice}\n"
            f"To go on all the same, put {check} in configure_ignore_checks."
        )

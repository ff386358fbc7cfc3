"""Whether a reload is safe. It reaches every daemon, also outside the play, and resets the controller."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.rollout import FilesRequest, NamedPath
from ...module_utils.slurm import named_paths
from ...module_utils.slurm_files.gres import Files
from ..core.saved import Snapshot
from ..schedulers.node import runs
from ..schedulers.slurm.cluster import SlurmCluster
from ..slurm_files.parsed import files_of
from . import live_state, unloaded
from .change import Change, files_on, refuse
from .plan import FilesPlan
from .unloaded import Reader, slurmctld_loaded_at, slurmd_loaded_at

UNREAD = "reload.unread"
MAX_SHOWN = 20
# A host whose value of one of these is not the controller's is cut off, registers wrongly, or cannot start jobs.
_MUST_AGREE = re.compile(
    r"(Auth|Cred|Cert|TLS|Hash|Topology|Communication|Switch|AcctGather|Control|Backup|Launch)\w+|ClusterName|GresTypes"
    r"|Slurmctld(Host|Addr|Port|Parameters)|Slurmd(Port|User|Timeout|Parameters)|SlurmUser|SelectType|RoutePlugin"
    r"|TreeWidth|MessageTimeout|MaxNodeCount|NodeFeaturesPlugins|PrologFlags|ProctrackType|JobAcctGatherType"
    r"|JobContainerType|NamespaceType"
)
# A reload does not reach a node in one of these states.
_UNREACHED = {"NOT_RESPONDING", "POWERED_DOWN", "POWERING_DOWN", "FUTURE", "UNKNOWN"}


def _shares_files(plan: FilesPlan, cluster: SlurmCluster) -> bool:
    """Whether a node that cannot be read may be taken to have the very files that the play has."""
    served = "enable_configless" in cluster.words("SlurmctldParameters")
    return served or any(snapshot["slurm"]["networked"] for snapshot in plan.hosts.values())


def hosts_to_read(plan: FilesPlan, cluster: SlurmCluster, left_out: list[str]) -> list[str]:
    """Of the inventory's hosts that the play leaves out, those whose files the reload would put in use."""
    wanted = []
    for host in left_out:
        node = cluster.node_on(host, {})
        if (
            not node
            or not cluster.nodes[node].states & _UNREACHED
            or (not plan.controllers and node == cluster.config.get("SlurmctldHost[0]", "").partition("(")[0])
        ):
            wanted.append(host)
    return wanted


def controller_host(in_play: dict[str, Snapshot], others: dict[str, Snapshot]) -> str:
    """The host that runs slurmctld. Where there are several, all runs choose the same, so that they share a journal."""
    snapshots = others | in_play
    controllers = [host for host, snapshot in snapshots.items() if runs(snapshot, "slurmctld")]
    if not controllers:
        raise ClusterError(
            "Nothing was written: to see what a reload would change takes the host that runs slurmctld. "
            "Add it to the inventory."
        )
    return min(controllers, key=lambda host: snapshots[host]["hostname"])


@dataclass
class Reload:
    plan: FilesPlan
    others: dict[str, Snapshot]  # the snapshots of `hosts_to_read`
    cluster: SlurmCluster  # as seen from the controller's host
    host: str  # the host that runs slurmctld

    def __post_init__(self) -> None:
        self._unchanged: dict[Files, Change] = {}

    @cached_property
    def controller(self) -> Reader:
        snapshot = self.plan.hosts.get(self.host) or self.others[self.host]
        change = self.plan.changes.get(self.host) or self._no_change(self.host)
        loaded_at = slurmctld_loaded_at(snapshot, self.cluster)
        return Reader(self.host, snapshot, change, loaded_at, set(), self.host in self.plan.hosts)

    def _no_change(self, host: str) -> Change:
        return self._unchanged.setdefault(files_on(host, self.others[host]), Change(self.others[host], {}))

    @cached_property
    def nodes(self) -> list[Reader]:
        """The nodes whose files are known, and whose slurmd runs."""
        readers = [self.plan.reader(name, self.cluster) for name in self.plan.nodes]
        for host, snapshot in self.others.items():
            name = self.cluster.node_on(host, snapshot)
            if name and name not in self.plan.nodes and files_of(snapshot) and not snapshot["slurm"]["configless"]:
                loaded_at = slurmd_loaded_at(snapshot, self.cluster.nodes[name])
                readers.append(Reader(name, snapshot, self._no_change(host), loaded_at, set(), in_play=False))
        return [reader for reader in readers if not self.cluster.nodes[reader.name].states & _UNREACHED]

    @cached_property
    def left_out(self) -> list[str]:
        """The nodes that are not in the play."""
        return [name for name in self.cluster.nodes if name not in self.plan.nodes]

    @property
    def with_old_files(self) -> list[str]:
        """The hosts outside the play that keep a slurm.conf of their own."""
        read = {
            self.cluster.node_on(host, snapshot) or host: snapshot["slurm"]
            for host, snapshot in self.others.items()
            if files_of(snapshot)
        }
        names = [name for name, slurm in read.items() if not slurm["configless"] and not slurm["networked"]]
        if not _shares_files(self.plan, self.cluster):
            names += [name for name in self.left_out if name not in read]
        return names

    @property
    def declared(self) -> set[str]:
        return self.controller.change.declared("slurm.conf")

    def request_for(self, host: str) -> FilesRequest:
        """What module _files needs to try and write the host's part of the change."""
        node = self.node_on.get(host, "")
        change = self.plan.changes.get(host)
        if not change or not change.texts:
            change = Change(self.plan.hosts[host], {})
        return {**change.request(node), "named": self._named_on(host, node)}

    def _named_on(self, host: str, node: str) -> list[NamedPath]:
        if named_paths.CHECK in self.plan.ignored_on(host):
            return []
        roles = named_paths.roles(bool(node), host in self.plan.controllers)
        slurm = (self.plan.changes.get(host) or self.controller.change).after.slurm
        # A configless host has its files in another folder than the controller.
        slurm = slurm.with_path(self.plan.hosts[host]["slurm"]["paths"]["slurm.conf"])
        needed = named_paths.needed(slurm, roles, node, self._running, self.declared)
        if host in self.plan.changes:
            return needed
        # The controller sends a configless host the scripts that are beside slurm.conf.
        return [need for need in needed if os.path.dirname(need["path"]) != os.path.dirname(slurm.path)]

    @cached_property
    def node_on(self) -> dict[str, str]:
        """The node that each of the play's hosts is, if it is one."""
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
        running = [name for name in self.left_out if not self.cluster.nodes[name].states & _UNREACHED]
        if not running or UNREAD in self.plan.ignored:
            return
        if _shares_files(self.plan, self.cluster):
            needs = named_paths.needed(
                self.controller.change.after.slurm, {named_paths.NODE}, "", self._running, self.declared
            )
            sharing = set(running) - set(self.with_old_files)
            lines = [f"{fold(sharing)} would need {need['setting']}" for need in needs if need["is_new"] and sharing]
            _refuse("nodes that are not in the play cannot be checked", lines, "Add them to the play.", UNREAD)
        elif unread := set(running) - {reader.name for reader in self.nodes}:
            lines = [f"{fold(unread)} would load files that could not be read"]
            advice = "Add them to the inventory; with --limit they are read and not changed."
            _refuse("a reload reaches every node", lines, advice, UNREAD)

    def _judge_files_not_in_use(self) -> None:
        """The reload puts every file in use, so a file that somebody else has edited must pass the checks too."""
        nodes_of: dict[tuple[Change, tuple[str, ...]], list[str]] = {}
        for reader in self.nodes:
            if not reader.may_be_behind:
                continue
            ignored = (
                self.plan.ignored_on(self.plan.nodes[reader.name]) if reader.in_play else sorted(self.plan.ignored)
            )
            nodes_of.setdefault((reader.change, tuple(ignored)), []).append(reader.name)
        if self.controller.may_be_behind:
            nodes_of.setdefault((self.controller.change, tuple(self.plan.ignored)), [])
        machines = {reader.name: reader.snapshot for reader in self.nodes} | self.plan.machines(self.plan.nodes)
        for (change, checks), names in nodes_of.items():
            objections = change.objections(names, {name: machines[name] for name in names}, list(checks), in_use=False)
            refuse(objections, "a reload would load files that were edited after the daemons started, and are wrong")


def listed(lines: list[str], most: int) -> str:
    """Indented lines for a message."""
    shown = lines[:most]
    if len(lines) > most:
        shown.append(f"and {len(lines) - most:,} more")
    return "\n".join(f"  {line}" for line in shown)


def _refuse(why: str, lines: list[str], advice: str, check: str) -> None:
    if lines:
        raise ClusterError(
            f"Nothing was written, because {why}:\n{listed(lines, MAX_SHOWN)}\n{advice}\n"
            f"To go on all the same, put {check} in configure_ignore_checks."
        )

"""Role `configure`: work out one change to the files of the whole cluster."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, cast

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.hostlist import expand, fold
from ...module_utils.contracts.rollout import Edits, SettingsEdit
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm import records
from ...module_utils.slurm.accounting.database import Database
from ...module_utils.slurm.accounting.declaration import Declaration
from ...module_utils.slurm.accounting.target import Jobs, Purge, target
from ...module_utils.slurm.versions import RELOAD_RESTARTS
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.gres import Files
from ..core.convert import converted
from ..core.saved import Snapshot
from ..schedulers.node import runs
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.running import totals
from ..slurm_files.parsed import files_of
from ..validate.offline import node_from_files
from ..validate.run import Run
from .change import Change, ReloadKind, declaring, files_on, gres_change, is_shared, refuse, settings_change
from .settings import HostInPlay, HostOptions, options_of
from .unloaded import Reader, slurmctld_loaded_at, slurmd_loaded_at
from .wanted import Wanted, wanted

FileOption = Literal["slurm_conf", "slurm_conf_include", "cgroup_conf"]
FILE_OPTIONS: tuple[FileOption, ...] = ("slurm_conf", "slurm_conf_include", "cgroup_conf")
ACCOUNTING_OPTIONS = ("accounts", "users", "qos", "purge", "purge_qos", "purge_limit", "dump_folder", "slurm_bin")


@dataclass
class FilesPlan:
    hosts: dict[str, HostInPlay]  # the play's hosts that have Slurm's files
    nodes: dict[str, str]  # the host of each of the play's nodes
    controllers: list[str]  # the play's hosts that run slurmctld
    goal: dict[str, Wanted]  # of each node whose GRES is declared
    changes: dict[str, Change]  # of each host that has files of its own
    reload: ReloadKind = "none"
    declares: bool = False  # whether the inventory says anything about the files
    new_gres: tuple[str, ...] = ()  # the nodes whose GRES changes

    def change_for(self, node: str) -> Change:
        """The change to the files that the node's slurmd reads."""
        host = self.nodes[node]
        if host not in self.changes and not self.controllers:
            raise ClusterError(
                f"Nothing was written: {host} is configless, so the host that runs slurmctld must be in the play."
            )
        return self.changes.get(host) or self.changes[self.controllers[0]]

    def reader(self, node: str, cluster: SlurmCluster) -> Reader:
        change = self.change_for(node)
        host = self.nodes[node]
        if host in self.changes:
            loaded_at = slurmd_loaded_at(self.hosts[host], cluster.nodes[node])
        else:
            # A configless node has the files that the controller has read.
            host = self.controllers[0]
            loaded_at = slurmctld_loaded_at(self.hosts[host], cluster)
        return Reader(node, self.hosts[host], change, loaded_at, change.declared("cgroup.conf"), in_play=True)

    @property
    def ignored(self) -> set[str]:
        """The checks that every host is told to ignore."""
        return set.intersection(*(set(self.ignored_on(host)) for host in self.hosts))

    def ignored_on(self, host: str) -> list[str]:
        return options_of(self.hosts[host])["ignore_checks"]

    def machines(self, nodes: Iterable[str]) -> dict[str, Snapshot]:
        return {name: self.hosts[self.nodes[name]] for name in nodes if name in self.nodes}


def plan(run: Run) -> FilesPlan:
    """Raises, before anything is written, if the change is unsound or cannot be made safely."""
    hosts = _hosts(run)
    nodes = {name: host for host in hosts if (name := run.node_on[host])}
    controllers = sorted(
        (host for host in hosts if runs(hosts[host], "slurmctld")), key=lambda host: hosts[host]["hostname"]
    )
    goal = _goal(run, hosts, nodes)
    _refuse_what_would_be_ignored(hosts, controllers)
    planned = FilesPlan(hosts, nodes, controllers, goal, _changes(run, hosts, goal, controllers))
    planned.declares = bool(goal) or any(options_of(host)[name] for host in hosts.values() for name in FILE_OPTIONS)
    _judge_new_files(planned)
    _plan_reload(planned, run.slurm)
    if not controllers and (
        planned.reload == "restart" or any(change.changed_settings for change in set(planned.changes.values()))
    ):
        raise ClusterError(
            "Nothing was written: this change must also reach the host that runs slurmctld, so add it to the play."
        )
    return planned


def _judge_new_files(planned: FilesPlan) -> None:
    nodes_of: dict[Change, list[str]] = {change: [] for change in planned.changes.values()}
    for name in planned.nodes:
        nodes_of[planned.change_for(name)].append(name)
    ignored: dict[Change, list[str]] = {}
    for host, change in planned.changes.items():
        ignored.setdefault(change, []).extend(planned.ignored_on(host))
    for change, names in nodes_of.items():
        if change.texts:
            refuse(change.objections(names, planned.machines(names), ignored[change]))


def _plan_reload(planned: FilesPlan, cluster: SlurmCluster) -> None:
    """Fill in `new_gres` and `reload`. Files that are as declared need a reload too, if the daemons lag behind them."""
    stale = [name for name, goal in planned.goal.items() if totals(cluster.nodes[name].gres) != totals(goal.declared)]
    behind = []
    if planned.declares and cluster.version >= RELOAD_RESTARTS:
        readers = [planned.reader(name, cluster) for name in planned.nodes]
        behind = [reader for reader in readers if any(map(reader.newer, gres.NAMES))]
    changing = [name for name in planned.goal if _gres_changes(planned.change_for(name), name)]
    unloaded = [reader.name for reader in behind if reader.newer("gres.conf")]
    planned.new_gres = tuple(sorted({*stale, *changing, *unloaded}))
    refuse_under_jobs(cluster, planned.new_gres)
    reloads = {change.reload for change in planned.changes.values()}
    if stale or behind:
        reloads.add("reconfigure" if cluster.version >= RELOAD_RESTARTS else "restart")
    if "restart" in reloads:
        planned.reload = "restart"
    elif "reconfigure" in reloads:
        planned.reload = "reconfigure"


def _leading_host(hosts: dict[str, HostInPlay], controllers: list[str]) -> str:
    """The host whose variables for slurm.conf count for all."""
    return controllers[0] if controllers else next(iter(hosts))


def _refuse_what_would_be_ignored(hosts: dict[str, HostInPlay], controllers: list[str]) -> None:
    """There is one slurm.conf for all, and a configless node also has the controller's cgroup.conf."""
    leader = _leading_host(hosts, controllers)
    for name in FILE_OPTIONS:
        differing = [
            host
            for host, snapshot in hosts.items()
            if options_of(snapshot)[name] not in ({}, options_of(hosts[leader])[name])
            and (name != "cgroup_conf" or snapshot["slurm"]["configless"])
        ]
        if differing:
            raise UsageError(
                f"Nothing was written: {fold(differing)} has another configure_{name} than {leader}, "
                "and they share that file's settings. Set it for all hosts."
            )


def accounting_options(given: object) -> Json:
    if not isinstance(given, dict) or given.keys() - set(ACCOUNTING_OPTIONS):
        raise ClusterError(
            f"configure_accounting must be a mapping with only these keys: {', '.join(ACCOUNTING_OPTIONS)}."
        )
    return given


def database_of(cluster: SlurmCluster, coming_tres: Iterable[str] = ()) -> Database:
    known = {*coming_tres, *cluster.words("AccountingStorageTRES"), "gres/gpumem", "gres/gpuutil"}
    return Database(cluster.name, cluster.accounting.state, known, set(), set(), {}, {})


def check_accounting(cluster: SlurmCluster, declared: Declaration, tres: list[str]) -> None:
    """The accounts go in after the files. A fault in them must still be found before the first write."""
    if cluster.accounting.state:
        try:
            target(database_of(cluster, tres), declared, Purge(), Jobs(set(), set()))
        except ClusterError as error:
            raise ClusterError(f"Nothing was written: {error}.") from error


def _hosts(run: Run) -> dict[str, HostInPlay]:
    """The hosts that have Slurm's files. A host that cannot be read would keep the old files, so it stops the run."""
    if unread := {host: snapshot["error"] for host, snapshot in run.snapshots.items() if "error" in snapshot}:
        raise ClusterError(
            f"Nothing was written. {fold(unread)}: {next(iter(unread.values()))}; leave it out with --limit."
        )
    if not run.slurm.name:
        raise ClusterError(f"Nothing was written, because {run.slurm.error or 'no host has the Slurm commands'}.")
    hosts = {host: snapshot for host, snapshot in run.snapshots.items() if run.node_on[host] or files_of(snapshot)}
    for host, snapshot in hosts.items():
        files_on(host, snapshot)  # raises if they cannot be read
    return cast(dict[str, HostInPlay], hosts)


@lru_cache(maxsize=1024)
def _members(listed: str) -> set[str]:
    return set(converted("configure_nodes", expand, listed))


def options_for(node: str, options: Json) -> Json:
    """The arguments of module slurm_gres for a node: its entry in configure_nodes, or else its host's variables."""
    return dict(next((entry for listed, entry in options["by_nodes"].items() if node in _members(listed)), options))


def _goal(run: Run, hosts: dict[str, HostInPlay], nodes: dict[str, str]) -> dict[str, Wanted]:
    host_lists = {listed for snapshot in hosts.values() for listed in options_of(snapshot)["by_nodes"]}
    named = {name for listed in host_lists for name in _members(listed)}
    if unknown := named - run.slurm.nodes.keys():
        raise ClusterError(f"Nothing was written: configure_nodes names {fold(unknown)}, which Slurm does not know.")
    goal = {}
    for name, host in nodes.items():
        snapshot = hosts[host]
        options = options_for(name, snapshot["options"])
        node_goal = wanted(node_from_files(name, snapshot), files_on(host, snapshot), options, run.slurm.version)
        if node_goal.names or node_goal.autodetect or (options["discover"] and node_goal.declared):
            goal[name] = node_goal
    return goal


def _slurm_conf_edit(cluster: SlurmCluster, options: HostOptions, goal: dict[str, Wanted]) -> SettingsEdit:
    edit = declaring(goal)
    include = edit["include"]
    new_types = [name for name in include["GresTypes"] if name not in cluster.words("GresTypes")]
    declared = settings_change(options["slurm_conf"], options["slurm_conf_include"])
    edit["settings"] = declared["settings"]
    for key, values in declared["include"].items():
        include[key] = include.get(key, []) + values
    if cluster.accounting.present:
        new_tres = [f"gres/{name}" for name in new_types]
        include["AccountingStorageTRES"] = new_tres + include.get("AccountingStorageTRES", [])
    return edit


def _changes(
    run: Run, hosts: dict[str, HostInPlay], goal: dict[str, Wanted], controllers: list[str]
) -> dict[str, Change]:
    """Hosts that have the same files and get the same edits share one Change, which is worked out once."""
    slurm_conf = _slurm_conf_edit(run.slurm, options_of(hosts[_leading_host(hosts, controllers)]), goal)
    shared_gres_conf = gres_change(goal, "", shared=True)
    known: dict[object, Change] = {}
    changes = {}
    for host, snapshot in hosts.items():
        slurm = snapshot["slurm"]
        if slurm["configless"]:
            continue
        files = files_on(host, snapshot)
        node = run.node_on[host]
        shared = is_shared(snapshot, files)
        edits: Edits = {"slurm.conf": slurm_conf, "cgroup.conf": settings_change(options_of(snapshot)["cgroup_conf"])}
        if goal and (node or host in controllers):
            if shared:
                edits["gres.conf"] = shared_gres_conf
            else:
                edits["gres.conf"] = gres_change({node: goal[node]} if node in goal else {}, node, shared=False)
        only_reader = None if shared else node
        key = (files, only_reader, "gres.conf" in edits, repr(edits["cgroup.conf"]), slurm["slurmd"], slurm["version"])
        changes[host] = known.setdefault(key, Change(snapshot, edits))
    return changes


def _gres_changes(change: Change, node: str) -> bool:
    def said(files: Files) -> object:
        return (
            files.declared(node),
            files.autodetect(node),
            [[pair[:2] for pair in line.pairs if pair.key.lower() != "nodename"] for line in files.lines(node)],
        )

    return said(change.before) != said(change.after)


def refuse_under_jobs(cluster: SlurmCluster, nodes: Iterable[str]) -> None:
    busy = [
        name
        for name in nodes
        if any(used.number for used in records.gres(cluster.nodes[name].record.get("GresUsed", "")))
    ]
    if busy:
        raise ClusterError(
            f"Jobs are using the GRES of {fold(busy)}, and a change would invalidate the node under them. "
            "Drain it first."
        )

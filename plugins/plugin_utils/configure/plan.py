"""Role `configure`: work out one change to the files of the whole cluster."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.hostlist import expand, fold
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm import records
from ...module_utils.slurm.accounting.database import Database
from ...module_utils.slurm.accounting.declaration import Declaration
from ...module_utils.slurm.accounting.target import Jobs, Purge, target
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.gres import Files
from ..core.convert import converted
from ..schedulers.node import runs
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.running import totals
from ..slurm_files.parsed import files_of
from ..slurm_files.versions import RELOAD_RESTARTS
from ..validate.offline import node_from_files
from ..validate.run import Run
from .change import Change, declaring, files_on, gres_change, is_shared, refuse, settings_change
from .unloaded import Reader, loaded_at
from .wanted import Wanted, wanted

FILE_OPTIONS = ("slurm_conf", "slurm_conf_include", "cgroup_conf")
ACCOUNTING_OPTIONS = ("accounts", "users", "qos", "purge", "purge_qos", "purge_limit", "dump_folder", "slurm_bin")


@dataclass
class Plan:
    hosts: dict[str, Json]  # the snapshots of the play's hosts that have Slurm's files
    nodes: dict[str, str]  # the host of each of the play's nodes
    controllers: list[str]
    goal: dict[str, Wanted]
    changes: dict[str, Change]  # of each host that has files of its own
    reload: str = "none"
    declares: bool = False  # whether the inventory says anything about the files
    new_gres: tuple[str, ...] = ()  # the nodes whose GRES changes

    def change_for(self, node: str) -> Change:
        """To the files that the node's slurmd reads."""
        host = self.nodes[node]
        if host not in self.changes and not self.controllers:
            raise ClusterError(
                f"Nothing was written: {host} is configless, so the host that runs slurmctld must be in the play."
            )
        return self.changes.get(host) or self.changes[self.controllers[0]]

    def reader(self, node: str, cluster: SlurmCluster) -> Reader:
        change, host = self.change_for(node), self.nodes[node]
        if host in self.changes:
            started = loaded_at(self.hosts[host], "slurmd", cluster.nodes[node].record.get("SlurmdStartTime", ""))
        else:
            host = self.controllers[0]
            started = loaded_at(self.hosts[host], "slurmctld", cluster.config.get("BOOT_TIME", ""))
        return Reader(node, self.hosts[host], change, started, change.declared("cgroup.conf"), in_play=True)

    @property
    def ignored(self) -> set[str]:
        """The checks that every host is told to ignore."""
        return set.intersection(*(set(snapshot["options"]["ignore_checks"]) for snapshot in self.hosts.values()))

    def ignored_on(self, node: str) -> list[str]:
        return list(self.hosts[self.nodes[node]]["options"]["ignore_checks"])

    def machines(self, nodes: Iterable[str]) -> dict[str, Json]:
        return {name: self.hosts[self.nodes[name]] for name in nodes if name in self.nodes}


def plan(run: Run) -> Plan:
    """Raises, before anything is written, if the change is unsound or cannot be made safely."""
    hosts, cluster = _hosts(run), run.slurm
    nodes = {name: host for host in hosts if (name := run.node_on[host])}
    controllers = sorted(
        (host for host in hosts if runs(hosts[host], "slurmctld")), key=lambda host: hosts[host]["hostname"]
    )
    goal = _goal(run, hosts, nodes)
    _refuse_what_would_be_ignored(hosts, controllers)
    found = Plan(hosts, nodes, controllers, goal, _changes(run, hosts, goal, controllers))
    found.declares = bool(goal) or any(hosts[host]["options"][name] for host in hosts for name in FILE_OPTIONS)
    _judge_new_files(found)
    stale = [name for name in goal if live_counts(cluster, name) != totals(goal[name].declared)]
    # Something else may have written the files as they are declared, and not reloaded.
    readers = [found.reader(name, cluster) for name in nodes if found.declares and cluster.version >= RELOAD_RESTARTS]
    behind = [reader for reader in readers if any(map(reader.newer, gres.NAMES))]
    changing = [name for name in goal if _gres_changes(found.change_for(name), name)]
    found.new_gres = tuple(sorted({*stale, *changing, *(one.name for one in behind if one.newer("gres.conf"))}))
    refuse_under_jobs(cluster, found.new_gres)
    reloads = {change.reload for change in found.changes.values()}
    if stale or behind:
        reloads.add("reconfigure" if cluster.version >= RELOAD_RESTARTS else "restart")
    found.reload = next((kind for kind in ("restart", "reconfigure") if kind in reloads), "none")
    if not controllers and (
        found.reload == "restart" or any(one.changed_settings for one in set(found.changes.values()))
    ):
        raise ClusterError(
            "Nothing was written: this change must also reach the host that runs slurmctld, so add it to the play."
        )
    return found


def _judge_new_files(found: Plan) -> None:
    nodes_of: dict[Change, list[str]] = {change: [] for change in found.changes.values()}
    for name in found.nodes:
        nodes_of[found.change_for(name)].append(name)
    ignored: dict[Change, list[str]] = {}
    for host, change in found.changes.items():
        ignored.setdefault(change, []).extend(found.hosts[host]["options"]["ignore_checks"])
    for change, names in nodes_of.items():
        if change.texts:
            refuse(change.objections(names, found.machines(names), ignored[change]))


def _refuse_what_would_be_ignored(hosts: dict[str, Json], controllers: list[str]) -> None:
    """There is one slurm.conf for all, and a configless node also has the controller's cgroup.conf."""
    first = (controllers or list(hosts))[0]
    for name in FILE_OPTIONS:
        differing = [
            host
            for host, snapshot in hosts.items()
            if snapshot["options"][name] not in ({}, hosts[first]["options"][name])
            and (name != "cgroup_conf" or snapshot["slurm"]["configless"])
        ]
        if differing:
            raise UsageError(
                f"Nothing was written: {fold(differing)} has another configure_{name} than {first}, "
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


def _hosts(run: Run) -> dict[str, Json]:
    """Those that have Slurm's files. One that cannot be read would be left with the old ones, so it stops the run."""
    if unread := {host: snapshot["error"] for host, snapshot in run.snapshots.items() if "error" in snapshot}:
        raise ClusterError(
            f"Nothing was written. {fold(unread)}: {next(iter(unread.values()))}; leave it out with --limit."
        )
    if not run.slurm.name:
        raise ClusterError(f"Nothing was written, because {run.slurm.error or 'no host has the Slurm commands'}.")
    hosts = {host: snapshot for host, snapshot in run.snapshots.items() if run.node_on[host] or files_of(snapshot)}
    for host, snapshot in hosts.items():
        files_on(host, snapshot)
    return hosts


@lru_cache(maxsize=1024)
def _members(listed: str) -> set[str]:
    return set(converted("configure_nodes", expand, listed))


def options_for(node: str, options: Json) -> Json:
    """Its entry in configure_nodes, or else its host's own variables."""
    return dict(next((own for listed, own in options["by_nodes"].items() if node in _members(listed)), options))


def _goal(run: Run, hosts: dict[str, Json], nodes: dict[str, str]) -> dict[str, Wanted]:
    goal = {}
    named = {
        name
        for listed in {one for host in hosts.values() for one in host["options"]["by_nodes"]}
        for name in _members(listed)
    }
    if unknown := named - run.slurm.nodes.keys():
        raise ClusterError(f"Nothing was written: configure_nodes names {fold(unknown)}, which Slurm does not know.")
    for name, host in nodes.items():
        snapshot = hosts[host]
        options = options_for(name, snapshot["options"])
        one = wanted(node_from_files(name, snapshot), files_on(host, snapshot), options, run.slurm.version)
        if one.names or one.autodetect or (options["discover"] and one.declared):
            goal[name] = one
    return goal


def _changes(run: Run, hosts: dict[str, Json], goal: dict[str, Wanted], controllers: list[str]) -> dict[str, Change]:
    """Hosts that have the same files and get the same edits share one Change, which is worked out once."""
    first = hosts[(controllers or list(hosts))[0]]
    slurm_conf = declaring(goal) | {"settings": settings_change(first["options"]["slurm_conf"])["settings"]}
    for key, values in settings_change({}, first["options"]["slurm_conf_include"])["include"].items():
        slurm_conf["include"][key] = slurm_conf["include"].get(key, []) + values
    if run.slurm.accounting.present:
        new = [name for name in declaring(goal)["include"]["GresTypes"] if name not in run.slurm.words("GresTypes")]
        tracked = [f"gres/{name}" for name in new]
        slurm_conf["include"]["AccountingStorageTRES"] = tracked + slurm_conf["include"].get(
            "AccountingStorageTRES", []
        )
    for_all = gres_change(goal, "", shared=True)
    known: dict[object, Change] = {}
    changes = {}
    for host, snapshot in hosts.items():
        if snapshot["slurm"]["configless"]:
            continue
        files, node = files_on(host, snapshot), run.node_on[host]
        edits = {"slurm.conf": slurm_conf, "cgroup.conf": settings_change(snapshot["options"]["cgroup_conf"])}
        own = "" if is_shared(snapshot, files) else node or "(none)"
        if goal and (node or host in controllers):
            edits["gres.conf"] = (
                gres_change({node: goal[node]} if node in goal else {}, node, shared=False) if own else for_all
            )
        key = (
            files,
            own,
            "gres.conf" in edits,
            repr(edits["cgroup.conf"]),
            snapshot["slurm"]["slurmd"],
            snapshot["slurm"]["version"],
        )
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


def live_counts(cluster: SlurmCluster, name: str) -> dict[str, int]:
    return totals(cluster.nodes[name].gres)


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

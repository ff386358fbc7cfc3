"""Role `configure`: plan one change for the whole cluster, and tell whether the daemons took it."""

from collections.abc import Iterable
from functools import lru_cache

from ...module_utils.accounting.database import Database
from ...module_utils.accounting.declaration import Declaration
from ...module_utils.accounting.target import Jobs, Purge, target
from ...module_utils.command import ClusterError, Json
from ...module_utils.hostlist import expand, fold
from ...module_utils.slurm import records
from ...module_utils.slurm.gres import Files
from ..checks.config_live import newer_files
from ..config.held import files_of
from ..convert import converted
from ..model.cluster import Cluster
from ..model.node import runs
from ..model.run import Run
from ..model.running import totals
from ..offline import node_from_files
from ..versions import RELOAD_RESTARTS
from .change import Change, declaring, files_on, gres_change, is_shared, refuse, settings_change
from .wanted import Wanted, wanted

FILE_OPTIONS = ("slurm_conf", "slurm_conf_include", "cgroup_conf")
ACCOUNTING_OPTIONS = ("accounts", "users", "qos", "purge", "purge_qos", "purge_limit", "dump_folder", "slurm_bin")


def plan(run: Run) -> Json:
    """Raises, before anything is written, if the change is unsound or cannot be made safely."""
    hosts = _hosts(run)
    nodes = {name: host for host in hosts if (name := run.node_on[host])}
    controllers = [host for host in hosts if runs(hosts[host], "slurmctld")]
    goal = _goal(run, hosts, nodes)
    changes = _changes(run, hosts, goal, controllers)
    source = {name: changes.get(host) or _served(changes, controllers, host) for name, host in nodes.items()}
    for change in set(changes.values()):
        if change.texts:
            own = [name for name in nodes if source[name] is change]
            ignored = [
                check
                for host in hosts
                if changes.get(host) is change
                for check in hosts[host]["options"]["ignore_checks"]
            ]
            refuse(change.objections(own, {name: hosts[nodes[name]] for name in own}, ignored))
    expected = {name: totals(one.declared) for name, one in goal.items()}
    stale = [name for name in goal if _live_counts(run.cluster, name) != expected[name]]
    regres = sorted({*stale, *(name for name in goal if _gres_changes(source[name], name))})
    # A run that was killed before its reload leaves the files as declared, and the daemons behind.
    declares = goal or any(hosts[host]["options"][name] for host in hosts for name in FILE_OPTIONS)
    behind = {
        node.name: newer_files(run, node)
        for node in run.scope
        if declares and node.name in nodes and run.cluster.version >= RELOAD_RESTARTS
    }
    regres += [
        name
        for name, paths in behind.items()
        if name not in regres and any(path.endswith("gres.conf") for path in paths)
    ]
    refuse_under_jobs(run.cluster, regres)
    reloads = {change.reload for change in changes.values()} | ({"reconfigure"} if any(behind.values()) else set())
    if stale:
        reloads.add("reconfigure" if run.cluster.version >= RELOAD_RESTARTS else "restart")
    reload = next((kind for kind in ("restart", "reconfigure") if kind in reloads), "none")
    if not controllers and any(
        change.snapshot["slurm"]["paths"]["slurm.conf"] in change.texts or reload == "restart"
        for change in changes.values()
    ):
        raise ClusterError(
            "Nothing was written: this change must also reach the host that runs slurmctld, so add it to the play."
        )
    save = f".{run.tag}"
    return {
        "reload": reload,
        "declares": bool(declares),
        "writers": {host: change.request(run.node_on[host], save) for host, change in changes.items() if change.texts},
        "nodes": nodes,
        "controllers": controllers,
        "expected": expected,
        "regres": regres,
        "unreached": _unreached(run, hosts, nodes) if declares else [],
        "tres": sorted({name for change in set(changes.values()) for name in change.tracked}),
    }


def _unreached(run: Run, hosts: dict[str, Json], nodes: dict[str, str]) -> list[str]:
    served = "enable_configless" in run.cluster.words("SlurmctldParameters")
    shared = served or any(snapshot["slurm"]["networked"] for snapshot in hosts.values())
    return [] if shared else [name for name in run.cluster.nodes if name not in nodes]


def accounting_options(given: object) -> Json:
    if not isinstance(given, dict) or given.keys() - set(ACCOUNTING_OPTIONS):
        raise ClusterError(
            f"configure_accounting must be a mapping with only these keys: {', '.join(ACCOUNTING_OPTIONS)}."
        )
    return given


def database_of(cluster: Cluster, coming_tres: Iterable[str] = ()) -> Database:
    known = {*coming_tres, *cluster.words("AccountingStorageTRES"), "gres/gpumem", "gres/gpuutil"}
    return Database(cluster.name, cluster.accounting.state, known, set(), set(), {}, {})


def check_accounting(cluster: Cluster, declared: Declaration, tres: list[str]) -> None:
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
    if not run.cluster.name:
        raise ClusterError(f"Nothing was written, because {run.cluster.error or 'no host has the Slurm commands'}.")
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
    if unknown := named - run.cluster.nodes.keys():
        raise ClusterError(f"Nothing was written: configure_nodes names {fold(unknown)}, which Slurm does not know.")
    for name, host in nodes.items():
        snapshot = hosts[host]
        options = options_for(name, snapshot["options"])
        one = wanted(node_from_files(name, snapshot), files_on(host, snapshot), options, run.cluster.version)
        if one.names or one.autodetect or (options["discover"] and one.declared):
            goal[name] = one
    return goal


def _changes(run: Run, hosts: dict[str, Json], goal: dict[str, Wanted], controllers: list[str]) -> dict[str, Change]:
    """Hosts that have the same files and get the same edits share one Change, which is worked out once."""
    first = hosts[(controllers or list(hosts))[0]]
    slurm_conf = declaring(goal) | {"settings": settings_change(first["options"]["slurm_conf"])["settings"]}
    for key, values in settings_change({}, first["options"]["slurm_conf_include"])["include"].items():
        slurm_conf["include"][key] = slurm_conf["include"].get(key, []) + values
    if run.cluster.accounting.present:
        new = [name for name in declaring(goal)["include"]["GresTypes"] if name not in run.cluster.words("GresTypes")]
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


def _served(changes: dict[str, Change], controllers: list[str], host: str) -> Change:
    if not controllers:
        raise ClusterError(
            f"Nothing was written: {host} is configless, so the host that runs slurmctld must be in the play."
        )
    return changes[controllers[0]]


def _gres_changes(change: Change, node: str) -> bool:
    def said(files: Files | None) -> object:
        assert files
        return (
            files.declared(node),
            files.autodetect(node),
            [[pair[:2] for pair in line.pairs if pair.key.lower() != "nodename"] for line in files.lines(node)],
        )

    return said(files_of(change.snapshot)) != said(files_of(change.applied_to(change.snapshot)))


def _live_counts(cluster: Cluster, name: str) -> dict[str, int]:
    return totals(cluster.nodes[name].gres)


def refuse_under_jobs(cluster: Cluster, nodes: list[str]) -> None:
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


def _taken_out(cluster: Cluster, name: str) -> set[str]:
    return (
        cluster.nodes[name].states & {"INVALID_REG", "DRAIN", "DOWN", "NOT_RESPONDING", "UNKNOWN"}
        if name in cluster.nodes
        else set()
    )


def to_restore(before: Cluster, now: Cluster) -> dict[str, str]:
    """The earlier reason, if any, of each node that Slurm took out during the change and that is valid again.

    Slurm writes its own reason even over an admin's.
    """
    return {
        name: before.nodes[name].record["Reason"]
        for name, node in now.nodes.items()
        if name in before.nodes
        and _taken_out(before, name) <= {"DRAIN"}
        and _taken_out(now, name) in ({"DRAIN"}, {"DOWN"}, {"DOWN", "DRAIN"})
        and node.drained_by_slurm
        and node.record["Reason"] != before.nodes[name].record["Reason"]
    }


def outstanding(before: Cluster, now: Cluster, plan: Json, undoing: bool) -> list[str]:
    """What the daemons have not done yet. Any node that went invalid counts, in the play or not."""
    problems: dict[str, list[str]] = {}
    for name in (name for name in before.nodes if name in now.nodes):
        if problem := _behind(before, now, name, plan, undoing):
            problems.setdefault(problem, []).append(name)
    return [f"{fold(names)} {problem}" for problem, names in problems.items()]


def _behind(before: Cluster, now: Cluster, name: str, plan: Json, undoing: bool) -> str:
    old, new, ours = before.nodes[name], now.nodes[name], name in plan["nodes"]
    worse = _taken_out(now, name) - _taken_out(before, name)
    # An admin or a health check may drain a node meanwhile, for reasons of their own.
    if "INVALID_REG" in worse or (ours and worse and (worse != {"DRAIN"} or new.drained_by_slurm)):
        return f"became {'+'.join(sorted(worse))} ({new.record['Reason'] or 'no reason given'})"
    if not ours or old.states & {"DOWN", "NOT_RESPONDING", "UNKNOWN", "POWERED_DOWN"}:
        return ""
    starts_anew = plan["reload"] == "restart" or before.version >= RELOAD_RESTARTS
    if starts_anew and not undoing and new.record.get("SlurmdStartTime") == old.record.get("SlurmdStartTime"):
        return "has a slurmd that did not start again; see its log"
    expected = _live_counts(before, name) if undoing else plan["expected"].get(name)
    return f"has Gres={new.record['Gres'] or '(null)'}" if expected not in (None, _live_counts(now, name)) else ""

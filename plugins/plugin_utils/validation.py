"""The order of a validation on the submit host: look, plan, run, and write down what happened."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Protocol

from ..module_utils.command import ClusterError, Json
from . import planner
from .checks.gpu_jobs import gpus_proved
from .judge import judge
from .model.access import handed_over
from .model.node import runs
from .model.run import Run
from .settings import UsageError
from .store import Store
from .suites.plan import Plan

MAX_SUBMIT_HOSTS = 5
# These name nodes, but fail for the controller's settings, and so could drain a whole cluster.
NOT_THE_NODES_FAULT = ("node.partition", "binding.placement", "limits.", "load.", "run.")


class SubmitHost(Protocol):
    """Calls module _slurm or _pbs there, and raises ClusterError if that fails."""

    def __call__(self, action: str, arguments: Json) -> Json: ...


def load(store: Store) -> Run:
    header = store.read("run")
    return Run(header, store.snapshots(header["hosts"]), store.read("cluster"), store.read("observations"))


def submit_hosts(store: Store) -> list[str]:
    """Hosts to try, best first: those with Slurm's commands that are not compute nodes, which may be about to drain."""
    header = store.read("run")
    if header["settings"]["submit_host"]:
        return [header["settings"]["submit_host"]]
    snapshots = store.snapshots(header["hosts"])
    able = [host for host, snapshot in snapshots.items() if snapshot.get("slurm", {}).get("bin")]
    able.sort(key=lambda host: runs(snapshots[host], "slurmd"))
    # For PBS it is the server's host, where alone hooks can be read.
    servers = {
        snapshot["pbs"]["settings"].get("PBS_SERVER", "").partition(".")[0]
        for snapshot in snapshots.values()
        if snapshot.get("pbs")
    }
    if not able and servers:
        own = [
            host
            for host, snapshot in snapshots.items()
            if snapshot.get("pbs", {}).get("settings", {}).get("PBS_START_SERVER") == "1"
        ]
        able = own or [host for host in header["inventory"] if host.partition(".")[0] in servers]
        able += [host for host, snapshot in snapshots.items() if snapshot.get("pbs") and host not in able]
    # --limit bounds what is tested. The hosts that it leaves out can still submit.
    return (able or [host for host in header["inventory"] if host not in snapshots])[:MAX_SUBMIT_HOSTS]


def module_for(store: Store) -> str:
    """Slurm, unless the hosts have only PBS."""
    found = "_slurm"
    # One at a time: on a Slurm cluster the first snapshot usually settles it.
    for host in store.read("run")["hosts"]:
        for snapshot in store.snapshots([host]).values():
            if snapshot.get("slurm", {}).get("bin"):
                return "_slurm"
            found = "_pbs" if snapshot.get("pbs") else found
    return found


def stand_by(store: Store) -> list[Json]:
    """The host whose mom the stand-in hook needs restarted, if any, and what to wait for there."""
    if not store.read("run")["settings"]["provision_nodes"] or module_for(store) != "_pbs":
        return []
    run = load(store)
    if not run.cluster.name:
        return []
    run.check_names()
    wanted = planner.plan_provisioning(run).stand_by
    return [
        {"host": host, "wanted": wanted} for host, node in run.node_on.items() if wanted and node == wanted["node"]
    ][:1]


def look(store: Store, host: str, call: SubmitHost, **options: bool) -> None:
    """Read the cluster through this host, unless an earlier one already has."""
    earlier = store.read("cluster")
    if not earlier or "error" in earlier:
        try:
            store.write("cluster", _view(store, host, call, **options))
        except ClusterError as error:
            store.write("cluster", earlier or {"error": str(error), "host": host})


def _view(store: Store, host: str, call: SubmitHost, **options: bool) -> Json:
    # Listing the queue is costly, and only a run that may reserve nodes has a use for it.
    return {**call("view", {"queue": store.read("run")["settings"]["level"] == "changes", **options}), "host": host}


def tidy(store: Store, call: SubmitHost, say: Callable[[str], None]) -> None:
    """Undo what killed runs left, before anything is planned."""
    view = store.read("cluster")
    if store.read("run")["settings"]["level"] == "changes" and view.get("leftovers"):
        for dead in call("clean", {})["runs"]:
            say(f"Cleaned up after the killed run {dead['run']}: {'; '.join(dead['problems'] or dead['steps'])}.")
        store.write("cluster", _view(store, view["host"], call))


def validate(store: Store, call: SubmitHost, say: Callable[[str], None]) -> None:
    run = load(store)
    run.check_names()
    if run.cluster.scheduler == "PBS" and (
        run.settings.drained or run.settings.drain_failed or run.settings.release_passed
    ):
        raise UsageError("validate_drained, validate_drain_failed and validate_release_passed are for Slurm only.")
    if run.settings.level == "read-only":
        say(planner.describe(Plan(run)))
        return
    plan, survey = planner.plan_suites(run), planner.plan_survey(run)
    say(planner.describe(plan, provisioning := planner.plan_provisioning(run)))
    # First, while the nodes are as they were seen.
    if provisioning.size or provisioning.notes:
        _carry_out(store, provisioning, call)
    if survey.size:
        _carry_out(store, survey, call)
        plan = planner.plan_suites(load(store))
    _carry_out(store, plan, call)
    if run.settings.drain_failed or run.settings.release_passed:
        _settle(store, call)


def _carry_out(store: Store, plan: Plan, call: SubmitHost) -> None:
    run = plan.run
    seen: Json = {"notes": [asdict(note) for note in plan.notes], "planned": plan.size}
    request = {"tag": run.tag, "cluster": run.cluster.name, "changes": plan.changes, "batches": plan.for_runner()}
    request |= {"deadline": run.settings.deadline, "options": run.settings.submit_options}
    try:
        seen |= call("run", request) if plan.size else {}
    except ClusterError as error:
        seen["problems"] = [{"what": "the jobs", "error": str(error), "nodes": []}]
    earlier = store.read("observations")
    store.write(
        "observations", earlier | {key: earlier[key] + new if key in earlier else new for key, new in seen.items()}
    )


def _settle(store: Store, call: SubmitHost) -> None:
    """Drain the nodes that failed and release those that passed, as the admin asked."""
    run = load(store)
    findings = judge(run).findings
    blame: dict[str, str] = {}
    for finding in (finding for finding in findings if finding.status == "fail" and not finding.caused_by):
        for node in () if finding.check.startswith(NOT_THE_NODES_FAULT) else finding.nodes:
            blame.setdefault(node, f"clusterproof: {finding.check}")
    doubts = [finding for finding in findings if finding.status in ("fail", "error")]
    doubted = {node for finding in doubts for node in finding.nodes}
    # A doubt about the cluster as a whole holds every node back.
    sound = run.settings.release_passed and all(finding.nodes for finding in doubts)
    proven = {node.name for node in run.nodes if gpus_proved(run, node) >= max(1, node.gpus)} - doubted
    reasons = {node.name: node.record["Reason"] for node in run.nodes if handed_over(node, run.settings)}
    in_scope = {node.name for node in run.nodes} if run.settings.drain_failed else set()
    request = {
        "handed_over": reasons,
        "release": sorted(proven & reasons.keys()) if sound else [],
        "blame": {node: reason for node, reason in blame.items() if node in in_scope},
    }
    observed = store.read("observations")
    try:
        observed["settled"] = call("settle", request)
    except ClusterError as error:
        observed.setdefault("problems", []).append({"what": "draining and releasing", "error": str(error), "nodes": []})
    store.write("observations", observed)

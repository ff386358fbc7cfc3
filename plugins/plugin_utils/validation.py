"""The order of a validation on the submit host: look, plan, run, and write down what happened."""

from collections.abc import Callable
from dataclasses import asdict

from ..module_utils.command import ClusterError, Json
from ..module_utils.job import cut_short
from . import planner, submit_host
from .checks.gpu_jobs import gpus_proved
from .judge import judge
from .model.access import handed_over
from .model.pbs import cluster_from
from .model.run import Run
from .store import Store
from .submit_host import Call, module_for
from .suites.plan import Plan

# These name nodes, but fail for the controller's settings, and so could drain a whole cluster.
NOT_THE_NODES_FAULT = ("node.partition", "binding.placement", "limits.", "load.", "run.")


def load(store: Store) -> Run:
    header = store.read("run")
    return Run(header, store.snapshots(header["hosts"]), store.read("cluster"), store.read("observations"))


def cluster_of(store: Store) -> str:
    return cluster_from(store.read("cluster")).name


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


def look(store: Store, host: str, call: Call, say: Callable[[str], None]) -> None:
    """Read the cluster, and at level `changes` undo what killed runs left, before anything is planned."""
    # Listing the queue is costly, and only a run that may reserve nodes has a use for it.
    changes = store.read("run")["settings"]["level"] == "changes"
    if submit_host.look(store, host, call, queue=changes) and changes and store.read("cluster")["leftovers"]:
        for dead in call("clean", {})["runs"]:
            done = "Could not clean" if dead["problems"] else "Cleaned"
            say(f"{done} up after the killed run {dead['run']}: {'; '.join(dead['problems'] or dead['steps'])}.")
        store.write("cluster", {**call("view", {"queue": True}), "host": host})


def validate(store: Store, call: Call, say: Callable[[str], None]) -> None:
    run = load(store)
    run.check_names()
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


def _carry_out(store: Store, plan: Plan, call: Call) -> None:
    run = plan.run
    seen: Json = {"notes": [asdict(note) for note in plan.notes], "planned": plan.size}
    request = {"tag": run.tag, "cluster": run.cluster.name, "changes": plan.changes, "batches": plan.for_runner()}
    request |= {"deadline": run.settings.deadline, "options": run.settings.submit_options}
    request["accounting"] = bool(run.cluster.accounting.state)
    try:
        seen |= call("run", request) if plan.size else {}
    except ClusterError as error:
        seen["problems"] = [cut_short(str(error))]
    earlier = store.read("observations")
    store.write(
        "observations", earlier | {key: earlier[key] + new if key in earlier else new for key, new in seen.items()}
    )


def _settle(store: Store, call: Call) -> None:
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

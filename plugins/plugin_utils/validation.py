"""The order of a validation on the submit host: look, plan, run, and write down what happened."""

from collections.abc import Callable
from dataclasses import asdict

from ..module_utils.command import ClusterError, Json
from ..module_utils.job import cut_short
from . import draining, planner, submit_host
from .checks.gpu_jobs import gpus_proved
from .judge import judge
from .model.access import handed_over
from .model.pbs import cluster_from
from .model.run import Run
from .store import Store, snapshot_name
from .submit_host import Call, module_for
from .suites.plan import Plan


def load(store: Store, private: Store | None = None) -> Run:
    """The run's folder has the site's commands only masked. To run them takes the `private` folder too."""
    header = store.header()
    snapshots = store.snapshots(header["hosts"])
    if private:
        header = {**header, "settings": private.read("settings")["settings"]}
        for host, snapshot in snapshots.items():
            snapshot.update(private.read(snapshot_name(host)))
    return Run(header, snapshots, store.read("cluster"), store.read("observations"))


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


def validate(store: Store, private: Store, call: Call, say: Callable[[str], None]) -> None:
    run = load(store, private)
    run.check_names()
    if run.settings.level == "read-only":
        say(planner.describe(Plan(run)))
        return
    provisioning, survey, plan = planner.plan_provisioning(run), planner.plan_survey(run), planner.plan_suites(run)
    say(planner.describe(plan, provisioning))
    _save_plans(store, provisioning, survey, plan)
    # First, while the nodes are as they were seen.
    if provisioning.size or provisioning.notes:
        _carry_out(store, provisioning, call)
    if survey.size:
        _carry_out(store, survey, call)
        plan = planner.plan_suites(load(store, private))
        _save_plans(store, provisioning, survey, plan)
    _carry_out(store, plan, call, is_last=True)
    if run.settings.drain_failed or run.settings.release_passed:
        _settle(store, call)


def _save_plans(store: Store, *plans: Plan) -> None:
    """Before they are run, so that a run which is cut short shows what it left undone."""
    jobs = [job for plan in plans for job in plan.to_save()]
    cases = [case["name"] for plan in plans for cases in plan.cases.values() for case in cases]
    store.write("observations", store.read("observations") | {"plan": jobs, "planned_cases": cases, "finished": False})


def _carry_out(store: Store, plan: Plan, call: Call, is_last: bool = False) -> None:
    run = plan.run
    seen: Json = {"notes": [asdict(note) for note in plan.notes]}
    request = {"tag": run.tag, "cluster": run.cluster.name, "changes": plan.changes, "batches": plan.for_runner()}
    request |= {"deadline": run.settings.deadline, "options": run.settings.submit_options}
    request["accounting"] = bool(run.cluster.accounting.state)
    try:
        seen |= call("run", request) if plan.size else {}
    except ClusterError as error:
        seen["problems"] = [cut_short(str(error))]
    earlier = store.read("observations")
    added = {key: earlier[key] + new if key in earlier else new for key, new in seen.items()}
    store.write("observations", earlier | added | {"finished": is_last})


def _settle(store: Store, call: Call) -> None:
    """Drain the nodes that failed and release those that passed, as the admin asked."""
    run = load(store)
    findings = judge(run).findings
    doubts = [finding for finding in findings if finding.status in ("fail", "error")]
    doubted = {node for finding in doubts for node in finding.nodes}
    # A doubt about the cluster as a whole holds every node back.
    sound = run.settings.release_passed and all(finding.nodes for finding in doubts)
    proven = {node.name for node in run.nodes if gpus_proved(run, node) >= max(1, node.gpus)} - doubted
    reasons = {node.name: node.record["Reason"] for node in run.nodes if handed_over(node, run.settings)}
    release = sorted(proven & reasons.keys()) if sound else []
    drain = draining.decide(run, findings, release) if run.settings.drain_failed else draining.Decision({}, [])
    request = {"handed_over": reasons, "release": release, "blame": drain.reasons}
    observed = store.read("observations")
    observed["notes"] += [asdict(note) for note in drain.notes]
    try:
        observed["settled"] = call("settle", request)
    except ClusterError as error:
        observed.setdefault("problems", []).append({"what": "draining and releasing", "error": str(error), "nodes": []})
    store.write("observations", observed)

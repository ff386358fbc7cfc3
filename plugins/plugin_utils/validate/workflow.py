"""The order of a validation on the submit host: read the cluster, plan, run, and write down what happened."""

from collections.abc import Callable, Sequence
from typing import TypedDict, cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.contracts.provisioning import StandBy
from ...module_utils.contracts.results import Problem, Results, cut_short
from ..core.finding import to_saved, untested
from ..core.saved import Snapshot
from ..core.store import Store, snapshot_name
from ..schedulers import submit_host
from ..schedulers.choice import cluster_from
from ..schedulers.submit_host import Call
from . import check_files, draining, planner
from .catalogue import CHECKS
from .judge import judge
from .observations import Observations
from .plan import Plan
from .run import Run
from .suite import Stage, Suite

MAX_ROUNDS = 10


class MomToRestart(TypedDict):
    host: str
    wanted: StandBy


def load(store: Store, private: Store | None = None) -> Run:
    """The run's folder has the site's commands only masked. To run them takes the `private` folder too."""
    header = store.header()
    snapshots = store.snapshots(header["hosts"])
    if private:
        header["settings"] = private.read("settings")["settings"]
        for host, snapshot in snapshots.items():
            snapshot.update(cast(Snapshot, private.read(snapshot_name(host))))
    return Run(header, snapshots, store.read("cluster"), store.read("observations"))


def cluster_of(store: Store) -> str:
    return cluster_from(store.read("cluster")).name


def stand_by(store: Store) -> list[MomToRestart]:
    """The host whose mom the stand-in hook needs restarted, if any, and what to wait for there."""
    if not store.header()["settings"]["provision_nodes"]:
        return []
    run = load(store)
    if not run.cluster.name:
        return []
    run.check_settings()
    wanted = planner.plan_stage(run, Stage.ALONE).stand_by
    for host, node in run.node_on.items():
        if wanted and node == wanted["node"]:
            return [{"host": host, "wanted": wanted}]
    return []


def read_cluster(store: Store, host: str, call: Call, say: Callable[[str], None]) -> None:
    """Read the cluster, and at level `changes` undo what killed runs left, before anything is planned."""
    # Listing the queue is costly, and only a run that may reserve nodes has a use for it.
    level = store.header()["settings"]["level"]
    changes = level == "changes"
    options = {"queue": changes, "for_jobs": level != "read-only"}
    if submit_host.read_cluster(store, host, call, **options) and changes and store.read("cluster")["leftovers"]:
        for dead in call("clean", {})["runs"]:
            done = "Could not clean" if dead["problems"] else "Cleaned"
            say(f"{done} up after the killed run {dead['run']}: {'; '.join(dead['problems'] or dead['steps'])}.")
        store.write("cluster", {**call("cluster_state", options), "host": host})


def validate(store: Store, private: Store, call: Call, say: Callable[[str], None]) -> None:
    run = load(store, private)
    run.check_settings()
    site_suites = check_files.load_for(run)
    if run.settings.level == "read-only":
        say(planner.describe(Plan(run)))
    else:
        _run_jobs(run, _Visits(store, private, call), site_suites, say)
    if site_suites:
        _update(store, {"file_checks": check_files.results(load(store), site_suites)})
    if run.settings.drain_failed or run.settings.release_passed:
        _drain_or_release(store, call)


def _run_jobs(run: Run, visits: "_Visits", site_suites: Sequence[Suite], say: Callable[[str], None]) -> None:
    alone, survey, main = (
        planner.plan_stage(run, stage, site_suites) for stage in (Stage.ALONE, Stage.SURVEY, Stage.MAIN)
    )
    say(planner.describe(main, alone))
    visits.save_plans(alone, survey, main)
    # First, while the nodes are as they were seen.
    visits.carry_out(alone)
    if survey.size:
        visits.carry_out(survey)
        main = planner.plan_stage(visits.run_so_far(), Stage.MAIN, site_suites)
        visits.save_plans(alone, survey, main)
    visits.carry_out(main)
    if planner.planners(run, Stage.AGAIN, site_suites):
        _run_more_rounds([alone, survey, main], visits, site_suites, say)
    _update(visits.store, {"finished": True})


def _run_more_rounds(
    plans: list[Plan], visits: "_Visits", site_suites: Sequence[Suite], say: Callable[[str], None]
) -> None:
    for number in range(2, MAX_ROUNDS + 2):
        run = visits.run_so_far()
        if run.was_ended:
            return
        plan = planner.plan_stage(run, Stage.AGAIN, site_suites, number)
        if plan.size and number > MAX_ROUNDS:
            plan = Plan(run)
            plan.note("run.jobs", untested(f"a suite still plans more jobs after {MAX_ROUNDS} rounds"))
        if plan.size:
            say(f"Round {number}. {planner.describe(plan)}")
        plans.append(plan)
        visits.save_plans(*plans)
        visits.carry_out(plan)
        if not plan.size:
            return


class _Visits:
    """Sends plans to the submit host, and adds what comes back to observations.json."""

    def __init__(self, store: Store, private: Store, call: Call) -> None:
        self.store = store
        self._private = private
        self._call = call

    def run_so_far(self) -> Run:
        return load(self.store, self._private)

    def save_plans(self, *plans: Plan) -> None:
        """Before they are run, so that a run which is cut short shows what it left undone."""
        jobs = [job for plan in plans for job in plan.to_save()]
        cases = [case["name"] for plan in plans for cases in plan.cases.values() for case in cases]
        checks = [check.id for check in CHECKS.values() if check.jobs]
        _update(self.store, {"plan": jobs, "planned_cases": cases, "job_checks": checks, "finished": False})

    def carry_out(self, plan: Plan) -> None:
        if plan.notes:
            _add(self.store, {"notes": [to_saved(note) for note in plan.notes]})
        results: Results = {}
        if plan.size:
            try:
                results = cast(Results, self._call("run", {"request": plan.request()}))
            except ClusterError as error:
                results = {"problems": [cut_short(str(error))]}
        if results:
            _add(self.store, results)


def _update(store: Store, values: Observations) -> None:
    store.write("observations", store.read("observations") | dict(values))


def _add(store: Store, more: Observations | Results) -> None:
    """Each value is a list or a count, and is added to the one that is there."""
    observed = store.read("observations")
    for key, value in more.items():
        observed[key] = observed[key] + value if key in observed else value
    store.write("observations", observed)


def _drain_or_release(store: Store, call: Call) -> None:
    """Drain the nodes that failed and release those that passed, as the admin asked."""
    run = load(store)
    findings = judge(run).findings
    lent = draining.lent_nodes(run)
    release = draining.to_release(run, findings) if run.settings.release_passed else []
    drain = draining.decide(run, findings, release) if run.settings.drain_failed else draining.Decision({}, [])
    _add(store, {"notes": [to_saved(note) for note in drain.notes]})
    try:
        _update(
            store, {"settled": call("drain_or_release", {"lent": lent, "release": release, "blame": drain.reasons})}
        )
    except ClusterError as error:
        problem = Problem(what="draining and releasing", error=str(error), nodes=[], ended_run=False)
        _add(store, Results(problems=[problem]))

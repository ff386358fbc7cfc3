"""Suite `limits`: Slurm shows a limit whether or not it enforces it."""

from collections.abc import Iterable, Iterator

from .....module_utils.contracts.results import LOST, REJECTED
from .....module_utils.slurm.queue import NO_REASON_YET
from ....core.finding import Finding, Status, failed, passed, skipped, untested
from ....schedulers.observation import Observation
from ...check import check
from ...due import once_if
from ...run import Run
from ..run.checks import not_run
from . import dead_limits
from .dead_limits import DeadLimit
from .jobs import AT, OVER, Limited

ONCE = once_if(lambda run: True)
WITH_LIMITS = once_if(lambda run: run.slurm.accounting.limits)


def _report(run: Run, found: Iterable[DeadLimit], sound: str) -> Iterator[Finding]:
    dead = list(found)
    for one in dead:
        status: Status = "fail" if one.certain else "warn"
        yield failed(one.cause, evidence=[one.evidence], fix=one.fix, status=status)
    if not dead and run.slurm.accounting.limits:
        yield passed(sound)


@check("limits.enforced", fault="cluster", due=ONCE)
def enforced(run: Run) -> Iterator[Finding]:
    """Where there are GPU limits, AccountingStorageEnforce turns limits on. `associations` and `qos` do not."""
    accounting = run.slurm.accounting
    if accounting.error:
        yield untested(
            f"the accounting database cannot be read: {accounting.error}", fix="Check that slurmdbd is running."
        )
    elif not accounting.limits:
        yield skipped("no GPU limit is set" if accounting.present else "there is no accounting database, so no limits")
    yield from _report(run, dead_limits.not_enforced(run.slurm, accounting.limits), "limits are turned on")


@check("limits.tracked", fault="cluster", due=WITH_LIMITS)
def tracked(run: Run) -> Iterator[Finding]:
    """Every GRES that a limit names is in AccountingStorageTRES. Slurm does not count what it does not track."""
    yield from _report(
        run, dead_limits.not_tracked(run.slurm, run.slurm.accounting.limits), "every limited GRES is tracked"
    )


@check("limits.typed", fault="cluster", due=WITH_LIMITS)
def typed(run: Run) -> Iterator[Finding]:
    """A limit on one GPU type is not escaped by a request that names no type.

    Slurm checks a typed limit only against typed requests. It needs an untyped limit beside it, or a submit filter that
    demands a type. Where there is a filter, the finding is a warning, because what the filter does cannot be seen.
    """
    yield from _report(run, dead_limits.untyped_escapes(run.slurm), "no typed limit can be escaped")


@check("limits.shares", fault="cluster", due=WITH_LIMITS)
def shares(run: Run) -> Iterator[Finding]:
    """A limit on gres/gpu is not escaped through gres/mps or gres/shard, which give a GPU without counting one."""
    yield from _report(run, dead_limits.share_escapes(run.slurm), "no GPU limit can be escaped through shares")


@check("limits.overridden", fault="cluster", due=WITH_LIMITS)
def overridden(run: Run) -> Iterator[Finding]:
    """No association limit is overridden by a looser one on a QOS.

    The first limit defined wins, not the tightest, and a QOS comes first. It fails when that happens to a user's
    ordinary jobs, and is a warning when the user has to choose the QOS or the partition.
    """
    yield from _report(run, dead_limits.overridden(run.slurm), "no association limit is overridden by a QOS")


def _over_limit(run: Run, job: Observation[Limited]) -> Finding:
    limit, reason, denied = job.expect["limit"], job.expect["reason"], job.expect.get("denied")
    evidence = [f"{limit}: {job.request} " + (f"started as job {job.id}" if job.granted else f"got {job.reason}")]
    fix = "Restart slurmctld: on some versions a reconfigure shows a new AccountingStorageEnforce without applying it."
    if job.granted:
        return failed("a job over a limit runs", evidence=evidence, fix=fix, reproduce=job.reproduce(job.nodes[0]))
    if reason in job.reason and denied and job.outcome != REJECTED:
        return failed("DenyOnLimit lets a job over the limit into the queue", evidence=evidence, fix=fix)
    if reason in job.reason:
        return passed(
            f"a job over the limit {'is refused' if job.outcome == REJECTED else 'waits'} with {reason}",
            evidence=[limit],
        )
    if any(other in job.reason for other in job.expect.get("also", ())):
        return skipped(f"another limit stops a job before {limit} does")
    if job.outcome in (REJECTED, LOST):
        return not_run(run, job)
    if job.expect["check"] == "temporary" and "GRES" in job.reason:
        return failed(f"a job over a limit waits for the wrong reason, not {reason}", evidence=evidence, fix=fix)
    waited = "its turn" if NO_REASON_YET.match(job.reason) or not job.queued else job.reason
    fix = "At level changes the run reserves idle nodes, which gets it past the queue."
    return untested(
        f"a job over a limit only waited for {waited}, which proves nothing", job.nodes, evidence=evidence, fix=fix
    )


@check("limits.own", fault="cluster", due=ONCE, jobs=True, follows=("limits.tracked",))
def own(run: Run) -> Iterator[Finding]:
    """Each GPU limit that binds the validation user stops a job that is just over it, with the right reason.

    A job that only ever shows `Priority` has proved nothing, and is an `error`.
    """
    return (_over_limit(run, job) for job in run.ran(OVER) if job.expect["check"] == "own")


@check(
    "limits.temporary",
    fault="cluster",
    due=once_if(lambda run: run.slurm.enforces_limits),
    jobs=True,
    follows=("limits.tracked",),
)
def temporary(run: Run) -> Iterator[Finding]:
    """On temporary accounts and QOS, a job just over a limit waits with exactly the right reason, and one at it runs.

    It covers per-job, per-user and group limits, on associations and on QOS, for gpu, typed gpu, mps and shard, and
    DenyOnLimit. It needs level `changes`, and a user who may change the accounting database.
    """
    for job in run.ran(AT, OVER):
        if job.expect["check"] != "temporary":
            continue
        if job.name == OVER.name:
            yield _over_limit(run, job)
        elif job.granted:
            yield passed("a job at the limit runs", evidence=[job.expect["limit"]])
        elif job.impossible or "GRES" in job.reason:
            evidence = [f"{job.expect['limit']}: {job.request} got {job.reason}"]
            yield failed(
                "a job at a limit does not run", evidence=evidence, fix="See slurmctld's log, and any submit filter."
            )

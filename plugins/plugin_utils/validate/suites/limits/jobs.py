"""Prove limits by their effect: a job just over one waits, for the right reason, and a job at it runs."""

from collections.abc import Iterator
from math import ceil
from typing import TypedDict

from .....module_utils.contracts.changes import TemporaryAccounts
from .....module_utils.contracts.job import ALLOCATE, ANY, OVER_LIMIT, Job, Resources
from .....module_utils.contracts.typed import Json
from ....core.finding import skipped, untested
from ....schedulers.node import Node
from ....schedulers.slurm.accounting import Limit
from ....schedulers.slurm.targets import admits
from ...job_kind import JobKind
from ...plan import Phase, Plan
from ...suite import planner
from ..sharing.jobs import units

# The temporary limits: where each is set, and as what.
SCOPES = (
    *(("account", "max_tres"), ("association", "grp_tres"), ("account", "grp_tres")),
    *(("qos", "max_tres"), ("qos", "max_tres_per_user"), ("qos", "grp_tres"), ("deny", "max_tres")),
)


class Limited(TypedDict, total=False):
    check: str  # "own" for a limit of the site's, or "temporary"
    limit: str
    reason: str  # the pending reason that the limit gives
    also: list[str]  # those of the other limits that may stop the job first
    denied: bool  # the limit's QOS has DenyOnLimit


AT = JobKind[Limited]("limits", "at")
OVER = JobKind[Limited]("limits", "over")


@planner()
def at_and_over(plan: Plan) -> None:
    run = plan.run
    if not run.slurm.enforces_limits or run.slurm.accounting.error:
        if not run.slurm.accounting.error:
            plan.note("limits.own", skipped("Slurm enforces no limits here; see AccountingStorageEnforce"))
        return
    pools = [plan.idle(nodes) or nodes for nodes in run.classes(run.reachable)]
    _own_limits(plan, pools)
    if run.settings.level != "changes":
        plan.note("limits.temporary", skipped("trying limits on a temporary account needs validate_level=changes"))
    elif pools:
        # The class that can show the most: idle, with shares, with a type.
        def merit(pool: list[Node]) -> tuple[bool, int, int]:
            return bool(plan.idle(pool)), len(pool[0].gres) + len(pool[0].gpu_types), len(pool)

        _temporary_limits(plan, max(pools, key=merit)[:2])


def _capacity(node: Node, tres: str) -> int:
    """The most that one job can have on the node. Shares come from a single GPU."""
    name, __, kind = tres.removeprefix("gres/").partition(":")
    total = sum(gres.number for gres in node.gres if gres.name == name and kind.lower() in ("", gres.type.lower()))
    return total if name == "gpu" else min(total, max(units(node, name), default=0))


def _request_over(plan: Plan, pool: list[Node], limit: Limit, expect: Limited) -> Job | None:
    """A job for just more than the limit, on as few nodes as can hold it."""
    amount, capacity = limit.value + 1, _capacity(pool[0], limit.tres)
    if not capacity:
        return None
    nodes = ceil(amount / capacity)
    if nodes > plan.max_nodes(pool) or (nodes > 1 and limit.kind == "MaxTRESPerNode"):
        return None
    options = [f"--nodes={nodes}", f"--gres={limit.tres.removeprefix('gres/')}:{ceil(amount / nodes)}"]
    return plan.job(
        OVER, pool[:nodes], Resources(options=options), expect=expect, mode=OVER_LIMIT, place=ANY, take=nodes
    )


def _own_limits(plan: Plan, pools: list[list[Node]]) -> None:
    tried: dict[Limit, Job | None] = {}
    for pool in pools:
        limits = plan.run.slurm.limits(plan.run.target(pool[0]))
        for limit in limits:
            if not tried.get(limit):
                tried[limit] = _over_own_limit(plan, pool, limit, limits)
    # One at a time: a job that Slurm has set aside hides the reasons of those behind it.
    plan.add(Phase.PROMPT, [job for job in tried.values() if job])
    if not tried:
        plan.note("limits.own", skipped(f"no GPU limit binds {plan.run.cluster.user}"))
    for limit, job in tried.items():
        if not job:
            plan.note("limits.own", skipped(f"no job on these nodes can exceed only {limit}"))


def _over_own_limit(plan: Plan, pool: list[Node], limit: Limit, limits: list[Limit]) -> Job | None:
    """Of several limits on one TRES, only the tightest can be seen to bind."""
    on_same_tres = [other for other in limits if other.tres in (limit.tres, limit.tres.partition(":")[0])]
    for other in on_same_tres:
        if other.value < limit.value and (
            other.kind != "MaxTRESPerNode" or other.value < _capacity(pool[0], limit.tres)
        ):
            return None
    # A limit on a total may be used up by other jobs, whatever its value.
    also = [other.reason for other in limits if other.value <= limit.value or "PerJob" not in other.reason]
    return _request_over(plan, pool, limit, Limited(check="own", limit=str(limit), reason=limit.reason, also=also))


def _amounts(plan: Plan, pool: list[Node]) -> dict[str, tuple[int, int, int]]:
    """For each TRES: over how many nodes, and how much on each, a job is at the limit and just over it."""
    node, tracked = pool[0], plan.run.slurm.words("AccountingStorageTRES")
    found = {}
    for tres in ("gres/gpu", *(f"gres/gpu:{name}" for name in node.gpu_types[:1]), "gres/mps", "gres/shard"):
        capacity = _capacity(node, tres)
        if capacity and tres.lower() in tracked:
            at = min(capacity - 1, max(1, capacity // 4) if tres in ("gres/mps", "gres/shard") else 1)
            found[tres] = (len(pool), at, at + 1) if at or len(pool) == 1 else (1, 1, 0)
        elif capacity:
            plan.note("limits.temporary", skipped(f"{tres} is not in AccountingStorageTRES, so it can have no limit"))
    return found


def _temporary_limits(plan: Plan, pool: list[Node]) -> None:
    run = plan.run
    target, partition = run.target(pool[0]), run.slurm.partitions[run.target(pool[0]).partition]
    if not run.slurm.accounting.of_user(run.cluster.user):
        plan.note("limits.temporary", untested(f"{run.cluster.user} has no association to try limits with"))
        return
    if not admits(partition, "Qos", [run.tag]) or run.cluster.whole_nodes(target.partition):
        plan.note(
            "limits.temporary", skipped(f"partition {target.partition} takes no temporary QOS, or gives whole nodes")
        )
        return
    pool = pool[:1] if partition["MaxNodes"] == "1" else pool
    amounts = _amounts(plan, pool)
    parent, accounting = "root" if admits(partition, "Accounts", [run.tag]) else target.account, run.slurm.accounting
    # The temporary accounts would inherit these, and a job could wait for either.
    for limit in accounting.qos_limits("", partition.get("QoS", "")) + accounting.association_limits(
        ("account", parent)
    ):
        for tres in [tres for tres in amounts if limit.tres in (tres, tres.partition(":")[0])]:
            del amounts[tres]
            plan.note("limits.temporary", skipped(f"a temporary limit on {tres} would be hidden by {limit}"))
    accounts = _TemporaryAccounts(run.tag)
    jobs = [
        job for scope in SCOPES for tres in amounts for job in _try(plan, pool, accounts, scope, tres, amounts[tres])
    ]
    plan.add(Phase.PROMPT if plan.idle(pool) else Phase.BUSY, jobs, "temporary limits")
    if jobs:
        what = f"accounts and QOS named {run.tag}-*"
        declaration = accounts.declaration(parent, run.cluster.user)
        plan.changes.append(
            TemporaryAccounts(kind="accounting", what=what, cluster=run.cluster.name, declaration=declaration)
        )


def _try(
    plan: Plan,
    pool: list[Node],
    accounts: "_TemporaryAccounts",
    scope: tuple[str, str],
    tres: str,
    amount: tuple[int, int, int],
) -> Iterator[Job]:
    (holder, kind), (nodes, at, over) = scope, amount
    suffix = f"{SCOPES.index(scope)}{'t' if ':' in tres else ''}"
    limit, account, qos = accounts.limit(suffix, holder, kind, tres, nodes * at)

    described = Limited(check="temporary", limit=f"{limit.kind} {tres}={limit.value} on {_HOLDERS[holder]}")

    def job(job_kind: JobKind[Limited], size: int, each: int, mode: str, expect: Limited) -> Job:
        resources = Resources(options=[f"--gres={tres.removeprefix('gres/')}:{each}"])
        planned = plan.job(job_kind, pool[:size], resources, expect=expect, mode=mode, whole=True, judged=True)
        return planned._replace(target=planned.target._replace(account=account, qos=qos))

    if at:
        yield job(AT, nodes, at, ALLOCATE, described)
    stopped: Limited = {**described, "reason": limit.reason, "denied": holder == "deny"}
    if over:
        yield job(OVER, nodes, over, OVER_LIMIT, stopped)
    else:
        # Where a node has only one, the job goes over by taking a second node.
        yield job(OVER, 2, 1, OVER_LIMIT, stopped)


_HOLDERS = {
    "account": "an account",
    "association": "a user's association",
    "qos": "a QOS",
    "deny": "a QOS with DenyOnLimit",
}


class _TemporaryAccounts:
    """The temporary accounts and QOS. Each holds one kind of limit, so that the reason for a wait is certain."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.accounts: dict[str, Json] = {}
        self.associations: dict[str, Json] = {}
        self.qos: dict[str, Json] = {}

    def limit(self, suffix: str, holder: str, option: str, tres: str, value: int) -> tuple[Limit, str, str]:
        """Returns the limit, and the account and QOS of a job that it binds."""
        name, plain = f"{self.tag}-{suffix}", f"{self.tag}-plain"
        # A QOS of our own has no limits that override the account's, and preempts nothing.
        account, qos = (name, plain) if holder in ("account", "association") else (plain, name)
        entries = {
            "qos": self.qos.setdefault(qos, {"name": qos, "flags": ["DenyOnLimit"] if holder == "deny" else []}),
            "account": self.accounts.setdefault(account, {"name": account}),
            "association": self.associations.setdefault(account, {"account": account, "qos": [], "default_qos": qos}),
        }
        entries["association"]["qos"].append(qos)
        kind = holder.replace("deny", "qos")
        entries[kind].setdefault(option, {})[tres] = value
        return Limit((kind, name), option, tres, value), account, qos

    def declaration(self, parent: str, user: str) -> Json:
        """As module slurm_accounting takes it."""
        return {
            "qos": list(self.qos.values()),
            "accounts": [{**account, "parent": parent} for account in self.accounts.values()],
            "users": [{"name": user, "associations": list(self.associations.values())}],
        }

"""Prove limits by their effect: a job just over one waits, for the right reason, and a job at it runs."""

from collections.abc import Iterator

from ...module_utils.command import Json
from ...module_utils.job import ALLOCATE, ANY, BLOCKED, Job
from ..finding import skipped, untested
from ..model.accounting import Limit
from ..model.lanes import admits
from ..model.node import Node
from .plan import Phase, Plan
from .sharing import units

# The temporary limits: where each is set, and as what.
SCOPES = (
    *(("account", "max_tres"), ("association", "grp_tres"), ("account", "grp_tres")),
    *(("qos", "max_tres"), ("qos", "max_tres_per_user"), ("qos", "grp_tres"), ("deny", "max_tres")),
)


def plan(into: Plan) -> None:
    run = into.run
    if not run.cluster.enforces_limits or run.cluster.accounting.error:
        if not run.cluster.accounting.error:
            into.note("limits.own", skipped("Slurm enforces no limits here; see AccountingStorageEnforce"))
        return
    pools = [into.idle(nodes) or nodes for nodes in run.classes(run.reached("free", "borrowed", "busy"))]
    _own_limits(into, pools)
    if run.settings.level != "changes":
        into.note("limits.temporary", skipped("trying limits on a temporary account needs validate_level=changes"))
    elif pools:
        # The class that can show the most: idle, with shares, with a type.
        def merit(pool: list[Node]) -> tuple[bool, int, int]:
            return bool(into.idle(pool)), len(pool[0].gres) + len(pool[0].gpu_types), len(pool)

        _temporary_limits(into, max(pools, key=merit)[:2])


def _capacity(node: Node, tres: str) -> int:
    """The most that one job can have on the node. Shares come from a single GPU."""
    name, _, kind = tres.removeprefix("gres/").partition(":")
    total = sum(gres.number for gres in node.gres if gres.name == name and kind.lower() in ("", gres.type.lower()))
    return total if name == "gpu" else min(total, max(units(node, name), default=0))


def _request(into: Plan, pool: list[Node], limit: Limit, amount: int, name: str, **options: object) -> Job | None:
    """A job for at least `amount`, on as few nodes as can hold it."""
    capacity = _capacity(pool[0], limit.tres)
    most_nodes = into.run.cluster.partitions[into.run.lane(pool[0]).partition]["MaxNodes"]
    nodes = -(-amount // capacity) if capacity else 0
    if (
        not 0
        < nodes
        <= min(1 if limit.kind == "MaxTRESPerNode" else len(pool), int(most_nodes) if most_nodes.isdigit() else nodes)
    ):
        return None
    gres = f"--gres={limit.tres.removeprefix('gres/')}:{-(-amount // nodes)}"
    return into.job("limits", name, pool[:nodes], [f"--nodes={nodes}", gres], place=ANY, **options)


def _own_limits(into: Plan, pools: list[list[Node]]) -> None:
    tried: dict[Limit, Job | None] = {}
    for pool in pools:
        limits = into.run.limits(into.run.lane(pool[0]))
        for limit in (limit for limit in limits if not tried.get(limit)):
            tried[limit] = _over_own_limit(into, pool, limit, limits)
    # One at a time: a job that Slurm has set aside hides the reasons of those behind it.
    into.add(Phase.PROMPT, [job for job in tried.values() if job])
    if not tried:
        into.note("limits.own", skipped(f"no GPU limit binds {into.run.cluster.user}"))
    for limit in (limit for limit, job in tried.items() if not job):
        into.note("limits.own", skipped(f"no job on these nodes can exceed only {limit}"))


def _over_own_limit(into: Plan, pool: list[Node], limit: Limit, limits: list[Limit]) -> Job | None:
    """Of several limits on one TRES, only the tightest can be seen to bind."""
    for other in (other for other in limits if other.tres in (limit.tres, limit.tres.partition(":")[0])):
        if other.value < limit.value and (
            other.kind != "MaxTRESPerNode" or other.value < _capacity(pool[0], limit.tres)
        ):
            return None
    # A limit on a total may be used up by other jobs, whatever its value.
    also = [other.reason for other in limits if other.value <= limit.value or "PerJob" not in other.reason]
    expect = {"check": "own", "limit": str(limit), "reason": limit.reason, "also": also}
    return _request(into, pool, limit, limit.value + 1, "over", mode=BLOCKED, expect=expect)


def _amounts(into: Plan, pool: list[Node]) -> dict[str, tuple[int, int, int]]:
    """For each TRES: over how many nodes, and how much on each, a job is at the limit and just over it."""
    node, tracked = pool[0], into.run.cluster.words("AccountingStorageTRES")
    found = {}
    for tres in ("gres/gpu", *(f"gres/gpu:{name}" for name in node.gpu_types[:1]), "gres/mps", "gres/shard"):
        capacity = _capacity(node, tres)
        if capacity and tres.lower() in tracked:
            at = min(capacity - 1, max(1, capacity // 4) if tres in ("gres/mps", "gres/shard") else 1)
            found[tres] = (len(pool), at, at + 1) if at or len(pool) == 1 else (1, 1, 0)
        elif capacity:
            into.note("limits.temporary", skipped(f"{tres} is not in AccountingStorageTRES, so it can have no limit"))
    return found


def _temporary_limits(into: Plan, pool: list[Node]) -> None:
    run = into.run
    lane, partition = run.lane(pool[0]), run.cluster.partitions[run.lane(pool[0]).partition]
    if not run.cluster.accounting.of_user(run.cluster.user):
        into.note("limits.temporary", untested(f"{run.cluster.user} has no association to try limits with"))
        return
    if not admits(partition, "Qos", [run.tag]) or run.cluster.whole_nodes(lane.partition):
        into.note(
            "limits.temporary", skipped(f"partition {lane.partition} takes no temporary QOS, or gives whole nodes")
        )
        return
    pool = pool[:1] if partition["MaxNodes"] == "1" else pool
    amounts = _amounts(into, pool)
    parent, accounting = "root" if admits(partition, "Accounts", [run.tag]) else lane.account, run.cluster.accounting
    # The temporary accounts would inherit these, and a job could wait for either.
    for limit in accounting.qos_limits("", partition.get("QoS", "")) + accounting.association_limits(
        ("account", parent)
    ):
        for tres in [tres for tres in amounts if limit.tres in (tres, tres.partition(":")[0])]:
            del amounts[tres]
            into.note("limits.temporary", skipped(f"a temporary limit on {tres} would be hidden by {limit}"))
    scratch = _Scratch(run.tag)
    jobs = [
        job for scope in SCOPES for tres in amounts for job in _try(into, pool, scratch, scope, tres, amounts[tres])
    ]
    into.add(Phase.PROMPT if into.idle(pool) else Phase.BUSY, jobs, "temporary limits")
    if jobs:
        what = f"accounts and QOS named {run.tag}-*"
        declaration = scratch.declaration(parent, run.cluster.user)
        into.changes.append(
            {"kind": "accounting", "what": what, "cluster": run.cluster.name, "declaration": declaration}
        )


def _try(
    into: Plan, pool: list[Node], scratch: "_Scratch", scope: tuple[str, str], tres: str, amount: tuple[int, int, int]
) -> Iterator[Job]:
    (holder, kind), (nodes, at, over) = scope, amount
    suffix = f"{SCOPES.index(scope)}{'t' if ':' in tres else ''}"
    limit, identity = scratch.limit(suffix, holder, kind, tres, nodes * at)

    def job(name: str, size: int, each: int, mode: str, **more: object) -> Job:
        expect = {"check": "temporary", "limit": f"{limit.kind} {tres}={limit.value} on {_HOLDERS[holder]}", **more}
        flags = [f"--gres={tres.removeprefix('gres/')}:{each}"]
        planned = into.job("limits", name, pool[:size], flags, mode=mode, whole=True, expect=expect)
        return planned._replace(lane={**planned.lane, **identity})

    if at:
        yield job("at", nodes, at, ALLOCATE, judged=True)
    # Where a node has only one, the job goes over by taking a second node.
    yield job("over", nodes if over else 2, over or 1, BLOCKED, reason=limit.reason, denied=holder == "deny")


_HOLDERS = {
    "account": "an account",
    "association": "a user's association",
    "qos": "a QOS",
    "deny": "a QOS with DenyOnLimit",
}


class _Scratch:
    """The temporary accounts and QOS. Each holds one kind of limit, so that the reason for a wait is certain."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.accounts: dict[str, Json] = {}
        self.associations: dict[str, Json] = {}
        self.qos: dict[str, Json] = {}

    def limit(self, suffix: str, holder: str, option: str, tres: str, value: int) -> tuple[Limit, dict[str, str]]:
        """Returns the limit, and the account and QOS of a job that it binds."""
        name, plain = f"{self.tag}-{suffix}", f"{self.tag}-plain"
        # A QOS of our own has no limits that override the account's, and preempts nothing.
        account, qos = (name, plain) if holder in ("account", "association") else (plain, name)
        entries = {
            "qos": self.qos.setdefault(qos, {"name": qos, "flags": ["DenyOnLimit"] * (holder == "deny")}),
            "account": self.accounts.setdefault(account, {"name": account}),
            "association": self.associations.setdefault(account, {"account": account, "qos": [], "default_qos": qos}),
        }
        entries["association"]["qos"].append(qos)
        kind = holder.replace("deny", "qos")
        entries[kind].setdefault(option, {})[tres] = value
        return Limit((kind, name), option, tres, value), {"account": account, "qos": qos}

    def declaration(self, parent: str, user: str) -> Json:
        """As module slurm_accounting takes it."""
        return {
            "qos": list(self.qos.values()),
            "accounts": [{**account, "parent": parent} for account in self.accounts.values()],
            "users": [{"name": user, "associations": list(self.associations.values())}],
        }

"""Prove limits by their effect: a job just over one waits, for the right reason, and a job at it runs."""

from ...module_utils.command import Json
from ...module_utils.slurm.job import ANY, BLOCKED, Job
from ..finding import skipped, untested
from ..model.accounting import Limit
from ..model.lanes import admits
from ..model.node import Node
from .plan import Phase, Plan
from .sharing import units

# The temporary limits: where each is set, and as what.
SCOPES = (
    *(("account", "MaxTRES"), ("user", "GrpTRES"), ("account", "GrpTRES")),
    *(("qos", "MaxTRES"), ("qos", "MaxTRESPU"), ("qos", "GrpTRES"), ("deny", "MaxTRES")),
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
    """Of several limits on one TRES only the tightest can be seen to bind."""
    proved: set[Limit] = set()
    binding = {limit for pool in pools for limit in into.run.limits(into.run.lane(pool[0]))}
    for pool in pools:
        limits = into.run.limits(into.run.lane(pool[0]))
        for limit in (limit for limit in limits if limit not in proved):
            same = [other for other in limits if other.tres in (limit.tres, limit.tres.partition(":")[0])]
            hidden = any(
                other.value < limit.value
                and (other.kind != "MaxTRESPerNode" or other.value < _capacity(pool[0], limit.tres))
                for other in same
            )
            # A group limit may also be used up by other people's jobs.
            reasons = [
                other.reason
                for other in limits
                if other.value <= limit.value or other.kind not in ("MaxTRES", "MaxTRESPerNode")
            ]
            expect = {"check": "own", "limit": str(limit), "reason": limit.reason, "also": reasons}
            over = None if hidden else _request(into, pool, limit, limit.value + 1, "over", mode=BLOCKED, expect=expect)
            if over:
                proved.add(limit)
                into.add(Phase.QUEUED, [over])
    if not binding:
        into.note("limits.own", skipped(f"no GPU limit binds {into.run.cluster.user}"))
    for limit in sorted(binding - proved, key=str):
        into.note("limits.own", skipped(f"no job on these nodes can exceed only {limit}"))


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
    if not run.cluster.accounting.own:
        into.note("limits.temporary", untested(f"{run.cluster.user} has no association to try limits with"))
        return
    if not admits(partition, "Qos", [run.tag]) or run.cluster.whole_nodes(lane.partition):
        into.note(
            "limits.temporary", skipped(f"partition {lane.partition} takes no temporary QOS, or gives whole nodes")
        )
        return
    pool = pool[:1] if partition["MaxNodes"] == "1" else pool
    amounts = _amounts(into, pool)
    overridden = {(limit.kind, limit.tres) for limit in run.cluster.accounting.qos_limits("", partition.get("QoS", ""))}
    scratch = _Scratch(run.tag)
    at_limit = []
    for number, (holder, kind) in enumerate(SCOPES):
        for tres, (nodes, at, over) in amounts.items():
            if any(other == tres or other == tres.partition(":")[0] for _, other in overridden):
                into.note(
                    "limits.temporary", skipped(f"the QOS of partition {lane.partition} sets its own limit on {tres}")
                )
                continue
            limit, identity = scratch.limit(f"{number}{'t' if ':' in tres else ''}", holder, kind, tres, nodes * at)
            gres = tres.removeprefix("gres/")
            label = (
                f"{kind} {tres}={limit.value} on {'a QOS with DenyOnLimit' if holder == 'deny' else _HOLDERS[holder]}"
            )
            expect = {"check": "temporary", "limit": label}
            if at:
                job = into.job(
                    "limits", "at", pool[:nodes], [f"--gres={gres}:{at}"], expect={**expect, "judged": True}, whole=True
                )
                at_limit.append(job._replace(lane={**job.lane, **identity}))
            expect = {**expect, "reason": limit.reason, "denied": holder == "deny"}
            # Where a node has only one, the job goes over by taking a second node.
            job = into.job(
                "limits",
                "over",
                pool[: nodes if over else 2],
                [f"--gres={gres}:{over or 1}"],
                mode=BLOCKED,
                expect=expect,
            )
            into.add(Phase.QUEUED, [job._replace(lane={**job.lane, **identity})])
    into.add(Phase.PROMPT if into.idle(pool) else Phase.BUSY, at_limit)
    if scratch.accounts:
        parent = "root" if admits(partition, "Accounts", [run.tag]) else lane.account
        what = f"accounts and QOS named {run.tag}-*"
        step = {"kind": "accounting", "what": what, "cluster": run.cluster.name, "parent": parent}
        into.changes.append({**step, "accounts": scratch.accounts, "qos": scratch.qos})


_HOLDERS = {"account": "an account", "user": "a user's association", "qos": "a QOS"}


class _Scratch:
    """The temporary accounts and QOS. Each holds one kind of limit, so that the reason for a wait is certain."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.accounts: dict[str, Json] = {}
        self.qos: dict[str, Json] = {}

    def limit(self, suffix: str, holder: str, kind: str, tres: str, value: int) -> tuple[Limit, dict[str, str]]:
        name, plain = f"{self.tag}-{suffix}", f"{self.tag}-plain"
        account, qos = (name, plain) if holder in ("account", "user") else (plain, name)
        # A QOS of our own has no limits that override the account's, and preempts nothing.
        settings = self.qos.setdefault(qos, {"Flags": "DenyOnLimit"} if holder == "deny" else {})
        entry = self.accounts.setdefault(account, {"limits": {}, "user": {}})
        entry["user"]["QOS"] = ",".join(sorted({*entry["user"].get("QOS", qos).split(","), qos}))
        entry["user"].setdefault("DefaultQOS", qos)
        target = {"account": entry["limits"], "user": entry["user"]}.get(holder, settings)
        target[kind] = ",".join(filter(None, [target.get(kind), f"{tres}={value}"]))
        limit = Limit(f"{holder.replace('deny', 'qos')} name={name}", kind, tres, value)
        return limit, {"account": account, "qos": qos}

"""Find limits that are stored and do nothing."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from .....module_utils.slurm.accounting.fields import EntryKey
from .....module_utils.slurm_files.gres import SHARED
from ....schedulers.slurm.accounting import Limit, first_defined, limits_of
from ....schedulers.slurm.cluster import SlurmCluster
from ....schedulers.slurm.targets import admits, admits_account


class DeadLimit(NamedTuple):
    limit: Limit
    cause: str
    evidence: str
    fix: str
    certain: bool = True  # False where the site may well have meant it, or guards it in a way that cannot be seen


def warnings(cluster: SlurmCluster, holders: set[EntryKey]) -> list[str]:
    """One sentence for each reason why limits on these entries would do nothing."""
    limits = [
        limit
        for key, settings in cluster.accounting.state.items()
        if key in holders
        for limit in limits_of(key, settings)
    ]
    escapes = (*untyped_escapes(cluster), *share_escapes(cluster), *overridden(cluster))
    causes: dict[tuple[str, str], dict[str, None]] = {}
    for dead in (*not_enforced(cluster, limits), *not_tracked(cluster, limits), *escapes):
        if dead.limit.holder in holders:
            causes.setdefault((dead.cause, dead.fix), {})[dead.evidence] = None
    sentences = []
    for (cause, fix), evidence in causes.items():
        more = f", and {len(evidence) - 1} more" if len(evidence) > 1 else ""
        sentences.append(f"{cause[0].upper()}{cause[1:]} ({next(iter(evidence))}{more}). {fix}")
    return sentences


def not_enforced(cluster: SlurmCluster, limits: list[Limit]) -> Iterator[DeadLimit]:
    if cluster.enforces_limits:
        return
    setting = f"AccountingStorageEnforce={cluster.config.get('AccountingStorageEnforce') or 'none'}"
    for limit in limits:
        fix = "Add limits to AccountingStorageEnforce in slurm.conf, and restart slurmctld."
        yield DeadLimit(limit, f"no limit is enforced: {setting} lacks limits", f"{limit} does nothing", fix)


def not_tracked(cluster: SlurmCluster, limits: list[Limit]) -> Iterator[DeadLimit]:
    tracked = cluster.words("AccountingStorageTRES")
    for limit in limits:
        if limit.tres and limit.tres not in tracked:
            fix = f"Add {limit.tres} to AccountingStorageTRES in slurm.conf, and restart slurmctld."
            yield DeadLimit(
                limit, f"limits on {limit.tres} do nothing: it is not in AccountingStorageTRES", str(limit), fix
            )


class _Submission(NamedTuple):
    """One way in which some user can submit a GPU job."""

    association_limits: tuple[Limit, ...]
    qos_limits: tuple[Limit, ...]
    ordinary: bool  # with the user's default QOS, and nothing special about the partition
    shares: tuple[str, ...]  # mps and shard, as far as the partition offers them


@lru_cache(maxsize=1)
def _submissions(cluster: SlurmCluster) -> list[_Submission]:
    accounting = cluster.accounting
    if not accounting.limits:
        return []
    offers = {
        name: {
            gres.name for node in members if node in cluster.nodes for gres in cluster.nodes[node].gres if gres.number
        }
        for name, members in cluster.members.items()
    }
    partitions = {name: cluster.partitions[name] for name in offers if "gpu" in offers[name]}
    one_partition_qos = len({partition.get("QoS") for partition in partitions.values()}) == 1
    submissions: dict[_Submission, None] = {}
    for association in accounting.associations:
        association_limits = tuple(accounting.association_limits(association))
        allowed = accounting.allowed_qos(association)
        for name, partition in partitions.items():
            if association[3] in ("", name.lower()) and admits_account(cluster, partition, association):
                shares = tuple(kind for kind in SHARED if kind in offers[name])
                usual = one_partition_qos or partition["Default"] == "YES"
                admitted = [qos for qos in allowed if admits(partition, "Qos", [qos])]
                for qos in admitted:
                    limits = tuple(accounting.qos_limits(qos, partition.get("QoS", "")))
                    submissions[_Submission(association_limits, limits, usual and qos == allowed[0], shares)] = None
    return list(submissions)


def _in_force(cluster: SlurmCluster) -> Iterator[tuple[Limit, list[Limit], _Submission]]:
    """Each limit, with all the limits in force for some job that it binds."""
    for submission in _submissions(cluster):
        limits = first_defined(submission.qos_limits, submission.association_limits)
        yield from ((limit, limits, submission) for limit in limits)


def untyped_escapes(cluster: SlurmCluster) -> Iterator[DeadLimit]:
    filtered = bool(cluster.words("JobSubmitPlugins"))
    for limit, beside, __ in _in_force(cluster):
        name, typed = limit.tres.partition(":")[:2]
        caps = [other.value for other in beside if other.tres == name and _covers(other, limit)]
        if typed and not any(cap <= limit.value for cap in caps):
            yield DeadLimit(
                limit,
                "a request that names no GPU type escapes a typed limit",
                f"{limit} does not bind --gres={name.removeprefix('gres/')}:{limit.value + 1}",
                f"Set the same limit on {name} too, or have a submit filter refuse requests that name no type.",
                certain=not filtered and not caps,
            )


def _covers(other: Limit, limit: Limit) -> bool:
    """A limit on one job or node does not stop many of them from adding up."""
    reach = {"MaxTRESPerNode": 0, "MaxTRES": 1}
    return reach.get(other.kind, 2) >= reach.get(limit.kind, 2)


def share_escapes(cluster: SlurmCluster) -> Iterator[DeadLimit]:
    for limit, beside, submission in _in_force(cluster):
        if limit.tres != "gres/gpu":
            continue
        for kind in submission.shares:
            if not any(other.tres.partition(":")[0] == f"gres/{kind}" for other in beside):
                yield DeadLimit(
                    limit,
                    f"a GPU limit is escaped through gres/{kind}, which has no limit",
                    f"{limit} does not bind --gres={kind}:N",
                    f"Set a limit on gres/{kind} wherever gres/gpu has one.",
                    certain=not cluster.words("JobSubmitPlugins"),
                )


def overridden(cluster: SlurmCluster) -> Iterator[DeadLimit]:
    for submission in _submissions(cluster):
        winners = {(limit.kind, limit.tres): limit for limit in submission.qos_limits}
        for limit in submission.association_limits:
            winner = winners.get((limit.kind, limit.tres))
            if winner and winner.value > limit.value:
                yield DeadLimit(
                    limit,
                    "an association limit is overridden by a looser limit on a QOS",
                    f"{limit} gives way to {winner}",
                    "Clear the limit on the QOS, or set the tighter value there.",
                    certain=submission.ordinary,
                )

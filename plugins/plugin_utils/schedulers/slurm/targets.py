"""Choose the partition, account and QOS for a node's jobs: one that the user may use, and that preempts nobody."""

from collections.abc import Iterator

from ....module_utils.contracts.job import SubmitTarget
from ....module_utils.slurm.accounting.fields import EntryKey
from ....module_utils.slurm.records import Record
from ....module_utils.slurm.versions import ALLOWS_SUBACCOUNTS
from ..access import SubmitSettings
from .controller import Controller

USUAL_MINUTES = 5  # the longest that the suites ask for


def choose(cluster: Controller, settings: SubmitSettings, partitions: tuple[str, ...]) -> SubmitTarget | None:
    """The best target to a node that is in these partitions. It outranks somebody only if all of them do."""
    preempts = bool(cluster.words("PreemptType") - {"preempt/none"})
    filtered = bool(cluster.words("JobSubmitPlugins") | cluster.words("CliFilterPlugins"))
    usable = [name for name in partitions if _may_use(cluster, settings, name)]
    usable.sort(
        key=lambda name: (
            cluster.partitions[name].get("MaxCPUsPerNode", "").isdigit(),
            cluster.max_minutes(name) < USUAL_MINUTES,
            cluster.whole_nodes(name),
            -_tier(cluster.partitions[name]),
            cluster.partitions[name]["Default"] != "YES",
        )
    )
    targets = [
        SubmitTarget(name, account, qos, "", _outranked(cluster, name, qos, partitions), preempts and filtered)
        for name in usable
        for account, qos in _identities(cluster, settings, cluster.partitions[name])
    ]
    return min(targets, key=lambda target: bool(target.outranks), default=None)


def _tier(partition: Record) -> int:
    return int(partition.get("PriorityTier", "1"))


def admits(partition: Record, what: str, names: list[str]) -> bool:
    allowed = partition.get(f"Allow{what}", "ALL")
    denied = partition.get(f"Deny{what}", "")
    return (allowed == "ALL" or any(name in allowed.split(",") for name in names)) and not any(
        name in denied.split(",") for name in names if name
    )


def _may_use(cluster: Controller, settings: SubmitSettings, name: str) -> bool:
    partition = cluster.partitions.get(name)
    if not partition or partition["State"] != "UP" or settings.partition not in ("", name):
        return False
    if settings.partition:
        return True
    if partition.get("ReqResv") == "YES" and not settings.reservation:
        return False
    if cluster.user == "root":
        return partition.get("DisableRootJobs") != "YES"
    return partition.get("RootOnly") != "YES" and admits(partition, "Groups", cluster.groups)


def _identities(cluster: Controller, settings: SubmitSettings, partition: Record) -> Iterator[tuple[str, str]]:
    """The accounts and QOS that the user can name in this partition, defaults first."""
    accounting = cluster.accounting
    associations = [
        key for key in accounting.of_user(cluster.user) if key[3] in ("", partition["PartitionName"].lower())
    ]
    # Slurm keeps these names in lower case.
    account = settings.account.lower()
    chosen_qos = settings.qos.lower()
    associations = [key for key in associations if account in ("", key[2])]
    if not associations:
        # Slurm has the last word on a user or an account that the database did not show.
        yield account, chosen_qos
    for key in associations:
        if account or admits_account(cluster, partition, key):
            allowed = [qos for qos in accounting.allowed_qos(key) or [""] if admits(partition, "Qos", [qos])]
            usable = [chosen_qos] if chosen_qos else allowed
            for qos in usable:
                yield key[2], qos


def admits_account(cluster: Controller, partition: Record, association: EntryKey) -> bool:
    accounts = cluster.accounting.accounts(association)
    return admits(partition, "Accounts", accounts if cluster.version >= ALLOWS_SUBACCOUNTS else accounts[:1])


def _outranked(cluster: Controller, name: str, qos: str, partitions: tuple[str, ...]) -> str:
    """No option stops a job from preempting, and even a refused request can: only its rank decides."""
    partition = cluster.partitions[name]
    kind = cluster.words("PreemptType")
    mode = cluster.words("PreemptMode")
    if (
        "gang" in mode
        and partition.get("OverSubscribe", "").startswith("FORCE")
        and partition["OverSubscribe"] != "FORCE:1"
    ):
        return f"partition {name} suspends running jobs to share their nodes"
    if "preempt/qos" in kind:
        qos_settings = cluster.accounting.state.get(("qos", qos))
        if qos_settings is None:
            return "the job's QOS, and so what it may preempt, is not known"
        if qos_settings.get("preempt") or "within" in (*mode, *qos_settings.get("preempt_mode", ())):
            return f"QOS {qos} preempts {', '.join(qos_settings.get('preempt', ['its own jobs']))}"
    elif kind - {"preempt/none", "preempt/partition_prio"}:
        return f"the rules of PreemptType={cluster.config['PreemptType']} are not known"
    # Gang scheduling suspends the jobs of a lower tier, with or without a preemption plugin.
    if "preempt/partition_prio" in kind or "gang" in mode:
        for other in partitions:
            lower = cluster.partitions.get(other)
            if lower is None:
                return f"partition {other} is hidden, and may be preemptible"
            if _tier(lower) < _tier(partition) and (lower.get("PreemptMode") != "OFF" or "gang" in mode):
                return f"partition {name} preempts partition {other}"
    return ""

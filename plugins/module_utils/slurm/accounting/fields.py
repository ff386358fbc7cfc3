"""Every setting of a QOS, an account, a user and an association: its option, and sacctmgr's names for it."""

from typing import Any, Dict, NamedTuple, Optional, Set, Tuple

from .values import Factor, Names, Number, Share, Text, Time, Tres, ValueKind

# ("qos", NAME), ("account", NAME), ("user", NAME) or ("association", USER, ACCOUNT, PARTITION)
EntryKey = Tuple[str, ...]
EntrySettings = Dict[str, Any]  # by option; what is not set is left out
Entries = Dict[EntryKey, EntrySettings]


class Field(NamedTuple):
    kind: ValueKind
    name: str  # when it is set
    column: str = ""  # when it is shown, if that differs


_NUMBER, _TRES, _WALL = Number(), Tres(), Time(60)
QOS_FLAGS = (
    *("DenyOnLimit", "EnforceUsageThreshold", "NoDecay", "NoReserve", "OverPartQOS", "PartitionMaxNodes"),
    *("PartitionMinNodes", "PartitionTimeLimit", "Relative", "RequiresReservation", "UsageFactorSafe"),
)
PREEMPT_MODES = ("cluster", "off", "cancel", "requeue", "suspend", "gang", "within", "priority")

_COMMON = {
    "grp_jobs": Field(_NUMBER, "GrpJobs"),
    "grp_jobs_accrue": Field(_NUMBER, "GrpJobsAccrue"),
    "grp_submit_jobs": Field(_NUMBER, "GrpSubmitJobs"),
    "grp_tres": Field(_TRES, "GrpTRES"),
    "grp_tres_mins": Field(_TRES, "GrpTRESMins"),
    "grp_tres_run_mins": Field(_TRES, "GrpTRESRunMins"),
    "grp_wall": Field(_WALL, "GrpWall"),
    "max_tres": Field(_TRES, "MaxTRESPerJob"),
    "max_tres_per_node": Field(_TRES, "MaxTRESPerNode"),
    "max_tres_mins": Field(_TRES, "MaxTRESMinsPerJob"),
    "max_wall": Field(_WALL, "MaxWallDurationPerJob"),
    "min_prio_threshold": Field(_NUMBER, "MinPrioThresh", "MinPrioThreshold"),
}
ASSOCIATION = {
    "fairshare": Field(Share(default=1), "Fairshare"),
    "priority": Field(_NUMBER, "Priority"),
    "qos": Field(Names(), "QOS"),
    "default_qos": Field(Text(cleared="-1"), "DefaultQOS"),
    **_COMMON,
    "max_jobs": Field(_NUMBER, "MaxJobs"),
    "max_jobs_accrue": Field(_NUMBER, "MaxJobsAccrue"),
    "max_submit_jobs": Field(_NUMBER, "MaxSubmitJobs"),
}
QOS = {
    "priority": Field(Number(default=0), "Priority"),
    "flags": Field(Names(QOS_FLAGS, cleared="-1"), "Flags"),
    "preempt": Field(Names(), "Preempt"),
    "preempt_mode": Field(Names(PREEMPT_MODES, default=("cluster",), cleared="cluster"), "PreemptMode"),
    "preempt_exempt_time": Field(Time(1, plain=False), "PreemptExemptTime"),
    "grace_time": Field(Time(1, default=0), "GraceTime"),
    "usage_factor": Field(Factor(default=1.0), "UsageFactor"),
    "usage_threshold": Field(Factor(), "UsageThreshold"),
    "limit_factor": Field(Factor(), "LimitFactor"),
    **_COMMON,
    "min_tres": Field(_TRES, "MinTRESPerJob"),
    **{
        f"{option}_per_{whom}": Field(kind, f"{name}P{whom[0].upper()}")
        for whom in ("user", "account")
        for option, kind, name in (
            ("max_tres", _TRES, "MaxTRES"),
            ("max_tres_run_mins", _TRES, "MaxTRESRunMins"),
            ("max_jobs", _NUMBER, "MaxJobs"),
            ("max_jobs_accrue", _NUMBER, "MaxJobsAccrue"),
            ("max_submit_jobs", _NUMBER, "MaxSubmitJobs"),
        )
    },
    "description": Field(Text(), "Description"),  # last, because it may hold the delimiter
}
FIELDS: Dict[str, Dict[str, Field]] = {
    "qos": QOS,
    "account": {
        "parent": Field(Text(), "Parent", "ParentName"),
        "description": Field(Text(), "Description"),
        "organization": Field(Text(), "Organization"),
        "coordinators": Field(Names(), "Coordinators"),
        **ASSOCIATION,
    },
    "user": {
        "default_account": Field(Text(), "DefaultAccount"),
        "admin_level": Field(Text(("none", "operator", "administrator"), default="none", cleared="none"), "AdminLevel"),
    },
    "association": ASSOCIATION,
}
# The database always holds these.
REQUIRED = ("parent", "description", "organization", "default_account")


def label(key: EntryKey) -> str:
    if key[0] != "association":
        return f"{'QOS' if key[0] == 'qos' else key[0]} {key[1]}"
    return f"user {key[1]} in account {key[2]}" + (f", partition {key[3]}" if key[3] else "")


def above(state: Entries, key: EntryKey) -> EntryKey:
    """The account that an association or account inherits from, or an empty key."""
    name = key[2] if key[0] == "association" else state.get(key, {}).get("parent")
    return ("account", name) if name else ()


def lineage(state: Entries, key: EntryKey) -> "list[EntryKey]":
    """The key, then each account above it. It ends early at a cycle."""
    chain = {key: None}
    while above(state, key) and above(state, key) not in chain:
        key = above(state, key)
        chain[key] = None
    return list(chain)


def allowed_qos(state: Entries, key: EntryKey) -> Tuple[Set[str], Optional[str]]:
    """The QOS that an association may use, and its default. Entries such as +long change an inherited list."""
    allowed: Set[str] = set()
    default = None
    for holder in reversed(lineage(state, key)):
        settings = state.get(holder, {})
        entries = settings.get("qos", ())
        allowed = {name for name in entries if name[0] not in "+-"} or allowed
        allowed = (allowed | {name[1:] for name in entries if name[0] == "+"}) - {
            name[1:] for name in entries if name[0] == "-"
        }
        default = settings.get("default_qos", default)
    return allowed, default

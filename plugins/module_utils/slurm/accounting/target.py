"""What the database should hold afterwards. Whatever is wrong with that is found here, before any write."""

from typing import Dict, Iterator, List, NamedTuple, Set, Tuple

from ...base.errors import ClusterError
from .database import Database
from .declaration import Declaration
from .fields import FIELDS, Entries, EntryKey, EntrySettings, above, allowed_qos, label, lineage
from .values import Tres

KEPT = (("account", "root"), ("association", "root", "root", ""), ("user", "root"), ("qos", "normal"))


class Purge(NamedTuple):
    under: str = ""
    qos: bool = False
    most: int = 10
    caller: str = ""  # who must not lock themselves out


class Jobs(NamedTuple):
    """What the jobs in the queue use, and what the partitions do."""

    associations: Set[Tuple[str, str, str]]  # user, account, partition
    qos: Set[str]

    def entries_in_use(self, state: Entries) -> Set[EntryKey]:
        keys = (("association", user, account, partition) for user, account, partition in self.associations)
        return {key if key in state else (*key[:3], "") for key in keys} | {("qos", name) for name in self.qos}


class Target(NamedTuple):
    state: Entries
    purged: List[EntryKey]
    spared: List[str]


def merged(old: EntrySettings, new: EntrySettings) -> EntrySettings:
    both = dict(old)
    for option, value in new.items():
        if isinstance(value, dict):
            value = {
                name: amount for name, amount in {**old.get(option, {}), **value}.items() if amount is not None
            } or None
        both[option] = value
    return {option: value for option, value in both.items() if value is not None}


def target(database: Database, declared: Declaration, purge: Purge, jobs: Jobs) -> Target:
    have = database.state
    if ("account", "root") not in have:
        raise ClusterError(f"the database shows no account root for cluster {database.cluster}; it takes an operator")
    state = dict(have)
    for key, settings in declared.present.items():
        new = {"parent": "root"} if key[0] == "account" else database.elsewhere(key)
        state[key] = merged(have.get(key, new), settings)
    _check_tree(state, declared)
    busy = jobs.entries_in_use(have)
    _remove_absent(state, declared, busy)
    purged, spared = _purge(state, declared, purge, busy, database.qos_elsewhere)
    _resolve_users(state, have, declared)
    _resolve_coordinators(state, have, declared)
    problem = next(_problems(state, database), None)
    if problem:
        raise ClusterError(problem)
    return Target(state, purged, spared)


def _check_tree(state: Entries, declared: Declaration) -> None:
    if "parent" in state["account", "root"]:
        raise ClusterError("account root cannot have a parent")
    for key in declared.present:
        if key[0] not in ("account", "association"):
            continue
        parent = above(state, key)
        if parent and (parent not in state or parent in declared.absent):
            raise ClusterError(
                f"{label(key)} needs account {parent[1]}, "
                f"which {'is to be removed' if parent in state else 'does not exist'}"
            )
    for key in declared.present:
        if key[0] == "account" and lineage(state, key)[-1] != ("account", "root"):
            cycle = ", ".join(account[1] for account in lineage(state, key))
            raise ClusterError(f"the parents of accounts {cycle} form a cycle")


def _remove_absent(state: Entries, declared: Declaration, busy: Set[EntryKey]) -> None:
    """An account or a user takes its associations with it. The accounts below one must be named."""
    absent = declared.absent
    going = [
        key
        for key in state
        if key in absent or (key[0] == "association" and {("user", key[1]), ("account", key[2])} & absent)
    ]
    for key in going:
        if key in KEPT:
            raise ClusterError(f"{label(key)} cannot be removed")
        if key in busy:
            raise ClusterError(f"{label(key)} cannot be removed while jobs or a partition use it")
        del state[key]
    for key in state:
        if key[0] == "account" and above(state, key) in absent:
            raise ClusterError(f"account {above(state, key)[1]} cannot be removed while account {key[1]} is below it")


def _purge(
    state: Entries, declared: Declaration, purge: Purge, busy: Set[EntryKey], elsewhere: Set[str]
) -> Tuple[List[EntryKey], List[str]]:
    top = ("account", purge.under)
    if purge.under and top not in state:
        raise ClusterError(f"purge names account {purge.under}, which does not exist")
    inside = [
        key for key in state if purge.under and key[0] in ("account", "association") and top in lineage(state, key)[1:]
    ]
    if purge.under and not any(key in declared.present for key in inside):
        raise ClusterError(f"nothing is declared below account {purge.under}, so purge would remove all that is there")
    if purge.qos and not any(key[0] == "qos" for key in declared.present):
        raise ClusterError("no QOS is declared, so purge would remove them all")
    # A declaration without users says nothing about them.
    about_users = any(key[0] == "user" for key in (*declared.present, *declared.absent))
    left = [key for key in inside if key[0] == "association" and (key[1] == purge.caller or not about_users)]
    needed = {
        other for key in (*declared.present, *busy, *KEPT, *left) if key in state for other in lineage(state, key)
    }
    purged = [key for key in inside if key not in needed]
    spared = [f"{label(key)} has jobs" for key in inside if key in busy and key not in declared.present]
    spared += [f"{label(key)} is the caller's" for key in left if about_users and key not in (*declared.present, *KEPT)]
    for key in purged:
        del state[key]
    unlisted = [
        key for key in state if purge.qos and key[0] == "qos" and key not in declared.present and key not in KEPT
    ]
    used = elsewhere | {name for settings in state.values() for name in _qos_named(settings)}
    for key in unlisted:
        if key in busy or key[1] in used:
            spared.append(f"{label(key)} is in use")
        else:
            purged.append(key)
            del state[key]
    if len(purged) > purge.most:
        examples = "; ".join(map(label, purged[:5]))
        more = "..." if len(purged) > 5 else ""
        raise ClusterError(
            f"purge would remove {len(purged)} entries, and purge_limit is {purge.most}: {examples}{more}"
        )
    return purged, spared


def _resolve_users(state: Entries, have: Entries, declared: Declaration) -> None:
    """A user exists through associations, and one of their accounts is the default."""
    accounts: Dict[str, List[str]] = {}
    for key in state:
        if key[0] == "association":
            accounts.setdefault(key[1], []).append(key[2])
    for key in [key for key in state if key[0] == "user"]:
        user_accounts = accounts.get(key[1])
        default = state[key].get("default_account")
        if (
            not user_accounts
            and key in declared.present
            and key not in have
            and not any(other[:2] == ("association", key[1]) for other in declared.absent)
        ):
            raise ClusterError(f"{label(key)} is new, and so needs an association")
        if not user_accounts:
            del state[key]
        elif key not in have and not default:
            state[key] = {**state[key], "default_account": user_accounts[0]}
        elif (
            default
            and default not in user_accounts
            and (default != have.get(key, {}).get("default_account") or _had(have, key[1], default))
        ):
            raise ClusterError(
                f"{label(key)} would have no association with the default account {default}; set default_account"
            )


def _had(have: Entries, user: str, account: str) -> bool:
    return any(key[:3] == ("association", user, account) for key in have)


def _resolve_coordinators(state: Entries, have: Entries, declared: Declaration) -> None:
    """A coordinator of an account is one of every account below it too, and the database shows no difference."""
    for key in [key for key in state if "coordinators" in state[key]]:
        inherited = {name for other in lineage(state, key)[1:] for name in state[other].get("coordinators", ())}
        gone = {name for name in state[key]["coordinators"] if ("user", name) in have and ("user", name) not in state}
        if "coordinators" in declared.present.get(key, {}):
            new = set(state[key]["coordinators"]) - set(have.get(key, {}).get("coordinators", ()))
            for name in sorted(new | gone):
                if ("user", name) not in state:
                    raise ClusterError(f"{label(key)} has coordinator {name}, who would have no association")
        state[key] = merged(
            state[key], {"coordinators": tuple(sorted(set(state[key]["coordinators"]) - inherited - gone)) or None}
        )


def _qos_named(settings: EntrySettings) -> Set[str]:
    return {
        name.lstrip("+-")
        for name in (*settings.get("qos", ()), *settings.get("preempt", ()), settings.get("default_qos", ""))
        if name
    }


def _problems(state: Entries, database: Database) -> Iterator[str]:
    have = database.state
    for key in have:
        if key[0] == "qos" and key not in state and key[1] in database.qos_elsewhere:
            yield f"{label(key)} cannot be removed, because another cluster uses it"
    any_default = any("default_qos" in settings for settings in state.values())
    for key, settings in state.items():
        for name in sorted(name for name in _qos_named(settings) if ("qos", name) not in state):
            yield (
                f"{label(key)} names QOS {name}, which "
                f"{'is to be removed' if ('qos', name) in have else 'does not exist'}"
            )
        if settings is not have.get(key):
            yield from _unknown_tres(key, settings, have.get(key, {}), database.tres)
        if key[0] == "qos" and key[1] in _preempted_by(state, key[1]):
            yield f"{label(key)} would preempt itself, directly or through others"
        if any_default and key[0] in ("account", "association"):
            allowed, default = allowed_qos(state, key)
            if default and default not in allowed and (key not in have or (allowed, default) != allowed_qos(have, key)):
                yield (
                    f"{label(key)} would have default QOS {default}, "
                    f"which is not among its QOS ({', '.join(sorted(allowed))})"
                )


def _unknown_tres(key: EntryKey, settings: EntrySettings, old: EntrySettings, known: Set[str]) -> Iterator[str]:
    for option in settings:
        if not isinstance(FIELDS[key[0]][option].kind, Tres):
            continue
        for name in sorted(settings[option].keys() - known - old.get(option, {}).keys()):
            fix = "add it to AccountingStorageTRES first"
            yield f"{label(key)}: {option} names {name}, which is not a TRES here; {fix}"


def _preempted_by(state: Entries, name: str) -> Set[str]:
    preempted: Set[str] = set()
    waiting = [name]
    while waiting:
        new = set(state.get(("qos", waiting.pop()), {}).get("preempt", ())) - preempted
        preempted |= new
        waiting += new
    return preempted

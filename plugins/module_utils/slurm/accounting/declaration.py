"""What an admin declares, checked on its own, before the database is even read."""

import difflib
from typing import Any, Dict, NamedTuple, Set

from ...base.errors import ClusterError
from ...contracts.typed import Json
from .fields import FIELDS, REQUIRED, Entries, EntryKey, EntrySettings, label
from .values import UNSET, Text, is_unset

MAX_ENTRIES = 500_000


class Declaration(NamedTuple):
    present: Entries  # here None means "unset", and an option that is left out "leave it alone"
    absent: Set[EntryKey]
    spelling: Dict[str, str]  # of users


def _name(entry: Json, option: str, where: str) -> str:
    try:
        return str(Text().declared("" if entry.get(option) is None else entry[option]))
    except ValueError:
        raise ClusterError(f"{where} needs a `{option}`, as text; put a number in quotes") from None


def _settings(key: EntryKey, entry: Json, other_options: Set[str]) -> EntrySettings:
    fields = FIELDS[key[0]]
    settings = {}
    for option, value in entry.items():
        if option in other_options:
            continue
        if option not in fields:
            close = difflib.get_close_matches(str(option).lower(), [*fields, *other_options], 1)
            raise ClusterError(
                f"{label(key)} has no option {option}" + (f"; did you mean {close[0]}?" if close else "")
            )
        kind = fields[option].kind
        try:
            if value is None or (is_unset(value) and option in REQUIRED):
                raise ValueError("needs a value" + ("" if option in REQUIRED else f"; `{UNSET}` clears it"))
            parsed = None if is_unset(value) else kind.declared(value)
        except ValueError as error:
            raise ClusterError(f"{label(key)}: {option} ({value!r}) {error}") from None
        settings[option] = None if parsed == kind.default else parsed
    return settings


def _add(
    declaration: Declaration, key: EntryKey, entry: Json, other_options: Set[str], spelt: Dict[EntryKey, str]
) -> bool:
    """Returns whether the entry is to be present."""
    written = " ".join(str(entry[option]) for option in ("name", "account", "partition") if option in entry)
    if key in spelt:
        raise ClusterError(
            f"{label(key)} is declared twice"
            + ("" if spelt[key] == written else f", as {spelt[key]} and {written}: Slurm ignores case")
        )
    if len(spelt) > MAX_ENTRIES:
        raise ClusterError(f"there are more than {MAX_ENTRIES:,} entries")
    spelt[key] = written
    state = str(entry.get("state", "present")).strip().lower()
    if state not in ("present", "absent"):
        raise ClusterError(f"{label(key)}: state must be present or absent, not {state}")
    settings = _settings(key, entry, other_options | {"state"})
    if state == "absent":
        declaration.absent.add(key)
    else:
        declaration.present[key] = settings
    return state == "present"


def _entries(given: Any, where: str, short: str) -> "list[Json]":
    """A bare name stands for an entry with nothing else."""
    if not isinstance(given or [], list):
        raise ClusterError(f"{where} must be a list")
    return [entry if isinstance(entry, dict) else {short: entry} for entry in given or []]


def parse(given: Json) -> Declaration:
    declaration = Declaration({}, set(), {})
    spelt: Dict[EntryKey, str] = {}
    for option, kind in (("qos", "qos"), ("accounts", "account")):
        for number, entry in enumerate(_entries(given.get(option), option, "name"), 1):
            _add(declaration, (kind, _name(entry, "name", f"entry {number} of {option}")), entry, {"name"}, spelt)
    for number, entry in enumerate(_entries(given.get("users"), "users", "name"), 1):
        user = _name(entry, "name", f"entry {number} of users")
        declaration.spelling[user] = str(entry["name"]).strip()
        if _add(declaration, ("user", user), entry, {"name", "associations"}, spelt):
            where = f"an association of user {user}"
            for association in _entries(entry.get("associations"), f"the associations of user {user}", "account"):
                partition = _name(association, "partition", where) if association.get("partition") else ""
                _add(
                    declaration,
                    ("association", user, _name(association, "account", where), partition),
                    association,
                    {"account", "partition"},
                    spelt,
                )
    return declaration

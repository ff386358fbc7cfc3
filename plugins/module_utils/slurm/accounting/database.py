"""Read the accounting database in bulk."""

from concurrent.futures import ThreadPoolExecutor
from typing import Dict, List, NamedTuple, Sequence, Set

from ...contracts.typed import Json
from ..client import Client
from .fields import ASSOCIATION, FIELDS, QOS, Entries, EntryKey, EntrySettings, Field, above


class Database(NamedTuple):
    cluster: str
    state: Entries  # this cluster's part
    tres: Set[str]
    qos_elsewhere: Set[str]  # QOS are shared by all clusters, and these are in use by others
    accounts_elsewhere: Set[str]
    spelling: Dict[str, str]  # of users, which keep their case under PreserveCaseUser
    admin_levels: Dict[str, str]  # by user; a user's level holds in all clusters

    def elsewhere(self, key: EntryKey) -> EntrySettings:
        """What a user who is new to this cluster brings along."""
        level = self.admin_levels.get(key[1]) if key[0] == "user" else None
        return {"admin_level": level} if level else {}


def _columns(fields: Dict[str, Field]) -> List[str]:
    return [field.column or field.name for field in fields.values()]


def _settings(fields: Dict[str, Field], texts: Sequence[str]) -> EntrySettings:
    values = ((option, field.kind, text) for (option, field), text in zip(fields.items(), texts) if text)  # noqa: B905
    parsed = ((option, kind.printed(text), kind.default) for option, kind, text in values)
    return {option: value for option, value, default in parsed if value not in (None, default)}


def read(client: Client, cluster: str) -> Database:
    def show(query: Sequence[str]) -> List[List[str]]:
        """The last column takes the rest of the line, so there is one free text to a query."""
        what, *columns = query
        argv = ["sacctmgr", "-nP", "show", *what.split(), f"format={','.join(columns)}"]
        rows = (line.split("|", len(columns) - 1) for line in client.run(*argv, timeout=600).checked().split("\n"))
        return [row for row in rows if len(row) == len(columns)]

    queries = (
        ["assoc WOPLimits", "Cluster", "Account", "User", "Partition", "ParentName", *_columns(ASSOCIATION)],
        ["qos", "Name", *_columns(QOS)],
        ["account withcoord", "Account", "Coordinators", "Description"],
        ["account", "Account", "Organization"],
        ["user", "User", *_columns(FIELDS["user"])],
        ["tres", "Type", "Name"],
    )
    with ThreadPoolExecutor(len(queries)) as pool:
        associations, qos, accounts, organizations, users, tres = pool.map(show, queries)
    names = {f"{kind}/{name}".rstrip("/").lower() for kind, name in tres}
    people = {row[0].lower(): _settings(FIELDS["user"], row[1:]) for row in users}
    levels = {name: settings["admin_level"] for name, settings in people.items() if "admin_level" in settings}
    database = Database(cluster, {}, names, set(), set(), {row[0].lower(): row[0] for row in users}, levels)
    database.state.update((("qos", row[0].lower()), _settings(QOS, row[1:])) for row in qos)
    _add_associations(database, associations)
    _add_accounts(database.state, accounts, {row[0]: row[1] for row in organizations})
    members = {key[1] for key in database.state if key[0] == "association"}
    database.state.update((("user", name), settings) for name, settings in people.items() if name in members)
    return database


def _add_associations(database: Database, rows: List[List[str]]) -> None:
    for cluster, account, user, partition, parent, *texts in rows:
        settings = _settings(ASSOCIATION, texts)
        if cluster != database.cluster:
            database.accounts_elsewhere.add(account)
            database.qos_elsewhere.update(
                name.lstrip("+-") for name in (*settings.get("qos", ()), settings.get("default_qos", ""))
            )
        elif user:
            database.state["association", user.lower(), account.lower(), partition.lower()] = settings
        else:
            database.state["account", account.lower()] = {**({"parent": parent.lower()} if parent else {}), **settings}


def _add_accounts(state: Entries, rows: List[List[str]], organizations: Dict[str, str]) -> None:
    fields = {option: FIELDS["account"][option] for option in ("coordinators", "description", "organization")}
    described: Entries = {
        ("account", name.lower()): _settings(fields, [*rest, organizations.get(name, "")]) for name, *rest in rows
    }
    for key, settings in described.items():
        if key not in state:
            continue
        # sacctmgr lists a coordinator again for every account below.
        direct = set(settings.get("coordinators", ())) - set(
            described.get(above(state, key), {}).get("coordinators", ())
        )
        state[key].update({**settings, "coordinators": tuple(sorted(direct))})
        if not direct:
            del state[key]["coordinators"]


def declaration_of(state: Entries, users: bool = True) -> Json:
    """The state in the form that module slurm_accounting takes."""

    def shown(kind: str, settings: EntrySettings) -> Json:
        fields = FIELDS[kind]
        return {option: fields[option].kind.shown(settings[option]) for option in fields if option in settings}

    declaration: Json = {"qos": [], "accounts": [], "users": []}
    by_user: Dict[str, List[Json]] = {}
    for key in sorted(state):
        kind, name = key[:2]
        if kind == "association":
            where = {"account": key[2], **({"partition": key[3]} if key[3] else {})}
            by_user.setdefault(name, []).append({**where, **shown(kind, state[key])})
        else:
            associations = {"associations": by_user.get(name, [])} if kind == "user" else {}
            entry = {"name": name, **shown(kind, state[key]), **associations}
            if not users:
                entry.pop("coordinators", None)
            declaration[kind if kind == "qos" else f"{kind}s"].append(entry)
    return declaration if users else {"qos": declaration["qos"], "accounts": declaration["accounts"]}

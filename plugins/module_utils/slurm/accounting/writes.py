"""The fewest sacctmgr commands that turn one state into another, in an order that the database accepts."""

import re
from typing import Dict, Iterable, Iterator, List, NamedTuple, Set, Tuple

from ...base.errors import ClusterError
from .database import Database
from .diff import differing
from .fields import FIELDS, Entries, EntryKey, EntrySettings, allowed_qos, label, lineage
from .target import merged

MAX_NAMES = 500  # in one command
_NAME = re.compile(r"\w[\w.@+-]{0,63}", re.ASCII)
_TEXTS = ("description", "organization")
_UNSAFE = re.compile(r"[\"'`|\\\x00-\x1f\x7f\U00010000-\U0010ffff]")
_ACCESS = ("parent", "qos", "default_qos")


class Write(NamedTuple):
    argv: List[str]  # after `sacctmgr --immediate`
    file: str = ""  # for `load`


def _checked(key: EntryKey, option: str, value: str) -> str:
    """Only what is written is checked, so that a database with odd entries can still be left as it is."""
    if option in _TEXTS and (_UNSAFE.search(value) or len(value) > 250):
        raise ClusterError(
            f"{label(key)}: sacctmgr cannot hold this {option}; it takes up to 250 characters, without quotes, | or \\"
        )
    if (
        option in ("name", "qos", "preempt", "coordinators")
        and value
        and not all(map(_NAME.fullmatch, value.split(",") if option != "name" else [value]))
    ):
        raise ClusterError(
            f"{label(key)}: sacctmgr cannot safely take the name {value!r}; use ASCII letters, digits and _.@+-"
        )
    return value


def _arguments(key: EntryKey, old: EntrySettings, new: EntrySettings, options: Iterable[str]) -> Dict[str, str]:
    fields = FIELDS[key[0]]
    for name in key[1:]:
        _checked(key, "name", name)
    return {
        fields[option].name: _checked(key, option, fields[option].kind.argument(old.get(option), new.get(option)))
        for option in options
    }


def _words(arguments: Dict[str, str]) -> Tuple[str, ...]:
    return tuple(f"{name}={value}" for name, value in arguments.items())


class Planner:
    def __init__(self, database: Database, want: Entries, spelling: Dict[str, str]) -> None:
        self.database = database
        self.want = want
        self.state = dict(database.state)  # as it will be after the writes so far
        self.spelling = {**spelling, **database.spelling}
        self.cluster = f"cluster={database.cluster}"

    def writes(self) -> List[Write]:
        return [
            *self._qos(),
            *self._create(),
            *self._access(),
            *self._modify(self._stale(), self.want),
            *self._coordinators(),
            *self._delete(),
        ]

    def _stale(self) -> List[EntryKey]:
        return [key for key, settings in self.want.items() if self.state.get(key, settings) != settings]

    def _qos(self) -> Iterator[Write]:
        for key in [key for key in self.want if key[0] == "qos" and key not in self.state]:
            ready = all(("qos", name) in self.state for name in self.want[key].get("preempt", ()))
            self.state[key] = merged(self.want[key], {} if ready else {"preempt": None})
            yield Write(
                ["add", "qos", f"name={key[1]}", *_words(_arguments(key, {}, self.state[key], self.state[key]))]
            )
        # Preemptions are removed before others are added, since the database refuses a loop even for a moment.
        turning = [
            key for key in self._stale() if key[0] == "qos" and "preempt" in differing(self.state[key], self.want[key])
        ]
        kept = {
            key: tuple(name for name in self.state[key].get("preempt", ()) if name in self.want[key].get("preempt", ()))
            for key in turning
        }
        yield from self._modify(
            turning if len(turning) > 1 else [],
            {key: merged(self.state[key], {"preempt": kept[key] or None}) for key in turning},
        )

    def _create(self) -> Iterator[Write]:
        """One `load` of only what is new: it would change the default account of every user that it names."""
        new = [key for key in self.want if key[0] in ("account", "association") and key not in self.state]
        later = {"coordinators": None}
        if any(
            key[0] != "qos" and set(_ACCESS) & set(differing(self.state[key], self.want[key])) for key in self._stale()
        ):
            later.update(qos=None, default_qos=None)
        lines = [f"Cluster - '{self.database.cluster}'"]
        parent = ""
        for key in sorted(new, key=lambda key: (key[0], len(lineage(self.want, key)), lineage(self.want, key)[1])):
            # In a file, # starts a comment.
            self.state[key] = merged(
                self.want[key], {**later, **{one: None for one in _TEXTS if "#" in self.want[key].get(one, "")}}
            )
            if parent != lineage(self.want, key)[1][1]:
                parent = _checked(key, "name", lineage(self.want, key)[1][1])
                lines.append(f"Parent - '{parent}'")
            lines.append(self._line(key))
        if new:
            yield Write(["load"], "\n".join(lines) + "\n")

    def _line(self, key: EntryKey) -> str:
        arguments = _arguments(key, {}, self.state[key], [option for option in self.state[key] if option != "parent"])
        if key[0] == "association":
            user = ("user", key[1])
            user_options = ["default_account"] if user in self.database.state else list(self.want[user])
            self.state.setdefault(user, self.want[user])
            arguments = {
                **({"Partition": key[3]} if key[3] else {}),
                **_arguments(user, {}, self.database.state.get(user, self.want[user]), user_options),
                **arguments,
            }
            # A load does not lower the level that the user has from another cluster.
            if user not in self.database.state:
                self.state[user] = {**self.state[user], **self.database.elsewhere(user)}
        name = self.spelling.get(key[1], key[1]) if key[0] == "association" else key[1]
        return f"{'User' if key[0] == 'association' else 'Account'} - '{name}'" + "".join(
            f":{field}='{value}'" for field, value in arguments.items()
        )

    def _access(self) -> Iterator[Write]:
        """The database refuses any step that leaves an association without access to its default QOS.

        Where changes within one branch could do that between them, those associations first get all the QOS involved.
        """
        moving = {
            key
            for key in self._stale()
            if key[0] in ("account", "association") and set(_ACCESS) & set(differing(self.state[key], self.want[key]))
        }
        # Entries are deleted last, so those that will go must also keep access to their default QOS until then.
        whole = {**self.state, **self.want}
        defaults = {
            settings["default_qos"]
            for state in (self.state, self.want)
            for settings in state.values()
            if "default_qos" in settings
        }
        if not defaults:
            return
        related: Set[EntryKey] = set()
        for key in moving | (self.state.keys() - self.want.keys()):
            over = {one for state in (self.state, whole) for one in lineage(state, key)[1:]} & moving
            changing = set(_ACCESS) & set(differing(self.state[key], whole[key]))
            if key[0] in ("account", "association") and (over or changing > {"parent"}):
                related |= {key, *over}
        wide = {
            key: merged(
                self.state[key],
                {"qos": tuple(sorted(allowed_qos(self.state, key)[0] | allowed_qos(whole, key)[0] | defaults))},
            )
            for key in related
        }
        yield from self._modify(sorted(related, key=lambda key: -len(lineage(self.state, key))), wide)

    def _modify(self, keys: List[EntryKey], want: Entries) -> Iterator[Write]:
        """Entries with the same change share a command. Accounts go top down, so that no move makes a cycle."""
        groups: Dict[Tuple[int, EntryKey, Tuple[str, ...]], List[str]] = {}
        for key in keys:
            options = [option for option in differing(self.state[key], want[key]) if option != "coordinators"]
            depth = len(lineage(self.want, key)) if want is self.want and set(_ACCESS) & set(options) else 0
            # A move has a command of its own: 22.05 drops other settings that come with one.
            for turn, some in enumerate(({"parent"} & set(options), [one for one in options if one != "parent"])):
                if some:
                    words = _words(_arguments(key, self.state[key], want[key], some))
                    groups.setdefault((2 * depth + turn, (key[0], *key[2:]), words), []).append(key[1])
            self.state[key] = merged(want[key], {"coordinators": self.state[key].get("coordinators")})
        for (__, where, words), names in sorted(groups.items(), key=lambda group: group[0][0]):
            # If one command moves an account and another below it, Slurm leaves the lineage under those wrong.
            moves = words[0].lower().startswith("parent=")
            batches = [[name] for name in names] if moves else [names]
            for batch in batches:
                yield from self._each("modify", where, batch, "set", *words)

    def _each(self, verb: str, where: EntryKey, names: List[str], *rest: str) -> Iterator[Write]:
        """Always within this cluster, and with an explicit partition: none means all of them."""
        kind = where[0].replace("association", "user")
        scope = [f"account={where[1]}", f'partition="{where[2]}"'] if where[1:] else []
        if kind != "qos":
            scope.append(self.cluster)
        if kind == "account" and any(word.startswith("DefaultQOS=") for word in rest):
            # Without user="", 22.05 holds an account's new default against users who have their own, and rolls back.
            scope.append('user=""')
        for at in range(0, len(names), MAX_NAMES):
            yield Write([verb, kind, "where", f"name={','.join(names[at : at + MAX_NAMES])}", *scope, *rest])

    def _coordinators(self) -> Iterator[Write]:
        # Slurm keeps those of a deleted account, and they would come back with its name.
        accounts = [key for key in self.state if key[0] == "account"]
        accounts = [key for key in accounts if key in self.want or key[1] not in self.database.accounts_elsewhere]
        for verb, source, other in (("delete", self.state, self.want), ("add", self.want, self.state)):
            for key in accounts:
                names = sorted(
                    set(source.get(key, {}).get("coordinators", ())) - set(other.get(key, {}).get("coordinators", ()))
                )
                if names:
                    yield Write(
                        [
                            verb,
                            "coordinator",
                            f"account={_checked(key, 'name', key[1])}",
                            f"names={_checked(key, 'coordinators', ','.join(names))}",
                        ]
                    )

    def _delete(self) -> Iterator[Write]:
        going = [key for key in self.state if key not in self.want]
        for key in going:
            _arguments(key, {}, {}, ())
        # A user's default associations must go last and together. Naming their accounts spares any made meanwhile.
        last = [key for key in going if key[0] == "association" and self._leaves_with(key)]
        yield from self._delete_all({key for key in going if key[0] == "association"} - set(last))
        for at in range(0, len(last), MAX_NAMES):
            users = {key[1] for key in last[at : at + MAX_NAMES]}
            names, accounts = (",".join(sorted({key[part] for key in last if key[1] in users})) for part in (1, 2))
            yield Write(["delete", "user", "where", f"name={names}", f"account={accounts}", self.cluster])
        for kind in ("account", "qos"):
            yield from self._delete_all(key for key in going if key[0] == kind)

    def _leaves_with(self, association: EntryKey) -> bool:
        user = ("user", association[1])
        return user not in self.want and self.state.get(user, {}).get("default_account") == association[2]

    def _delete_all(self, keys: Iterable[EntryKey]) -> Iterator[Write]:
        groups: Dict[EntryKey, List[str]] = {}
        for key in sorted(keys):
            groups.setdefault((key[0], *key[2:]), []).append(key[1])
        for where, names in groups.items():
            yield from self._each("delete", where, names)

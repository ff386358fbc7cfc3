"""One planner for nodes, queues, resources, hooks and the server: compare by meaning, and write one batch."""

import re
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

from ..base import durations
from ..base.errors import ClusterError
from ..base.hostlist import HostlistError, expand
from ..contracts.cluster_state import Objects
from ..contracts.typed import Json
from .client import Client, named, quote

UNSET = "unset"
# What an attribute shows again once it is unset.
DEFAULTS = {
    "server": {
        "log_events": "511",
        "scheduling": "True",
        "query_other_jobs": "True",
        "scheduler_iteration": "600",
        "max_concurrent_provision": "5",
        "max_array_size": "10000",
        "mail_from": "adm",
        "resv_enable": "True",
        "resources_default.ncpus": "1",
        "eligible_time_enable": "False",
        "max_job_sequence_id": "9999999",
    },
    "node": {"resv_enable": "True"},
    "queue": {"enabled": "False", "started": "False"},
    "hook": {"event": "", "alarm": "30", "order": "1", "debug": "false", "fail_action": "none", "user": "pbsadmin"},
}
# The mom reports these, so they come back when they are unset.
REPORTED = tuple(f"resources_available.{name}" for name in ("arch", "host", "mem", "ncpus", "vnode"))
_SETS = re.compile(r"acl_\w+s|managers|operators|event|fail_action|max_(run|queued)\w*|queued_jobs\w*")
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
# Other attributes depend on these, so they are set first.
_FIRST = ("queue_type", "type", "event", "resources_available.aoe")

# None for an object is "absent", and for an attribute "unset".
DeclaredObjects = Dict[str, Optional[Dict[str, Optional[str]]]]


class QmgrBatch(NamedTuple):
    changes: List[str]
    directives: List[str]


def attributes(given: Json, prefix: str = "") -> Dict[str, Optional[str]]:
    """As people write them in YAML: nested, with lists and booleans."""
    flat: Dict[str, Optional[str]] = {}
    for key, value in given.items():
        if isinstance(value, dict):
            flat.update(attributes(value, f"{prefix}{key}."))
        elif value is None:
            raise ClusterError(f"{prefix}{key} needs a value; `{UNSET}` clears it")
        else:
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value).strip()
            flat[named(f"{prefix}{key}")] = None if text.lower() in ("", UNSET) else text
    return flat


def _nodes(given: List[str]) -> List[str]:
    """gpu1[0] is a vnode of host gpu1, and not gpu10. Ansible may have cut a host list at its commas."""
    names: List[str] = []
    for item in re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", ",".join(given)):
        text = item.strip()
        is_vnode = re.fullmatch(r"[^\[]+\[\d+\]", text)
        names += [text] if is_vnode else expand(text)
    return names


def wanted(kind: str, entries: List[Json]) -> DeclaredObjects:
    declared: DeclaredObjects = {}
    for entry in entries:
        try:
            names = _nodes(entry["name"]) if kind == "node" else entry["name"]
        except HostlistError as error:
            raise ClusterError(str(error)) from error
        for name in map(named, names):
            if name in declared:
                raise ClusterError(f"{kind} {name} is declared twice")
            given = {key: entry[key] for key in ("type", "flag") if entry.get(key)} or entry.get("attributes", {})
            declared[name] = None if entry["state"] == "absent" else attributes(given)
    return declared


def _number(text: str) -> Any:
    """A size in bytes, a time in seconds, or a plain number. None for anything else."""
    size = re.fullmatch(r"(\d{1,20})([kmgtp]?)([bw]?)", text.lower())
    if size:
        return int(size[1]) * 1024 ** ("kmgtp".find(size[2]) + 1 if size[2] else 0) * (8 if size[3] == "w" else 1)
    seconds = durations.pbs_seconds(text)
    if seconds is not None:
        return seconds
    return float(text) if re.fullmatch(r"-?\d{0,20}\.?\d{1,20}", text) else None


def same(key: str, live: Optional[str], new: Optional[str], is_text: bool = False) -> bool:
    """The form in which PBS shows the value says what kind it is."""
    if live is None or new is None or live == new:
        return live == new
    if _SETS.fullmatch(key):
        return set(live.replace(" ", "").split(",")) == set(new.replace(" ", "").split(","))
    if key == "flag":
        return set(live) == set(new)
    if key == "queue_type":
        return live.lower().startswith(new.lower())
    if is_text or key == "comment":
        return "," in live and [item.strip() for item in live.split(",")] == [item.strip() for item in new.split(",")]
    if live.lower() in ("true", "false"):
        return _BOOLEANS.get(new.lower()) is _BOOLEANS[live.lower()]
    return _number(live) is not None and _number(live) == _number(new)


def differences(
    kind: str, live: Dict[str, str], new: Dict[str, Optional[str]], resources: Objects
) -> Dict[str, Tuple[Optional[str], Optional[str]]]:
    spelling = {key.lower(): key for key in live}
    changed = {}
    for key in sorted(new, key=lambda key: (key not in _FIRST, key == "enabled")):
        old = live.get(spelling.get(key.lower(), key))
        value = new[key]
        resource = key.partition(".")[2]
        is_text = resource in ("aoe", "arch", "host") or resources.get(resource, {}).get("type", "").startswith(
            "string"
        )
        if kind == "node" and (key == "state" or (value is None and key in REPORTED)):
            raise ClusterError(f"a node's {key} cannot be {'declared' if key == 'state' else 'unset'}")
        if not same(key, old, value, is_text) and not (value is None and old == DEFAULTS.get(kind, {}).get(key)):
            changed[spelling.get(key.lower(), key)] = (old, value)
    return changed


def plan(kind: str, have: Objects, want: DeclaredObjects, resources: Objects) -> QmgrBatch:
    changes: List[str] = []
    directives: List[str] = []
    alike: Dict[Tuple[str, str], List[str]] = {}
    for name, new in want.items():
        if new is None:
            if name in have:
                changes.append(f"- {kind} {name}")
                directives.append(f"delete {kind} {name}")
            continue
        changed = differences(kind, have.get(name, {}), new, resources)
        setting = ",".join(f"{key}={quote(value)}" for key, (__, value) in changed.items() if value is not None)
        unsetting = ",".join(key for key, (__, value) in changed.items() if value is None)
        if name not in have:
            changes.append(
                f"+ {kind} {name}: {', '.join(f'{key} {value}' for key, (__, value) in changed.items())}".rstrip(": ")
            )
            directives.append(f"create {kind} {name} {setting}".rstrip())
        elif changed:
            shown = (f"{key} {old or UNSET} -> {value or UNSET}" for key, (old, value) in changed.items())
            changes.append(f"~ {kind} {name}: {', '.join(shown)}")
            for verb, text in (("unset", unsetting), ("set", setting)):
                if text:
                    alike.setdefault((verb, text), []).append(name)
    for (verb, text), names in sorted(alike.items(), key=lambda item: item[0][0] == "set"):
        size = 100 if kind == "node" else 1
        for at in range(0, len(names), size):
            # The server goes by the name of its host, which need not be how qmgr reaches it.
            listed = "" if kind == "server" else ",".join(names[at : at + size])
            directives.append(f"{verb} {kind} {listed} {text}")
    return QmgrBatch(changes, directives)


def apply(client: Client, kind: str, want: DeclaredObjects, check_mode: bool = False) -> List[str]:
    """Read, plan, apply, read back. Returns the changes."""
    have = client.objects(kind)
    resources = client.objects("resource")
    want = dict.fromkeys(have, *want.values()) if kind == "server" else want
    todo = plan(kind, have, want, resources)
    if check_mode or not todo.changes:
        return todo.changes
    try:
        client.qmgr(todo.directives)
        problem = "PBS does not hold what was written"
    except ClusterError as error:
        problem = str(error)
    left = plan(kind, client.objects(kind), want, resources).changes
    if left:
        made = len(todo.changes) - len(left)
        raise ClusterError(f"{problem}. {made} of {len(todo.changes)} changes were made; not, for one: {left[0]}")
    return todo.changes

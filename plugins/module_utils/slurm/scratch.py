"""The temporary accounts and QOS on which suite `limits` tries its limits."""

from typing import List, Set

from ..command import ClusterError, Json
from .client import Client


def _apply(client: Client, lines: List[str]) -> None:
    if lines:
        client.run("sacctmgr", "--immediate", stdin="\n".join([*lines, "quit\n"]), timeout=120).checked()


def _settings(limits: Json) -> str:
    return " ".join(f"{key}={value}" for key, value in limits.items())


def create(client: Client, step: Json) -> None:
    where, user = f"cluster={step['cluster']}", client.user.pw_name
    lines = [f"add qos {name} {_settings(limits)}" for name, limits in step["qos"].items()]
    for name, account in step["accounts"].items():
        lines.append(f"add account {name} {where} parent={step['parent']} {_settings(account['limits'])}")
        lines.append(f"add user {user} {where} account={name} {_settings(account['user'])}")
    _apply(client, lines)


def _existing(client: Client, entity: str, names: Json) -> Set[str]:
    listing = client.run("sacctmgr", "-nP", "show", entity, ",".join(names), f"format={entity.replace('qos', 'name')}")
    return set(listing.checked().split()) & set(names)


def remove(client: Client, step: Json) -> None:
    for entity, names in (("account", step["accounts"]), ("qos", step["qos"])):
        existing = _existing(client, entity, names)
        _apply(client, [f"delete {entity} {','.join(sorted(existing))}"] if existing else [])
        if existing and _existing(client, entity, names):
            raise ClusterError(f"sacctmgr did not delete {entity} {', '.join(sorted(existing))}")

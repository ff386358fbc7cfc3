"""The role variables that hosts of one play may have differently."""

import json
from collections.abc import Mapping
from typing import TypeVar

Entry = TypeVar("Entry")

Holders = frozenset[str] | None  # None stands for every host, and so also for the nodes that the inventory lacks


def holders_of_entries(entries_of: Mapping[str, list[Entry]]) -> list[tuple[Entry, Holders]]:
    """Each distinct entry of a list variable, with the hosts that have it."""
    hosts_of: dict[str, set[str]] = {}
    for host, entries in entries_of.items():
        for entry in entries:
            hosts_of.setdefault(json.dumps(entry, sort_keys=True), set()).add(host)
    return [
        (json.loads(entry), None if len(hosts) == len(entries_of) else frozenset(hosts))
        for entry, hosts in hosts_of.items()
    ]

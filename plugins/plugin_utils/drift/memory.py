"""This run's findings against what the last run passed on, so that each is marked new, ongoing or resolved."""

from dataclasses import replace
from typing import cast

from ...module_utils.base.hostlist import natural
from ...module_utils.base.masking import masked
from ..core.finding import Finding
from ..core.report import DriftDetails, Resolved
from .baseline import without_secrets
from .compare import Comparison
from .difference import CLUSTER, UNSET
from .facts import PARTIAL
from .saved import Memory, OpenFinding

REMEMBERED = ("fail", "error", "warn", "waived")
SPLIT = "split "  # how the value in the identity of a split begins


def _details(finding: Finding) -> DriftDetails:
    return cast(DriftDetails, finding.data)


def _identity(finding: Finding) -> list[str]:
    """A drifted fact is known by its key and value, since its summary changes with a line number or the majority."""
    details = _details(finding)
    if not details:
        return [finding.status, "", finding.summary]
    if "sides" in details:
        return [finding.status, details["key"], SPLIT + repr([side["value"] for side in details["sides"]])]
    return [finding.status, details["key"], details["value"]]


def _hosts(finding: Finding) -> list[str]:
    in_split = [host for side in _details(finding).get("sides", ()) for host in side["nodes"]]
    return list(finding.nodes) or in_split or [CLUSTER]


class FollowUp:
    """`findings` are this run's, marked. `open` is for the next run, and `resolved` is what has gone."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._fleet = comparison.fleet
        earlier = self._fleet.earlier.get("open", [])
        self._since = {(*entry["identity"], host): day for entry in earlier for host, day in entry["since"].items()}
        self.open: list[OpenFinding] = []
        self.findings = [
            self._marked(finding) if finding.status in REMEMBERED else finding for finding in comparison.findings
        ]
        self._present = {(*entry["identity"], host) for entry in self.open for host in entry["since"]}
        self._untested = {host for finding in self.findings if finding.status == "error" for host in _hosts(finding)}
        self._differing_keys = {key for key, __ in comparison.headline_of}
        self.resolved: list[Resolved] = []
        for entry in earlier:
            self._follow_up(entry)

    def _marked(self, finding: Finding) -> Finding:
        identity = _identity(finding)
        today = self._fleet.header["started"][:10]
        known = {host: self._since.get((*identity, host)) for host in _hosts(finding)}
        since = {host: day or today for host, day in known.items()}
        among = len(self._fleet.hosts)
        self.open.append(
            {"identity": identity, "check": finding.check, "summary": finding.summary, "since": since, "among": among}
        )
        new = [host for host, day in known.items() if not day]
        details: DriftDetails = {
            **_details(finding),
            "change": "new" if new else "ongoing",
            "since": min(since.values()),
            "new_nodes": new if finding.nodes else [],
        }
        return replace(finding, data=details)

    def _follow_up(self, entry: OpenFinding) -> None:
        """What is no longer found is resolved only where this run looked. Elsewhere it stays open."""
        __, key, __ = entry["identity"]
        if key and self._fleet.ignores(key):
            return
        gone = [
            host
            for host in entry["since"]
            if (*entry["identity"], host) not in self._present and (key, host) not in self._comparison.headline_of
        ]
        resolved = {host for host in gone if self._cleared(entry, host)}
        if resolved:
            nodes = sorted(resolved - {CLUSTER}, key=natural)
            since = min(entry["since"][host] for host in resolved)
            self.resolved.append(
                {"check": entry["check"], "key": key, "summary": entry["summary"], "nodes": nodes, "since": since}
            )
        unseen = {host: entry["since"][host] for host in gone if host not in resolved and not self._fleet.gone(host)}
        if unseen:
            self.open.append({**entry, "since": unseen})

    def _cleared(self, entry: OpenFinding, name: str) -> bool:
        """Whether this run saw enough of the host to tell that the finding has gone from it."""
        __, key, value = entry["identity"]
        host = self._fleet.everyone.get(name)
        if not key:
            return host is not None and name not in self._untested
        section, __, fact = key.partition(":")
        now = host.sections[section].values.get(fact) if host and section in host.sections else None
        compared = name in self._comparison.compared.get((entry["check"], section), ())
        if not compared or (section in PARTIAL and now is None):
            return False
        has_changed = not value.startswith(SPLIT) and value != (now or UNSET)
        if entry["check"] != "drift.peers" or has_changed:
            return True
        # A host that has not changed agrees with its peers only if they have all changed, and were all read.
        return key not in self._differing_keys and len(self._fleet.hosts) >= entry["among"]


def memory_without_secrets(memory: Memory) -> Memory:
    """Version 0.2.0 masked less, and what it passed on must not go any further."""
    if not memory:
        return memory
    return {**memory, "open": masked(memory.get("open", [])), "loaded": without_secrets(memory.get("loaded", {}))}

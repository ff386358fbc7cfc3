"""The failures and warnings that a site has accepted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from .finding import Finding, by_node
from .host_variables import Holders, holders_of_entries
from .saved import WaiverEntry


def matches(name: str, pattern: str) -> bool:
    return name.lower() == pattern.lower() or fnmatchcase(name.lower(), pattern.lower())


@dataclass(frozen=True)
class Waiver:
    check: str
    reason: str
    expires: str
    nodes: frozenset[str] | None  # None if it has no `nodes`. An empty list waives no node.
    holders: Holders  # the hosts that have it in their variables

    def is_for(self, check: str) -> bool:
        return matches(check, self.check)

    def names(self, node: str) -> bool:
        return self.nodes is None or node in self.nodes

    def covers(self, node: str) -> bool:
        """An empty name stands for the cluster as a whole."""
        return self.names(node) and (self.holders is None or node in self.holders)


def waivers_of_hosts(entries_of: Mapping[str, list[WaiverEntry]]) -> list[Waiver]:
    return [
        Waiver(
            entry["check"],
            entry["reason"],
            entry["expires"],
            frozenset(entry["nodes"]) if "nodes" in entry else None,
            holders,
        )
        for entry, holders in holders_of_entries(entries_of)
    ]


def waived(findings: Iterable[Finding], waivers: list[Waiver], today: str) -> Iterator[Finding]:
    for finding in findings:
        # A waiver of a failure covers what follows from it.
        names = [finding.data["key"]] if "key" in finding.data else [finding.check, finding.caused_by or finding.check]
        fitting = [
            waiver for waiver in waivers if finding.status in ("fail", "warn") and any(map(waiver.is_for, names))
        ]
        if fitting:
            yield from (_waive(part, fitting, today) for part in by_node(finding))
        else:
            yield finding


def _waive(finding: Finding, waivers: list[Waiver], today: str) -> Finding:
    node = finding.nodes[0] if finding.nodes else ""
    covering = [waiver for waiver in waivers if waiver.covers(node)]
    latest = max(covering, key=lambda waiver: waiver.expires, default=None)
    if latest and latest.expires >= today:
        return replace(finding, status="waived", fix=f"Waived until {latest.expires}: {latest.reason}")
    if latest:
        return replace(finding, evidence=[*finding.evidence, f"its waiver expired on {latest.expires}"])
    if any(waiver.names(node) and (waiver.nodes or not node) for waiver in waivers):
        hint = "a waiver for this is set for some hosts only, and so counts only for them; set it for all hosts"
        return replace(finding, evidence=[*finding.evidence, hint])
    return finding

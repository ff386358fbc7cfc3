"""What one run passes on to the next, so that findings can be marked new, ongoing or resolved."""

from dataclasses import replace

from ...module_utils.base.hostlist import natural
from ...module_utils.base.masking import masked
from ...module_utils.contracts.typed import Json
from ..core.finding import Finding
from .baseline import without_secrets
from .compare import Comparison
from .difference import CLUSTER, UNSET
from .facts import PARTIAL

REMEMBERED = ("fail", "error", "warn", "waived")
SPLIT = "split "


def _identity(finding: Finding) -> list[str]:
    """Not its headline: that changes with a line number, or with the size of the majority."""
    data = finding.data
    if not data:
        return [finding.status, "", finding.summary]
    return [
        finding.status,
        data["key"],
        data["value"] if "value" in data else SPLIT + repr([side["value"] for side in data["sides"]]),
    ]


def _hosts(finding: Finding) -> list[str]:
    return (
        list(finding.nodes) or [host for side in finding.data.get("sides", ()) for host in side["nodes"]] or [CLUSTER]
    )


class Memory:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.fleet = comparison, comparison.fleet
        earlier = self.fleet.earlier.get("open", [])
        self._since = {(*entry["identity"], host): day for entry in earlier for host, day in entry["since"].items()}
        self.open: list[Json] = []
        self.findings = [self._marked(one) if one.status in REMEMBERED else one for one in comparison.findings]
        self._present = {(*entry["identity"], host) for entry in self.open for host in entry["since"]}
        self._failing = {host for one in self.findings if one.status == "error" for host in _hosts(one)}
        self._keys = {key for key, _ in comparison.owner}
        self.resolved: list[Json] = []
        for entry in earlier:
            self._follow_up(entry)

    def _marked(self, finding: Finding) -> Finding:
        identity, today = _identity(finding), self.fleet.header["started"][:10]
        known = {host: self._since.get((*identity, host)) for host in _hosts(finding)}
        since = {host: day or today for host, day in known.items()}
        entry = {"identity": identity, "check": finding.check, "summary": finding.summary}
        self.open.append({**entry, "since": since, "among": len(self.fleet.hosts)})
        new = [host for host, day in known.items() if not day]
        marks = {"change": "new" if new else "ongoing", "since": min(since.values())}
        return replace(finding, data={**finding.data, **marks, "new_nodes": new if finding.nodes else []})

    def _follow_up(self, entry: Json) -> None:
        """What is no longer found is resolved only where this run looked. Elsewhere it stays open."""
        key = entry["identity"][1]
        if key and self.fleet.ignores(key):
            return
        gone = [
            host
            for host in entry["since"]
            if (*entry["identity"], host) not in self._present and (key, host) not in self.comparison.owner
        ]
        resolved = {host for host in gone if self._cleared(entry, host)}
        if resolved:
            nodes = sorted(resolved - {CLUSTER}, key=natural)
            since = min(entry["since"][host] for host in resolved)
            self.resolved.append(
                {"check": entry["check"], "key": key, "summary": entry["summary"], "nodes": nodes, "since": since}
            )
        if unseen := {
            host: entry["since"][host] for host in gone if host not in resolved and not self.fleet.gone(host)
        }:
            self.open.append({**entry, "since": unseen})

    def _cleared(self, entry: Json, host: str) -> bool:
        (_, key, value), found = entry["identity"], self.fleet.everyone.get(host)
        if not key:
            return found is not None and host not in self._failing
        section, _, name = key.partition(":")
        now = found.sections[section].values.get(name) if found and section in found.sections else None
        if host not in self.comparison.compared.get((entry["check"], section), ()) or (
            section in PARTIAL and now is None
        ):
            return False
        # A host that has not changed agrees with its peers only if they have all come round, and were all there.
        changed = not value.startswith(SPLIT) and value != (now or UNSET)
        return (
            entry["check"] != "drift.peers"
            or changed
            or (key not in self._keys and len(self.fleet.hosts) >= entry["among"])
        )


def memory_without_secrets(memory: Json) -> Json:
    """Version 0.2.0 masked less, and what it passed on must not go any further."""
    if not memory:
        return memory
    return {**memory, "open": masked(memory.get("open", [])), "loaded": without_secrets(memory.get("loaded", {}))}

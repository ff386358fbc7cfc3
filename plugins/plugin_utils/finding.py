"""What a check says. A failure cannot be built without evidence and a fix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Status = Literal["fail", "error", "warn", "waived", "known", "skip", "pass"]
STATUSES: tuple[Status, ...] = ("fail", "error", "warn", "waived", "known", "skip", "pass")

# Stands for the finding's nodes in a fix, so that equal findings on many nodes still fold into one.
NODES = "\0nodes"


@dataclass(frozen=True)
class Finding:
    status: Status
    summary: str
    nodes: Sequence[str] = ()
    evidence: Sequence[str] = ()
    fix: str = ""
    reproduce: str = ""
    check: str = ""
    caused_by: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)  # more fields for report.json, such as a drift's two values

    def of(self, check: str) -> "Finding":
        return replace(self, check=check)


def passed(summary: str, nodes: Iterable[str] = (), evidence: Iterable[str] = ()) -> Finding:
    return Finding("pass", summary, tuple(nodes), tuple(evidence))


def skipped(summary: str, nodes: Iterable[str] = ()) -> Finding:
    return Finding("skip", summary, tuple(nodes))


def untested(summary: str, nodes: Iterable[str] = (), *, evidence: Iterable[str] = (), fix: str = "") -> Finding:
    return Finding("error", summary, tuple(nodes), tuple(evidence), fix)


def failed(
    summary: str,
    nodes: Iterable[str] = (),
    *,
    evidence: Iterable[str],
    fix: str,
    reproduce: str = "",
    status: Status = "fail",
) -> Finding:
    return Finding(status, summary, tuple(nodes), tuple(evidence), fix, reproduce)


def some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_node(finding: Finding) -> list[Finding]:
    return [replace(finding, nodes=(node,)) for node in finding.nodes] or [finding]

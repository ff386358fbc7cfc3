"""What a check says. A failure cannot be built without evidence and a fix."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypedDict

Status = Literal["fail", "error", "warn", "waived", "known", "skip", "pass"]
STATUSES: tuple[Status, ...] = ("fail", "error", "warn", "waived", "known", "skip", "pass")

# Stands for the finding's nodes in a fix, so that equal findings on many nodes still fold into one.
NODES = "\0nodes"


class Metric(NamedTuple):
    """A number that a check measured."""

    name: str
    value: float
    unit: str
    node: str = ""  # nothing for the cluster as a whole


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
    metrics: Sequence[Metric] = ()
    data: Mapping[str, Any] = field(default_factory=dict)  # more fields for report.json, such as a drift's two values

    def of(self, check: str) -> "Finding":
        return replace(self, check=check)

    def measuring(self, name: str, value: float, unit: str) -> "Finding":
        """With one more number for the reports. It is of the finding's node, if that has exactly one."""
        if not math.isfinite(value):
            raise ValueError(f"{name} was measured as {value}")
        node = self.nodes[0] if len(self.nodes) == 1 else ""
        return replace(self, metrics=(*self.metrics, Metric(name, value, unit, node)))

    def on(self, node: str) -> "Finding":
        """The same finding, about this node alone."""
        metrics = [metric._replace(node=node) for metric in self.metrics if metric.node in ("", node)]
        return replace(self, nodes=(node,), metrics=tuple(metrics))


def passed(summary: str, nodes: Iterable[str] = (), evidence: Iterable[str] = ()) -> Finding:
    return Finding("pass", summary, tuple(nodes), tuple(map(str, evidence)))


def skipped(summary: str, nodes: Iterable[str] = ()) -> Finding:
    return Finding("skip", summary, tuple(nodes))


def untested(summary: str, nodes: Iterable[str] = (), *, evidence: Iterable[str] = (), fix: str = "") -> Finding:
    """Status `error`: the check applies, and could not be tested."""
    return Finding("error", summary, tuple(nodes), tuple(map(str, evidence)), fix)


def failed(
    summary: str,
    nodes: Iterable[str] = (),
    *,
    evidence: Iterable[str],
    fix: str,
    reproduce: str = "",
    status: Status = "fail",
) -> Finding:
    return Finding(status, summary, tuple(nodes), tuple(map(str, evidence)), fix, reproduce)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_node(finding: Finding) -> list[Finding]:
    return [finding.on(node) for node in finding.nodes] or [finding]


class _MoreSavedFinding(TypedDict, total=False):
    evidence: list[str]
    fix: str
    reproduce: str
    caused_by: str
    metrics: list[list[Any]]  # each is a Metric


class SavedFinding(_MoreSavedFinding):
    """A finding in a run's folder: one that cannot be worked out again from the other files."""

    status: str
    summary: str
    check: str
    nodes: list[str]


def to_saved(finding: Finding) -> SavedFinding:
    return {
        "status": finding.status,
        "summary": finding.summary,
        "check": finding.check,
        "nodes": list(finding.nodes),
        "evidence": list(finding.evidence),
        "fix": finding.fix,
        "reproduce": finding.reproduce,
        "caused_by": finding.caused_by,
        "metrics": [list(metric) for metric in finding.metrics],
    }


def from_saved(saved: SavedFinding) -> Finding:
    return Finding(
        STATUSES[STATUSES.index(saved["status"])],
        saved["summary"],
        saved["nodes"],
        saved.get("evidence", ()),
        saved.get("fix", ""),
        saved.get("reproduce", ""),
        saved["check"],
        saved.get("caused_by", ""),
        [Metric(*metric) for metric in saved.get("metrics", ())],
    )

"""What every form of a report says, in the same words: its subject, its coverage, and each cause with its details."""

from collections import Counter
from collections.abc import Iterator
from typing import cast

from ...module_utils.base.hostlist import fold
from ..core.finding import STATUSES, Status, plural
from ..core.report import NODE_ACTIONS, Coverage, FindingEntry, Report, Resolved

ALARMS = ("fail", "error", "warn")
ACCEPTED: tuple[Status, ...] = ("waived", "known")


class Cause(FindingEntry):
    """An alarm that no other finding explains."""

    effects: list[str]  # the checks that fail only because of it
    untested: list[str]  # the checks that it left untested


def plain(text: str) -> str:
    """Text from a cluster must not be able to move the cursor or forge a line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def harmless(report: Report) -> Report:
    """The report with all of its text made plain. Only the values of a drift finding keep their lines."""
    return cast(Report, _all_plain(report))


def _all_plain(value: object, key: str = "") -> object:
    if isinstance(value, str):
        return "\n".join(map(plain, value.split("\n"))) if key in ("value", "expected") else plain(value)
    if isinstance(value, dict):
        return {plain(name): _all_plain(item, name) for name, item in value.items()}
    return [_all_plain(item) for item in value] if isinstance(value, list | tuple) else value


def kind(report: Report) -> str:
    return report["run"].get("kind", "lint" if "folder" in report["run"] else "validate")


def subject(report: Report) -> str:
    run = report["run"]
    if kind(report) == "lint":
        return f"{run['folder']}, as Slurm {run['version']} reads it"
    parts = [f"cluster {run['cluster']}", f"{run['scheduler']} {run['version']}"] if run["cluster"] else []
    parts.append("drift" if kind(report) == "drift" else f"level {run['level']}")
    if run["simulated"]:
        parts.append("simulated GPUs")
    return ", ".join(parts)


def coverage(report: Report) -> Iterator[str]:
    run = report["run"]
    if covered := report.get("coverage"):
        untested = covered["untested_nodes"]
        exceptions = f"; not {fold(untested)}" if untested else ""
        if kind(report) == "drift":
            yield _hosts_read(covered, len(run["classes"])) + exceptions
        elif covered.get("gpus"):
            yield _nodes_tested(covered, run["level"]) + exceptions
        if report["verdict"] == "incomplete" and not untested:
            yield "The run itself has an error, below."
    for action in NODE_ACTIONS:
        if run.get(action):
            yield f"{action.capitalize()}: {fold(run[action])}"
    yield not_tested(report)


def not_tested(report: Report) -> str:
    # Only a validation says for itself, and one that version 0.2.0 reported does not.
    by_kind = {"validate": "whatever no check below names"}.get(kind(report), "whether jobs run")
    return f"Not tested: {'; '.join(report['run'].get('not_tested', [by_kind]))}."


def _covered(covered: Coverage, noun: str) -> str:
    return f"{covered['nodes'] - len(covered['untested_nodes']):,} of {plural(covered['nodes'], noun)}"


def _hosts_read(covered: Coverage, classes: int) -> str:
    return f"{_covered(covered, 'host')} fully read, {classes} {'node class' if classes == 1 else 'node classes'}"


def _nodes_tested(covered: Coverage, level: str) -> str:
    nodes = f"{_covered(covered, 'node')} {'read; no job was run' if level == 'read-only' else 'fully tested'}"
    if covered["gpus_tested"] is None:
        return nodes
    return f"{covered['gpus_tested']:,} of {plural(covered['gpus'], 'GPU')} tested, {nodes}"


def with_status(report: Report, *statuses: Status) -> list[FindingEntry]:
    return [finding for finding in report["findings"] if finding["status"] in statuses]


def is_cause(finding: FindingEntry) -> bool:
    return finding["status"] in ALARMS and not finding["caused_by"]


def causes(report: Report) -> list[Cause]:
    # Each holds the checks that follow from a cause, by the cause's check and a node. An empty name is any node.
    failing: dict[tuple[str, str], list[str]] = {}
    untested: dict[tuple[str, str], list[str]] = {}
    for finding in report["findings"]:
        if finding["caused_by"]:
            following = untested if finding["status"] == "error" else failing
            for node in (*finding["nodes"], ""):
                following.setdefault((finding["caused_by"], node), []).append(finding["check"])

    def checks(following: dict[tuple[str, str], list[str]], cause: FindingEntry) -> list[str]:
        nodes = cause["nodes"] or [""]
        return list(dict.fromkeys(check for node in nodes for check in following.get((cause["check"], node), ())))

    return [
        {
            **finding,
            "effects": checks(failing, finding) if finding["status"] == "fail" else [],
            "untested": checks(untested, finding) if finding["status"] != "warn" else [],
        }
        for finding in report["findings"]
        if is_cause(finding)
    ]


def headline(finding: FindingEntry | Resolved) -> str:
    return f"{fold(finding['nodes'])}: {finding['summary']}" if finding["nodes"] else finding["summary"]


def mark(finding: FindingEntry) -> str:
    """How a drift finding stands against the last run."""
    if finding.get("change") == "ongoing":
        return f"ongoing since {finding['since']}"
    has_spread = 0 < len(finding.get("new_nodes", ())) < len(finding["nodes"])
    return f"new on {fold(finding['new_nodes'])}" if has_spread else finding.get("change", "")


def tags(finding: FindingEntry) -> str:
    return ", ".join(filter(None, [finding["check"], mark(finding)]))


def details(finding: FindingEntry) -> Iterator[str]:
    yield from finding["evidence"]
    if finding["fix"]:
        yield finding["fix"] if finding["status"] in ACCEPTED else f"Fix: {finding['fix']}"
    if finding["reproduce"]:
        yield f"See for yourself: {finding['reproduce']}"


def cause_details(cause: Cause) -> Iterator[str]:
    yield from details(cause)
    if cause["effects"]:
        yield f"This also fails {', '.join(cause['effects'])}."
    if untested := cause["untested"]:
        yield f"This leaves {', '.join(untested) if len(untested) < 4 else plural(len(untested), 'check')} untested."


def totals(report: Report) -> str:
    counts = Counter(finding["status"] for finding in report["findings"])
    parts = [f"{counts[status]:,} {status}" for status in STATUSES if counts[status]]
    if resolved := report.get("resolved"):
        parts.append(f"{len(resolved):,} resolved")
    return ", ".join(parts)

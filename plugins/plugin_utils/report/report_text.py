"""What every form of a report says, in the same words: its subject, its coverage, and each cause with its details."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ..core.finding import STATUSES, plural

ALARMS = ("fail", "error", "warn")


def plain(text: str) -> str:
    """Text from a cluster must not be able to move the cursor or forge a line."""
    return text if text.isprintable() else "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def harmless(value: Any, key: str = "") -> Any:
    """A report with all of its text made plain. Only the values of a drift finding keep their lines."""
    if isinstance(value, str):
        return "\n".join(map(plain, value.split("\n"))) if key in ("value", "expected") else plain(value)
    if isinstance(value, dict):
        return {plain(name): harmless(item, name) for name, item in value.items()}
    return [harmless(item) for item in value] if isinstance(value, list | tuple) else value


def kind(report: Json) -> str:
    return str(report["run"].get("kind", "lint" if "folder" in report["run"] else "validate"))


def subject(report: Json) -> str:
    run = report["run"]
    if kind(report) == "lint":
        return f"{run['folder']}, as Slurm {run['version']} reads it"
    about = [f"cluster {run['cluster']}", f"{run['scheduler']} {run['version']}"] if run["cluster"] else []
    about.append("drift" if kind(report) == "drift" else f"level {run['level']}")
    return ", ".join(about + ["simulated GPUs"] * bool(run["simulated"]))


def coverage(report: Json) -> Iterator[str]:
    found, run = report.get("coverage", {}), report["run"]
    untested = found.get("untested_nodes", [])
    done, but = found.get("nodes", 0) - len(untested), f"; not {fold(untested)}" * bool(untested)
    if kind(report) == "drift":
        classes = len(run["classes"])
        noun = "node class" if classes == 1 else "node classes"
        yield f"{done:,} of {plural(found['nodes'], 'host')} fully read, {classes} {noun}{but}"
    elif found.get("gpus"):
        gpus = (
            ""
            if found["gpus_tested"] is None
            else f"{found['gpus_tested']:,} of {plural(found['gpus'], 'GPU')} tested, "
        )
        yield (
            f"{gpus}{done:,} of {plural(found['nodes'], 'node')} "
            f"{'read; no job was run' if run['level'] == 'read-only' else 'fully tested'}{but}"
        )
    if report["verdict"] == "incomplete" and found and not untested:
        yield "The run itself has an error, below."
    for action in ("drained", "released"):
        if run.get(action):
            yield f"{action.capitalize()}: {fold(run[action])}"


def causes(report: Json) -> list[Json]:
    """Each with the other checks that fail only because of it, as `effects`, and those that it left `untested`."""
    following: dict[tuple[str, str, str], dict[str, None]] = {}
    for one in (one for one in report["findings"] if one["caused_by"]):
        kind = "untested" if one["status"] == "error" else "effects"
        for node in (*one["nodes"], ""):
            following.setdefault((kind, one["caused_by"], node), {})[one["check"]] = None

    def of(one: Json, kind: str) -> list[str]:
        found = (following.get((kind, one["check"], node), ()) for node in one["nodes"] or [""])
        return list(dict.fromkeys(check for checks in found for check in checks))

    return [
        {
            **one,
            "effects": of(one, "effects") if one["status"] == "fail" else [],
            "untested": of(one, "untested") if one["status"] != "warn" else [],
        }
        for one in report["findings"]
        if one["status"] in ALARMS and not one["caused_by"]
    ]


def headline(finding: Json) -> str:
    return f"{fold(finding['nodes']) + ': ' if finding['nodes'] else ''}{finding['summary']}"


def mark(finding: Json) -> str:
    """How a drift finding stands against the last run."""
    if finding.get("change") == "ongoing":
        return f"ongoing since {finding['since']}"
    grown = 0 < len(finding.get("new_nodes", ())) < len(finding["nodes"])
    return f"new on {fold(finding['new_nodes'])}" if grown else str(finding.get("change", ""))


def details(finding: Json) -> Iterator[str]:
    yield from finding["evidence"]
    if finding["fix"]:
        yield finding["fix"] if finding["status"] in ("waived", "known") else f"Fix: {finding['fix']}"
    if finding["reproduce"]:
        yield f"See for yourself: {finding['reproduce']}"
    if finding.get("effects"):
        yield f"This also fails {', '.join(finding['effects'])}."
    if untested := finding.get("untested"):
        yield f"This leaves {', '.join(untested) if len(untested) < 4 else plural(len(untested), 'check')} untested."


def totals(report: Json) -> str:
    counts = Counter(finding["status"] for finding in report["findings"])
    resolved = [f"{len(report['resolved']):,} resolved"] if report.get("resolved") else []
    return ", ".join([f"{counts[status]:,} {status}" for status in STATUSES if counts[status]] + resolved)

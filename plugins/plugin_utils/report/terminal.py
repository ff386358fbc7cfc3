"""The report for a person at a terminal: the verdict, coverage, then each cause with its fix."""

from collections import Counter
from collections.abc import Iterator

from ...module_utils.command import Json
from ...module_utils.hostlist import fold
from ..finding import STATUSES, some

SHOWN_CAUSES = 30
SHOWN_EVIDENCE = 4
_COLOURS = {"fail": "1;31", "error": "1;33", "incomplete": "1;33", "warn": "33", "pass": "1;32"}


def plain(text: str) -> str:
    """Text from a cluster must not be able to move the cursor or forge a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def render(report: Json, colour: bool) -> str:
    def label(status: str, width: int = 0) -> str:
        text = status.upper().ljust(width)
        return f"\033[{_COLOURS.get(status, '2')}m{text}\033[0m" if colour else text

    findings = report["findings"]
    lines = [
        "",
        f"{label(report['verdict'])}  {plain(_subject(report))}",
        *map(plain, _coverage(report) if "coverage" in report else ()),
    ]
    causes = [one for one in findings if one["status"] in ("fail", "error", "warn") and not one["caused_by"]]
    for finding in causes[:SHOWN_CAUSES]:
        lines += ["", f"{label(finding['status'], 5)}  {plain(_headline(finding))}"]
        lines += [f"       {plain(line)}" for line in _details(finding, findings)]
    if causes[SHOWN_CAUSES:]:
        lines += ["", f"The JSON report has {len(causes) - SHOWN_CAUSES:,} more."]
    minor = list(_minor(findings))
    lines += [""] * bool(minor) + [f"{label(status, 6)} {plain(text)}" for status, text in minor]
    counts = Counter(finding["status"] for finding in findings)
    return "\n".join([*lines, "", ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])])


def _subject(report: Json) -> str:
    run = report["run"]
    if "folder" in run:
        return f"{run['folder']}, as Slurm {run['version']} reads it"
    about = [f"cluster {run['cluster']}", f"{run['scheduler']} {run['version']}"] if run["cluster"] else []
    return ", ".join([*about, f"level {run['level']}", *(["simulated GPUs"] if run["simulated"] else [])])


def _coverage(report: Json) -> Iterator[str]:
    coverage, run = report["coverage"], report["run"]
    untested = coverage["untested_nodes"]
    if coverage["gpus"]:
        gpus = (
            ""
            if coverage["gpus_tested"] is None
            else f"{coverage['gpus_tested']:,} of {some(coverage['gpus'], 'GPU')} tested, "
        )
        nodes = f"{coverage['nodes'] - len(untested):,} of {some(coverage['nodes'], 'node')} fully tested"
        yield gpus + nodes + (f"; not {fold(untested)}" if untested else "")
    for done in ("drained", "released"):
        if run.get(done):
            yield f"{done.capitalize()}: {fold(run[done])}"


def _headline(finding: Json) -> str:
    return f"{fold(finding['nodes']) + ': ' if finding['nodes'] else ''}{finding['summary']}  [{finding['check']}]"


def _details(finding: Json, findings: list[Json]) -> Iterator[str]:
    evidence = finding["evidence"]
    if len(evidence) > SHOWN_EVIDENCE:
        # The last lines are the ones from the node's files.
        evidence = [*evidence[: SHOWN_EVIDENCE - 1], evidence[-1]]
    yield from evidence
    if finding["fix"]:
        yield f"Fix: {finding['fix']}"
    if finding["reproduce"]:
        yield f"See for yourself: {finding['reproduce']}"
    nodes = set(finding["nodes"])
    effects = [
        other["check"]
        for other in findings
        if other["caused_by"] == finding["check"] and (not nodes or nodes & set(other["nodes"]))
    ]
    if effects and finding["status"] == "fail":
        yield f"This also fails {', '.join(dict.fromkeys(effects))}."


def _minor(findings: list[Json]) -> Iterator[tuple[str, str]]:
    for finding in (finding for finding in findings if finding["status"] in ("waived", "known")):
        yield finding["status"], _headline(finding)
        yield "", finding["fix"]
    skips: dict[str, list[str]] = {}
    for finding in (finding for finding in findings if finding["status"] == "skip"):
        skips.setdefault(finding["summary"], []).append(finding["check"])
    for summary, checks in skips.items():
        yield "skip", f"{summary}  [{', '.join(checks) if len(checks) < 4 else some(len(checks), 'check')}]"

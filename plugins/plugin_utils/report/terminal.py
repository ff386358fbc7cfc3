"""The report for a person at a terminal: the verdict, coverage, then each cause with its fix."""

from collections.abc import Iterator

from ..core.finding import plural
from ..core.report import FindingEntry, Report
from . import report_text
from .report_text import ACCEPTED, Cause, headline, plain

# So that it fits on a screen, only the first causes get their details.
DETAILED_CAUSES = 5
SHOWN_CAUSES = 30
SHOWN_EVIDENCE = 4
SHOWN_MINOR = 8
_COLOURS = {"fail": "1;31", "error": "1;33", "incomplete": "1;33", "warn": "33", "pass": "1;32", "resolved": "32"}


def _label(status: str, colour: bool, width: int = 0) -> str:
    text = status.upper().ljust(width)
    return f"\033[{_COLOURS.get(status, '2')}m{text}\033[0m" if colour else text


def render(report: Report, colour: bool) -> str:
    lines = ["", *_top(report, colour), *_causes(report_text.causes(report), colour), *_resolved(report, colour)]
    if minor := [*_accepted(report), *_skipped(report)]:
        lines.append("")
        lines += [f"{_label(status, colour, 6)} {plain(text)}" for status, text in minor]
    return "\n".join([*lines, "", report_text.totals(report)])


def changes(report: Report, colour: bool) -> str:
    """Only what is new or resolved since the last run, or nothing at all."""
    new = [cause for cause in report_text.causes(report) if cause.get("change", "new") == "new"]
    lines = [*_causes(new, colour), *_resolved(report, colour)]
    return "\n".join([*_top(report, colour), *lines, "", report_text.totals(report)]) if lines else ""


def _top(report: Report, colour: bool) -> list[str]:
    first = f"{_label(report['verdict'], colour)}  {plain(report_text.subject(report))}"
    return [first, *map(plain, report_text.coverage(report))]


def _causes(causes: list[Cause], colour: bool) -> Iterator[str]:
    # New causes come first, so that those which have been known for weeks do not crowd them out.
    causes = sorted(causes, key=lambda cause: cause.get("change") == "ongoing")
    for position, cause in enumerate(causes[:SHOWN_CAUSES]):
        if position <= DETAILED_CAUSES:
            yield ""
        yield f"{_label(cause['status'], colour, 5)}  {plain(f'{headline(cause)}  [{report_text.tags(cause)}]')}"
        if position < DETAILED_CAUSES:
            shortened: Cause = {**cause, "evidence": _shortened(cause["evidence"])}
            yield from (f"       {plain(line)}" for line in report_text.cause_details(shortened))
    if len(causes) > DETAILED_CAUSES:
        more = f", and {len(causes) - SHOWN_CAUSES:,} more" if len(causes) > SHOWN_CAUSES else ""
        yield f"       The report has the evidence and the fix for each{more}."


def _shortened(evidence: list[str]) -> list[str]:
    """The last line always stays, because it is the one that quotes the node's files."""
    if len(evidence) <= SHOWN_EVIDENCE:
        return evidence
    return [*evidence[: SHOWN_EVIDENCE - 1], evidence[-1]]


def _resolved(report: Report, colour: bool) -> Iterator[str]:
    if resolved := report.get("resolved"):
        yield ""
        for finding in resolved[:SHOWN_CAUSES]:
            yield f"{_label('resolved', colour)}  {plain(headline(finding))}"


def _accepted(report: Report) -> Iterator[tuple[str, str]]:
    """The label and the text of each line."""
    accepted = report_text.with_status(report, *ACCEPTED)
    for finding in accepted[:SHOWN_MINOR]:
        yield finding["status"], f"{headline(finding)}  [{finding['check']}]"
        yield from (("", line) for line in report_text.details({**finding, "evidence": []}))
    if len(accepted) > SHOWN_MINOR:
        yield "", f"The report has {len(accepted) - SHOWN_MINOR:,} more that are waived or known."


def _skipped(report: Report) -> Iterator[tuple[str, str]]:
    """The label and the text of a line for each reason to skip."""
    by_summary: dict[str, list[FindingEntry]] = {}
    for finding in report_text.with_status(report, "skip"):
        by_summary.setdefault(finding["summary"], []).append(finding)
    for summary, alike in by_summary.items():
        checks = ", ".join(finding["check"] for finding in alike) if len(alike) < 4 else plural(len(alike), "check")
        text = headline(alike[0]) if report_text.kind(report) == "drift" else summary
        yield "skip", f"{text}  [{checks}]"

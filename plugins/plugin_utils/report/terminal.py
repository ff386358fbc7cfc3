"""The report for a person at a terminal: the verdict, coverage, then each cause with its fix."""

from collections.abc import Iterator

from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ..core.finding import plural
from . import report_text
from .report_text import headline, plain

# So that it fits on a screen, only the first causes get their details.
DETAILED_CAUSES = 5
SHOWN_CAUSES = 30
SHOWN_EVIDENCE = 4
SHOWN_MINOR = 8
_COLOURS = {"fail": "1;31", "error": "1;33", "incomplete": "1;33", "warn": "33", "pass": "1;32", "resolved": "32"}


def _label(status: str, colour: bool, width: int = 0) -> str:
    text = status.upper().ljust(width)
    return f"\033[{_COLOURS.get(status, '2')}m{text}\033[0m" if colour else text


def render(report: Json, colour: bool) -> str:
    minor = list(_minor(report))
    lines = ["", *_top(report, colour), *_causes(report_text.causes(report), colour), *_resolved(report, colour)]
    lines += [""] * bool(minor) + [f"{_label(status, colour, 6)} {plain(text)}" for status, text in minor]
    return "\n".join([*lines, "", report_text.totals(report)])


def changes(report: Json, colour: bool) -> str:
    """Only what is new or resolved since the last run, or nothing at all."""
    new = [one for one in report_text.causes(report) if one.get("change", "new") == "new"]
    lines = [*_causes(new, colour), *_resolved(report, colour)]
    return "\n".join([*_top(report, colour), *lines, "", report_text.totals(report)]) if lines else ""


def _top(report: Json, colour: bool) -> list[str]:
    first = f"{_label(report['verdict'], colour)}  {plain(report_text.subject(report))}"
    return [first, *map(plain, report_text.coverage(report))]


def _causes(causes: list[Json], colour: bool) -> Iterator[str]:
    # What is new must not be crowded out by what has been known for weeks.
    causes = sorted(causes, key=lambda one: one.get("change") == "ongoing")
    for position, one in enumerate(causes[:SHOWN_CAUSES]):
        yield from [""] * (position <= DETAILED_CAUSES)
        tags = ", ".join(filter(None, [one["check"], report_text.mark(one)]))
        yield f"{_label(one['status'], colour, 5)}  {plain(f'{headline(one)}  [{tags}]')}"
        if position < DETAILED_CAUSES:
            # The last lines are the ones from the node's files.
            evidence = one["evidence"][: SHOWN_EVIDENCE - 1] + one["evidence"][SHOWN_EVIDENCE - 1 :][-1:]
            yield from (f"       {plain(line)}" for line in report_text.details({**one, "evidence": evidence}))
    if causes[DETAILED_CAUSES:]:
        more = f", and {len(causes) - SHOWN_CAUSES:,} more" if causes[SHOWN_CAUSES:] else ""
        yield f"       The report has the evidence and the fix for each{more}."


def _resolved(report: Json, colour: bool) -> Iterator[str]:
    resolved = report.get("resolved", [])
    yield from [""] * bool(resolved)
    yield from (f"{_label('resolved', colour)}  {plain(headline(one))}" for one in resolved[:SHOWN_CAUSES])


def _minor(report: Json) -> Iterator[tuple[str, str]]:
    accepted = [one for one in report["findings"] if one["status"] in ("waived", "known")]
    for one in accepted[:SHOWN_MINOR]:
        yield one["status"], f"{headline(one)}  [{one['check']}]"
        yield from (("", line) for line in report_text.details({**one, "evidence": []}))
    if accepted[SHOWN_MINOR:]:
        yield "", f"The report has {len(accepted) - SHOWN_MINOR:,} more that are waived or known."
    skips: dict[str, list[Json]] = {}
    for one in (one for one in report["findings"] if one["status"] == "skip"):
        skips.setdefault(one["summary"], []).append(one)
    for summary, alike in skips.items():
        checks = ", ".join(one["check"] for one in alike) if len(alike) < 4 else plural(len(alike), "check")
        hosts = f"{fold(alike[0]['nodes'])}: " if report_text.kind(report) == "drift" and alike[0]["nodes"] else ""
        yield "skip", f"{hosts}{summary}  [{checks}]"

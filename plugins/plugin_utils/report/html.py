"""One HTML file that needs nothing else. The findings are plain HTML; a script adds the map and the filters."""

import difflib
from pathlib import Path
from typing import NamedTuple, TypedDict

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...module_utils.base.hostlist import expand, fold, natural
from ..core.finding import STATUSES, Status
from ..core.report import FindingEntry, LoadJob, MetricEntry, Report
from . import report_text

SYMBOLS = {
    "fail": "✕",
    "error": "?",
    "incomplete": "?",
    "warn": "!",
    "waived": "W",
    "known": "K",
    "skip": "·",
    "pass": "✓",
}
MAX_CHARTED_JOBS = 400
MAX_MEASUREMENTS = 12  # lines in a finding


class _MappedFinding(NamedTuple):
    column: str
    status: int  # its position in STATUSES
    ranges: list[list[int]]  # the first and last position of each stretch of its nodes


class _Map(TypedDict):
    """What report.js draws."""

    nodes: list[str]
    statuses: tuple[Status, ...]
    symbols: dict[str, str]
    findings: list[_MappedFinding]


class _Chart(NamedTuple):
    gpus: list[tuple[str, str]]  # the node and the device of each row
    bars: list[tuple[LoadJob, int]]  # a job, and a row
    jobs: list[LoadJob]
    end: float
    ticks: range
    left_out: int


def render(report: Report) -> str:
    report = report_text.harmless(report)
    others = (finding for finding in report["findings"] if not report_text.is_cause(finding))
    findings = [*report_text.causes(report), *others]
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "report_text": report_text,
        "fold": fold,
        "symbols": SYMBOLS,
        "side_by_side": side_by_side,
        "measurements": measurements,
    }
    context = {"report": report, "findings": findings, "map": _map(report, findings), "chart": _chart(report)}
    return environment.get_template("report.html.j2").render(context)


def _map(report: Report, findings: list[FindingEntry]) -> _Map:
    names = set(expand(report["run"].get("nodes", "")))
    for finding in findings:
        names.update(finding["nodes"], _split_nodes(finding))
    position = {name: at for at, name in enumerate(sorted(names, key=natural))}
    mapped = []
    for finding in findings:
        split = _split_nodes(finding)
        # In a split nobody is to blame, but its nodes are not sound either.
        status = STATUSES.index("warn" if split else finding["status"])
        ranges = _ranges([position[node] for node in finding["nodes"] or split])
        mapped.append(_MappedFinding(finding.get("key", finding["check"]), status, ranges))
    return {"nodes": list(position), "statuses": STATUSES, "symbols": SYMBOLS, "findings": mapped}


def _split_nodes(finding: FindingEntry) -> list[str]:
    return [node for side in finding.get("sides", ()) for node in side["nodes"]]


def _ranges(positions: list[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for at in sorted(positions):
        if ranges and ranges[-1][1] == at - 1:
            ranges[-1][1] = at
        else:
            ranges.append([at, at])
    return ranges


def side_by_side(value: str, expected: str) -> list[tuple[bool, str, str]]:
    """Whether they differ, and the lines of each, with long stretches of equal ones cut short."""
    ours = value.split("\n")
    theirs = expected.split("\n")
    rows = []
    for group in difflib.SequenceMatcher(None, ours, theirs).get_grouped_opcodes(2):
        rows += [(tag != "equal", "\n".join(ours[a:b]), "\n".join(theirs[c:d])) for tag, a, b, c, d in group]
    return rows


def measurements(metrics: list[MetricEntry]) -> list[str]:
    """A line for each thing that was measured. Of several values it gives the lowest and the highest."""
    by_name: dict[tuple[str, str], list[MetricEntry]] = {}
    for metric in metrics:
        by_name.setdefault((metric["name"], metric["unit"]), []).append(metric)
    lines = []
    for (name, __), alike in by_name.items():
        alike.sort(key=lambda metric: metric["value"])
        if len(alike) == 1:
            lines.append(f"{name}: {_amount(alike[0])}")
        else:
            lines.append(f"{name}: {len(alike):,} values, from {_amount(alike[0])} to {_amount(alike[-1])}")
    if len(lines) > MAX_MEASUREMENTS:
        lines[MAX_MEASUREMENTS:] = [f"and {len(lines) - MAX_MEASUREMENTS:,} more in report.json"]
    return lines


def _amount(metric: MetricEntry) -> str:
    value = metric["value"]
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    amount = f"{number} {metric['unit']}".rstrip()
    return f"{amount} on {metric['node']}" if metric["node"] else amount


def _chart(report: Report) -> _Chart:
    load = report.get("load", [])
    jobs = load[:MAX_CHARTED_JOBS]
    opened = [(job, (node, device)) for job in jobs for node, devices in job["devices"].items() for device in devices]
    gpus = sorted({gpu for __, gpu in opened}, key=lambda gpu: tuple(map(natural, gpu)))
    end = max((job["ended"] for job in jobs), default=0) or 1
    step = next(step for power in range(9) for step in (10**power, 2 * 10**power, 5 * 10**power) if end / step <= 12)
    bars = [(job, gpus.index(gpu)) for job, gpu in opened]
    return _Chart(gpus, bars, jobs, end, range(0, int(end) + 1, step), len(load) - len(jobs))

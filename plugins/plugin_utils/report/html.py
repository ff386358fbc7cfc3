"""One HTML file that needs nothing else. The findings are plain HTML; a script adds the map and the filters."""

import difflib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...module_utils.base.hostlist import expand, fold, natural
from ...module_utils.contracts.typed import Json
from ..core.finding import STATUSES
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


def render(report: Json) -> str:
    report = report_text.harmless(report)
    findings = report_text.causes(report) + [
        one for one in report["findings"] if one["status"] not in report_text.ALARMS or one["caused_by"]
    ]
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"report_text": report_text, "fold": fold, "symbols": SYMBOLS, "side_by_side": side_by_side}
    context = {"report": report, "findings": findings, "map": _map(report, findings), "chart": _chart(report)}
    return environment.get_template("report.html.j2").render(context)


def _map(report: Json, findings: list[Json]) -> Json:
    """Each finding's column and its nodes, as runs of positions in the list of all nodes."""
    sides = [[node for side in one.get("sides", ()) for node in side["nodes"]] for one in findings]
    names = {*expand(report["run"].get("nodes", "")), *(node for one in findings for node in one["nodes"])}
    position = {name: at for at, name in enumerate(sorted(names.union(*sides), key=natural))}

    def runs(nodes: list[str]) -> list[list[int]]:
        found: list[list[int]] = []
        for at in sorted(map(position.__getitem__, nodes)):
            if found and found[-1][1] == at - 1:
                found[-1][1] = at
            else:
                found.append([at, at])
        return found

    return {
        "nodes": list(position),
        "statuses": STATUSES,
        "symbols": SYMBOLS,
        "findings": [
            # In a split nobody is to blame, but its nodes are not sound either.
            [
                one.get("key", one["check"]),
                STATUSES.index("warn" if split else one["status"]),
                runs(one["nodes"] or split),
            ]
            for one, split in zip(findings, sides, strict=True)
        ],
    }


def side_by_side(value: str, expected: str) -> list[tuple[bool, str, str]]:
    """Whether they differ, and the lines of each, with long stretches of equal ones cut short."""
    ours, theirs, rows = value.split("\n"), expected.split("\n"), []
    for group in difflib.SequenceMatcher(None, ours, theirs).get_grouped_opcodes(2):
        rows += [(tag != "equal", "\n".join(ours[a:b]), "\n".join(theirs[c:d])) for tag, a, b, c, d in group]
    return rows


def _chart(report: Json) -> Json:
    jobs = report.get("load", [])[:MAX_CHARTED_JOBS]
    held = [(job, node, device) for job in jobs for node, devices in job["devices"].items() for device in devices]
    gpus = sorted({(node, device) for _, node, device in held}, key=lambda gpu: tuple(map(natural, gpu)))
    end = max((job["ended"] for job in jobs), default=0) or 1
    step = next(step for power in range(9) for step in (10**power, 2 * 10**power, 5 * 10**power) if end / step <= 12)
    return {
        "gpus": gpus,
        "bars": [(job, gpus.index((node, device))) for job, node, device in held],
        "jobs": jobs,
        "end": end,
        "ticks": range(0, int(end) + 1, step),
        "left_out": len(report.get("load", [])) - len(jobs),
    }

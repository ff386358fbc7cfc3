"""The forms of a report for other programs and for tickets. Each is made from report.json alone."""

import json
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...module_utils.contracts.typed import Json
from ..core.finding import STATUSES
from ..core.store import FORMAT
from . import html, report_text
from .report_text import harmless, headline

MAX_IN_TICKET = 100


def as_json(report: Json) -> str:
    return json.dumps({"format": FORMAT, **report}, indent=1) + "\n"


def _block(finding: Json) -> str:
    return "\n".join([f"{finding['status'].upper()} {headline(finding)}", *report_text.details(finding)])


def junit(report: Json) -> str:
    """A test case for each check, so that its history in CI does not depend on which nodes failed."""
    report = harmless(report)
    by_check: dict[str, list[Json]] = {}
    for finding in report["findings"]:
        by_check.setdefault(finding["check"], []).append(finding)
    root, suites = Element("testsuites", name=f"clusterproof {report_text.kind(report)}"), dict[str, Element]()

    def add(check: str, outcome: str, message: str, text: str) -> None:
        name = check.partition(".")[0]
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=name, timestamp=report["run"]["started"][:19])
        case = SubElement(suites[name], "testcase", classname=f"clusterproof.{name}", name=check, time="0")
        SubElement(case, outcome, {"message": message} if outcome != "system-out" else {}).text = text

    # Nodes that the minimum coverage allows for must not turn CI red.
    error = "skipped" if report["verdict"] == "pass" else "error"
    for check, findings in by_check.items():
        statuses = {one["status"] for one in findings}
        outcome = "failure" if "fail" in statuses else error if "error" in statuses else "system-out"
        outcome = "skipped" if statuses == {"skip"} else outcome
        add(check, outcome, headline(findings[0]), "\n\n".join(map(_block, findings)))
    summary = "\n".join([report_text.subject(report), *report_text.coverage(report)])
    add("run.verdict", "error" if report["verdict"] == "incomplete" else "system-out", report["verdict"], summary)
    for element in (root, *suites.values()):
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            element.set(count, str(len(list(element.iter(tag)))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@$]", r"\\\g<0>", text)


def markdown(report: Json) -> str:
    report = harmless(report)
    parts = [f"# {report['verdict'].upper()}: {_escaped(report_text.subject(report))}"]
    facts = [*report_text.coverage(report), report_text.totals(report), f"Started {report['run']['started']}"]
    parts.append("\n".join(f"- {_escaped(line)}" for line in facts))
    accepted = [one for one in report["findings"] if one["status"] in ("waived", "known")]
    shown = report_text.causes(report) + accepted
    for one in shown[:MAX_IN_TICKET]:
        tags = ", ".join(filter(None, [one["check"], report_text.mark(one)]))
        parts.append(f"## {one['status'].upper()} {_escaped(headline(one))} ({_escaped(tags)})")
        # An indented block is literal whatever it holds, where a fence could be closed.
        parts.append("\n".join(f"    {line}" for line in report_text.details(one)))
    if shown[MAX_IN_TICKET:]:
        parts.append(f"The HTML report has {len(shown) - MAX_IN_TICKET:,} more.")
    skipped = [one for one in report["findings"] if one["status"] == "skip"]
    for title, findings in (("Resolved", report.get("resolved", [])), ("Skipped", skipped)):
        lines = [f"- {_escaped(one['check'])}: {_escaped(headline(one))}" for one in findings[:MAX_IN_TICKET]]
        parts += [f"## {title}", "\n".join(lines)] * bool(lines)
    return "\n\n".join(filter(None, parts)) + "\n"


def prometheus(report: Json) -> str:
    report, lines = harmless(report), list[str]()
    run, coverage, findings = report["run"], report.get("coverage", {}), report["findings"]

    def gauge(name: str, about: str, labels: tuple[str, ...], samples: dict[tuple[str, ...], float | None]) -> None:
        lines.extend([f"# HELP clusterproof_{name} {about}", f"# TYPE clusterproof_{name} gauge"])
        for values, number in ((values, number) for values, number in samples.items() if number is not None):
            pairs = zip(
                ("cluster", "kind", *labels), (run.get("cluster", ""), report_text.kind(report), *values), strict=True
            )
            # Once control characters are gone, JSON's quoting is Prometheus's.
            written = ",".join(f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in pairs)
            lines.append(f"clusterproof_{name}{{{written}}} {number}")

    verdicts = ("pass", "fail", "incomplete")
    started = int(datetime.strptime(run["started"], "%Y-%m-%dT%H:%M:%S%z").timestamp())
    counts = Counter(one["status"] for one in findings)
    nodes: dict[tuple[str, ...], set[str]] = {}
    for one in findings:
        nodes.setdefault((one["check"], one["status"]), set()).update(one["nodes"])
    failing = (one for one in report_text.causes(report) if one["status"] == "fail")
    gauge(
        "verdict", "1 for the run's verdict.", ("verdict",), {(one,): int(one == report["verdict"]) for one in verdicts}
    )
    gauge("started_timestamp_seconds", "When the run began.", (), {(): started})
    gauge("nodes", "Nodes in scope.", (), {(): coverage.get("nodes")})
    gauge("nodes_untested", "Nodes that were not fully tested.", (), {(): len(coverage.get("untested_nodes", ()))})
    gauge("gpus", "GPUs in scope.", (), {(): coverage.get("gpus")})
    gauge("gpus_tested", "GPUs that a job opened.", (), {(): coverage.get("gpus_tested")})
    gauge("findings", "Findings of each status.", ("status",), {(status,): counts[status] for status in STATUSES})
    gauge(
        "check_nodes",
        "Nodes of each check and status.",
        ("check", "status"),
        {key: len(own) for key, own in nodes.items()},
    )
    by_node = {(node, one["check"]): 1.0 for one in failing for node in one["nodes"]}
    gauge("node_failing", "1 for each cause of failure on a node.", ("node", "check"), dict(by_node))
    return "\n".join(lines) + "\n"


# By name: the ending of its file, and what makes it.
FORMS: dict[str, tuple[str, Callable[[Json], str]]] = {
    "json": ("json", as_json),
    "html": ("html", html.render),
    "junit": ("xml", junit),
    "markdown": ("md", markdown),
    "prometheus": ("prom", prometheus),
}

"""The forms of a report for other programs and for tickets. Each is made from report.json alone."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..core.finding import STATUSES
from ..core.report import FindingEntry, Report
from ..core.store import FORMAT
from . import html, report_text
from .report_text import ACCEPTED, harmless, headline

MAX_IN_TICKET = 100


def as_json(report: Report) -> str:
    return json.dumps({"format": FORMAT, **report}, indent=1) + "\n"


def _block(finding: FindingEntry) -> str:
    return "\n".join([f"{finding['status'].upper()} {headline(finding)}", *report_text.details(finding)])


def _junit_outcome(findings: list[FindingEntry], verdict: str) -> str:
    """The element that a check's test case gets."""
    statuses = {finding["status"] for finding in findings}
    if "fail" in statuses:
        return "failure"
    if "error" in statuses:
        # Nodes that the minimum coverage allows for must not turn CI red.
        return "skipped" if verdict == "pass" else "error"
    return "skipped" if statuses == {"skip"} else "system-out"


def junit(report: Report) -> str:
    """A test case for each check, so that its history in CI does not depend on which nodes failed."""
    report = harmless(report)
    by_check: dict[str, list[FindingEntry]] = {}
    for finding in report["findings"]:
        by_check.setdefault(finding["check"], []).append(finding)
    root = Element("testsuites", name=f"clusterproof {report_text.kind(report)}")
    suites: dict[str, Element] = {}

    def add(check: str, outcome: str, message: str, text: str) -> None:
        name = check.partition(".")[0]
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=name, timestamp=report["run"]["started"][:19])
        case = SubElement(suites[name], "testcase", classname=f"clusterproof.{name}", name=check, time="0")
        SubElement(case, outcome, {"message": message} if outcome != "system-out" else {}).text = text

    for check, findings in by_check.items():
        outcome = _junit_outcome(findings, report["verdict"])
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


def markdown(report: Report) -> str:
    report = harmless(report)
    parts = [f"# {report['verdict'].upper()}: {_escaped(report_text.subject(report))}"]
    facts = [*report_text.coverage(report), report_text.totals(report), f"Started {report['run']['started']}"]
    parts.append("\n".join(f"- {_escaped(line)}" for line in facts))
    shown: list[tuple[FindingEntry, Iterator[str]]] = [
        *((cause, report_text.cause_details(cause)) for cause in report_text.causes(report)),
        *((finding, report_text.details(finding)) for finding in report_text.with_status(report, *ACCEPTED)),
    ]
    for finding, details in shown[:MAX_IN_TICKET]:
        tags = _escaped(report_text.tags(finding))
        parts.append(f"## {finding['status'].upper()} {_escaped(headline(finding))} ({tags})")
        # An indented block is literal whatever it holds, where a fence could be closed.
        parts.append("\n".join(f"    {line}" for line in details))
    if len(shown) > MAX_IN_TICKET:
        parts.append(f"The HTML report has {len(shown) - MAX_IN_TICKET:,} more.")
    skipped = report_text.with_status(report, "skip")
    for title, listed in (("Resolved", report.get("resolved", [])), ("Skipped", skipped)):
        if lines := [f"- {_escaped(item['check'])}: {_escaped(headline(item))}" for item in listed[:MAX_IN_TICKET]]:
            parts += [f"## {title}", "\n".join(lines)]
    return "\n\n".join(filter(None, parts)) + "\n"


class _Gauge(NamedTuple):
    name: str
    about: str
    labels: tuple[str, ...]
    samples: Mapping[tuple[str, ...], float | None]  # by the labels' values; None is left out


def _run_gauges(report: Report) -> Iterator[_Gauge]:
    verdicts = ("pass", "fail", "incomplete")
    yield _Gauge(
        "verdict",
        "1 for the run's verdict.",
        ("verdict",),
        {(verdict,): int(verdict == report["verdict"]) for verdict in verdicts},
    )
    started = datetime.strptime(report["run"]["started"], "%Y-%m-%dT%H:%M:%S%z")
    coverage = report.get("coverage")
    for name, about, number in (
        ("started_timestamp_seconds", "When the run began.", int(started.timestamp())),
        ("nodes", "Nodes in scope.", coverage["nodes"] if coverage else None),
        ("nodes_untested", "Nodes that were not fully tested.", len(coverage["untested_nodes"]) if coverage else 0),
        ("gpus", "GPUs in scope.", coverage.get("gpus") if coverage else None),
        ("gpus_tested", "GPUs that a job opened.", coverage.get("gpus_tested") if coverage else None),
    ):
        yield _Gauge(name, about, (), {(): number})


def _finding_gauges(findings: list[FindingEntry]) -> Iterator[_Gauge]:
    counts = Counter(finding["status"] for finding in findings)
    nodes_of: dict[tuple[str, ...], set[str]] = {}
    failing: dict[tuple[str, ...], float] = {}
    measured: dict[tuple[str, ...], float] = {}
    for finding in findings:
        check = finding["check"]
        nodes_of.setdefault((check, finding["status"]), set()).update(finding["nodes"])
        if finding["status"] == "fail" and report_text.is_cause(finding):
            failing |= {(node, check): 1.0 for node in finding["nodes"]}
        # Prometheus refuses a file that has a series twice. The worst findings come first, so theirs is kept.
        for metric in finding.get("metrics", ()):
            measured.setdefault((check, metric["name"], metric["unit"], metric["node"]), float(metric["value"]))
    node_counts = {labels: len(nodes) for labels, nodes in nodes_of.items()}
    yield _Gauge(
        "findings", "Findings of each status.", ("status",), {(status,): counts[status] for status in STATUSES}
    )
    yield _Gauge("check_nodes", "Nodes of each check and status.", ("check", "status"), node_counts)
    yield _Gauge("node_failing", "1 for each cause of failure on a node.", ("node", "check"), failing)
    if measured:
        yield _Gauge("measurement", "A number that a check measured.", ("check", "name", "unit", "node"), measured)


def prometheus(report: Report) -> str:
    report = harmless(report)
    common = {"cluster": report["run"].get("cluster", ""), "kind": report_text.kind(report)}
    lines = []
    for gauge in (*_run_gauges(report), *_finding_gauges(report["findings"])):
        name = f"clusterproof_{gauge.name}"
        lines += [f"# HELP {name} {gauge.about}", f"# TYPE {name} gauge"]
        for values, number in gauge.samples.items():
            if number is not None:
                labels = (*common.items(), *zip(gauge.labels, values, strict=True))
                # Once control characters are gone, JSON's quoting is Prometheus's.
                written = ",".join(f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in labels)
                lines.append(f"{name}{{{written}}} {number}")
    return "\n".join([*lines, f"# {report_text.not_tested(report)}"]) + "\n"


class Form(NamedTuple):
    ending: str  # of its file
    render: Callable[[Report], str]


FORMS = {
    "json": Form("json", as_json),
    "html": Form("html", html.render),
    "junit": Form("xml", junit),
    "markdown": Form("md", markdown),
    "prometheus": Form("prom", prometheus),
}

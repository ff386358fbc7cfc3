"""Each form of the report, read by the kind of program that it is for."""

import json
import os
import pty
import shutil
import subprocess

import junitparser
import pytest
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import forms, html, terminal
from tests.harness import ROOT, SCRIPTS, command, finish
from tests.unit.reports import HOSTILE, SHOWN, built, failing, hostile, large, measuring


def cases(report):
    suites = junitparser.JUnitXml.fromstring(forms.junit(report).encode())
    return {case.name: case for suite in suites for case in suite}


def samples(report):
    return [sample for family in text_string_to_metric_families(forms.prometheus(report)) for sample in family.samples]


def test_junit_fails_exactly_the_checks_that_fail(lab):
    assert not any(case.is_failure or case.is_error for case in cases(built(lab)).values())

    report = failing(lab)

    failed = {name: case for name, case in cases(report).items() if case.is_failure}
    assert failed.keys() == {one["check"] for one in report["findings"] if one["status"] == "fail"}
    assert failed["binding.cores"].result[0].message.startswith("node2: Cores=")


def test_junit_is_red_for_an_incomplete_run_and_only_then(lab):
    lab.snapshots["node2"] = {"error": "the host cannot be reached"}
    assert {name for name, case in cases(built(lab)).items() if case.is_error} >= {"run.hosts", "run.verdict"}

    lab.header["settings"]["min_coverage"] = 50
    assert not any(case.is_error for case in cases(built(lab)).values())


def test_the_textfile_has_the_verdict_and_the_failing_node(lab):
    found = samples(failing(lab))

    assert [one.labels["verdict"] for one in found if one.name == "clusterproof_verdict" and one.value] == ["fail"]
    assert [(one.labels["node"], one.labels["check"]) for one in found if "node" in one.labels] == [
        ("node2", "binding.cores")
    ]
    assert len({(one.name, *one.labels.values()) for one in found}) == len(found)


def test_the_textfile_has_each_measurement_once_and_no_gauge_for_none(lab):
    assert "measurement" not in forms.prometheus(built(lab))

    copies = [("copy", 12.5, "GB/s", "node1"), ("copy", 3, "GB/s", "node2"), ("copy", 4, "GB/s", "node2")]
    report = measuring(lab, *copies, (HOSTILE, 1e-9, "s"))

    common = {"cluster": "lab", "kind": "validate", "check": "site.speed"}
    assert [(one.labels, one.value) for one in samples(report) if one.name == "clusterproof_measurement"] == [
        (common | {"name": "copy", "unit": "GB/s", "node": "node1"}, 12.5),
        (common | {"name": "copy", "unit": "GB/s", "node": "node2"}, 3),
        (common | {"name": SHOWN, "unit": "s", "node": ""}, 1e-9),
    ]


def test_a_secret_in_a_measurements_name_or_unit_is_in_no_form(lab):
    report = measuring(lab, ("ping https://u:s3cret@host", 1, "token=s3cret"))

    assert not any("s3cret" in form.render(report) for form in forms.FORMS.values())
    assert "(hidden)" in forms.prometheus(report)


def test_many_measurements_take_few_lines():
    metrics = [{"name": f"disk{at % 20}", "value": at * 1.5, "unit": "", "node": f"n{at}"} for at in range(5000)]

    lines = html.measurements(metrics)

    assert (len(lines), lines[-1]) == (13, "and 8 more in report.json")
    assert lines[1] == "disk1: 250 values, from 1.5 on n1 to 7,472 on n4981"


def test_text_from_a_cluster_is_plain_text_in_every_form(lab):
    report = hostile(lab)

    assert f"drained ({HOSTILE})" in json.loads(forms.as_json(report))["findings"][1]["summary"]
    assert f"drained ({SHOWN})" in terminal.render(report, colour=False)
    assert f"drained ({SHOWN})" in cases(report)["node.usable"].result[0].text
    assert samples(report)[0].labels["cluster"] == SHOWN
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(forms.markdown(report))
    parts = [part for block in blocks for part in block.children or [block] if part.content]
    assert {part.type for part in parts} == {"text", "code_block"}
    assert any(f"drained ({SHOWN})" in part.content for part in parts)
    assert not any("\x1b" in render(report) for _, render in forms.FORMS.values())


def test_hundreds_of_causes_still_fit_a_screen_or_two(lab):
    assert terminal.render(large(lab), colour=False).count("\n") < 70


@pytest.mark.parametrize(
    ("is_terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour_is_for_a_terminal_that_wants_it(tmp_path, is_terminal, no_color, coloured):
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    (tmp_path / "cgroup.conf").write_text("ConstrainDevices=yes\n")

    subprocess.run(
        [SCRIPTS / "clusterproof", "lint", tmp_path],
        stdout=theirs,
        env=os.environ | {"NO_COLOR": no_color},
        check=False,
    )

    assert (b"\x1b[" in os.read(ours, 9999)) == coloured


@pytest.mark.parametrize("name", ["lab", "pbs", "drift"])
def test_every_form_comes_from_report_json_alone(tmp_path, name):
    folder = shutil.copytree(ROOT / "tests/recorded" / name, tmp_path / name)
    assert finish(command("report", folder)).code == 0

    for form, (ending, _) in forms.FORMS.items():
        again = finish(command("report", folder / "report.json", "--format", form))
        assert again.text == (folder / f"report.{ending}").read_text()


def test_a_pytest_run_that_does_not_ask_loads_nothing_of_the_collection(tmp_path):
    (tmp_path / "test_it.py").write_text("import sys\ndef test_it(): assert 'ansible_collections' not in sys.modules\n")

    done = subprocess.run([SCRIPTS / "pytest"], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert "clusterproof" in done.stdout.partition("plugins:")[2].splitlines()[0]
    assert " 1 passed in" in done.stdout

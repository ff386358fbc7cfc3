"""A site's checks in Python join the run, the reports, the waivers and `explain`."""

import json
import shutil

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import UsageError
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.store import Store
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import forms
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import check_files, document, draining, workflow
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.judge import judge
from tests.harness import command, finish
from tests.site_checks import WITH_JOBS, WITHOUT_JOBS
from tests.unit.conftest import RECORDED

HEAD = "from clusterproof.checks import *\n"


def checked(lab, folder, source):
    """Make the file's checks, as the end of a run does."""
    (folder / "checks.py").write_text(source)
    lab.header["settings"]["check_files"] = [str(folder / "checks.py")]
    lab.observed["file_checks"] = json.loads(json.dumps(check_files.results(lab.run, check_files.load_for(lab.run))))
    (folder / "checks.py").unlink()


def flash(lab):
    files = lab.snapshots["node2"]["hardware"]["files"]
    path = next(path for path in files if path.endswith("/information"))
    files[path] += "Video BIOS: 1.2.3\n"


def test_the_documented_check_passes_fails_drains_and_is_waived(lab, tmp_path):
    flash(lab)
    checked(lab, tmp_path, WITHOUT_JOBS)

    assert lab.alarms() == {("fail", "site.one_vbios", "node2")}
    assert lab.findings("site.one_vbios", "pass")[0].nodes == ["node1"]
    assert all(
        "site.one_vbios" in render(document.build([lab.run])).replace("\\", "") for _, render in forms.FORMS.values()
    )
    assert draining.decide(lab.run, judge(lab.run).findings).reasons == {"node2": "clusterproof: site.one_vbios"}
    lab.header["settings"]["waivers"] = [{"check": "site.one_*", "reason": "RMA", "expires": "2099-01-01"}]
    assert lab.verdict == "pass"


@pytest.mark.parametrize(
    ("body", "evidence"),
    [
        ("return []", ""),
        ("return passed('fine')", "not iterable"),
        ("yield True", "AttributeError"),
        ("yield passed('fine', 'node1')", "which is not a node"),
        ("yield passed(7)", "summary is not a str"),
        ("yield passed('fine').measuring('x', float('nan'), 's')", "measured as nan"),
        ("yield failed('bad', evidence=[], fix='', status='broken')", "broken"),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise OSError('password=s3cret')", "password=(hidden)"),
    ],
)
def test_a_check_that_is_silent_or_wrong_never_passes(lab, tmp_path, body, evidence):
    checked(lab, tmp_path, f'{HEAD}@check("site.mine", fault="node")\ndef mine(run):\n    "Mine."\n    {body}\n')

    assert lab.verdict == "incomplete"
    assert evidence in str(lab.findings("site.mine", "error")[0].evidence)


def test_a_run_that_ended_before_the_sites_checks_is_incomplete(lab):
    lab.header["settings"]["check_files"] = ["checks.py"]

    assert (lab.verdict, lab.alarms()) == ("incomplete", {("error", "run.coverage")})


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def (", "SyntaxError"),
        ("x = 1\nimport nothing_like_it", r"checks\.py:2: ModuleNotFoundError"),
        ("x = 1", "has no check"),
        (WITHOUT_JOBS.replace("site.one_vbios", "gpu.count"), r"must be named site\.NAME"),
        (WITHOUT_JOBS.replace("site.one_vbios", "site.command"), "has the id of another check"),
        (WITHOUT_JOBS.replace('"""All', '# """All'), "has no docstring"),
        (WITHOUT_JOBS.replace("gpu.driver", "gpu.drivr"), "follows gpu.drivr"),
        (WITHOUT_JOBS.replace('"node"', '"Node"'), "fault must be"),
        (WITHOUT_JOBS.replace("on=BOTH", "on='slurm'"), "on must be"),
        ("#" * 2**20 + "\n", "larger than 1 MiB"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, source, said):
    (tmp_path / "checks.py").write_text(source)

    with pytest.raises(UsageError, match=said):
        check_files.load([tmp_path / "checks.py"])


def test_explain_reads_a_file_as_people_save_it(tmp_path):
    (tmp_path / "checks.py").write_text(WITHOUT_JOBS, encoding="utf-8-sig", newline="\r\n")

    outcome = finish(command("explain", "site.one_vbios", "--check-file", tmp_path / "checks.py"))

    assert (outcome.code, "All GPUs of a node have the same VBIOS." in outcome.text) == (0, True)
    assert [path.name for path in tmp_path.iterdir()] == ["checks.py"]


def rounds(tmp_path, source):
    """Validate the recorded lab again, where each job takes 9 s on node2. Returns the nodes of each visit's jobs."""
    store, private = Store(shutil.copytree(RECORDED / "lab-with-plan", tmp_path / "run")), Store(tmp_path)
    (tmp_path / "checks.py").write_text(source)
    (template,) = [job for job in store.read("observations")["jobs"] if job["name"] == "one"]
    header = store.read("run")
    header["settings"] |= {"suites": ["site"], "check_files": [str(tmp_path / "checks.py")]}
    store.write("run", header)
    private.write("settings", header)
    store.path("observations").unlink()
    visits = []

    def call(action, arguments):
        (job,) = [job for batch in arguments["request"].batches for sequence in batch.sequences for job in sequence]
        visits.append(job.nodes)
        tasks = [
            task
            | {"measured": {"program.run": {"output": f"64 bytes copied, {9 if task['node'] == 'node2' else 1} s"}}}
            for task in template["steps"]["job"]["tasks"]
            if task["node"] in job.nodes
        ]
        own = {"suite": job.suite, "name": job.name, "number": job.number, "nodes": job.nodes}
        return {"jobs": [template | own | {"steps": {"job": {"tasks": tasks, "each": 1, "error": ""}}}]}

    workflow.validate(store, private, call, lambda text: None)
    return visits, document.build([workflow.load(store)])


def test_a_suspect_is_measured_again_and_the_numbers_reach_the_report(tmp_path):
    visits, report = rounds(tmp_path, WITH_JOBS)

    assert visits == [["node1", "node2"], ["node2"]]
    assert [(one["status"], one["metrics"]) for one in report["findings"] if one["check"] == "site.write_speed"] == [
        ("fail", [{"name": "copy time", "value": 9, "unit": "s", "node": "node2"}]),
        ("pass", [{"name": "copy time", "value": 1, "unit": "s", "node": "node1"}]),
    ]


def test_rounds_come_to_an_end(tmp_path):
    visits, report = rounds(tmp_path, WITH_JOBS.replace("plan.round == 2", "True"))

    assert len(visits) == 10
    assert "still plans more jobs after 10 rounds" in str(report["findings"])


def test_a_planner_that_raises_is_an_error(tmp_path):
    visits, report = rounds(tmp_path, WITH_JOBS.replace("plan.run.reachable)", "1 / 0)"))

    assert (visits, report["verdict"]) == ([], "incomplete")
    assert "ZeroDivisionError" in str(report["findings"])

"""A pass rests on proof: whatever a run lacks is an error, and the verdict, coverage and findings agree."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import forms, terminal
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import document, planner
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.catalogue import CHECKS
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.check import check
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suite import Stage
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.gpu import driver
from tests.unit.conftest import Recording

RECORDINGS = {name: Recording(name) for name in ("lab", "lab-with-plan", "h100-mps-daemon", "pbs")}
DELETED = object()


def report_of(recording):
    """Every report must also hold together."""
    report = json.loads(json.dumps(document.build([recording.run])))
    errors = [one for one in report["findings"] if one["status"] == "error"]
    headlines = [one for one in report["findings"] if one["status"] in ("fail", "error") and not one["caused_by"]]
    coverage = report["coverage"]
    if report["verdict"] == "pass":
        assert (errors, coverage["untested_nodes"]) == ([], [])
        assert coverage["gpus_tested"] in (None, coverage["gpus"])
    else:
        assert headlines
    assert bool(errors) <= bool(coverage["untested_nodes"])
    return report


def proven(report):
    """Suite `load` is tried once for the cluster, so it does not matter which of its nodes a finding names."""
    judged = (one for one in report["findings"] if one["status"] in ("pass", "known", "warn"))
    return {
        (one["check"], "" if one["check"].startswith("load.") else node)
        for one in judged
        for node in one["nodes"] or [""]
    }


PROVEN = {name: proven(report_of(recording)) for name, recording in RECORDINGS.items()}


def parts(recording):
    """The container and the key of each job, step, task, provisioning case and snapshot."""
    jobs, cases = recording.observed["jobs"], recording.observed.get("cases", [])
    found = [(recording.snapshots, host) for host in recording.snapshots]
    found += [(cases, at) for at in range(len(cases))]
    for at, job in enumerate(jobs):
        found += [(jobs, at), *((job["steps"], name) for name in job["steps"])]
        found += [(step["tasks"], task) for step in job["steps"].values() for task in range(len(step["tasks"]))]
    return found


def change(recording, container, key, value):
    if value is not DELETED:
        container[key] = value
    elif container is recording.snapshots:
        container[key] = {"error": "the run saved no snapshot of it"}
    else:
        del container[key]


@settings(max_examples=200)
@given(st.sampled_from(sorted(RECORDINGS)), st.data())
def test_a_run_that_has_lost_any_job_step_or_snapshot_does_not_pass(name, data):
    recording = copy.deepcopy(RECORDINGS[name])
    found = parts(recording)

    change(
        recording, *found[data.draw(st.integers(0, len(found) - 1))], data.draw(st.sampled_from([DELETED, {}, None, 7]))
    )

    assert report_of(recording)["verdict"] != "pass"


@settings(max_examples=400)
@given(st.sampled_from(sorted(RECORDINGS)), st.data())
def test_a_damaged_run_passes_only_if_every_check_still_has_its_proof(name, data):
    recording = copy.deepcopy(RECORDINGS[name])
    found = parts(recording) if data.draw(st.booleans()) else parts(recording)[: len(recording.snapshots)]
    container, key = found[data.draw(st.integers(0, len(found) - 1))]
    for _ in range(data.draw(st.integers(1, 4))):
        if isinstance(container[key], dict | list) and container[key]:
            container = container[key]
            key = data.draw(st.sampled_from(list(container) if isinstance(container, dict) else range(len(container))))

    change(recording, container, key, data.draw(st.sampled_from([DELETED, None, "", "garbage", [], {}, 0])))

    report = report_of(recording)
    if report["verdict"] == "pass":
        assert proven(report) >= PROVEN[name]


@pytest.mark.parametrize(
    ("job", "damage"),
    [("batch", {"name": "garbage"}), ("batch", {"suite": ""}), ("sweep", {"expect": {"gpus": "six"}})],
)
def test_a_job_whose_name_or_purpose_is_damaged_proves_nothing(lab, job, damage):
    lab.jobs("gpu", job)[0].update(damage)

    assert report_of(lab)["verdict"] == "incomplete"


def test_a_run_that_ended_after_reading_the_nodes_is_incomplete(lab):
    lab.observed = {"jobs": [], "notes": [], "planned": 0}

    report = report_of(lab)

    assert (report["verdict"], report["coverage"]["untested_nodes"]) == ("incomplete", ["node1", "node2"])
    assert lab.findings("gpu.isolation", "error")[0].nodes == ["node1", "node2"]


def test_a_saved_plan_that_was_not_finished_gives_one_headline_whatever_the_coverage(lab):
    lab.header["settings"]["min_coverage"] = 0
    lab.observed = {"plan": planner.plan_stage(lab.run, Stage.MAIN).to_save(), "finished": False}

    assert (lab.verdict, lab.alarms()) == ("incomplete", {("error", "run.scheduler")})
    assert "0 of 12 GPUs tested, 0 of 2 nodes fully tested" in terminal.render(report_of(lab), colour=False)
    assert lab.findings("binding.placement", "error")[0].caused_by == "run.scheduler"


def test_a_check_that_raises_is_an_error_on_its_node_alone(lab, monkeypatch):
    by_type = driver._by_type
    monkeypatch.setattr(driver, "_by_type", lambda items: by_type(items) if items is not broken else 1 / 0)
    run = lab.run
    broken = run.cluster.nodes["node2"].gres

    found = [one for one in document.build([run])["findings"] if one["check"] == "gpu.gres"]

    assert [(one["status"], one["nodes"]) for one in found] == [("error", ["node2"]), ("pass", ["node1"])]
    assert "ZeroDivisionError" in found[0]["evidence"][0]


def test_a_run_that_proves_nothing_says_so(lab):
    lab.header["settings"] |= {"suites": ["site"]}

    assert (report_of(lab)["verdict"], lab.alarms()) == ("incomplete", {("error", "run.coverage")})


def test_a_waived_node_that_took_no_job_has_a_reason_to_be_untested(lab):
    lab.edit_cluster_state("nodes", "State=IDLE", "State=IDLE+DRAIN+INVALID_REG")
    lab.header["settings"]["waivers"] = [{"check": "node.usable", "reason": "RMA", "expires": "2099-01-01"}]

    assert (report_of(lab)["verdict"], lab.alarms()) == ("incomplete", {("error", "run.coverage", "node1", "node2")})


def listing(lab, cards):
    """What nvidia-smi -L says on node2, in a run that submits nothing."""
    lab.header["settings"]["level"], lab.observed = "read-only", {}
    smi = lab.snapshots["node2"]["hardware"]["nvidia_smi"]
    smi["out"] = "".join(smi["out"].splitlines(keepends=True)[:cards]) or "No devices were found\n"
    return lab.snapshots["node2"]["hardware"]


@pytest.mark.parametrize(("cards", "summary"), [(0, "6 of the driver's 6"), (5, "1 of the driver's 6")])
def test_dead_cards_fail_at_level_read_only(planned, cards, summary):
    listing(planned, cards)

    assert planned.alarms() == {("fail", "gpu.driver", "node2"), ("fail", "gpu.count", "node2")}
    (finding,) = planned.findings("gpu.driver", "fail")
    assert summary in finding.summary
    assert "/dev/nvidia5" in finding.evidence[5 - cards]


def test_a_card_that_the_login_may_not_open_is_untested_and_not_dead(planned):
    listing(planned, 5)["denied"] = ["/dev/nvidia5"]

    assert planned.alarms() == {("error", "gpu.driver", "node2")}


def test_without_nvidia_smi_a_card_is_dead_if_it_does_not_open(planned):
    hardware = listing(planned, 6)
    hardware |= {"nvidia_smi": None, "opened": dict.fromkeys(hardware["devices"], "open")}
    assert planned.alarms() == set()

    hardware["opened"]["/dev/nvidia3"] = "EIO"
    assert ("fail", "gpu.driver", "node2") in planned.alarms()


@pytest.mark.parametrize(
    ("waiver", "holders", "waived"),
    [
        ({"nodes": []}, "ctl node1 node2", []),
        ({}, "ctl node1 node2", ["node1", "node2"]),
        ({}, "node2", ["node2"]),
        ({}, "ctl", []),
        ({"nodes": ["node1", "node2"]}, "node1", ["node1"]),
    ],
)
def test_a_waiver_covers_only_the_nodes_that_it_names_and_that_have_it(lab, waiver, holders, waived):
    for host, snapshot in lab.snapshots.items():
        snapshot["expect"] = {"count": 8}
        entry = {"check": "gpu.gres", "reason": "RMA", "expires": "2099-01-01", **waiver}
        snapshot["waivers"] = [entry] if host in holders.split() else []

    assert [node for one in lab.findings("gpu.gres", "waived") for node in one.nodes] == waived


def test_a_site_check_is_planned_and_owed_on_the_nodes_that_have_it(lab):
    lab.snapshots["node2"]["site_checks"] = [{"name": "burn", "command": ["false"]}]

    assert [job.nodes for job in planner.plan_stage(lab.run, Stage.MAIN).jobs if job.suite == "site"] == [["node2"]]
    assert lab.alarms() == {("error", "site.burn", "node2")}


def test_a_site_check_that_no_gpu_node_has_is_not_passed_over(lab):
    lab.snapshots["ctl"]["site_checks"] = [{"name": "burn", "command": ["false"]}]

    assert lab.alarms() == {("error", "site.burn")}


def test_a_secret_in_a_run_of_an_older_version_reaches_no_report(h100):
    h100.header["settings"]["site_checks"][0]["command"].append("--token=s3cret")
    h100.jobs("site", "smi")[0]["steps"]["job"]["tasks"][0]["command"] = {"rc": 1, "output": "password=s3cret2 s3cret"}

    report = report_of(h100)

    assert report["verdict"] == "fail"
    assert not any("s3cret" in render(report) for _, render in forms.FORMS.values())


def test_a_saved_run_keeps_its_verdict_when_a_later_version_adds_a_check(lab, monkeypatch):
    monkeypatch.setitem(CHECKS, "gpu.later", check("gpu.later", fault="node", jobs=True)(lambda run: []))
    assert (lab.verdict, len(lab.findings("gpu.later", "skip"))) == ("pass", 1)

    lab.observed["job_checks"] = list(CHECKS)
    assert lab.alarms() == {("error", "gpu.later", "node1", "node2")}

"""Start from a recorded run, break one thing, and see the check fail."""

import re
from itertools import pairwise

import pytest


def task(job, step="job", node=None):
    return next(one for one in job["steps"][step]["tasks"] if node in (None, one["node"]))


def test_the_recorded_runs_are_healthy(lab, h100):
    assert (lab.verdict, lab.alarms()) == (h100.verdict, h100.alarms()) == ("pass", set())


def side_by_side(lab):
    jobs = sorted(lab.jobs("load", "load"), key=lambda job: job["started"])
    nodes = {job["id"]: {one["node"] for one in job["steps"]["job"]["tasks"]} for job in jobs}
    return next(
        (first, second, min(shared))
        for first, second in pairwise(jobs)
        if second["started"] < first["ended"] and (shared := nodes[first["id"]] & nodes[second["id"]])
    )


def test_a_double_allocation_fails_although_every_count_is_right(lab):
    first, second, node = side_by_side(lab)
    theirs, ours = task(first, node=node)["devices"], task(second, node=node)["devices"]
    taken, own = (next(path for path, result in devices.items() if result == "open") for devices in (theirs, ours))
    ours[taken], ours[own] = "open", "EPERM"

    assert lab.alarms() == {("fail", "load.exclusive", node)}
    assert (
        f"jobs {first['id']} and {second['id']} both had {taken}"
        in lab.findings("load.exclusive", "fail")[0].evidence[0]
    )


def test_a_job_that_sees_too_few_gpus_under_load(lab):
    job = next(job for job in lab.jobs("load", "load") if job["expect"]["gpus"] == 12)
    task(job, node="node2")["env"]["CUDA_VISIBLE_DEVICES"] = "0,1"

    assert lab.alarms() == {("fail", "load.count", "node2")}


@pytest.mark.parametrize("missing", ["overlap", "waiting"])
def test_load_without_contention_proves_nothing(lab, missing):
    for turn, job in enumerate(lab.jobs("load", "load")):
        job.update(
            {"started": 10 * turn, "ended": 10 * turn + 1, "submitted": 0}
            if missing == "overlap"
            else {"queued": False}
        )

    assert (lab.verdict, lab.alarms()) == ("incomplete", {("error", "load.contention")})


def test_a_job_that_keeps_its_gpus(lab):
    lab.observed["lingering"] = [{"batch": "load", "id": "7", "state": "COMPLETING", "nodes": "node1"}]

    assert lab.alarms() == {("fail", "load.released", "node1")}


def test_mps_without_its_daemon_gives_away_the_whole_card(h100_without_daemon):
    (finding,) = h100_without_daemon.findings("sharing.enforced", "fail")

    assert finding.summary == "a job with a 25% MPS share runs on 100% of the GPU: no MPS control daemon serves it"
    assert "132 of 132" in finding.evidence[0]


@pytest.mark.parametrize(
    ("percent", "used", "status"), [(25, 32, "pass"), (50, 66, "pass"), (25, 132, "fail"), (25, 66, "fail")]
)
def test_mps_is_judged_by_the_multiprocessors_that_ran(h100, percent, used, status):
    (job,) = (job for job in h100.jobs("sharing", "share") if job["expect"]["kind"] == "mps")
    job["expect"]["percentages"] = [percent]
    task(job)["computed"]["gpus"][0]["sms_used"] = used

    assert [one.status for one in h100.findings("sharing.enforced", "pass", "fail")] == [status]


def test_a_wrong_mps_percentage(lab):
    task(lab.jobs("sharing", "share")[0], node="node1")["env"]["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] = "100"

    assert lab.alarms() == {("fail", "sharing.share", "node1")}


def test_a_share_too_many(lab):
    fitting, extra = lab.jobs("sharing", "fitting"), lab.jobs("sharing", "extra")[0]
    extra.update(
        outcome="granted", id="999", record=fitting[0]["record"], beside=[job["id"] for job in lab.observed["jobs"]]
    )
    assert lab.alarms() == {("fail", "sharing.capacity", "node1")}

    extra["beside"] = []
    assert lab.alarms() == {("error", "sharing.capacity", "node1")}


@pytest.mark.parametrize(
    ("damage", "summary"),
    [
        (lambda computed: computed["gpus"][0].update(wrong=3), "does not compute correctly"),
        (
            lambda computed: computed.update(gpus=[], error="libcuda.so.1: cannot open shared object file"),
            "driver does not load",
        ),
        (lambda computed: computed.update(gpus=[]), "CUDA finds 0 GPUs"),
    ],
)
def test_a_real_gpu_that_does_not_compute(h100, damage, summary):
    assert "GPU-00000000-" in h100.findings("gpu.compute", "pass")[0].evidence[0]
    damage(task(h100.jobs("gpu", "sweep")[0])["computed"])

    assert summary in h100.findings("gpu.compute", "fail")[0].summary


def test_a_simulated_gpu_is_skipped_and_says_so(lab):
    assert [one.summary for check in ("gpu.compute", "sharing.enforced") for one in lab.findings(check, "skip")] == [
        "simulated GPU"
    ] * 2


def test_a_job_that_opens_the_right_number_of_the_wrong_gpus(lab):
    task(lab.jobs("gpu", "one")[0], node="node2")["devices"].update({"/dev/nvidia0": "EPERM", "/dev/nvidia4": "open"})

    assert lab.alarms() == {("fail", "gpu.isolation", "node2")}


def test_two_tasks_on_one_gpu(lab):
    first, second = [one for one in lab.jobs("gpu", "sweep")[0]["steps"]["tasks"]["tasks"] if one["node"] == "node1"][
        :2
    ]
    second["devices"] = first["devices"]

    assert lab.alarms() == {("fail", "gpu.tasks", "node1")}


def test_no_gpu_env_is_respected(lab):
    lab.edit_file("node1", "gres.conf", "nvidia_gpu_env", "no_gpu_env")
    for job in lab.observed["jobs"]:
        for one in (one for step in job["steps"].values() for one in step["tasks"] if one["node"] == "node1"):
            one["env"].pop("CUDA_VISIBLE_DEVICES", None)

    assert lab.alarms() == set()


def test_tasks_that_do_not_report_are_never_a_pass(lab):
    for step in lab.jobs("gpu", "sweep")[0]["steps"].values():
        step["tasks"] = [one for one in step["tasks"] if one["node"] == "node1"]

    assert (lab.verdict, lab.alarms()) == ("incomplete", {("error", "run.jobs", "node2")})
    assert lab.findings("gpu.opened", "pass")[0].nodes == ["node1"]


@pytest.mark.parametrize(
    ("case", "old", "new", "summary"),
    [
        ("e05", "IDX:0-2", "IDX:0-1", "asked for 3 GPUs has 2"),
        ("e11", "CPU_IDs=0-5", "CPU_IDs=0-1", "asked for 6 CPUs has 2"),
        ("n02", "CPU_IDs=0-3", "CPU_IDs=0-5", "asked for 4 CPUs takes 6"),
        ("e05", "AllocTRES=cpu=2", "AllocTRES=cpu=8", "AllocTRES does not agree"),
        ("e05", "CPU_IDs=0-1", "CPU_IDs=16-17", "no core on its socket"),
        ("e04", "IDX:0-1,3-4", "IDX:0-3", "on two sockets"),  # a defect of 22.05, and not of this version
        ("e13", "CPU_IDs=0-31", "CPU_IDs=0-3", "no core on its socket"),  # this version's defect here is another one
    ],
)
def test_an_unsound_placement(lab, case, old, new, summary):
    (job,) = lab.jobs("binding", case)
    assert old in job["record"]
    job["record"] = job["record"].replace(old, new)

    assert any(summary in one.summary for one in lab.findings("binding.placement", "fail"))


def test_a_defect_is_known_only_in_the_versions_that_have_it(lab):
    lab.edit_cluster_state("config", "24.11.5", "25.11.0")

    assert len(lab.findings("binding.placement", "fail")) == 3


@pytest.mark.parametrize(
    ("name", "change", "status"),
    [
        ("over", {"outcome": "granted"}, "fail"),
        ("over", {"reason": "QOSGrpGRES"}, "fail"),
        ("over", {"reason": "Priority"}, "error"),
        ("at", {"outcome": "waiting", "reason": "AssocMaxGRESPerJob"}, "fail"),
    ],
)
def test_a_limit_with_the_wrong_effect(lab, name, change, status):
    lab.jobs("limits", name)[0].update(change)

    assert lab.findings("limits.temporary", status)


def test_a_node_that_slurm_took_out_fails_and_a_drained_one_is_untested(lab):
    healthy = lab.cluster_state["nodes"]
    for reason, status in (("gres/gpu count reported lower than configured (5 < 6)", "fail"), ("new disk", "error")):
        lab.cluster_state["nodes"] = re.sub(
            "State=IDLE", f"Reason={reason} [slurm@1798876800]\n State=IDLE+DRAIN", healthy, count=1
        )

        assert lab.alarms() == {(status, "node.usable", "node1")}


def test_a_run_that_ended_early_is_incomplete(lab):
    lab.observed.clear()

    assert lab.verdict == "incomplete"

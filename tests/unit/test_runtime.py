"""Suite `runtime`, on what the lab cannot do: each test changes one thing in a recorded healthy run."""

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.node import spool, surroundings
from ansible_collections.clusterproof.hpc.plugins.module_utils.node.measurements import environment
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm import host_needs, named_paths, step_errors
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm_files import conf
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import forms, terminal
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import document, planner, settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suite import Stage

GB = 1024**3
BOTH = ("node1", "node2")


def measured(recording, node):
    (job,) = recording.jobs("gpu", "one")
    return next(task["measured"] for task in job["steps"]["runtime"]["tasks"] if task["node"] == node)


def mount(recording, node, path, kind="nfs4", state="filled"):
    found = measured(recording, node)["environment.file_systems"]
    found["mounts"].append({"path": path, "type": kind, "read_only": False})
    found["folders"].append({"path": path, "state": state})


def unmount(recording, node, path, state="empty"):
    found = measured(recording, node)["environment.file_systems"]
    found["mounts"] = [one for one in found["mounts"] if one["path"] != path]
    found["folders"] = [*(one for one in found["folders"] if one["path"] != path), {"path": path, "state": state}]


def expect(recording, **expected):
    for snapshot in recording.snapshots.values():
        snapshot["expect"] = settings.expectation(expected)


def test_the_suite_adds_no_job_for_each_node(planned):
    jobs = planner.plan_stage(planned.run, Stage.MAIN).jobs

    assert {len(job.nodes) for job in jobs if job.suite == "runtime"} == {1}
    assert [job.name for job in jobs if job.suite != "runtime" and "runtime" in [step.name for step in job.steps]] == [
        "one"
    ]


def test_accounting_is_looked_up_for_whichever_node_gets_its_job(planned):
    planned.edit_cluster_state("nodes", "State=IDLE", "State=MIXED")

    jobs = planner.plan_stage(planned.run, Stage.MAIN).jobs

    assert [job.nodes for job in jobs if job.look_up] == [["node1"], ["node2"]]


@pytest.mark.parametrize(("seconds", "status"), [(30, "warn"), (-30, "warn"), (200, "fail"), (-200, "fail")])
def test_a_clock_that_is_off(planned, seconds, status):
    measured(planned, "node2")["environment.clock"] += seconds

    assert planned.alarms() == {(status, "runtime.clock", "node2")}


@pytest.mark.parametrize(
    ("name", "soft"),
    [("MEMLOCK", 65536), ("NOFILE", 256), ("NPROC", 100), ("AS", 8 * GB), ("CPU", 3600), ("FSIZE", GB)],
)
def test_a_low_limit_fails_on_one_node_and_warns_on_all(planned, name, soft):
    measured(planned, "node2")["environment.limits"]["by_name"][name]["soft"] = soft
    assert planned.alarms() == {("fail", "runtime.limits", "node2")}

    measured(planned, "node1")["environment.limits"]["by_name"][name]["soft"] = soft
    assert planned.alarms() == {("warn", "runtime.limits", *BOTH)}


def test_locked_memory_must_be_ample_with_rdma_or_when_expected(planned):
    for node in BOTH:
        limits = measured(planned, node)["environment.limits"]
        limits["by_name"]["MEMLOCK"]["soft"], limits["has_rdma"] = 8 * 1024**2, True
    assert planned.alarms() == {("warn", "runtime.limits", *BOTH)}

    expect(planned, memlock="Unlimited")
    assert planned.alarms() == {("fail", "runtime.limits", *BOTH)}

    expect(planned, memlock="8 MiB")
    assert planned.alarms() == set()


@pytest.mark.parametrize("expected", [{"memlock": 64}, {"memlock": "lots"}, {"mounts": ["scratch"]}])
def test_an_expectation_that_could_be_misread_is_refused(expected):
    with pytest.raises(ValueError, match="has a bad"):
        settings.expectation(expected)


def test_a_network_file_system_is_owed_once_a_peer_has_it(planned):
    planned.cluster_state["surroundings"]["mounts"].append({"path": "/archive", "type": "nfs", "read_only": False})
    assert planned.alarms() == set()

    mount(planned, "node1", "/lustre", "lustre")
    assert planned.alarms() == {("fail", "runtime.mounts", "node2")}


def test_a_disk_of_its_own_elsewhere_may_be_a_folder_here(planned):
    unmount(planned, "node2", "/shared", state="filled")

    assert planned.alarms() == set()


@pytest.mark.parametrize("state", [environment.HANGS, "Stale file handle"])
def test_a_file_system_that_does_not_answer(planned, state):
    mount(planned, "node1", "/lustre")
    mount(planned, "node2", "/lustre", state=state)

    assert planned.alarms() == {("fail", "runtime.mounts", "node2")}


def test_expected_mounts(planned):
    expect(planned, mounts="/shared/, /scratch")

    (finding,) = planned.findings("runtime.mounts", "fail")
    assert (finding.nodes, finding.summary[:23]) == (list(BOTH), "/scratch is not mounted")


def test_a_missing_home_fails_only_where_it_is_shared(planned):
    unmount(planned, "node2", "/home/admin", state="missing")
    assert planned.alarms() == {("warn", "runtime.home", "node2")}

    for node in BOTH:
        mount(planned, node, "/home")
    assert planned.alarms() == {("fail", "runtime.home", "node2")}


def test_users_that_no_node_knows_are_a_warning_unless_slurm_stands_in(planned):
    for node in BOTH:
        for user in measured(planned, node)["environment.identities"]["users"][1:]:
            user.update(uid=None, gid=None)
    assert planned.alarms() == {("warn", "runtime.users", *BOTH)}

    planned.edit_cluster_state("config", "LaunchParameters        = (null)", "LaunchParameters = enable_nss_slurm")
    assert planned.findings("runtime.users", "warn", "fail") == []


@pytest.mark.parametrize(
    ("change", "blamed"),
    [
        ({"error": "Job step aborted", "reached_by": []}, "node1"),
        ({"reached_by": []}, "node1"),
        ({"reached_by": ["node1"]}, "node1"),
        ({"address": "10.0.0.1", "reached_by": ["10.0.0.1"]}, "node2"),
    ],
)
def test_the_node_at_fault_is_blamed_for_a_call_that_does_not_get_through(planned, change, blamed):
    measured(planned, "node1")["peers.reach"]["launch"].update(change)

    assert planned.alarms() == {("fail", "runtime.peers", blamed)}


def test_an_mpi_plugin_that_loads_nowhere_is_a_warning_and_one_that_a_node_lacks_fails(planned):
    for node in BOTH:
        measured(planned, node)["peers.mpi_plugins"][-1]["error"] = "can not load PMIx library"
    assert planned.alarms() == {("warn", "runtime.mpi", *BOTH)}

    del measured(planned, "node2")["peers.mpi_plugins"][0]
    assert ("fail", "runtime.mpi", "node2") in planned.alarms()


def test_memory_that_slurm_does_not_offer(planned):
    measured(planned, "node2")["confinement.memory"]["total_mb"] = 2_000_000

    assert planned.alarms() == {("warn", "runtime.memory", "node2")}


def test_a_job_that_is_accounted_without_its_gpus(planned):
    planned.jobs("gpu", "one")[0]["accounted"] = "billing=4,cpu=4,node=2"

    assert planned.alarms() == {("fail", "runtime.accounted")}


@pytest.mark.parametrize(
    ("reason", "state", "said"),
    [
        ("Resources", "", "the node was busy"),
        ("Resources", "completing", "no job runs on the node, which is completing"),
        ("AssocMaxWallDurationPerJobLimit", "idle", "a limit keeps jobs from starting: AssocMaxWall"),
        ("ReqNodeNotAvail, Reserved for maintenance", "idle", "before a maintenance"),
    ],
)
def test_a_node_is_busy_only_when_jobs_hold_it(planned, reason, state, said):
    planned.jobs("gpu", "batch")[0].update(outcome="waiting", reason=reason, unused_state=state)

    (finding,) = planned.findings("run.jobs", "error")
    assert said in finding.summary


def test_every_form_of_the_report_says_what_was_not_tested(planned):
    planned.header["settings"]["suites"].remove("sharing")
    report = document.build([planned.run])

    for text in (terminal.render(report, colour=False), *(form.render(report) for form in forms.FORMS.values())):
        assert "suite sharing" in text
        assert "the health and speed of GPUs" in text


def test_what_an_automounter_mounts_is_not_held_against_other_nodes(monkeypatch):
    """The types and options are the kernel's; the lab has no network file system to record."""
    table = [
        "/dev/sda2 / xfs rw 0 0",
        "/dev/sda3 /var xfs rw 0 0",
        "systemd-1 /proc/sys/fs/binfmt_misc autofs rw 0 0",
        "auto.home /home autofs rw 0 0",
        "nas:/home/alice /home/alice nfs4 rw 0 0",
        r"nas:/sets /data\040sets nfs ro 0 0",
        "tmpfs /run/user/1000 tmpfs rw 0 0",
    ]
    monkeypatch.setattr(surroundings, "read", lambda path: "\n".join(table))

    assert [(one["path"], one["read_only"]) for one in surroundings.mounts()] == [
        ("/home", False),
        ("/data sets", True),
    ]


def test_a_spool_folder_below_a_closed_one(tmp_path):
    (tmp_path / "spool").mkdir(mode=0o755)
    tmp_path.chmod(0o700)

    assert "is mode 700, so users cannot enter it" in spool.examine(str(tmp_path / "spool"))["problem"]
    assert spool.examine("/tmp")["problem"] == ""


@pytest.mark.parametrize(
    ("script", "mode", "problem"),
    [
        ("#!/bin/sh\n", 0o755, ""),
        ("#!/bin/sh\n", 0o644, "may not run"),
        ("#!/bin/sh\r\n", 0o755, "Windows line endings"),
        ("#!/no/shell\n", 0o755, "needs /no/shell"),
        ("true\n", 0o755, "does not begin with a #! line"),
    ],
)
def test_an_epilog_must_be_able_to_run(tmp_path, script, mode, problem):
    (tmp_path / "epilog").write_bytes(script.encode())
    (tmp_path / "epilog").chmod(mode)
    slurm = conf.load(str(tmp_path / "slurm.conf"), lambda path: f"epilog={tmp_path}/epilog  # tidy up\r\n")

    found = host_needs.unusable(slurm, {named_paths.NODE}, "node1", "24.11.5", [])

    assert [problem in one["problem"] for one in found] == ([True] if problem else [])


@pytest.mark.parametrize(
    ("errors", "died"),
    [
        ("slurmstepd-node2: error: TaskProlog failed status=1; node2: task 0: Exited with exit code 1", True),
        ("task 0 launch failed: Plugin initialization failed", True),
        ("Task launch for StepId=1.0 failed on node node2: Header lengths are longer than data received", True),
        ("Task launch for StepId=1.0 failed on node node2: Socket timed out on send/recv operation", False),
        ("this node has no Python 3.6 or later; node2: task 0: Exited with exit code 127", False),
    ],
)
def test_only_the_nodes_own_errors_count_as_tasks_that_die(errors, died):
    assert step_errors.died_at_start(errors) is died

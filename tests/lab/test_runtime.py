"""Suite `runtime`, and a run's patience, where a recording cannot show them. The suite's faults are in faults.yml."""

import time

from tests.harness import command, finish, thorough, until


def test_memory_is_exceeded_only_at_level_changes_and_a_job_leaves_nothing(bench):
    bench.up(settings={"SelectTypeParameters": "CR_Core_Memory", "DefMemPerGPU": "150"})
    bench.edit("sed -i '/ConstrainRAMSpace/s/no/yes/; $a ConstrainSwapSpace=yes' cgroup.conf")
    expect = {"mounts": ["/shared"], "memlock": "4M"}

    outcome = bench.validate("--suite=runtime", "--level=changes", expect=expect)

    outcome.assert_clean()
    assert {one["summary"] for one in outcome.findings("pass", check="runtime.memory_limit")} == {
        "the kernel holds a job to its memory",
        "a job that exceeds its memory is killed",
    }
    for node in ("node1", "node2"):
        assert bench.sh("find /tmp /dev/shm -name 'clusterproof*'; pgrep -l ^cp- || true", node) == ""


def test_jobs_fit_the_users_limits_and_the_time_before_a_maintenance(bench):
    bench.up(gpus=2).sh(
        "sacctmgr -i modify user admin set MaxSubmitJobs=2 MaxWall=3;"
        "scontrol create reservation Reservation=work StartTime=now+11minutes Duration=60 Users=root Flags=MAINT "
        "Nodes=node2"
    )

    outcome = bench.validate("--suite=gpu,sharing")

    outcome.assert_clean()
    limits = {(job.nodes[-1], job.request.rpartition("--time=")[2]) for job in outcome.run.jobs if job.name == "sweep"}
    assert limits == {("node2", "1")}


def test_a_second_run_on_the_same_nodes_says_so_at_once(bench):
    slow = [{"name": "slow", "command": "sleep 200"}]
    first, _ = bench.up().start("--suite=site", site_checks=slow, nodes="node2")
    until(lambda: bench.sh("pgrep -fx 'sleep 200' || true", "node2"))

    second = bench.validate("--suite=gpu")
    first.terminate()
    finish(first)

    assert second.code == 3
    assert "another run is testing node2" in second.text
    assert second.report["run"]["jobs"] == 0


@thorough
def test_a_node_that_refuses_the_controller_is_given_up_and_the_lab_repaired(bench):
    """Without the node in the inventory, only a job can find that out."""
    bench.up().plant("slurm-uid-differs")
    began = time.monotonic()

    outcome = bench.validate("--suite=gpu,runtime", inventory=bench.inventory("ctl"))

    assert time.monotonic() - began < 200
    assert [(one["check"], one["nodes"]) for one in outcome.headlines] == [("node.usable", ["node2"])]
    assert outcome.report["coverage"]["untested_nodes"] == ["node2"]
    assert bench.sh("squeue -h -o %T") == "COMPLETING"
    bench.lab.repair()
    assert bench.sh("squeue -h; sinfo -h -o %T") == "idle"


@thorough
def test_lab_exec_keeps_a_second_double_dash(bench, monkeypatch):
    monkeypatch.setenv("CLUSTERPROOF_LAB", bench.up().lab.name)

    said = finish(command("lab", "exec", "ctl", "--", "runuser", "-u", "alice", "--", "id", "-un"))

    assert said.text == "alice\n"

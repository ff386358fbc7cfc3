"""Level `changes` puts everything back, however the run ends."""

import os
import signal
import time

import pytest

from tests.harness import QUICK, command, finish, sampled, thorough, until

REASON = 'new "rack" 7: burn-in [ticket]'
SLOW = [{"name": "slow", "command": "sleep 900", "minutes": 20}]


def drain(bench, nodes="node2"):
    bench.sh(f"scontrol update NodeName={nodes} State=DRAIN Reason='{REASON}'")


def start_slow_run(bench, **variables):
    """Returns once the run has made all its changes, and has a job on the node."""
    process, _ = bench.start("--level=changes", "--suite=limits,site", site_checks=SLOW, **variables)
    until(lambda: bench.sh("pgrep -fx 'sleep 900' || true", "node2"))
    return process


def kill_9(bench, process):
    """On the submit host first, or the job runner would notice and clean up by itself."""
    bench.sh("pkill -9 -u admin")
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@pytest.mark.parametrize("slurm", sampled("26.05"))
def test_drained_nodes_are_tested_and_drained_again(bench, slurm):
    drain(bench.up(slurm=slurm), "node[1-2]")
    bench.sh("scontrol update NodeName=node1 State=DRAIN Reason='GRES/gpu upgrade planned\nbmc password=hunter2'")
    theirs = bench.submit("alice", "--gres=gpu:1 -t 5")
    before = bench.everything()

    outcome = bench.validate(QUICK, "--level=changes", drained="node[1-2]", inventory=bench.inventory("ctl"))

    outcome.assert_clean()
    assert outcome.report["coverage"]["gpus_tested"] == 12
    assert bench.everything() == before
    assert bench.state(theirs) == "PENDING"


def test_failing_nodes_are_drained_and_passing_ones_released_only_on_request(bench):
    bench.up(nodes=4)
    for node in ("node2", "node3"):
        bench.plant("device-removed", node)
    drain(bench, "node[1,3-4]")
    before = bench.everything()

    assert bench.validate("--suite=gpu", "--level=changes", drained="node1").code == 1
    assert bench.everything() == before
    bench.validate("--suite=gpu", "--level=changes", drained="node1", drain_failed=True, release_passed=True)

    assert bench.sh("sinfo -hN -o '%N %E'").splitlines() == [
        "node1 none",
        "node2 clusterproof: gpu.devices",
        f"node3 {REASON}",  # it failed, but its reason was not handed over
        f"node4 {REASON}",
    ]


def test_a_node_in_another_maintenance_reservation_is_not_resumed(bench):
    drain(bench.up())
    bench.sh(
        "scontrol create reservation ReservationName=vendor StartTime=now Duration=60 Users=bob Nodes=node2 Flags=MAINT"
    )
    theirs = bench.submit("bob", "--reservation=vendor -t 5")

    outcome = bench.validate("--suite=gpu", "--level=changes", drained="node2")

    assert outcome.code == 3
    assert "maintenance reservation vendor" in outcome.text
    assert bench.state(theirs) == "PENDING"


def test_ctrl_c_leaves_nothing(bench):
    drain(bench.up())
    before = bench.everything()
    process = start_slow_run(bench, drained="node2")

    os.killpg(process.pid, signal.SIGINT)

    assert finish(process).code == 130
    until(lambda: bench.everything() == before, 20)


def test_ctrl_c_takes_queued_jobs_away(bench):
    process, _ = bench.up().start("--suite=load")
    until(lambda: bench.sh("squeue -h -t PENDING").count("\n") > 3)

    os.killpg(process.pid, signal.SIGINT)

    assert finish(process).code == 130
    until(lambda: not bench.sh("squeue -h"), 3)


@pytest.mark.parametrize("slurm", sampled("22.05"))
def test_cleanup_after_kill_9_restores_everything(bench, slurm):
    drain(bench.up(slurm=slurm))
    theirs = bench.submit("alice", "-w node2 -t 5")
    before = bench.everything()
    kill_9(bench, start_slow_run(bench, drained="node2", deadline=10))

    # With the run's jobs gone and its deadline past, only the reservation keeps the node closed.
    bench.sh("scancel -u admin")
    time.sleep(12)
    assert bench.state(theirs) == "PENDING"
    assert "Duration=365-00:00:00" in bench.sh("scontrol show reservation")
    assert "drained node2 resumed" in str(bench.validate("--level=read-only").findings("warn", check="run.leftovers"))

    outcome = bench.cleanup()

    assert outcome.code == 0, outcome.text
    assert bench.everything() == before
    assert not bench.validate("--level=read-only").findings("warn")


@thorough
def test_the_next_changes_run_cleans_up_too(bench):
    before = bench.up().everything()
    kill_9(bench, start_slow_run(bench))

    outcome = bench.validate("--level=changes", "--suite=gpu")

    outcome.assert_clean()
    assert "Cleaned up after the killed run" in outcome.text
    assert bench.everything() == before


def test_a_run_in_progress_is_left_alone(bench):
    drain(bench.up())
    before = bench.everything()
    process = start_slow_run(bench, drained="node2", nodes="node2")
    during = bench.everything()

    assert bench.cleanup().code == 0
    bench.validate("--level=changes", QUICK, nodes="node1").assert_clean()

    assert bench.everything() == during != before
    os.killpg(process.pid, signal.SIGINT)
    finish(process)
    until(lambda: bench.everything() == before, 20)


def test_a_node_that_goes_down_while_it_is_tested_is_still_drained_afterwards(bench):
    drain(bench.up())
    process = start_slow_run(bench, drained="node2", nodes="node2")

    bench.sh("scontrol update NodeName=node2 State=DOWN Reason=died")
    finish(process)

    assert "DRAIN" in bench.sh("scontrol show node node2")
    assert bench.sh("sinfo -hN -n node2 -o %E") == REASON


def test_cleanup_does_not_call_a_cluster_clean_that_has_another_logins_leftovers(bench):
    drain(bench.up())
    kill_9(bench, start_slow_run(bench, drained="node2", nodes="node2"))

    as_root = finish(command("cleanup", "-i", bench.lab.inventory, "--become"))

    assert as_root.code != 0
    assert "whose journal this login cannot see" in as_root.text
    assert bench.cleanup().code == 0


def test_nodes_are_not_released_untested_or_drained_for_the_partitions_fault(bench):
    drain(bench.up())
    trivial = [{"name": "true", "command": "true", "gpus": 0}]

    bench.validate("--suite=site", "--level=changes", drained="node2", release_passed=True, site_checks=trivial)
    bench.sh("scontrol update PartitionName=gpu State=DOWN")
    assert bench.validate("--suite=gpu", "--level=changes", drain_failed=True).code == 1

    assert bench.sh("sinfo -hN -o '%N %E'").splitlines() == ["node1 none", f"node2 {REASON}"]


def test_limits_that_the_temporary_accounts_would_inherit_raise_no_alarm(bench):
    bench.up().sh("sacctmgr -i modify account root set MaxTRES=gres/gpu=1 GrpTRES=gres/gpu=1")

    outcome = bench.validate("--suite=limits", "--level=changes")

    # That shares escape those limits is true.
    assert {one["check"] for one in outcome.findings("fail", "warn", "error")} == {"limits.shares"}

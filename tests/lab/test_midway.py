"""Something breaks during a run. It ends in time, keeps what it found, and the next run clears up after it."""

import subprocess
import time

import pytest

from clusterproof.lab.host import as_root
from tests.harness import THOROUGH, finish, thorough, until

SLOW = [{"name": "slow", "command": "sleep 6"}]


def start(bench, **variables):
    """Returns once suites `gpu` and `limits` are done, and the site's check is running."""
    started = bench.start("--level=changes", "--suite=gpu,limits,site", site_checks=SLOW, deadline=20, **variables)
    until(lambda: bench.sh("pgrep -fx 'sleep 6' || true", "node2"), 120)
    return started


def assert_kept(outcome, began):
    assert time.monotonic() - began < 240
    assert outcome.code in (1, 3), outcome.text
    assert outcome.findings("pass", check="gpu.isolation")[0]["nodes"] == ["node1", "node2"]


@pytest.mark.parametrize(
    ("host", "stop", "restart"),
    [
        pytest.param("ctl", "/lab/labctl stop slurmctld", "/lab/labctl resume", id="slurmctld", marks=thorough),
        pytest.param(
            "ctl", "/lab/labctl stop slurmdbd", "/lab/labctl restart slurmdbd; sleep 5", id="slurmdbd", marks=thorough
        ),
        pytest.param("node2", "pkill -9 'slurmd|slurmstepd'", "/lab/labctl restart slurmd", id="slurmd"),
        pytest.param("ctl", "pkill -u admin sshd", "true", id="ssh"),
        pytest.param(
            *("ctl", "pkill -STOP -u admin sshd", "pkill -9 -u admin sshd || true"),
            id="silent-ssh",
            marks=pytest.mark.skipif(not THOROUGH, reason="it waits for minutes; set CLUSTERPROOF_THOROUGH=1"),
        ),
    ],
)
def test_a_daemon_or_the_connection_goes(bench, host, stop, restart):
    # So that the controller looks for its nodes every 10 s, rather than every 100.
    before = bench.up(settings={"SlurmdTimeout": "30"}).everything()
    process, folder = start(bench)

    bench.sh(stop, host)
    began = time.monotonic()

    outcome = finish(process, folder)
    assert_kept(outcome, began)
    assert outcome.report["coverage"]["untested_nodes"]
    bench.sh(restart, host)
    bench.validate("--level=changes", "--suite=gpu").assert_clean()
    until(lambda: bench.everything() == before and not bench.sh("find /tmp /home -name 'clusterproof-*'"))


def test_the_controller_goes_while_many_jobs_wait(bench):
    # One round has twelve jobs, and two of them start at once.
    process, folder = bench.up().start("--suite=gpu,load", load_rounds=2)
    until(lambda: len(bench.sh("squeue -h -t PENDING -o %i").split()) > 10, 120)

    bench.sh("/lab/labctl stop slurmctld")
    began = time.monotonic()

    outcome = finish(process, folder)
    assert_kept(outcome, began)
    # The first to find it gone is squeue or sinfo.
    assert "slurm_load_" in str(outcome.findings("error", check="run.jobs")), outcome.text
    assert "interrupted" not in outcome.text
    assert all(one["caused_by"] for one in outcome.findings("error", check="load.contention"))


def test_the_disk_for_the_results_fills_up(bench):
    before = bench.up().everything()
    subprocess.run(as_root("mount", "-t", "tmpfs", "-o", "size=8m,mode=777", "small", str(bench.folder)), check=True)
    try:
        process, folder = start(bench)
        subprocess.run(["dd", "if=/dev/zero", f"of={bench.folder}/filler", "bs=4k"], capture_output=True, check=False)
        began = time.monotonic()

        outcome = finish(process, folder)

        assert_kept(outcome, began)
        assert "the disk for the results filled up" in outcome.text
        assert bench.everything() == before
    finally:
        subprocess.run(as_root("umount", "--lazy", str(bench.folder)), check=True)

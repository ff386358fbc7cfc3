"""A run of `configure` that is stopped, or that meets an admin or another run halfway."""

import os
import signal

import pytest

from tests.harness import THOROUGH, VERSIONS, finish, thorough

CHANGE = {"gres": [{"name": "mps", "per_gpu": 200}], "restart": True}
JOURNAL = "/etc/slurm/.clusterproof-rollout.jsonl"
# The host to watch, and what shows there that the run has come that far.
MOMENTS = {
    "write": ("ctl", f'grep -qs \'"step": *"write\' {JOURNAL}'),
    "first host written": ("ctl", "grep -q Count=1200 /etc/slurm/gres.conf"),
    "second host written": ("node1", "grep -q Count=1200 /etc/slurm/gres.conf"),
    "reload": ("ctl", f'grep -qsE \'"step": *"(restart|reconfigure)\' {JOURNAL}'),
    "controller reloaded": ("ctl", "scontrol show node node1 | grep -q 'Gres=.*mps:[a-z:]*1200'"),
    "confirm": ("ctl", f'grep -qs \'"step": *"confirm\' {JOURNAL}'),
    "discard": ("ctl", f'grep -qs \'"step": *"discard\' {JOURNAL}'),
}
STOPS = [("24.11", "first host written", signal.SIGKILL)]
if THOROUGH:
    STOPS = [(slurm, at, how) for slurm in VERSIONS for at in MOMENTS for how in (signal.SIGINT, signal.SIGKILL)]


def state(bench):
    """The names and the content of the files, and what the controller says of the nodes."""
    files = [bench.sh("cd /etc/slurm; ls -A; cat *", host) for host in bench.lab.shape().hosts]
    return files, bench.sh("sinfo -hN -o '%N %T %G %E'")


def as_declared(before):
    files, nodes = before
    return [text.replace("600", "1200") for text in files], nodes.replace(":600", ":1200")


def start_and_reach(bench, moment):
    process = bench.start_configure("-f", "1", **CHANGE)
    host, reached = MOMENTS[moment]
    bench.sh(f"for _ in $(seq 9000); do {reached} && exit; sleep 0.02; done; exit 1", host)
    return process


def stop(bench, moment, how):
    process = start_and_reach(bench, moment)
    os.killpg(process.pid, how)
    return process.communicate()[0]


@pytest.mark.parametrize(("slurm", "moment", "how"), STOPS)
def test_cleanup_leaves_a_stopped_run_undone_or_done(bench, slurm, moment, how):
    bench.up(slurm=slurm).sh("scontrol update NodeName=node2 State=DRAIN Reason='low disk space, do not resume'")
    before = state(bench)

    stop(bench, moment, how)
    outcome = bench.cleanup()

    assert outcome.code == 0, outcome.text
    after = state(bench)
    assert after in (before, as_declared(before)), outcome.text
    bench.lab.restart()
    assert state(bench) == after


@thorough
def test_a_second_run_mends_what_a_reload_made_of_a_half_written_change(bench):
    before = state(bench.up())
    said = stop(bench, "first host written", signal.SIGINT)
    bench.sh("scontrol reconfigure; until sinfo -hN -o %T | grep -q inval; do sleep 0.1; done")

    outcome = bench.configure(**CHANGE)

    assert "clusterproof cleanup" in said
    assert (outcome.code, state(bench)) == (0, as_declared(before)), outcome.text


@thorough
def test_a_node_that_an_admin_drains_halfway_stays_drained(bench):
    process = start_and_reach(bench.up(), "first host written")
    bench.sh("scontrol update NodeName=node2 State=DRAIN Reason='low disk space, do not resume'")

    outcome = finish(process)

    assert outcome.code == 0, outcome.text
    assert bench.sh("sinfo -h -n node2 -o '%T %E'") == "drained low disk space, do not resume"


@thorough
def test_of_two_runs_at_once_only_the_one_whose_value_holds_succeeds(bench):
    bench.up()
    processes = {value: bench.start_configure(slurm_conf={"KillWait": value}) for value in (21, 22)}

    (won,) = [value for value, process in processes.items() if finish(process).code == 0]

    for host in bench.lab.shape().hosts:
        assert bench.sh("grep KillWait /etc/slurm/slurm.conf; ls -A /etc/slurm | grep clusterproof || true", host) == (
            f"KillWait={won}"
        )

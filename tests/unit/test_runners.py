"""The job runners, with no scheduler."""

import json
import subprocess
import sys
import threading

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.command import Result
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.job import Batch, Job, Resources, SubmitTarget
from ansible_collections.clusterproof.hpc.plugins.module_utils.jobs.runner import Runner
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.queue import Queue
from tests.replay import contract
from tests.replay.command import is_question

JOBS = 30


class NoController:
    """Each request takes a while to fail."""

    requests = 0

    def submit(self, *argv):
        self.requests += 1
        threading.Event().wait(0.2)
        return Result(argv, 1, "", "slurm_load_jobs error: Unable to contact slurm controller (connect failure)")


class Polling(Runner):
    def __init__(self, queue):
        super().__init__(60, queue.stop, {})
        self.queue = queue

    def _run_sequence(self, sequence):
        # The first is only stopped, and that must not pass for an interruption.
        if sequence[0].name == "0":
            self.queue.pause(10)
        self.queue.jobs(1)


def test_a_controller_that_has_gone_is_not_waited_for_by_each_job_in_turn():
    client = NoController()
    runner = Polling(Queue(client, "tag", [], threading.Event(), 60))
    jobs = [[Job("load", str(at), ["node1"], SubmitTarget("gpu"), Resources())] for at in range(JOBS)]

    with pytest.raises(ClusterError, match="Unable to contact"):
        runner.run(Batch("load", jobs))

    assert client.requests < JOBS / 3


def replayed(folder, scheduler, edit=lambda entries: None):
    contract.prepare(folder, scheduler, sys.executable)
    entries = json.loads(contract.transcript_of(scheduler).read_text())
    edit(entries)
    (folder / "transcript.json").write_text(json.dumps(entries))
    results = json.loads(subprocess.check_output([sys.executable, folder / "visit.py", scheduler]))
    entries = json.loads((folder / "transcript.json").read_text())
    return results, [entry["argv"] for entry in entries if not is_question(entry["argv"]) and "replayed" not in entry]


@pytest.mark.parametrize("scheduler", ["Slurm", "PBS"])
def test_a_runner_keeps_the_contract_and_leaves_no_journal(tmp_path, scheduler):
    results, orders_not_given = replayed(tmp_path, scheduler)

    contract.assert_kept(scheduler, results)
    assert orders_not_given == []
    assert list((tmp_path / ".local/state/clusterproof/journals").iterdir()) == []


def test_a_change_that_cannot_be_undone_is_named_and_its_journal_stays(tmp_path):
    def lose_the_last_order(entries):
        entries.remove(next(entry for entry in entries if entry["argv"][:2] == ["scontrol", "delete"]))

    results, _ = replayed(tmp_path, "Slurm", lose_the_last_order)

    assert "scontrol delete" in results["left"][0]
    assert len(list((tmp_path / ".local/state/clusterproof/journals").iterdir())) == 1


class OneBadNode(Runner):
    """It refuses every job that has node3."""

    def attempt(self, job, kept):
        outcome = "rejected" if "node3" in job.nodes else "granted"
        return {"id": "", "nodes": job.nodes, "outcome": outcome, "steps": {}}

    def release(self, jobs):
        pass

    def outlasting(self, seconds):
        return []


def test_one_bad_node_costs_the_others_nothing():
    runner, nodes = OneBadNode(60, threading.Event(), {}), [f"node{number}" for number in range(1, 9)]

    runner.run(Batch("gpu", [[Job("gpu", "one", nodes, SubmitTarget("gpu"), Resources())]]))

    outcomes = [(node, job["outcome"]) for job in runner.results["jobs"] for node in job["nodes"]]
    assert sorted(outcomes) == [(node, "rejected" if node == "node3" else "granted") for node in nodes]

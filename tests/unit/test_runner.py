"""One job's error ends the jobs beside it."""

import threading

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.command import Result
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.job import Batch, Job, Resources, SubmitTarget
from ansible_collections.clusterproof.hpc.plugins.module_utils.jobs.runner import Runner
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.queue import Queue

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

"""The lab tests' slow matrices, on what they recorded. CLUSTERPROOF_THOROUGH=1 runs them on real daemons."""

import pytest

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import planner
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suite import Stage
from tests import recordings
from tests.trial import FIRST_OF_EACH_CHECK, assert_caught


@pytest.mark.parametrize("name", sorted(FIRST_OF_EACH_CHECK))
def test_a_fault_is_caught(tmp_path, name):
    assert_caught(recordings.judged(tmp_path, "faults", name), name)


@pytest.mark.parametrize("name", recordings.names("unlike"))
def test_a_cluster_unlike_the_lab_passes_and_is_given_the_jobs_that_it_passed_with(tmp_path, name):
    outcome = recordings.judged(tmp_path, "unlike", name)

    outcome.assert_clean()
    assert outcome.report["coverage"]["gpus_tested"] == 12
    run = outcome.run
    planned = [(job.suite, job.name, job.nodes) for job in planner.plan_stage(run, Stage.MAIN).jobs]
    assert all((job["suite"], job["name"], job["nodes"]) in planned for job in run.plan)

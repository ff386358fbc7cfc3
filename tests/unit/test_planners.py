"""Plans are made from a recorded cluster, with no scheduler at hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm import job_options, records
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import planner, settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suite import Stage
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.binding.cases import Layout, cases, fits
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.load.jobs import sizes


def jobs(plan):
    return [job for sequences in plan.batches.values() for sequence in sequences for job in sequence]


@given(st.integers(1, 4), st.integers(1, 8), st.integers(1, 4), st.integers(1, 64))
def test_every_case_that_fits_asks_for_no_more_than_its_nodes_have(sockets, near, threads, cores):
    layout = Layout(sockets * near, near, sockets, threads, cores)
    found = cases(layout)

    assert len({case.name for case in found}) == 21
    for case in (case for case in found if fits(case, layout, 0)):
        assert 1 <= case.total_gpus <= layout.gpus * (case.nodes or 1)
        assert case.tasks <= case.total_cpus(0) <= sockets * cores * threads * (case.nodes or 1)


@given(st.integers(2, 200))
def test_load_has_every_size_and_must_both_overlap_and_wait(gpus):
    assert set(sizes(gpus)) == set(range(1, gpus + 1))
    assert sum(sizes(gpus)[:2]) == gpus < sum(sizes(gpus))


def test_only_load_jobs_that_cannot_fit_go_straight_to_the_queue(lab):
    def ask_at_once():
        load = [job for job in jobs(planner.plan_stage(lab.run, Stage.MAIN)) if job.suite == "load"]
        return [job.expect["gpus"] for job in load if job.mode == "allocate"]

    assert ask_at_once() == [6, 6]
    # Three GPUs do not fill a node of six, so more jobs than the first pair can start.
    lab.header["settings"]["load_gpus"] = 3
    assert ask_at_once() == [2, 1, 1]


def test_a_large_class_shares_jobs_and_every_node_gets_one(lab):
    block = lab.cluster_state["nodes"].split("NodeName=node2")[0]
    lab.cluster_state["nodes"] = "".join(block.replace("node1", f"node{number}") for number in range(1, 1001))
    lab.edit_cluster_state("partitions", "node[1-2]", "node[1-1000]")

    planned = jobs(planner.plan_stage(lab.run, Stage.MAIN))

    assert len(planned) < 300
    assert sorted(node for job in planned if job.name == "sweep" for node in job.nodes) == sorted(
        records.nodes(lab.cluster_state["nodes"])
    )


def test_no_job_can_leave_the_nodes_in_scope(lab):
    lab.header["settings"]["nodes"] = ["node2"]

    requests = [job_options.of_job(job, job.nodes) for job in jobs(planner.plan_stage(lab.run, Stage.MAIN))]

    assert requests
    assert all(
        "--exclude=node1" in request or {"--nodes=1", "--nodelist=node2"} <= set(request) for request in requests
    )


def test_level_jobs_plans_no_change(lab):
    lab.header["settings"]["level"], lab.cluster_state["jobs_waiting"] = "jobs", True

    assert planner.plan_stage(lab.run, Stage.MAIN).changes == []


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ([("config", "PreemptType             = (null)", "PreemptType = preempt/site")], "not known"),
        (
            [
                ("config", "PreemptType             = (null)", "PreemptType = preempt/qos"),
                ("config", "= OFF", "= WITHIN,CANCEL"),
            ],
            "its own jobs",
        ),
        ([("config", "= OFF", "= GANG"), ("partitions", "OverSubscribe=NO", "OverSubscribe=FORCE:4")], "suspends"),
        (
            [
                ("config", "PreemptType             = (null)", "PreemptType = preempt/partition_prio"),
                ("nodes", "Partitions=gpu", "Partitions=gpu,secret"),
            ],
            "hidden",
        ),
    ],
)
def test_nothing_is_planned_where_a_job_might_preempt(lab, edits, why):
    lab.header["settings"]["level"] = "jobs"
    for one in edits:
        lab.edit_cluster_state(*one)

    assert jobs(planner.plan_stage(lab.run, Stage.MAIN)) == []
    assert why in lab.run.access["node1"].why


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("suites", "gpu,nope", "unknown suite"),
        ("level", "all", "unknown level"),
        ("min_coverage", 150, "percentage"),
        ("deadline", "5m", "whole number"),
        ("nodes", "n[0-999999999]", "too long"),
        ("submit_options", "--qos=high", "sets itself"),
        ("submit_options", ["-pdebug"], "sets itself"),
        ("waivers", [{"check": "gpu.count", "reason": "x"}], "without expires"),
        ("waivers", [{"check": "gpu.count", "reason": "x", "expires": "01/02/2027"}], "YYYY-MM-DD"),
        ("site_checks", [{"name": "a", "command": "x", "pattern": "("}], "bad pattern"),
        ("drain_failed", True, "needs validate_level=changes"),
    ],
)
def test_a_bad_setting_is_named(name, value, said):
    with pytest.raises(settings.UsageError, match=f"validate_{name}.*{said}"):
        settings.from_variables({f"validate_{name}": value})


def test_settings_as_people_write_them():
    written = {"suites": "Load, GPU", "level": " Jobs", "min_coverage": "95 %", "wake": "No", "nodes": ["n[1-2]", "m"]}

    found = settings.from_variables({f"validate_{name}": value for name, value in written.items()})

    assert found == settings.Settings(suites=["gpu", "load"], min_coverage=95, nodes=["n1", "n2", "m"])

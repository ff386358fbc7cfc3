"""PBS's logic, from what a real server printed and did."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.pbs import client, job_options, objects, scheduler
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import planner, settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.judge import judge
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suite import Stage
from tests.unit.conftest import RECORDED, Recording


def printed(name):
    return (RECORDED / f"pbs/{name}.txt").read_text()


@pytest.fixture
def pbs():
    return Recording("pbs")


def case(pbs, name):
    return next(one for one in pbs.observed["cases"] if one["name"] == name)


def test_listings_are_read_whole():
    nodes, queues, hooks = (client.parse(printed(name)) for name in ("pbsnodes", "queues", "hooks"))

    assert list(nodes) == ["node1", "node2", "node3"]
    assert nodes["node1"]["comment"] == 'a, b = "c"'
    assert set(queues["workq"]["max_run"].split(",")) == {"[u:alice=2]", "[u:bob=3]"}
    assert hooks["site_provision"]["event"] == "provision"
    assert "exechost_startup" in hooks["pbs_cgroups"]["event"].split(",")


def test_values_are_compared_by_meaning():
    have = client.parse(printed("queues"))
    same = {
        "queue_type": "e",
        "enabled": "yes",
        "resources_max": {"mem": "1024M", "walltime": 3600},
        "max_run": ["[u:bob=3]", "[u:alice=2]"],
    }
    other = {"resources_max": {"mem": "1000mb", "walltime": "unset"}}

    assert objects.plan("queue", have, {"workq": objects.attributes(same)}, {}).directives == []
    assert objects.plan("queue", have, {"workq": objects.attributes(other)}, {}).directives == [
        "unset queue workq resources_max.walltime",
        'set queue workq resources_max.mem="1000mb"',
    ]


@given(st.integers(1, 2000))
def test_many_nodes_take_one_directive_for_each_hundred(count):
    have = dict.fromkeys((f"n{number}" for number in range(count)), client.parse(printed("pbsnodes"))["node2"])

    directives = objects.plan("node", have, {name: {"comment": "x"} for name in have}, {}).directives

    assert len(directives) == -(-count // 100)
    assert [name for line in directives for name in line.split()[2].split(",")] == list(have)


@given(st.text(st.sampled_from("ab '\"\n,#;é")))
def test_a_value_cannot_leave_its_quotes(value):
    try:
        quoted = client.quote(value)
    except ClusterError:
        assert set(value) & set("\né") or set(value) >= set("'\"")
    else:
        assert (quoted[1:-1], quoted.count(quoted[0]), quoted.count("\n")) == (value, 2, 0)


@given(st.dictionaries(st.sampled_from(["ngpus", "aoe", "foo", "bar"]), st.booleans()), st.sampled_from(["\n", "\r\n"]))
def test_the_resources_line_changes_only_as_asked(wanted, end):
    old = f'# resources: "foo"{end}' + printed("resources-line").strip() + f"{end}smp: x{end}"

    new = scheduler.edited(old, wanted)

    assert set(scheduler.counted(new)) == {
        name for name in (*scheduler.counted(old), *wanted) if wanted.get(name, True)
    }
    assert new.split(end)[::2] == old.split(end)[::2]
    assert scheduler.edited(new, wanted) == new


def test_the_recorded_run_is_healthy(pbs):
    assert (pbs.verdict, pbs.alarms()) == ("pass", set())
    assert len(pbs.findings("provisioning.cases", "pass")) == 13


BREAKS = {
    "provisioning.hook": lambda pbs: pbs.cluster_state["hook"]["site_provision"].update(enabled="false"),
    "provisioning.nodes": lambda pbs: pbs.cluster_state["node"]["node2"].pop("provision_enable"),
    "provisioning.scheduler": lambda pbs: pbs.cluster_state["counted"].remove("aoe"),
    "gpu.counted": lambda pbs: pbs.cluster_state["counted"].remove("ngpus"),
    "gpu.scheduled": lambda pbs: pbs.jobs("gpu", "extra")[0].update(outcome="granted"),
    "config.cgroups": lambda pbs: pbs.cluster_state.update(cgroups="{"),
    "config.hooks": lambda pbs: pbs.snapshots["node1"]["pbs"]["hooks"].update({"pbs_cgroups.PY": "0"}),
    "provisioning.requests": lambda pbs: case(pbs, "two AOEs in one job")["jobs"][0].update(id="9.ctl"),
}


@pytest.mark.parametrize("check", BREAKS)
def test_each_check_can_fail(pbs, check):
    BREAKS[check](pbs)

    assert {alarm[:2] for alarm in pbs.alarms() if alarm[0] == "fail"} == {("fail", check)}


@pytest.mark.parametrize(
    ("name", "change", "says"),
    [
        ("application", lambda case: case["jobs"][0].update(substate="71"), "never ran"),
        ("application", lambda case: case["nodes"]["node1"].update(current_aoe=""), "current_aoe is not set"),
        ("application", lambda case: case["log"].clear(), "does not show that the hook ran"),
        ("scatter placement", lambda case: case["jobs"][0].update(exec_vnode="(node1:ncpus=2)"), "runs on"),
        ("max_concurrent_provision", lambda case: case["log"].sort(key=lambda line: "started" not in line), "at once"),
        ("a provisioning that fails", lambda case: case["nodes"]["node1"].update(state="free"), "not offline"),
    ],
)
def test_a_case_is_held_to_what_was_asked(pbs, name, change, says):
    change(case(pbs, name))

    (found,) = pbs.findings("provisioning.cases", "fail")

    assert says in found.summary


def test_the_stand_in_exists_only_while_the_nodes_are_the_runs(pbs):
    kinds = [step["kind"] for step in planner.plan_stage(pbs.run, Stage.ALONE).changes]

    assert kinds[-3:] == ["nodes", "aside", "stand-in"]


@pytest.mark.parametrize(
    "change",
    [
        lambda pbs: pbs.header["settings"]["provision_nodes"].pop(),
        lambda pbs: pbs.header["settings"].update(provision_set_aside=False),
        lambda pbs: pbs.cluster_state["node"]["node2"].update(jobs="7.ctl/0"),
        lambda pbs: pbs.cluster_state["server"]["ctl"].update(scheduling="False"),
        lambda pbs: pbs.cluster_state["server"]["ctl"].update(log_events="127"),
        lambda pbs: pbs.cluster_state["node"]["node2"].update(queue="workq"),
    ],
)
def test_nothing_is_provisioned_unless_it_is_safe(pbs, change):
    change(pbs)

    plan = planner.plan_stage(pbs.run, Stage.ALONE)

    assert (plan.changes, plan.size, [note.status for note in plan.notes]) == ([], 0, ["error"])


def test_a_vnode_is_not_taken_for_a_host_list():
    entry = {"name": ["gpu1[0]", "n[1", "3-4]"], "state": "absent"}

    assert list(objects.wanted("node", [entry])) == ["gpu1[0]", "n1", "n3", "n4"]


def test_a_host_with_several_vnodes_is_not_blamed_for_its_count(pbs):
    own = pbs.cluster_state["node"]["node2"]
    del own["resources_available.aoe"]
    for number in (0, 1):
        pbs.cluster_state["node"][f"node2[{number}]"] = {**own, "resources_available.ngpus": "3"}
    own["resources_available.ngpus"] = "0"

    assert {alarm[0] for alarm in pbs.alarms()} == {"error"}


def each_task(recording, *names):
    jobs = [job for job in recording.observed["jobs"] if job["name"] in names]
    return [task for job in jobs for task in job["steps"]["job"]["tasks"]]


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("gpu.environment", lambda pbs: [task["env"].clear() for task in each_task(pbs, "one")]),
        ("gpu.opened", lambda pbs: [task["devices"].clear() for task in each_task(pbs, "sweep")]),
        (
            "gpu.isolation",
            lambda pbs: [task["devices"].update({"/dev/nvidia5": "open"}) for task in each_task(pbs, "none")],
        ),
        (
            "load.exclusive",
            lambda pbs: [task["devices"].update({"/dev/nvidia5": "open"}) for task in each_task(pbs, "load")],
        ),
        ("gpu.devices", lambda pbs: pbs.snapshots["node2"]["hardware"]["devices"].pop("/dev/nvidia5")),
        ("gpu.gres", lambda pbs: pbs.snapshots["node2"].update(expect={"count": 8})),
        ("run.jobs", lambda pbs: pbs.jobs("gpu", "one")[0]["steps"]["job"]["tasks"].clear()),
        ("run.jobs", lambda pbs: pbs.jobs("gpu", "one")[0].update(outcome="rejected", reason="no")),
    ],
)
def test_no_finding_speaks_of_slurm(pbs, check, spoil):
    spoil(pbs)

    findings = judge(pbs.run).findings

    assert pbs.findings(check, "fail", "error")
    assert not re.findall(r"(?i)slurm|gres\.conf|scontrol|srun|File=|TaskProlog|validate_qos", str(findings))


def test_an_account_keeps_its_case_and_is_on_every_job(pbs):
    pbs.header["settings"]["account"] = "Grant7"
    pbs.run.check_settings()
    plans = [planner.plan_stage(pbs.run, stage) for stage in (Stage.ALONE, Stage.MAIN)]

    requests = [job_options.of_job(job) for plan in plans for job in plan.jobs]
    requests += [
        job["options"] for plan in plans for cases in plan.cases.values() for case in cases for job in case["jobs"]
    ]

    assert len(requests) > 30
    assert all("-A Grant7" in " ".join(request) for request in requests)


@pytest.mark.parametrize(
    ("options", "request_"),
    [
        ("-l ncpus=4,mem=2gb", "-q workq -l select=1:ncpus=4:mem=2gb:ngpus=6:vnode=node1"),
        ("-lselect=1:ncpus=2:scratch=1gb -P x", "-P x -q workq -l select=1:ncpus=2:scratch=1gb:ngpus=6:vnode=node1"),
        ("-l place=excl,host=node3,ngpus=1", "-l place=excl -q workq -l select=1:ncpus=1:ngpus=6:vnode=node1"),
    ],
)
def test_a_site_checks_options_reach_qsub_and_cannot_move_the_job(pbs, options, request_):
    pbs.header["settings"] |= {
        "nodes": ["node1"],
        "site_checks": [{"name": "a", "command": ["true"], "options": options.split()}],
    }

    (job,) = [job for job in planner.plan_stage(pbs.run, Stage.MAIN).jobs if job.suite == "site"]

    assert " ".join(job_options.of_job(job)) == request_


def test_a_job_is_no_longer_than_its_queue_allows(pbs):
    pbs.cluster_state["queue"]["workq"]["resources_max.walltime"] = "00:03:00"

    assert max(job.minutes for job in planner.plan_stage(pbs.run, Stage.MAIN).jobs) == 3


def test_check_mode_drops_the_provisioning_cases():
    chosen = settings.for_check_mode({"validate_level": "changes", "validate_provision_nodes": "node[1-2]"})

    assert (chosen.level, chosen.provision_nodes) == ("read-only", [])

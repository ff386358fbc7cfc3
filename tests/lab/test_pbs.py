"""Validation and the modules, against real OpenPBS."""

import importlib
import json
import os
import signal

import pytest
import yaml

from clusterproof.lab.faults import catalogue
from tests.harness import command, finish, until
from tests.site_checks import WITH_JOBS

IMAGE = os.environ.get("CLUSTERPROOF_PBS_IMAGE")
pytestmark = pytest.mark.skipif(
    not IMAGE, reason="set CLUSTERPROOF_PBS_IMAGE to an image with OpenPBS; see docs/pbs.md"
)

FAULTS = catalogue(pbs=True)
CASES = ("--suite=provisioning", "--level=changes")
STAND_IN = {"provision_nodes": "node[1-3]", "provision_set_aside": True}
SITE_HOOK = {
    "provision_nodes": "node[1-2]",
    "provision_hook": "site",
    "provision_aoes": {"app": "App1", "os": "osimage1"},
}


@pytest.fixture
def pbs(bench):
    return bench.up(pbs=IMAGE, nodes=3, sockets=1)


def sh(pbs, script, user="root"):
    return pbs.sh(f"PATH=$PATH:/opt/pbs/bin; {script}", user=user)


def everything(pbs):
    changing = "last_used_time|last_state_change_time|resources_assigned"
    text = sh(pbs, f"qmgr -c 'print server'; qmgr -c 'print hook'; qstat; pbsnodes -av | grep -Ev '{changing}'")
    return sorted(text.splitlines())


@pytest.mark.parametrize(("how", "cases"), [(STAND_IN, 13), (SITE_HOOK, 11)], ids=["stand-in", "site"])
def test_the_cases_pass_and_leave_everything_as_it_was(pbs, how, cases):
    sh(pbs, r"echo true | NOTE=$(printf '\xff\xfe') qsub -f -h -v NOTE", user="bob")
    parse = "python3 -c 'import json, sys; json.loads(sys.stdin.buffer.read().decode())'"
    assert sh(pbs, f"qstat -f -F json | {parse} 2>/dev/null || echo invalid") == "invalid"
    before = everything(pbs)

    outcome = pbs.validate(*CASES, **how)

    outcome.assert_clean()
    assert len(outcome.findings("pass", check="provisioning.cases")) == cases
    assert everything(pbs) == before


def test_cleanup_after_kill_9_in_the_middle_of_provisioning(pbs):
    before = everything(pbs)
    process, _ = pbs.start(*CASES, **STAND_IN)
    until(lambda: "provisioning" in sh(pbs, "pbsnodes -a | grep ' state = '"), 120)

    pbs.sh("pkill -9 -x python3")
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert everything(pbs) != before
    outcome = finish(command("cleanup", "-i", pbs.lab.inventory))

    assert outcome.code == 0, outcome.text
    until(lambda: "down" not in sh(pbs, "pbsnodes -a | grep ' state = '"))
    assert everything(pbs) == before


def test_the_stand_in_is_refused_where_it_could_answer_for_others(pbs):
    before = everything(pbs)

    other_node = pbs.validate(*CASES, **{**STAND_IN, "provision_nodes": "node[1-2]"})
    site_hook = pbs.validate(*CASES, provision_nodes="node[1-3]")

    assert "would also answer for node3" in other_node.text
    assert "the site has site_provision" in site_hook.text
    assert (other_node.code, site_hook.code, everything(pbs)) == (3, 3, before)


def test_a_healthy_cluster_passes(pbs):
    outcome = pbs.validate()

    outcome.assert_clean()
    assert outcome.report["coverage"]["gpus_tested"] == 18
    assert outcome.findings("pass", check="load.")


def test_jobs_carry_the_account_and_a_site_checks_options(pbs):
    rule = "import pbs\ne = pbs.event()\ne.accept() if e.job.Account_Name == 'Grant7' else e.reject('name a grant')"
    assert (
        pbs.configure(pbs={"hooks": [{"name": "grant", "script": rule, "attributes": {"event": "queuejob"}}]}).code == 0
    )
    (pbs.folder / "jobs.py").write_text(WITH_JOBS)
    site = {"name": "cpus", "command": "printenv NCPUS", "options": "-l ncpus=2", "pattern": "^2$"}
    given = {"site_checks": [site], "check_files": f"{pbs.folder}/jobs.py"}

    refused = pbs.validate("--suite=site", **given)
    outcome = pbs.validate("--suite=gpu,site,provisioning", account="Grant7", **given)

    assert (refused.code, "name a grant" in refused.text) == (3, True)
    outcome.assert_clean()
    assert {one["check"] for one in outcome.findings("pass", check="site.")} == {"site.cpus", "site.write_speed"}


def test_check_mode_provisions_nothing(pbs):
    before = everything(pbs)

    pbs.validate(*CASES, "--check", **STAND_IN).assert_clean()

    assert everything(pbs) == before


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught(pbs, name):
    fault = FAULTS[name]
    pbs.plant(name)
    suite = fault.get("suite") or fault["caught_by"].partition(".")[0]

    outcome = pbs.validate(*CASES, **SITE_HOOK) if fault.get("provisions") else pbs.validate(f"--suite=config,{suite}")

    assert outcome.code == 1, outcome.text
    assert {one["check"] for one in outcome.headlines} == {fault["caught_by"]}, outcome.text
    assert fault["says"] in outcome.headlines[0]["summary"], outcome.text
    if "node" in fault or fault.get("of_node"):
        assert outcome.headlines[0]["nodes"] == ["node3"]


LIVES = {
    "pbs_resource": ({"name": "foo", "type": "long", "flag": "nh"}, {"schedulable": False}),
    "pbs_queue": (
        {
            "name": "q",
            "attributes": {"queue_type": "e", "enabled": True, "resources_max": {"walltime": 3600, "mem": "1G"}},
        },
        {"attributes": {"acl_users": ["bob", "alice"], "resources_max": {"mem": "unset"}}},
    ),
    "pbs_node": (
        {"name": "node3", "attributes": {"comment": 'a, b "c" d', "resources_available": {"aoe": ["x", "y"]}}},
        {"attributes": {"comment": "it's = #1, really"}},
    ),
    "pbs_hook": (
        {
            "name": "big",
            "script": "import pbs\r\n" + "# 'é\", x\n" * 30000,
            "attributes": {"event": ["execjob_begin"]},
            "wait": 30,
        },
        {"config": {"a": [1, "b, c"]}, "attributes": {"alarm": 7, "event": "execjob_end,execjob_begin"}},
    ),
}


@pytest.mark.parametrize("module", LIVES)
def test_create_no_change_check_change_remove(pbs, module):
    sh(pbs, "qmgr -c 'delete node node3'")
    before = everything(pbs)
    first, more = LIVES[module]
    steps = [
        (first, True),
        (first, False),
        (first, False),
        (first | more, True),
        (first | more, False),
        (first | more, False),
    ]
    steps += [({"name": first["name"], "state": "absent"}, check) for check in (True, False, False)]

    results = pbs.tasks(
        [{f"clusterproof.hpc.{module}": given, "check_mode": check} for given, check in steps], hosts="ctl"
    )

    assert [one.get("msg") for one in results if one.get("failed")] == []
    assert [one["changed"] for one in results] == [True, True, False] * 3
    assert everything(pbs) == before


def test_server_and_info(pbs):
    given = {
        "attributes": {"comment": "a, 'b'", "default_qsub_arguments": "-m n -r y", "resources_default": {"mem": "1G"}}
    }
    server = {"clusterproof.hpc.pbs_server": given}
    unset = {"clusterproof.hpc.pbs_server": {"attributes": {"comment": "unset", "resources_default.mem": "1024mb"}}}
    resource = {"clusterproof.hpc.pbs_resource": {"name": "foo", "type": "long", "flag": "nh"}}

    *results, info = pbs.tasks(
        [{**server, "check_mode": True}, server, server, unset, unset, resource, {"clusterproof.hpc.pbs_info": {}}],
        hosts="ctl",
    )

    assert [one["changed"] for one in results] == [True, True, False, True, False, True], results
    assert info["server"]["default_qsub_arguments"] == "-m n -r y"
    assert "comment" not in info["server"]
    assert "foo" in info["scheduler"]["resources"]


def test_what_pbs_would_take_wrongly_is_refused_and_changes_nothing(pbs):
    before = everything(pbs)
    hook, alice = (
        "clusterproof.hpc.pbs_hook",
        {"vars": {"ansible_become": True, "ansible_become_user": "alice", "ansible_become_method": "su"}},
    )
    tasks = {
        "not JSON": {hook: {"name": "pbs_cgroups", "config": "{"}},
        "new is as it was": {hook: {"name": "new", "script": "import pbs\n", "attributes": {"event": "provision"}}},
        "site_provision is as it was": {
            hook: {"name": "site_provision", "script": "pass\n", "attributes": {"alarm": -1}}
        },
        "one kind of quote": {"clusterproof.hpc.pbs_node": {"name": "node1", "attributes": {"comment": "'\""}}},
        "only root": {"clusterproof.hpc.pbs_info": {"gather": ["hooks"]}, **alice},
        "can read hooks": {hook: {"name": "site_provision", "state": "absent"}, **alice},
    }

    results = pbs.tasks(list(tasks.values()), hosts="ctl")

    for words, result in zip(tasks, results, strict=True):
        assert words in result.get("msg", ""), result
    assert everything(pbs) == before


def test_an_edit_to_sched_config_is_not_loaded_along_with_a_resource(pbs):
    sh(pbs, "sleep 1; echo 'strict_ordering: true ALL' >>/var/spool/pbs/sched_priv/sched_config")
    task = {"clusterproof.hpc.pbs_resource": {"name": "disks", "type": "long", "flag": "nh"}}

    (refused,) = pbs.tasks([task], hosts="ctl")
    sh(pbs, "pkill -HUP pbs_sched")
    (done,) = pbs.tasks([task], hosts="ctl")

    assert "the scheduler has not read" in refused["msg"]
    assert (done["changed"], done["failed"]) == (True, False)


def test_a_change_to_a_hook_is_shown_also_in_check_mode(pbs):
    hook = {"name": "mine", "script": "import pbs\n", "attributes": {"event": "queuejob"}}

    for arguments in (["--check"], []):
        outcome = pbs.configure(*arguments, pbs={"hooks": [hook]})
        assert (outcome.code, "hook mine" in outcome.text) == (0, True), outcome.text


def test_500_nodes_take_a_handful_of_commands(pbs):
    count = "grep -c 'Type 0 request' /var/spool/pbs/server_logs/*"
    sh(pbs, "qmgr -c 'set server log_events=2047'")
    nodes = {"name": "v[001-500]", "attributes": {"Mom": "node1", "resources_available": {"ngpus": 1}}}
    changed = {**nodes, "attributes": {"comment": "rack 7"}}
    before = int(sh(pbs, f"{count} || true"))

    results = pbs.tasks([{"clusterproof.hpc.pbs_node": given} for given in (nodes, nodes, changed)], hosts="ctl")

    assert [len(one.get("changes", one.get("msg"))) for one in results] == [500, 0, 500], results[0].get("msg")
    assert 0 < int(sh(pbs, count)) - before < 50


def test_an_export_changes_nothing_and_brings_back_what_was_lost(pbs):
    exported = pbs.folder / "exported.yml"
    exported.write_text(command("export", "-i", pbs.lab.inventory).communicate()[0].partition("---")[2])
    before = everything(pbs)
    assert yaml.safe_load(exported.read_text().replace("!unsafe", ""))["configure_pbs"]["nodes"][0]["name"] == [
        "node[1-3]"
    ]

    unchanged = pbs.playbook("clusterproof.hpc.configure", "-e", f"@{exported}")
    for name in ("provision-enable-off", "ngpus-not-counted", "provision-hook-raises"):
        pbs.plant(name)
    repaired = pbs.playbook("clusterproof.hpc.configure", "-e", f"@{exported}")

    assert "changed=0" in unchanged.text.rpartition("ctl ")[2].splitlines()[0], unchanged.text
    assert repaired.code == 0, repaired.text
    assert everything(pbs) == before
    assert "ngpus" in sh(pbs, "grep ^resources: /var/spool/pbs/sched_priv/sched_config")


def test_the_server_stops_during_a_run(pbs):
    before = everything(pbs)
    process, folder = pbs.start("--suite=gpu,load", deadline=20)
    until(lambda: len(sh(pbs, "qselect -s Q").split()) > 4, 120)

    sh(pbs, "pkill -9 pbs_server")
    outcome = finish(process, folder)

    assert outcome.code == 3, outcome.text
    assert outcome.findings("pass", check="gpu.isolation")
    sh(pbs, "/opt/pbs/sbin/pbs_server </dev/null >/dev/null 2>&1")
    until(lambda: sh(pbs, "pbsnodes -a 2>&1 | grep -cE 'state = (free|job)' || true") == "3")
    pbs.validate("--suite=gpu", "--level=changes").assert_clean()
    assert everything(pbs) == before


def test_drift(pbs):
    baseline = ("--baseline", pbs.folder / "baseline.yml")
    hook = {
        "name": "note",
        "script": "import pbs  # hunter2\n",
        "config": {"a": 1},
        "attributes": {"event": "execjob_end"},
    }
    declared = {
        "queues": [{"name": "workq", "attributes": {"resources_max": {"walltime": 3600}}}],
        "hooks": [hook | {"wait": 30}],
    }
    declared |= {
        "resources": [{"name": "ngpus", "flag": "hn"}],
        "nodes": [{"name": "node[1-3]", "attributes": {"priority": 5}}],
    }
    given = ("-e", json.dumps({"configure_pbs": declared}))
    assert pbs.configure(pbs=declared).code == 0
    pbs.drift(*baseline, "--accept", *given).assert_clean()

    pbs.plant("hook-edited-on-a-mom")
    pbs.plant("provision-enable-off", "node1")
    sh(pbs, "qmgr -c 'set queue workq resources_max.walltime=60'; qmgr -c 'set server max_array_size=5'")
    sh(
        pbs,
        "qmgr -c 'set node node2 priority=1'; echo 'import os' | qmgr -c 'import hook note "
        "application/x-python default -'",
    )
    until(
        lambda: all("import os" in pbs.sh("cat /var/spool/pbs/mom_priv/hooks/note.PY", f"node{n}") for n in (1, 2, 3))
    )
    outcome = pbs.drift(*baseline, *given)

    assert {(one["check"], one["key"], *one["nodes"]) for one in outcome.findings("fail", "error", "warn")} == {
        ("drift.live", "mom_priv/hooks:pbs_cgroups.PY", "node3"),
        ("drift.peers", "vnode:provision_enable", "node1"),
        ("drift.baseline", "pbs:server: max_array_size"),
        ("drift.declared", "pbs:queue workq: resources_max.walltime"),
        ("drift.declared", "own-vnode:Priority", "node2"),
        ("drift.declared", "hook:note: script"),
    }, outcome.text
    assert not any("hunter2" in path.read_text() for path in pbs.folder.rglob("*.*") if path.is_file())


def test_the_pytest_fixtures(pbs):
    tests = """
def test_node(pbs_node):
    assert pbs_node.ngpus == len(pbs_node.gpus) == 6
    assert (pbs_node.states, pbs_node.aoes) == ({"free"}, ["App1", "osimage1"])

def test_server(host, pbs):
    assert pbs.queues["workq"]["enabled"] == "True"
    if host.backend.hostname == "ctl":
        assert pbs.hooks["pbs_cgroups"].enabled
        assert pbs.hooks["site_provision"].events == {"provision"}
"""
    assert "3 passed, 1 skipped" in pbs.pytest(tests, "ctl", "node1").text


def test_the_ready_made_tests_pass_on_a_mom_and_say_what_they_cannot_read(pbs):
    outcome = pbs.pytest("from clusterproof.testing.node_checks import test_node_check", "node1", options=["-rs"])

    assert outcome.code == 0, outcome.text
    assert "only root on the PBS server's host can read hooks" in outcome.text


def test_the_documented_examples_work(pbs):
    names = ("pbs_resource", "pbs_queue", "pbs_node", "pbs_server", "pbs_hook", "pbs_info")
    modules = (
        importlib.import_module(f"ansible_collections.clusterproof.hpc.plugins.modules.{name}") for name in names
    )

    tasks = [task for module in modules for task in yaml.safe_load(module.EXAMPLES)]
    (pbs.folder / "examples.yml").write_text(yaml.safe_dump([{"hosts": "ctl", "gather_facts": False, "tasks": tasks}]))

    outcome = pbs.playbook(pbs.folder / "examples.yml")

    assert outcome.code == 0, outcome.text

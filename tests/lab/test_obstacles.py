"""What stands in a run's way gets one clear sentence, and never a pass."""

import json
import re
import shlex

from tests.harness import QUICK, python, thorough


def test_a_controller_that_is_down(bench):
    bench.up().sh("/lab/labctl stop slurmctld; echo MessageTimeout=1 | tee -a /etc/slurm/slurm.conf")

    outcome = bench.validate("--limit=ctl")

    assert outcome.code == 3
    assert "the Slurm controller does not answer" in outcome.text


def test_an_unreachable_host_does_not_stop_the_others(bench):
    bench.up().sh("pkill sshd", "node2")

    outcome = bench.validate(QUICK, inventory=bench.inventory("node2", "node1", "ctl"))

    assert outcome.code == 3
    assert [(one["summary"], one["nodes"]) for one in outcome.findings("error", "fail")] == [
        ("the host cannot be reached", ["node2"])
    ]
    assert outcome.findings("pass", check="gpu.isolation")[0]["nodes"] == ["node1", "node2"]


def test_a_python_that_is_missing(bench):
    inventory = bench.up().inventory(node2={"ansible_python_interpreter": "/no/python"})

    outcome = bench.validate("--level=read-only", inventory=inventory)

    assert outcome.code == 3
    assert "node2: the host's Python was not found" in outcome.text


def test_no_slurm_on_the_hosts(bench):
    bench.up().sh("rm /usr/bin/scontrol")

    outcome = bench.validate(inventory=bench.inventory("ctl"))

    assert outcome.code == 3
    assert [one["summary"] for one in outcome.report["findings"]] == [
        "neither Slurm nor PBS was found on any host that could be reached"
    ]


def test_a_failure_that_nobody_foresaw_is_named_and_loses_no_result(bench):
    bench.up()
    # Once jobs run, scontrol leaves out a field that suite `binding` is the first to ask for.
    spoil = "[ -e /tmp/clusterproof-progress-* ] && echo s/CPUAlloc//"
    wrapper = f'#!/bin/sh\n/usr/bin/scontrol.real "$@" | sed "$({spoil})"'
    bench.sh(f"cd /usr/bin; cp scontrol scontrol.real; echo {shlex.quote(wrapper)} >scontrol")

    outcome = bench.validate("--suite=gpu,binding")

    assert outcome.code == 3
    assert re.search(r"unexpected KeyError: 'CPUAlloc', at runner.py:\d+", outcome.text), outcome.text
    assert outcome.findings("pass", check="gpu.isolation")[0]["nodes"] == ["node1", "node2"]
    assert bench.sh("squeue -h") == ""


def test_bad_usage(bench):
    bench.up()
    for outcome, sentence in (
        (bench.validate("--suite=gpus"), "unknown suite"),
        (bench.validate(suites="gpu,nope"), "unknown suite"),
        (bench.validate(levl="read-only"), "Did you mean validate_level?"),
        (bench.validate(partition="nope"), "validate_partition names nope"),
        (bench.validate(expect={"gpus": 8}), "unknown key 'gpus'"),
        (bench.validate(drained="node1"), "needs validate_level=changes"),
    ):
        assert (outcome.code, outcome.text.count("\n")) == (2, 1), outcome.text
        assert sentence in outcome.text
    assert bench.sh("squeue -h --states=all") == ""


@thorough
def test_a_drained_node_is_untested_and_its_reason_stays_text(bench):
    reason = "{{ 7*7 }} <b>\x1b[2J"
    bench.up().sh(f"scontrol update NodeName=node2 State=DRAIN Reason='{reason}'")

    outcome = bench.validate("--suite=gpu")

    assert outcome.code == 3
    assert "6 of 12 GPUs tested" in outcome.text
    assert r"drained ({{ 7*7 }} <b>\x1b[2J)" in outcome.text
    assert bench.validate("--suite=gpu", min_coverage=50).code == 0


def test_a_powered_down_node_is_not_woken(bench):
    power = {"SuspendProgram": "/bin/true", "ResumeProgram": "/bin/true", "SuspendTime": "3600", "SuspendTimeout": "1"}
    bench.up(settings=power).sh("scontrol update NodeName=node2 State=POWER_DOWN")

    outcome = bench.validate(QUICK)

    assert "node2: the node is powered down" in outcome.text
    assert "node2" not in bench.sh("squeue -h --states=all -o %N%n")


def test_no_secret_reaches_the_results_or_the_log(bench):
    bench.up(settings={"JobCompPass": "hunter2", "JobCompLoc": "https://u:pa/hunter2@search?api_key=hunter2"})
    bench.sh("scontrol update NodeName=node[1-2] Comment='bmc hunter2' Extra=hunter2")
    for host in bench.lab.shape().hosts:
        bench.sh("echo '# it was hunter2' >>/etc/slurm/gres.conf", host)
    site = [{"name": "burn", "command": ["sh", "-c", 'echo "password=${0#*=}"; false', "--token=hunter2"]}]
    inventory = bench.inventory("ctl", "node1")
    (bench.folder / "group_vars").mkdir()
    (bench.folder / "group_vars/all.json").write_text(json.dumps({"validate_site_checks": site}))

    outcome = bench.validate("--suite=gpu,site", "-vvv", inventory=inventory)

    assert [(one["check"], one["nodes"]) for one in outcome.headlines] == [("site.burn", ["node1", "node2"])]
    assert (
        "JobCompPass=(hidden)" in outcome.run.cluster.nodes["node2"].snapshot["slurm"]["files"]["/etc/slurm/slurm.conf"]
    )
    assert "hunter2" not in outcome.text + "".join(path.read_text() for path in outcome.folder.rglob("*.*"))


def test_a_groups_site_check_runs_on_its_hosts_alone(bench):
    inventory = bench.up().inventory(node2={"validate_site_checks": [{"name": "burn", "command": "false"}]})

    outcome = bench.validate("--suite=site", inventory=inventory)

    found = outcome.findings("pass", "fail", check="site.burn")
    assert (outcome.code, [(one["status"], one["nodes"]) for one in found]) == (1, [("fail", ["node2"])])


def test_a_python_that_is_too_old(bench):
    old = python("2.7")
    inventory = bench.up().inventory(old={"ansible_connection": "local", "ansible_python_interpreter": str(old)})

    outcome = bench.validate("--level=read-only", inventory=inventory)

    assert "old: the host's Python is too old" in outcome.text

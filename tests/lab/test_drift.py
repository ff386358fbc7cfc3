"""What scenario `drift` does not show: the daemons, the nights, the slices, and hosts that do not answer."""

import json
import time

import pytest

from tests.harness import command, finish, sampled, thorough

OPEN = "sed -i s/ConstrainDevices=yes/ConstrainDevices=no/ /etc/slurm/cgroup.conf"
OPEN_ON_NODE2 = ("cgroup.conf:ConstrainDevices", ["node2"], "no", "yes")
# As sites write them, for the controller to show in its own way.
SETTINGS = {
    "KillWait": "45",
    "MinJobAge": "1",
    "MaxJobCount": "50000",
    "MaxArraySize": "10001",
    "TreeWidth": "65533",
    "SlurmdTimeout": "600",
    "OverTimeLimit": "UNLIMITED",
    "InactiveLimit": "10",
    "UnkillableStepTimeout": "180",
    "PriorityType": "priority/multifactor",
    "PriorityWeightAge": "1000",
    "PriorityDecayHalfLife": "14-0",
    "PriorityMaxAge": "10080",
    "PriorityFavorSmall": "NO",
    "DefMemPerCPU": "10",
    "DefCpuPerGPU": "2",
    "SchedulerParameters": "bf_continue,bf_window=2880",
    "LaunchParameters": "use_interactive_step",
    "PreemptType": "preempt/none",
    "JobAcctGatherType": "jobacct_gather/linux",
    "JobRequeue": "0",
    "SelectTypeParameters": "CR_Core_Memory,CR_CORE_DEFAULT_DIST_BLOCK",
    "PrologFlags": "Alloc,contain",
    "AccountingStorageEnforce": "safe,qos",
    "Prolog": "/bin/true",
    "Epilog": "/bin/true",
    "TaskProlog": "/bin/true",
    "HealthCheckProgram": "/bin/true",
    "HealthCheckInterval": "300",
    "DisableRootJobs": "NO",
    "UsePAM": "0",
    "TaskPlugin": "cgroup",
    "ResumeRate": "0",
    "FirstJobId": "100",
    "KillOnBadExit": "1",
    "TCPTimeout": "5",
    "GroupUpdateForce": "0",
    "BatchStartTimeout": "60",
    "VSizeFactor": "0",
    "TrackWCKey": "no",
    "WaitTime": "5",
    "MaxTasksPerNode": "128",
    "MaxStepCount": "1000",
    "EioTimeout": "90",
    "MessageTimeout": "30",
}


@pytest.mark.parametrize("slurm", sampled("22.05"))
def test_files_edited_everywhere_and_not_reloaded(bench, slurm):
    bench.up(slurm=slurm, settings=SETTINGS).drift().assert_clean()
    for host in bench.lab.shape().hosts:
        bench.sh(
            "cd /etc/slurm; sed -i s/KillWait=45/KillWait=60/ slurm.conf; sed -i s/nvidia_gpu/amd_gpu/ gres.conf", host
        )

    outcome = bench.drift()

    assert sorted((key, value, expected) for key, _, value, expected in outcome.drifted) == [
        ("gres.conf:gpu.Flags", "amd_gpu_env", "nvidia_gpu_env"),
        ("slurm.conf:KillWait", "60", "45"),
    ], outcome.text
    assert {one["check"] for one in outcome.headlines} == {"drift.live"}
    bench.lab.restart()
    after = bench.drift()
    after.assert_clean()
    assert len(after.report["resolved"]) == 2, after.text


def test_an_upgrade_without_a_restart(bench):
    for host in bench.up().lab.shape().hosts:
        bench.sh(
            "rm /usr/sbin/slurmd; echo '#!/bin/sh\necho slurm 24.11.99' >/usr/sbin/slurmd; chmod +x /usr/sbin/slurmd",
            host,
        )

    ((key, nodes, installed, _),) = bench.drift().drifted

    assert (key, nodes, installed) == ("scheduler:version", ["ctl", "node1", "node2"], "24.11.99")


def test_a_stale_configless_cache(bench):
    bench.up().configless()
    bench.drift().assert_clean()
    bench.sh(OPEN)

    outcome = bench.drift()

    assert outcome.drifted == [("cgroup.conf:ConstrainDevices", ["node1", "node2"], "yes", "no")], outcome.text
    assert "configless cache is stale" in outcome.text


def test_nights(bench):
    def night(*arguments):
        given = json.dumps({"drift_runs": str(bench.folder / "runs"), "drift_keep": 2})
        return finish(command("drift", "-i", bench.lab.inventory, "--quiet", "-e", given, *arguments))

    def told(outcome):
        return outcome.code, [line.split("  [")[0] for line in outcome.text.splitlines() if "node2: " in line]

    line = "node2: ConstrainDevices=no at cgroup.conf:2; the other 2 have yes"
    mine = bench.folder / "runs/20200101-000000-abcd"
    mine.mkdir(parents=True)
    bench.up(nodes=3).sh(OPEN, "node2")

    assert told(night()) == (1, [f"FAIL   {line}"])
    again = night()
    assert (again.code, again.text) == (1, "")
    # A run that cannot tell does not call it resolved, and the next does not call it new.
    assert (night("--limit=ctl,node2").text, night().text) == ("", "")
    bench.sh("cp /lab/cgroup.conf /etc/slurm/", "node2")
    assert told(night()) == (0, [f"RESOLVED  {line}"])
    kept = sorted((bench.folder / "runs").iterdir())
    assert (len(kept), kept[0], kept[1].stat().st_mode & 0o777) == (4, mine, 0o700), "two, the slice, and mine"


def test_slices_merge_into_what_one_run_finds(bench):
    bench.up(nodes=4).sh(OPEN, "node2")
    slices = [bench.drift(f"--limit={hosts}") for hosts in ("ctl,node1,node2", "node3,node4")]
    assert slices[0].headlines[0]["summary"].endswith("no majority: node2 has no; node1 has yes")
    assert slices[0].headlines[0]["nodes"] == []

    out, baseline = bench.folder / "merged", bench.folder / "baseline.yml"
    merged = finish(command("report", *(one.folder for one in slices), "--out", out, "--accept", baseline), out)

    assert (merged.code, merged.drifted, merged.report["coverage"]["nodes"]) == (1, [OPEN_ON_NODE2], 5)
    assert bench.drift(f"--baseline={baseline}").findings("pass", check="drift.baseline")[0]["nodes"][-1] == "node4"


@thorough
def test_slices_of_a_validation_merge_too(bench):
    bench.up().plant("constrain-devices-off")
    slices = [bench.validate("--suite=gpu", f"--limit={node}").folder for node in ("node1", "node2")]

    merged = finish(command("report", *slices, "--out", bench.folder / "all"), bench.folder / "all")

    assert (merged.code, [one["nodes"] for one in merged.headlines]) == (1, [["node2"]])
    assert "12 of 12 GPUs tested, 2 of 2 nodes" in merged.text


def test_what_hangs_or_is_dead_is_waited_for_once_and_never_agrees(bench):
    bench.up(nodes=4).sh("printf '#!/bin/sh\nsleep 600' >/usr/local/bin/nvidia-smi", "node1")
    bench.sh("pkill sshd", "node2")
    bench.sh("rm /proc/driver/nvidia/version; mkfifo /proc/driver/nvidia/version", "node3")
    began = time.monotonic()

    # nvidia-smi is given up after 20 s. On a loaded machine, the rest of the snapshot can take as long again.
    outcome = bench.drift(timeout=90)

    assert time.monotonic() - began < 2 * 90
    assert outcome.code == 3
    assert [(nodes, said.rpartition(": ")[2]) for said, nodes, _, _ in outcome.drifted] == [
        (["node1"], "nvidia-smi fails"),
        (["node2"], "the host cannot be reached"),
        (["node3"], "the host gave no answer in 90 s"),
    ]
    assert outcome.findings("pass", check="drift.peers")[0]["nodes"] == ["ctl", "node4"]


@pytest.mark.parametrize("slurm", sampled("22.05"))
def test_through_slurm_busy_and_drained_nodes_are_read_without_a_job(bench, slurm):
    bench.up(slurm=slurm, nodes=4).sh(f"{OPEN}; pkill sshd", "node2")
    job = bench.submit("alice", "-w node1 --exclusive")
    bench.sh("scontrol update NodeName=node2 State=DRAIN Reason=repair")
    bench.sh("/lab/labctl stop slurmd", "node4")
    inventory = bench.inventory("ctl") if slurm == "22.05" else None

    outcome = bench.drift("--via=slurm", "--become", inventory=inventory)

    assert outcome.drifted == [OPEN_ON_NODE2, ("the node did not answer through Slurm", ["node4"], None, None)]
    assert "node[1-3]: ECC, persistence, compute mode and MIG profiles were not seen" in outcome.text
    assert bench.sh("squeue -h --states=all -o '%i %T'") == f"{job} RUNNING"


def test_no_secret_reaches_the_results_the_baseline_or_the_log(bench):
    bench.up(settings={"AccountingStoragePass": "/run/munge/munge.socket.2", "JobCompPass": "hunter2"})
    bench.sh("echo 'StoragePass=hunter3' >>/etc/slurm/slurmdbd.conf; echo hunter4 >/etc/token")
    for host in bench.lab.shape().hosts:
        bench.sh("echo hunter5hunter5hunter5hunter5hunter5 >/etc/munge/munge.key", host)
        bench.sh("echo '<password>hunter6</password>' >/etc/db.xml", host)
    watched = {
        "drift_files": ["/etc/token", {"path": "/etc/db.xml", "show": True}],
        "drift_commands": [
            {"name": "t", "command": "cat /etc/token", "secret": True},
            {"name": "u", "command": "echo --token hunter7"},
        ],
    }
    # In a file, since Ansible prints its own command line.
    variables = bench.folder / "variables"
    variables.write_text(json.dumps(watched))
    baseline = ("--baseline", bench.folder / "baseline.yml", "--accept")

    outcomes = [
        bench.drift("-vvv", "--become", f"--via={via}", *baseline, "-e", f"@{variables}") for via in ("ssh", "slurm")
    ]

    assert [outcome.code for outcome in outcomes] == [0, 0], outcomes[0].text[-2000:]
    stored = "".join(path.read_text() for path in bench.folder.rglob("*.*") if path.is_file())
    assert all(name in stored for name in ("slurmdbd.conf: '#", "munge.key: '#", "JobCompPass: '(hidden) #"))
    assert "hunter" not in stored + outcomes[0].text + outcomes[1].text


def test_bad_usage(bench):
    bench.up()
    for outcome, sentence in (
        (bench.drift("--baseline=/no/such.yml"), "There is no baseline"),
        (bench.drift(files=["etc/hosts"]), "must start with /"),
        (bench.drift("--via=slurm"), "add --become"),
    ):
        assert (outcome.code, outcome.text.count("\n")) == (2, 1), outcome.text
        assert sentence in outcome.text


def test_through_slurm_the_prolog_runs_only_once_that_is_allowed(bench):
    bench.up().edit(
        "echo Prolog=/etc/slurm/prolog >>slurm.conf; echo '#!/bin/sh\necho $SLURM_JOB_ID >/tmp/ran' >prolog; "
        "chmod +x prolog"
    )

    refused = bench.drift("--via=slurm", "--become")

    assert (refused.code, "drift_run_prolog" in refused.text) == (2, True), refused.text
    assert bench.sh("cat /tmp/ran 2>/dev/null || true", "node1") == ""
    bench.drift("--via=slurm", "--become", run_prolog=True).assert_clean()
    assert int(bench.sh("cat /tmp/ran", "node1")) >= 4294901760


def test_a_users_process_cannot_pose_as_a_daemon(bench):
    posing = (
        "cp /bin/bash slurmctld; echo ClusterName=mine >own.conf; setsid ./slurmctld -c 'sleep 99; :' -f ~/own.conf"
    )
    bench.up().sh(f"cd; {posing} >/dev/null 2>&1 </dev/null &", "node1", "bob")

    outcome = bench.drift("--become")

    outcome.assert_clean()
    assert "own.conf" not in (outcome.folder / "snapshots/node1.json").read_text()

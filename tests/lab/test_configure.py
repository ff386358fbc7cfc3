"""Role `configure` changes a whole cluster, or leaves it as it was."""

import pytest

from tests.harness import QUICK, sampled, thorough, until

SHARES = [{"name": "mps", "per_gpu": 100}, {"name": "shard", "per_gpu": 4}]
NODES = "sinfo -hN -o '%N %T %G'"


def test_check_mode_shows_the_change_and_makes_none(bench):
    before = bench.up(bare=True).files()

    outcome = bench.configure("--check", "--diff", discover=True, gres=SHARES)

    assert outcome.code == 0, outcome.text
    assert outcome.text.count("+GresTypes=gpu,mps,shard") == 1
    assert "+NodeName=node[1-2] Name=mps Count=600" in outcome.text
    assert bench.files() == before


def test_a_restart_must_be_allowed(bench):
    before = bench.up(slurm="22.05", bare=True).files()

    outcome = bench.configure(discover=True)

    assert outcome.code == 1
    assert "only with a restart" in outcome.text
    assert bench.files() == before


def test_one_bad_node_stops_all_writes(bench):
    bench.up(bare=True).plant("device-removed")
    before = bench.files()

    outcome = bench.configure(discover=True)

    assert outcome.code == 1
    assert "node2: /dev/nvidia5 does not exist" in outcome.text
    assert bench.files() == before


def test_gres_does_not_change_under_running_jobs(bench):
    before = bench.up().files()
    job = bench.submit("alice", "-w node2 --gres=gpu:1 -t 10")
    until(lambda: bench.state(job) == "RUNNING")

    outcome = bench.configure(gres=[{"name": "shard", "per_gpu": 8}])

    assert "Jobs are using the GRES of node2" in outcome.text
    assert (outcome.code, bench.files()) == (1, before)
    # A setting that has nothing to do with GRES may change.
    assert bench.configure(slurm_conf={"KillWait": 20}).code == 0
    assert bench.state(job) == "RUNNING"


@pytest.mark.parametrize("slurm", sampled("24.11"))
@thorough
def test_a_change_that_makes_nodes_invalid_is_taken_back(bench, slurm):
    bench.up(slurm=slurm, nodes=3).sh("scontrol update NodeName=node3 State=DRAIN Reason=ours")
    # This passes every check of the GPU side, and shows only when the node registers again.
    for host in ("ctl", "node1", "node2", "node3"):
        bench.sh(
            "echo 'TmpFS=/tmp' >>/etc/slurm/slurm.conf; "
            "sed -i 's/RealMemory=1000/& TmpDisk=100/' /etc/slurm/slurm.conf",
            host,
        )
    bench.lab.restart()
    before = bench.files(), bench.sh(NODES)

    outcome = bench.configure(
        slurm_conf={"TmpFS": "/dev/shm"}, gres=[{"name": "shard", "per_gpu": 8}], restart=True, timeout=8
    )

    assert outcome.code == 1
    assert "the old files are back in use" in outcome.text
    assert "Low TmpDisk" in outcome.text
    assert (bench.files(), bench.sh(NODES)) == before
    assert bench.sh("sinfo -h -n node3 -o %E") == "ours"


def test_a_restart_that_fails_stops_at_the_first_node(bench):
    bench.up(slurm="22.05", nodes=3)
    before, others = bench.files(), bench.sh("pgrep slurmd", "node2")

    outcome = bench.configure(
        cgroup_conf={"CgroupPlugin": "cgroup/v9"}, restart=True, timeout=20, gres=[{"name": "shard", "per_gpu": 4}]
    )

    assert outcome.code == 1, outcome.text
    assert "node1:" in outcome.text
    assert (bench.files(), bench.sh("pgrep slurmd", "node2")) == (before, others)
    bench.validate("--suite=gpu").assert_clean()


def test_a_configless_cluster(bench):
    bench.up(bare=True, settings={"SlurmctldParameters": "enable_configless"})
    for node in ("node1", "node2"):
        bench.sh("rm /etc/slurm/*; /lab/labctl stop slurmd; slurmd --conf-server ctl </dev/null >/dev/null 2>&1", node)
    until(lambda: bench.sh("ls /run/slurm/conf/slurm.conf || true", "node2"))

    outcome = bench.configure(discover=True, gres=SHARES)

    assert outcome.code == 0, outcome.text
    assert "Changing the files of ctl," in outcome.text
    bench.validate(QUICK).assert_clean()
    assert "as declared" in bench.configure(discover=True, gres=SHARES).text


def test_files_of_the_nodes_own_stay_that_way(bench):
    bench.up().edit("sed -i 's/^NodeName=[^ ]* //' gres.conf")
    inventory = bench.inventory(
        node2={"configure_gres": [{"name": "shard", "per_gpu": 8}, {"name": "mps", "state": "absent"}]}
    )

    outcome = bench.configure(inventory=inventory)

    assert outcome.code == 0, outcome.text
    assert bench.sh("tail -n +4 /etc/slurm/gres.conf", "node2") == "Name=shard Count=48"
    assert bench.sh(NODES).splitlines() == [
        "node1 idle gpu:sim:6(S:0-1),mps:sim:600(S:0-1),shard:sim:24(S:0-1)",
        "node2 idle gpu:sim:6(S:0-1),shard:sim:48(S:0-1)",
    ]
    bench.validate(QUICK).assert_clean()


def test_what_is_wrong_with_the_variables_is_found_before_the_first_write(bench):
    before = bench.up().files()
    change = {"slurm_conf": {"MaxJobCount": 40000}}
    wrong = {
        "whole number of seconds": {**change, "timeout": "2m"},
        "needs account nope": {**change, "accounting": {"accounts": [{"name": "a", "parent": "nope"}]}},
        "which Slurm does not know": {**change, "nodes": {"node9": {"discover": True}}},
        "holds a secret": {"slurm_conf": {"JobCompPass": "hunter2"}},
    }

    for words, variables in wrong.items():
        outcome = bench.configure(**variables)
        assert outcome.code != 0
        assert words in outcome.text
        assert "hunter2" not in outcome.text

    assert bench.files() == before


def test_files_that_were_written_and_never_loaded_are_loaded(bench):
    bench.up()
    for host in bench.lab.shape().hosts:
        bench.sh("sleep 1; echo MaxArraySize=777 >>/etc/slurm/slurm.conf", host)

    outcome = bench.configure(slurm_conf={"MaxArraySize": 777})

    assert outcome.code == 0, outcome.text
    assert "777" in bench.sh("scontrol show config | grep MaxArraySize")

"""Before a reload, `configure` works out all that it would change, and refuses what it was not asked for."""

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from tests.unit.stand_in import MORE_MPS, StandIn

CHANGE = {"cgroup_conf": {"AllowedRAMSpace": 101}}


@pytest.fixture
def cluster(lab, tmp_path):
    return StandIn(lab, tmp_path)


def assert_refused(cluster, words, **options):
    before = cluster.files()
    with pytest.raises(ClusterError, match="Nothing was written") as refusal:
        cluster.configure(**options)
    assert words in str(refusal.value)
    assert (cluster.files(), cluster.reloads) == (before, 0)


@pytest.mark.parametrize(
    ("part", "old", "new", "words"),
    [
        ("partitions", "State=UP", "State=DRAIN", "State of partition gpu is DRAIN now, and would become UP"),
        ("partitions", "MaxTime=UNLIMITED", "MaxTime=01:00:00", "MaxTime of partition gpu"),
        ("partitions", "AllowAccounts=ALL", "AllowAccounts=staff", "AllowAccounts of partition gpu"),
        ("partitions", " Nodes=node[1-2]", " Nodes=node1", "Nodes of partition gpu is node1 now"),
        ("partitions", "PartitionName=gpu", "PartitionName=urgent", "partition urgent is not in slurm.conf"),
        ("nodes", "Weight=1", "Weight=9", "Weight of node1 is 9 now"),
        ("nodes", "AvailableFeatures=(null)", "AvailableFeatures=ib", "AvailableFeatures of node1"),
        ("nodes", "NodeAddr=node1", "NodeAddr=192.0.2.1", "NodeAddr of node1"),
        ("nodes", "shard:sim:24", "shard:sim:0", "Gres of node1"),
        ("config", "DampeningFactor = 1", "DampeningFactor = 5", "FairShareDampeningFactor is 5 now"),
    ],
)
def test_what_was_set_with_scontrol_is_not_reset(cluster, part, old, new, words):
    cluster.scontrol(part, old, new)

    assert_refused(cluster, words, **CHANGE)


def test_slurm_can_be_told_to_keep_a_partitions_state(cluster):
    cluster.scontrol("partitions", "State=UP", "State=DOWN")

    cluster.configure(slurm_conf={"ReconfigFlags": "KeepPartState"})

    assert cluster.reloads == 1


@pytest.mark.parametrize(
    ("host", "name", "old", "new", "words"),
    [
        ("node2", "cgroup.conf", "Devices=yes", "Devices=no", "node2: every job can open every GPU"),
        ("node2", "cgroup.conf", "ConstrainRAMSpace=no", "ConstrainRAMSpace=yes", "ConstrainRAMSpace=yes where"),
        ("node2", "slurm.conf", "MpiDefault=none", "MpiDefault=pmix", "MpiDefault=pmix where"),
        ("node2", "gres.conf", "/dev/nvidia[0-2]", "/dev/nvidia[2,1,0]", "gres.conf was edited after slurmd started"),
        ("ctl", "slurm.conf", "MpiDefault=none", "MaxJobCount=5", "MaxJobCount is 10000 now, and would become 5"),
        ("ctl", "slurm.conf", "EnforcePartLimits=ALL", "", "EnforcePartLimits is all now, and would become unset"),
        ("ctl", "slurm.conf", "RealMemory=1000", "RealMemory=9000", "RealMemory"),
        ("ctl", "slurm.conf", "RealMemory=1000", "RealMemory=1000 TmpDisk=9", "TmpDisk of node[1-2] is 0 now"),
        ("ctl", "slurm.conf", "RealMemory=1000", "RealMemory=1000 Port=7000", "Port of node[1-2] is 6818 now"),
        ("ctl", "slurm.conf", "StateSaveLocation=", "#", "StateSaveLocation is /var/spool/slurmctld now"),
        ("ctl", "slurm.conf", "SelectTypeParameters=", "#", "SelectTypeParameters is cr_core now"),
    ],
)
@pytest.mark.parametrize("limit", [None, ["node1"]], ids=["in the play", "left out"])
def test_somebody_elses_edit_is_not_loaded(cluster, host, name, old, new, words, limit):
    cluster.edit(host, name, old, new)

    assert_refused(cluster, words, limit=limit, **CHANGE)


@pytest.mark.parametrize("name", ["cgroup.conf", "gres.conf"])
def test_a_file_that_somebody_has_removed_is_an_edit(cluster, name):
    (cluster.folder / "node2" / name).unlink()

    assert_refused(cluster, f"{name} is missing", **CHANGE)


@pytest.mark.parametrize(
    ("name", "old", "new"), [("cgroup.conf", "RAMSpace=no", "RAMSpace=yes"), ("gres.conf", "[0-2]", "[2,1,0]")]
)
def test_so_is_a_file_that_was_copied_in_with_its_old_time(cluster, name, old, new):
    cluster.edit("node2", name, old, new)
    cluster.kept_times.update(cluster.edited)

    assert_refused(cluster, f"{name} was edited", **CHANGE)


def test_a_left_out_node_with_files_of_its_own_is_read_on_a_configless_cluster_too(cluster):
    cluster.scontrol("config", "SlurmctldParameters     = (null)", "SlurmctldParameters     = enable_configless")
    cluster.edit("node2", "cgroup.conf", "Devices=yes", "Devices=no")

    assert_refused(cluster, "ConstrainDevices is off", limit=["ctl", "node1"], **CHANGE)


def test_a_prolog_without_a_folder_is_looked_for_beside_slurm_conf(cluster):
    assert_refused(cluster, "node2/prolog.sh does not exist", slurm_conf={"Prolog": "prolog.sh"})
    for node in ("node1", "node2"):
        (cluster.folder / node / "prolog.sh").write_text("#!/usr/bin/env sh\n")
        (cluster.folder / node / "prolog.sh").chmod(0o755)

    cluster.configure(slurm_conf={"Prolog": "prolog.sh"})

    assert cluster.reloads == 1


def test_a_run_with_nothing_to_write_does_not_load_a_bad_edit(cluster):
    cluster.edit("node2", "cgroup.conf", "Devices=yes", "Devices=no")

    assert_refused(cluster, "ConstrainDevices is off", cgroup_conf={"ConstrainCores": False})


def test_comments_and_edits_that_are_declared_stop_nothing(cluster):
    for host in cluster.hosts:
        cluster.edit(host, "slurm.conf", "MpiDefault=none", "MaxJobCount=5000\r\n# more\nmpidefault = none")
        cluster.edit(host, "cgroup.conf", "the site's own", "ours")
    cluster.edit("node2", "gres.conf", "the site's own", "ours")

    cluster.configure(slurm_conf={"MaxJobCount": 5000})

    assert cluster.reloads == 1


@pytest.mark.parametrize(
    ("content", "mode", "words"),
    [
        (None, 0, "does not exist"),
        ("#!/bin/sh\n", 0o644, "may not run"),
        ("#!/bin/sh\r\n", 0o755, "Windows line endings"),
        ("true\n", 0o755, "does not begin with a #! line"),
        ("#!/opt/none/python\n", 0o755, "needs /opt/none/python"),
        ("#!/usr/bin/env python2.4\n", 0o755, "needs python2.4"),
    ],
)
def test_a_program_that_cannot_be_run_is_refused(cluster, tmp_path, content, mode, words):
    if content:
        (tmp_path / "prolog").write_bytes(content.encode())
        (tmp_path / "prolog").chmod(mode)

    assert_refused(cluster, words, slurm_conf={"Prolog": str(tmp_path / "prolog")})


@pytest.mark.parametrize(
    ("setting", "hosts"),
    [
        ({"EpilogSlurmctld": "/none"}, "  ctl: "),
        ({"TaskProlog": "/none"}, "  node[1-2]: "),
        ({"SlurmdSpoolDir": "/none/spool"}, "  node[1-2]: "),
        ({"SrunProlog": "/none"}, "  ctl,node[1-2]: "),
    ],
)
def test_a_path_is_looked_for_on_the_hosts_that_need_it(cluster, setting, hosts):
    assert_refused(cluster, hosts, slurm_conf=setting)


def test_limit_is_refused_where_it_could_take_a_node_out(cluster):
    assert_refused(cluster, "node2 would keep the old TreeWidth", limit=["ctl", "node1"], slurm_conf={"TreeWidth": 4})
    assert_refused(
        cluster, "node2 would load files that could not be read", limit=["ctl", "node1"], read_left_out=False, **CHANGE
    )

    cluster.configure(limit=["ctl", "node1"], slurm_conf={"PriorityWeightAge": 4})

    assert cluster.reloads == 1


def test_a_refusal_can_be_overruled(cluster):
    cluster.scontrol("nodes", "Weight=1", "Weight=9")

    cluster.configure(ignore_checks=["reload.live"], **MORE_MPS)

    assert cluster.running == dict.fromkeys(cluster.hosts, 1200)

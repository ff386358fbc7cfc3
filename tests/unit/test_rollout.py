"""A rollout ends with the cluster as it was or as declared, wherever it is stopped and whatever others do meanwhile."""

import itertools
import json
import os

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.configure import rollout
from tests.unit.stand_in import MORE_MPS, NODES, Killed, StandIn

OURS = ("ticket 7", "root")


@pytest.fixture
def cluster(lab, tmp_path):
    return StandIn(lab, tmp_path)


def stop_at(cluster, action, nth=1, **options):
    seen = []

    def kill(now):
        seen.append(now)
        if seen.count(action) == nth:
            raise Killed

    cluster.before_call = kill
    with pytest.raises(Killed):
        cluster.configure(**options)
    cluster.before_call = lambda now: None


@pytest.mark.parametrize("version", ["24.11.5", "22.05.8"], ids=["reconfigure", "restart"])
@pytest.mark.parametrize("reloaded", [False, True], ids=["", "and then reloaded by hand"])
def test_a_run_that_is_killed_at_any_call_is_cleaned_up(lab, tmp_path_factory, version, reloaded):
    def fresh():
        cluster = StandIn(lab, tmp_path_factory.mktemp("cluster"), version)
        cluster.drains = {"node2": OURS}
        return cluster

    finished = fresh()
    old = finished.files()
    finished.configure(**MORE_MPS)
    ends = set()
    for calls in itertools.count():
        cluster = fresh()
        cluster.calls_left = calls
        try:
            cluster.configure(**MORE_MPS)
            break
        except Killed:
            cluster.calls_left = None
        if reloaded:
            cluster.load(*cluster.hosts)

        cluster.cleanup()

        assert cluster.files() in (old, finished.files()), calls
        assert cluster.running == {host: cluster.mps_in_file(host) for host in cluster.hosts}, calls
        assert (cluster.invalid, cluster.drains) == (set(), {"node2": OURS}), calls
        ends.add(cluster.files() == old)
    assert ends == {True, False}


def test_a_clean_up_that_is_killed_at_any_call_can_be_run_again(lab, tmp_path_factory):
    for calls in itertools.count():
        cluster = StandIn(lab, tmp_path_factory.mktemp("cluster"))
        old = cluster.files()
        stop_at(cluster, "write", 2, **MORE_MPS)
        cluster.load(*cluster.hosts)
        assert cluster.invalid == set(NODES)
        cluster.calls_left = calls
        try:
            cluster.cleanup()
            break
        except Killed:
            cluster.calls_left = None

        cluster.cleanup()

        assert (cluster.files(), cluster.drains) == (old, {}), calls
    assert calls > 10


@pytest.mark.parametrize(
    "drain", [("low disk space, do not resume", "root"), ("Low TmpDisk", "root"), ("gres/gpu upgrade planned", "slurm")]
)
def test_a_node_that_an_admin_drains_meanwhile_stays_drained(cluster, drain):
    cluster.before_call = lambda action: cluster.drains.update({"node2": drain} if action == "reconfigure" else {})

    cluster.configure(**MORE_MPS)

    assert cluster.drains == {"node2": drain}


def test_an_admins_reason_comes_back_after_slurm_has_written_over_it(cluster):
    stop_at(cluster, "write", 2, **MORE_MPS)
    cluster.drains = {"node1": OURS}
    cluster.cleanup()

    assert cluster.drains == {"node1": OURS}


def test_a_partition_that_is_closed_meanwhile_stops_the_reload(cluster):
    old = cluster.files()

    def close(action):
        cluster.cluster_state["partitions"] = cluster.cluster_state["partitions"].replace(
            "State=UP", "State=DOWN" if action == "write" else "State=UP"
        )

    cluster.before_call = close

    with pytest.raises(ClusterError, match="State of partition gpu is DOWN now"):
        cluster.configure(**MORE_MPS)

    assert (cluster.files(), cluster.reloads) == (old, 0)


def test_a_clean_up_does_not_open_a_partition_that_was_closed_since(cluster):
    old = cluster.files()
    stop_at(cluster, "reconfigure", **MORE_MPS)
    cluster.scontrol("partitions", "State=UP", "State=DOWN")

    with pytest.raises(ClusterError, match=r"(?s)back, but not in use.*State of partition gpu"):
        cluster.cleanup()

    assert (cluster.files(), cluster.reloads) == (old, 0)


def test_a_file_that_is_edited_after_it_was_read_is_not_loaded(cluster):
    state, requests = cluster.planned(**MORE_MPS)
    cluster.edit("node2", "cgroup.conf", "ConstrainDevices=yes", "ConstrainDevices=no")
    edited = cluster.files()

    with pytest.raises(ClusterError, match=r"node2: somebody has changed .*cgroup\.conf"):
        cluster.carry_out(state, state.tag, requests)

    assert (cluster.files(), cluster.reloads) == (edited, 0)


def test_a_clean_up_keeps_what_an_admin_has_edited_since(cluster):
    stop_at(cluster, "write", 2, **MORE_MPS)
    cluster.edit("ctl", "slurm.conf", "ReturnToService=2", "ReturnToService=1")

    with pytest.raises(ClusterError, match=r"slurm\.conf was edited after the run wrote it"):
        cluster.cleanup()

    assert "ReturnToService=1" in cluster.files()["ctl/slurm.conf"]


def test_of_two_runs_that_set_one_key_only_one_succeeds(cluster):
    first, second = (cluster.planned(slurm_conf={"KillWait": seconds}) for seconds in (20, 40))
    cluster.carry_out(first[0], first[0].tag, first[1])

    with pytest.raises(ClusterError, match="since this run read it"):
        cluster.carry_out(second[0], second[0].tag, second[1])

    assert all("KillWait=20" in cluster.files()[f"{host}/slurm.conf"] for host in cluster.hosts)


def test_no_run_begins_while_another_has_its_journal(cluster):
    state, requests = cluster.planned(slurm_conf={"KillWait": 40})
    stop_at(cluster, "write", slurm_conf={"KillWait": 20})

    with pytest.raises(ClusterError, match="another run of configure is under way"):
        cluster.carry_out(state, state.tag, requests)


@pytest.mark.parametrize(
    ("process", "error"),
    [({"pid": os.getppid()}, rollout.StillGoing), ({"host": "elsewhere"}, ClusterError)],
    ids=["on this machine", "on another"],
)
def test_a_run_that_may_still_be_going_is_left_alone(cluster, monkeypatch, process, error):
    ours = rollout.playbook_process.current()
    theirs = ours | process
    theirs["started"] = rollout.playbook_process._started(theirs["pid"])
    with monkeypatch.context() as patch:
        patch.setattr(rollout.playbook_process, "current", lambda: theirs)
        stop_at(cluster, "write", 2, **MORE_MPS)
    half_written = cluster.files()

    with pytest.raises(error, match=r"under way|may still be going"):
        cluster.cleanup()
    assert cluster.files() == half_written

    os.utime(cluster.folder / "ctl/.clusterproof-rollout.jsonl", (0, 0))
    cluster.cleanup()
    assert "Count=600" in cluster.files()["ctl/gres.conf"]


def test_a_host_that_cannot_be_reached_keeps_the_journal_until_it_can(cluster):
    old = cluster.files()
    cluster.before_call = lambda action: cluster.unreachable.update({"node2"} if action == "write" else ())

    with pytest.raises(ClusterError, match=r"(?s)node2: the host cannot be reached.*clusterproof cleanup"):
        cluster.configure(**MORE_MPS)
    journal = cluster.files()["ctl/.clusterproof-rollout.jsonl"]
    assert json.loads(journal.splitlines()[0])["format"] == 1

    cluster.unreachable.clear()
    cluster.cleanup()
    assert (cluster.files(), cluster.reloads) == (old, 0)


def test_hosts_that_warn_alike_share_a_line():
    answers = {"ctl": {}, "node1": {"warnings": ["no munged"]}, "node2": {"warnings": ["no munged", "no prolog"]}}

    assert rollout.warnings(answers) == ["node[1-2]: no munged", "node2: no prolog"]

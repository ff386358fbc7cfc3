"""Who owns a drain, and which failures may cause one."""

import copy
import re

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm import drains, records
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.finding import failed, passed
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import draining
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.judge import judge


@pytest.mark.parametrize(
    ("reason", "user", "cause"),
    [
        ("gres/gpu count reported lower than configured (5 < 6)", "slurm", drains.GRES),
        ("gres/gpu:a100 count too low (0 < 2), Low CPUs", "64030", drains.GRES),
        ("Low socket*core*thread count, Low CPUs", "slurm", drains.HARDWARE),
        ("Low RealMemory (reported:900 < 100.00% of configured:1000)", "slurm", drains.HARDWARE),
        ("Prolog error", "slurm", drains.SCRIPT),
        ("Low TmpDisk", "root", ""),
        ("low disk space, do not resume", "slurm", ""),
        ("GRES/gpu upgrade planned", "slurm", ""),
        ("Low TmpDisk\ndo not resume", "slurm", ""),
        ("Not responding to mail", "slurm", ""),
    ],
)
def test_a_drain_is_slurms_only_by_its_user_and_in_its_words(reason, user, cause):
    assert drains.slurms_cause(reason, user, {"SlurmUser": "slurm(64030)"}) == cause


def test_a_node_that_an_admin_drained_for_its_gres_is_untested_and_does_not_fail(lab):
    lab.cluster_state["nodes"] = lab.cluster_state["nodes"].replace(
        "State=IDLE", "Reason=GRES/gpu upgrade planned [root@1798876800]\n   State=IDLE+DRAIN", 1
    )

    assert lab.alarms() == {("error", "node.usable", "node1")}


def test_a_reason_keeps_its_lines_and_a_nodes_notes_are_dropped(lab):
    notes = "   Reason=one [x] [alice@1798876800]\n          State=two\n   Comment=s3cret\nmore\n   Extra=s3cret\n"
    text = lab.cluster_state["nodes"].replace("AveWatts=0\n", f"AveWatts=0\n{notes}")

    found = records.nodes(text)

    assert [(one["Reason"], one["ReasonUser"], one["State"]) for one in found.values()] == [
        ("one [x]\nState=two", "alice", "IDLE")
    ] * 2
    assert "s3cret" not in records.without_notes(text)


def grown(lab, nodes):
    """A read-only run of many like nodes."""
    names, record = [f"node{number}" for number in range(1, nodes + 1)], lab.cluster_state["nodes"].split("\n\n")[0]
    lab.cluster_state["nodes"] = "\n\n".join(record.replace("node1", name) for name in names)
    lab.cluster_state["partitions"] = lab.cluster_state["partitions"].replace("node[1-2]", f"node[1-{nodes}]")
    for name in names[2:]:
        lab.snapshots[name] = copy.deepcopy(lab.snapshots["node1"]) | {"hostname": name}
    for host in lab.snapshots:
        for file in ("slurm.conf", "gres.conf"):
            lab.edit_file(host, file, "node[1-2]", f"node[1-{nodes}]")
    lab.header["settings"]["level"], lab.observed = "read-only", {}
    return names


def decided(lab):
    decision = draining.decide(lab.run, judge(lab.run).findings)
    return sorted(decision.reasons), " ".join(note.summary for note in decision.notes)


@pytest.mark.parametrize(
    ("nodes", "broken", "limit", "drained"), [(8, 3, 0, 3), (8, 4, 0, 0), (8, 4, 4, 4), (300, 6, 0, 6), (300, 7, 0, 0)]
)
def test_past_the_limit_no_node_is_drained(lab, nodes, broken, limit, drained):
    lab.header["settings"]["drain_limit"] = limit
    for name in grown(lab, nodes)[:broken]:
        del lab.snapshots[name]["hardware"]["devices"]["/dev/nvidia5"]

    names, why = decided(lab)

    assert (len(names), "a run drains at most" in why) == (drained, not drained)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("slurm.conf", "ReturnToService", "ReturnToServise", "a fault of the cluster's settings"),
        ("slurm.conf", "gpu:sim:6", "gpu:sim:4", "no like node passes gpu.count"),
    ],
)
def test_a_typo_in_a_shared_file_drains_nothing(lab, file, old, new, words):
    grown(lab, 2)
    for host in lab.snapshots:
        lab.edit_file(host, file, old, new)

    names, why = decided(lab)

    assert (names, bool(re.search(words, why))) == ([], True)


@pytest.mark.parametrize(
    ("broken", "words"), [("node[12]", "no like node passes"), ("node1", "no GPU node would be left")]
)
def test_a_small_fleet_of_unlike_nodes_is_not_emptied(lab, broken, words):
    lab.cluster_state["nodes"] = lab.cluster_state["nodes"].replace("ThreadsPerCore=2", "ThreadsPerCore=1", 1)
    for name in ("node1", "node2"):
        if re.fullmatch(broken, name):
            del lab.snapshots[name]["hardware"]["devices"]["/dev/nvidia5"]
        else:
            lab.cluster_state["nodes"] = "State=IDLE+DRAIN".join(lab.cluster_state["nodes"].rsplit("State=IDLE", 1))

    names, why = decided(lab)

    assert (names, words in why) == ([], True)


def test_a_site_check_drains_a_node_only_if_a_like_node_passes_it(lab):
    fails = failed("burn could not start", ["node2"], evidence=[], fix="").of("site.burn")

    assert draining.decide(lab.run, [fails]).reasons == {}
    assert draining.decide(lab.run, [fails, passed("", ["node1"]).of("site.burn")]).reasons == {
        "node2": "clusterproof: site.burn"
    }


def test_the_last_node_in_service_is_drained_if_the_run_releases_another(lab):
    lab.cluster_state["nodes"] = lab.cluster_state["nodes"].replace("State=IDLE", "State=IDLE+DRAIN", 1)
    del lab.snapshots["node2"]["hardware"]["devices"]["/dev/nvidia5"]
    findings = judge(lab.run).findings

    assert draining.decide(lab.run, findings).reasons == {}
    assert draining.decide(lab.run, findings, ["node1"]).reasons == {"node2": "clusterproof: gpu.devices"}

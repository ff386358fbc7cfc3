"""A recorded drift run, grown to any number of nodes and changed in one place."""

import copy
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import UsageError
from ansible_collections.clusterproof.hpc.plugins.module_utils.node import watched
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm_files import conf, gres
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.store import Store
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift import baseline, declared, runs, settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift.compare import COMPARISONS
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift.fleet import Fleet
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files import normalized
from tests.harness import ROOT

RECORDED = ROOT / "tests/recorded/drift"
OPEN = ("ConstrainDevices=yes", "ConstrainDevices=no")


class Drifting:
    """A cluster to judge night after night. A subclass sets header, cluster_state, texts and given."""

    def change(self, hosts, old, new):
        for host in hosts.split():
            assert old in self.texts[host]
            self.texts[host] = self.texts[host].replace(old, new)

    def fleet(self, **variables):
        chosen = settings.from_variables({f"drift_{name}": value for name, value in variables.items()})
        snapshots = ((host, json.loads(text)) for host, text in self.texts.items())
        scheduler = runs.scheduler_from(self.cluster_state)
        return Fleet(self.header | {"settings": vars(chosen)}, snapshots, scheduler, **copy.deepcopy(self.given))

    def accept(self, **variables):
        self.given["baseline"] = baseline.accepted(self.fleet(**variables), self.given.get("baseline", {}))

    def report(self, **variables):
        report, self.given["earlier"] = runs.judged(self.fleet(**variables))
        return report

    def alarms(self, **variables):
        self.given.pop("earlier", None)
        found = (one for one in self.report(**variables)["findings"] if one["status"] in ("fail", "warn", "error"))
        return [(" ".join(one["nodes"]), one["summary"]) for one in found]


class Site(Drifting):
    def __init__(self, nodes):
        store = Store(RECORDED)
        self.header, self.cluster_state = store.read("run"), store.read("cluster")
        names, record = [f"node{n}" for n in range(1, nodes + 1)], self.cluster_state.pop("nodes").split("\n\n")[0]
        self.records = {name: record.replace("node1", name) for name in names}
        node, ctl = (
            json.dumps(one).replace("[1-3]", f"[1-{nodes}]") for one in store.snapshots(["node1", "ctl"]).values()
        )
        self.texts = {"ctl": ctl} | {name: node.replace("node1", name) for name in names}
        self.header |= {"hosts": list(self.texts), "inventory": list(self.texts)}
        self.cluster_state["partitions"] = self.cluster_state["partitions"].replace("[1-3]", f"[1-{nodes}]")
        self.given = {}

    def declare(self, hosts, old, new):
        """In the running controller. Its slurm.conf is left out, so that only the classes are at stake."""
        self.texts.pop("ctl", None)
        for host in hosts.split():
            self.records[host] = self.records[host].replace(old, new)

    def lose_card(self, hosts):
        self.change(hosts, "0000:38:00.0/information", "0000:38:00.0/gone")

    def fleet(self, **variables):
        self.cluster_state["nodes"] = "\n\n".join(self.records.values())
        return super().fleet(**variables)


class PbsSite(Drifting):
    """The recorded PBS validation, as a drift run that watches no files."""

    def __init__(self):
        store = Store(ROOT / "tests/recorded/pbs")
        self.header = store.read("run") | {"kind": "drift", "time": 0}
        self.cluster_state = store.read("cluster")
        nothing = {"files": {}, "keys": {}, "site_files": [], "commands": []}
        snapshots = store.each_snapshot(self.header["hosts"])
        self.texts = {host: json.dumps(snapshot | {"watched": nothing}) for host, snapshot in snapshots}
        self.given = {}


def test_one_line_names_the_nodes_the_key_the_place_and_both_values():
    site = Site(480)
    site.change("node17 node203", *OPEN)

    assert site.alarms() == [("node17 node203", "ConstrainDevices=no at cgroup.conf:2; the other 478 have yes")]


def test_with_no_majority_nobody_is_blamed():
    site = Site(4)
    site.change("node1 node2", *OPEN)

    assert site.alarms() == [
        ("", "cgroup.conf:ConstrainDevices is split, with no majority: node[1-2] have no; node[3-4] have yes")
    ]


def test_a_rack_of_other_cards_is_a_class_even_without_a_type():
    site = Site(6)
    site.declare("node1 node2 node3 node4 node5 node6", "gpu:sim:", "gpu:")
    site.change("node5 node6", "Simulated GPU", "Other GPU")
    site.change("node5 node6", "580.178", "590.10")

    assert (site.alarms(), site.report()["run"]["classes"]) == ([], ["node[1-4]", "node[5-6]"])


@pytest.mark.parametrize("declared", ["gpu:sim:6", "gpu:sim:5"])
def test_a_node_that_lost_a_card_stays_in_its_class_and_is_reported_once(declared):
    site = Site(4)
    site.accept()
    site.lose_card("node2")
    site.declare("node2", "gpu:sim:6", declared)

    assert site.alarms() == [("node2", "gpu:count=5; the other 3 have 6")]


def test_a_node_without_its_driver_is_reported_once():
    site = Site(3)
    site.accept()
    site.change("node2", "/proc/driver/nvidia/", "/gone/")
    site.change("node2", "/information", "/gone")

    assert site.alarms() == [("node2", "gpu:count=0; the other 2 have 6")]


def test_half_as_many_gpus_is_a_design():
    site = Site(3)
    site.declare("node3", "gpu:sim:6", "gpu:sim:3")
    site.lose_card("node3")

    assert site.alarms() == []


def test_only_a_baseline_shows_a_change_made_everywhere():
    site = Site(3)
    site.accept()
    site.change("node1 node2 node3", "580.178", "590.10")

    assert site.alarms() == [("node1 node2 node3", "gpu:driver=590.10.04; the baseline has 580.178.04")]
    del site.given["baseline"]
    assert site.alarms() == []


def test_a_new_node_is_one_finding_in_slurm_conf_and_is_not_in_the_baseline():
    before, site = Site(3), Site(4)
    before.accept()
    site.given = before.given

    assert site.alarms() == [
        ("ctl node1 node2 node3", "NodeName=node[1-4] in slurm.conf; the baseline has node[1-3]"),
        ("node4", "the host is not in the baseline"),
    ]


def test_accepting_keeps_what_was_not_seen():
    site = Site(3)
    site.accept()
    whole, before = site.texts["node2"], site.given["baseline"]
    site.texts["node2"] = '{"error": "the host cannot be reached"}'
    site.change("node3", '"modes"', '"unseen"')

    site.accept()

    assert site.given["baseline"] == before
    site.texts["node2"] = whole.replace("GPU-", "GPU-0")
    assert {nodes for nodes, _ in site.alarms()} == {"node2"}


def test_ignoring_and_waiving():
    site = Site(2)
    site.change("node2", *OPEN)
    waiver = {"key": "cgroup.conf:constrain*", "nodes": "node2", "reason": "a test", "expires": "2999-01-01"}

    assert site.alarms(ignore="cgroup.conf:*") == site.alarms(waivers=[waiver]) == []
    assert [one["nodes"] for one in site.report(waivers=[waiver])["findings"] if one["status"] == "waived"] == [
        ["node2"]
    ]
    assert site.alarms(waivers=[waiver | {"expires": "2020-01-01"}])[0][0] == "node2"


def test_a_finding_that_spreads_is_new_and_an_unread_host_resolves_nothing():
    site = Site(6)
    site.change("node1", *OPEN)
    assert [site.report()["findings"][0]["change"] for _ in range(2)] == ["new", "ongoing"]

    site.change("node2", *OPEN)
    assert site.report()["findings"][0]["new_nodes"] == ["node2"]

    site.texts["node1"] = '{"error": "the host cannot be reached"}'
    assert site.report()["resolved"] == []


def test_a_single_host_with_nothing_to_compare_does_not_pass():
    site = Site(1)
    site.texts = {"ctl": site.texts["ctl"]}

    assert site.report()["verdict"] == "incomplete"


def test_the_stored_run_and_baseline_of_format_1_open(tmp_path):
    store = Store(shutil.copytree(RECORDED, tmp_path / "run"))
    fleet = runs.load(store)

    assert fleet.baseline == baseline.read(RECORDED / "baseline.yml")
    assert {one["check"] for one in runs.judged(fleet)[0]["findings"] if one["status"] != "pass"} == set()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a baseline"),
        ("format: 2\n", "has format 2"),
        ("format: 1\ncluster: a\nscheduler: {}\nhosts: {n1: [a]}", "`hosts` is missing, or is not laid out"),
        ("format: 1\ncluster: a\nscheduler: {}\nhosts:\n  n[1: {}", "unbalanced brackets"),
        ("format: 1\n<<<<<<< HEAD\ncluster: a", "line 2"),
        ("a: &a [b]\nb: *a", "alias"),
        ("[" * 100_000, "nest"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_baseline_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "b.yml").write_text(text)

    with pytest.raises(UsageError, match=cause):
        baseline.read(tmp_path / "b.yml")


NAMES = st.text("ab:#. 0", min_size=1, max_size=3)
VALUES = st.sampled_from(["yes", "1.10", "007", "null", "a\nb ", " {{ x }}", "é\x1b", "~"])
SECTIONS = st.dictionaries(st.sampled_from(["gpu", "file"]), st.dictionaries(NAMES, VALUES, max_size=3), min_size=1)


@given(st.dictionaries(st.sampled_from(["n1", "n2", "n03", "n10", "a.b-1", "10.0.0.1"]), SECTIONS))
def test_a_baseline_reads_back_as_it_was_written(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "round.yml"
    facts = {
        host: {name: normalized.NormalizedSettings(values) for name, values in own.items()}
        for host, own in state.items()
    }

    baseline.write(path, {"cluster": "c", **baseline.packed(facts)})

    found = baseline.unpacked(baseline.read(path))
    assert {host: {name: one.values for name, one in own.items()} for host, own in found.items()} == state


def said(slurm, listed=""):
    files = gres.load(gres.beside("/s/slurm.conf"), conf.reader({"/s/slurm.conf": slurm, "/s/gres.conf": listed}))
    return normalized.of_slurm(files.slurm).values, normalized.of_gres(files, "n1").values


LINES = [
    [("ClusterName", "a")],
    [("SchedulerParameters", "bf_continue,defer,bf_window=60")],
    [("Prolog", "/etc/Prolog")],
    [("NodeName", "n1,n2"), ("Gres", "gpu:a:2,mps:200"), ("Features", "X,y"), ("RealMemory", "10")],
    [("NodeName", "n3"), ("CPUs", "4")],
    [("PartitionName", "p"), ("Nodes", "n1,n2,n3"), ("MaxTime", "1-0")],
]


@given(st.randoms())
def test_order_case_spacing_and_comments_are_not_drift(chance):
    def pair(key, value):
        items = chance.sample(value.split(","), value.count(",") + 1)
        return f"{chance.choice([key, key.lower(), key.upper()])}{chance.choice(['=', ' = '])}{','.join(items)}"

    lines = [[line[0], *chance.sample(line[1:], len(line) - 1)] for line in chance.sample(LINES, len(LINES))]
    endings = ["\n", "\r\n", " # x=y\n", "\n\n"]
    text = "".join(
        chance.choice([" ", "\t", " \\\n "]).join(pair(*one) for one in line) + chance.choice(endings) for line in lines
    )

    assert said(text) == said("\n".join(" ".join(map("=".join, line)) for line in LINES))


TYPED = "NodeName=n1 Gres=gpu:a:1,gpu:b:1"
A, B = "Name=gpu Type=a File=/dev/n0\n", "Name=gpu Type=b File=/dev/n1\n"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (("PartitionName=p MaxTime=1440",), ("PartitionName=p MaxTime=24:00:00 State=UP",), True),
        (("MpiDefault=none\nKillWait=30",), ("",), True),
        (("MaxArraySize=1001\nPartitionName=p AllowGroups=ALL Hidden=NO",), ("PartitionName=p",), True),
        (("MaxArraySize=1000",), ("",), False),
        (("PreemptMode=CANCEL\nPartitionName=p PreemptMode=OFF",), ("PreemptMode=CANCEL\nPartitionName=p",), False),
        ((TYPED, A + B), (TYPED, B + A), True),
        (("NodeName=n1 Gres=gpu:2", A + B), ("NodeName=n1 Gres=gpu:2", B + A), False),
        (("Prolog=/etc/a",), ("Prolog=/etc/A",), False),
        (("Prolog=/a\nProlog=/b",), ("Prolog=/b\nProlog=/a",), False),
        (("JobSubmitPlugins=lua,throttle",), ("JobSubmitPlugins=throttle,lua",), False),
        (("SlurmctldHost=a\nSlurmctldHost=b",), ("SlurmctldHost=b\nSlurmctldHost=a",), False),
        (("KillWait=30 seconds",), ("KillWait=30",), False),
        (("NodeName=n[1-2] NodeAddr=a,b",), ("NodeName=n[1-2] NodeAddr=b,a",), False),
    ],
)
def test_what_slurm_reads_alike(one, other, same):
    assert (said(*one) == said(*other)) == same


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("File=/dev/nvidia[", "Count=3 #", "gres.conf:gpu.File"),
        ("ClusterName=lab", "\\ufeffClusterName=lab", "slurm.conf:unreadable"),
        ("NodeName=node[1-3] Name=mps", "#", "gres.conf:mps.Count"),
        ('/etc/slurm/cgroup.conf": "', '/gone": "', "cgroup.conf:file"),
    ],
)
def test_one_edit_with_many_effects_is_one_finding(old, new, key):
    site = Site(3)
    site.accept()
    site.change("node2", old, new)

    assert [one["key"] for one in site.report()["findings"] if one["status"] == "fail"] == [key]


def test_an_excused_cause_takes_its_effects_along_and_nothing_else():
    site = Site(3)
    site.accept()
    site.lose_card("node2")
    site.change("node2", "nvidia[3-5]", "nvidia[3-4]")
    assert site.alarms(ignore="gpu:count") == []

    site.change("node2", "Cores=0-7", "Cores=0-3")

    assert [summary.split()[0] for _, summary in site.alarms(ignore="gpu:count")] == ["gpu.Cores=0-3"]


def test_when_most_have_moved_from_the_baseline_the_rest_are_not_blamed():
    site = Site(3)
    site.accept()
    site.change("node1 node2", *OPEN)

    assert site.alarms() == [("node1 node2", "ConstrainDevices=no at cgroup.conf:2; the baseline has yes")]


def test_a_slice_of_only_the_odd_nodes_resolves_nothing():
    site = Site(6)
    site.change("node1 node2", "580.178", "570.86")
    site.report()
    site.texts = {host: site.texts[host] for host in ("node1", "node2")}

    assert site.report()["resolved"] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("associations,limits,qos", "associations"), ("RealMemory=1000", "RealMemory=900"), ("Nodes=ALL", "Nodes=node1")],
)
def test_the_controller_shows_what_it_has_not_read(old, new):
    site = Site(3)
    site.change("ctl node1 node2 node3", old, new)

    ((nodes, summary),) = site.alarms()
    assert (nodes, "the running daemon has" in summary) == ("ctl", True)


def test_a_sites_text_is_shown_without_its_secrets(tmp_path):
    lines = [
        "password: s3cret",
        '"api_key": "s3cret"',
        "bindpw s3cret",
        "PASS='a s3cret'",
        "url=ldap://a:s3cret@b",
        "DB_PASSWORD_PROD=s3cret",
        "token:\n  s3cret",
        "port 22",
    ]
    (tmp_path / "site").write_text("\n".join(lines))

    found = watched.collect(
        conf.load("", conf.reader({})),
        False,
        [],
        {"files": [{"path": str(tmp_path / "site"), "show": True}], "commands": []},
    )

    assert "s3cret" not in json.dumps(found)
    assert "port 22" in json.dumps(found)


def test_what_the_driver_does_not_know_of_an_idle_card_is_not_drift():
    site = Site(3)
    site.accept()
    site.change("node2", "96.00.da.00.0c", "??.??.??.??.??")
    site.change("node2", "GPU UUID", "Unknown")
    assert site.alarms() == []

    site.change("node2", "96.00.DA", "97.00.DA")
    assert site.alarms() == [("node2", "gpu:vbios=97.00.da.00.0c; the other 2 have 96.00.da.00.0c")]


def test_a_healthy_pbs_cluster_passes_every_comparison():
    site = PbsSite()
    site.accept()
    site.given["declared"] = declared.stored({}, {"queues": [{"name": "workq", "attributes": {"enabled": True}}]})

    report = site.report()

    assert (report["verdict"], report["run"]["scheduler"], report["run"]["classes"]) == ("pass", "PBS", ["node[1-3]"])
    assert {one["check"] for one in report["findings"] if one["status"] == "pass"} == set(COMPARISONS)


def test_pbs_shows_drift_in_its_server_its_vnodes_and_its_moms_hooks():
    site = PbsSite()
    site.accept()
    site.cluster_state["server"]["ctl"]["max_array_size"] = "5"
    site.cluster_state["node"]["node1"]["provision_enable"] = "False"
    site.change("node2", "pbs_cgroups.CF", "gone.CF")
    site.change("node3", "57189e63f151", "000000000000")

    assert site.alarms() == [
        ("node1", "vnode:provision_enable=False; the other 2 have True"),
        ("", "pbs:server: max_array_size=5; the baseline has 10000"),
        ("node2", "mom_priv/hooks:pbs_cgroups.CF=missing; the server has #bac05fb232fa"),
        ("node3", "mom_priv/hooks:pbs_cgroups.PY=#000000000000; the server has #57189e63f151"),
    ]


def test_pbs_is_held_to_what_the_inventory_declares():
    site = PbsSite()
    objects = {
        "server": {"log_events": 3},
        "resources": [{"name": "ngpus", "schedulable": False}, {"name": "hpmem", "state": "absent"}],
        "queues": [{"name": "new"}],
        "nodes": [{"name": "node[1-2]", "attributes": {"priority": 5}}],
    }
    site.given["declared"] = declared.stored({}, objects)

    assert [(one["key"], *one["nodes"]) for one in site.report()["findings"] if one["status"] == "fail"] == [
        ("pbs:server: log_events",),
        ("pbs:resource hpmem",),
        ("pbs:queue new",),
        ("own-vnode:priority", "node1", "node2"),
        ("sched_config:resources",),
    ]


def test_what_is_declared_for_the_other_scheduler_is_an_error():
    for site, why in ((PbsSite(), "has no accounting database"), (Site(3), "does not run PBS")):
        site.given["declared"] = declared.stored({"accounts": [{"name": "a"}]}, {"queues": [{"name": "workq"}]})

        (error,) = (one for one in site.report()["findings"] if one["status"] == "error")

        assert error["summary"].endswith(why)

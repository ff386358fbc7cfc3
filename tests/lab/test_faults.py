"""Break one thing, and see it named: the right check, the right node, and no other."""

import os

import pytest

from tests import recordings
from tests.harness import QUICK, VERSIONS, matrix, sampled, thorough
from tests.site_checks import WITH_JOBS, WITHOUT_JOBS
from tests.trial import EVERY_VERSION, FAULTS, FIRST_OF_EACH_CHECK, Trial, assert_caught

ALWAYS = [("constrain-devices-off", "22.05")]


@pytest.mark.parametrize(
    ("name", "slurm"),
    [
        pytest.param(name, slurm, marks=() if (name, slurm) in ALWAYS else thorough)
        for name in FAULTS
        for slurm in (VERSIONS if name in EVERY_VERSION else ["24.11"])
    ],
)
def test_fault_is_caught(bench, name, slurm):
    """Scenario `faults` runs every suite on each. Here most get only the one that should catch them."""
    bench.up(slurm=slurm, nodes=FAULTS[name].get("nodes", 2))

    outcome = Trial(bench, name, every_suite=name in EVERY_VERSION).catch()

    if name in FIRST_OF_EACH_CHECK and slurm == "24.11":
        recordings.save(outcome.folder, "faults", name)


@pytest.mark.parametrize("name", matrix(EVERY_VERSION, always=["cores-swapped"]))
def test_an_inventory_of_the_controller_alone_finds_the_same(bench, name):
    bench.up().plant(name)

    outcome = bench.validate(QUICK, inventory=bench.inventory("ctl"))

    assert_caught(outcome, name)
    assert outcome.report["coverage"]["gpus_tested"] == outcome.report["coverage"]["gpus"]


@thorough
def test_a_leak_also_fails_under_load_and_the_lab_can_be_repaired(bench):
    bench.up(gpus=2).plant("constrain-devices-off")

    outcome = bench.validate()

    assert_caught(outcome, "constrain-devices-off")
    effects = {one["check"] for one in outcome.findings("fail") if one["caused_by"] == "gpu.isolation"}
    assert effects >= {"gpu.tasks", "gpu.environment", "sharing.share", "load.count"}
    bench.lab.repair()
    bench.validate(QUICK).assert_clean()


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="pinning tasks takes two real CPUs")
@pytest.mark.parametrize("slurm", sampled("26.05"))
def test_swapped_cores_show_in_a_tasks_own_affinity(bench, slurm):
    healthy = bench.up(slurm=slurm, cores=1, threads=1).validate(QUICK)
    healthy.assert_clean()
    assert healthy.findings("pass", check="binding.affinity")[0]["nodes"] == ["node1", "node2"]
    assert healthy.findings("pass", check="runtime.cpus")[0]["nodes"] == ["node1", "node2"]

    bench.plant("cores-swapped")
    outcome = bench.validate("--suite=binding")

    (finding,) = outcome.findings("fail", check="binding.affinity")
    assert finding["nodes"] == ["node2"]
    assert "runs on CPUs" in finding["evidence"][0]


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="pinning tasks takes two real CPUs")
def test_tasks_that_nothing_pins_are_a_warning(bench):
    bench.up(cores=1, threads=1, settings={"TaskPlugin": "task/cgroup"}).edit("sed -i /ConstrainCores/d cgroup.conf")

    outcome = bench.validate("--suite=binding,runtime")

    assert [one["check"] for one in outcome.findings("warn")] == ["runtime.cpus", "binding.affinity"]


def test_expectations_of_the_site(bench):
    bench.up()
    right = {"type": "SIM", "count": 6, "driver": "580"}
    inventory = bench.inventory(
        node1={"validate_expect": right}, node2={"validate_expect": {"count": 8, "driver": "58"}}
    )

    outcome = bench.validate("--level=read-only", inventory=inventory)

    assert {(one["check"], *one["nodes"]) for one in outcome.findings("fail")} == {
        ("gpu.gres", "node2"),
        ("gpu.driver", "node2"),
    }


@thorough
def test_a_waiver_holds_for_its_nodes_until_it_expires(bench):
    bench.up().plant("device-removed")
    waiver = {"check": "gpu.*", "nodes": "node2", "reason": "card is with the vendor", "expires": "2999-01-01"}

    def verdict(**changed):
        return bench.validate("--level=read-only", waivers=[waiver | changed]).report["verdict"]

    assert [verdict(), verdict(nodes="node1"), verdict(expires="2020-01-01")] == ["pass", "fail", "fail"]


def test_site_checks(bench):
    bench.up().sh("touch /tmp/only-here", "node1")
    checks = [
        {"name": "gpus", "command": "printenv CUDA_VISIBLE_DEVICES", "pattern": "^0,1,2,3,4,5$"},
        {"name": "file", "command": ["ls", "/tmp/only-here"], "gpus": 0, "options": "-c2"},
        {"name": "words", "command": "echo $(id)", "gpus": 1, "pattern": "uid="},
    ]

    outcome = bench.validate("--suite=site", site_checks=checks)

    assert {
        (one["status"], one["check"], *one["nodes"]) for one in outcome.findings("pass", "fail", check="site.")
    } == {
        ("pass", "site.gpus", "node1", "node2"),
        ("pass", "site.file", "node1"),
        ("fail", "site.file", "node2"),
        ("fail", "site.words", "node1", "node2"),
    }


@thorough
def test_a_filter_that_drops_the_gpu_request_fails_each_kind_of_job(bench):
    bench.up().plant("filter-drops-gpus")

    outcome = bench.validate("--suite=gpu")

    assert {one["check"] for one in outcome.findings("fail")} >= {"gpu.request", "gpu.batch", "gpu.types", "gpu.opened"}


def test_a_limit_that_is_shown_and_not_applied(bench):
    """On 22.05, a reconfigure changes what `scontrol show config` says, and nothing else."""
    bench.up(slurm="22.05", settings={"AccountingStorageEnforce": "associations,qos"})
    for host in ("node1", "node2", "ctl"):
        bench.sh("sed -i 's/associations,qos/associations,limits,qos/' /etc/slurm/slurm.conf", host)
    bench.sh("scontrol reconfigure; sacctmgr -i modify user admin set MaxTRES=gres/gpu=4,gres/mps=100,gres/shard=4")

    outcome = bench.validate("--suite=limits", "--level=changes")

    assert {(one["check"], one["summary"]) for one in outcome.findings("fail")} == {
        ("limits.own", "a job over a limit runs"),
        ("limits.temporary", "a job over a limit runs"),
    }


def test_a_sites_python_checks_with_a_second_round(bench):
    (bench.folder / "plain.py").write_text(WITHOUT_JOBS)
    (bench.folder / "jobs.py").write_text(WITH_JOBS)
    bench.up().sh("printf '#!/bin/sh\\necho 64 bytes copied, 9 s' >/usr/bin/dd", "node2")

    outcome = bench.validate("--suite=site", check_files=[f"{bench.folder}/plain.py", f"{bench.folder}/jobs.py"])

    assert [(one["check"], one["nodes"]) for one in outcome.findings("fail", "error")] == [
        ("site.write_speed", ["node2"])
    ]
    assert outcome.findings("pass", check="site.one_vbios")[0]["nodes"] == ["node1", "node2"]
    assert [job.nodes for job in outcome.run.jobs] == [["node1", "node2"], ["node2"]]
    assert 'name="copy time"' in (outcome.folder / "report.prom").read_text()

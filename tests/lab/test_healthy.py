"""A healthy cluster raises no alarm, whatever its version and shape."""

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.hostlist import fold_ids
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm.observation import allocated
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.binding.jobs import ANY_JOB
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.limits.jobs import AT, OVER
from tests.harness import QUICK, VERSIONS, matrix, sampled, thorough

# CPU_IDs / GPU indexes on each node, as Slurm's own test suite expects them. For n00-n03, only the totals.
BOTH = "0-1,16-17"
REFERENCE = {
    "n00": "cpu=2,gpu=6",
    "n01": "cpu=2,gpu=4",
    "n02": "cpu=4,gpu=4",
    "n03": "cpu=4,gpu=1",
    **dict.fromkeys(("e00", "e02", "e03", "e12", "e13", "e14"), f"{BOTH} / 0-5"),
    **dict.fromkeys(("e04", "e06", "e07", "e09"), f"{BOTH} / 0-1,3-4"),
    "e01": "0-1 / 0-2",
    "e05": "0-1 / 0-2",
    "e08": "0-1 / 0-1",
    "e10": "0-3 / 0",
    "e11": "0-5 / 0-2",
    "m00": f"{BOTH} / 0-4 + {BOTH} / 0",
    "m01": "0-5 / 0-2 + 0-5 / 0-2",
}
DIFFERING = {
    "22.05": {"e01", "e04", "e06", "e07", "e08", "e09", "e12", "e13", "e14", "m00", "m01"},
    "24.11": {"e01", "e12", "e13", "e14", "m00", "m01"},
    "26.05": set(),
}
KNOWN = {"22.05": {"e04", "e09", "e12", "e13", "e14"}, "24.11": {"e12", "e13", "e14"}, "26.05": set()}


def placement(job):
    if job.name.startswith("n"):
        return f"cpu={allocated(job)['cpu']},gpu={allocated(job)['gres/gpu']}"
    return " + ".join(f"{fold_ids(had.cpus)} / {fold_ids(had.indexes())}" for had in job.placements.values())


def cases(findings):
    return {line.split()[1].strip(",:") for finding in findings for line in finding["evidence"] if line[:5] == "case "}


@pytest.mark.parametrize("slurm", VERSIONS)
def test_every_suite_passes_and_leaves_nothing(bench, slurm):
    before = bench.up(slurm=slurm).everything()

    outcome = bench.validate("--level=changes")

    outcome.assert_clean()
    assert bench.everything() == before
    assert outcome.report["coverage"]["gpus_tested"] == 12
    assert outcome.report["run"]["simulated"] == "node[1-2]"
    assert {one["check"].partition(".")[0] for one in outcome.findings("pass")} >= {
        "gpu",
        "runtime",
        "binding",
        "sharing",
        "limits",
        "load",
    }

    observed = {job.name: placement(job) for job in outcome.run.ran(ANY_JOB) if job.name != "near"}
    assert observed.keys() == REFERENCE.keys()
    assert {name for name in REFERENCE if observed[name] != REFERENCE[name]} == DIFFERING[slurm]
    assert cases(outcome.findings("known")) == KNOWN[slurm]
    assert cases(outcome.findings("pass", check="binding.placement")) == REFERENCE.keys() - KNOWN[slurm]

    assert len(outcome.run.ran(OVER)) == len(outcome.run.ran(AT)) == 7 * 4
    assert_mps_reference_case(outcome)


def assert_mps_reference_case(outcome):
    at, over = (job for job in outcome.run.ran(AT, OVER) if job.expect["limit"] == "MaxTRES gres/mps=50 on an account")
    assert "--gres=mps:25" in at.request
    assert (at.outcome, allocated(at)["gres/mps"], len(at.placements)) == ("granted", 50, 2)
    assert "--gres=mps:26" in over.request
    assert (over.outcome, over.reason) == ("waiting", "AssocMaxGRESPerJob")


@pytest.mark.parametrize("slurm", sampled("22.05"))
def test_two_cr_cpu_nodes_with_one_gpu_each(bench, slurm):
    bench.up(slurm=slurm, sockets=1, gpus=1, settings={"SelectTypeParameters": "CR_CPU"})
    bench.edit(
        "sed -i '/Name=shard/d' gres.conf; sed -i 's/,shard:4//; s/gpu:sim:1/gpu:1/' slurm.conf; "
        "sed -i 's/ Type=sim//' gres.conf"
    )

    outcome = bench.validate("--level=changes")

    outcome.assert_clean()
    assert_mps_reference_case(outcome)
    assert outcome.findings("pass", check="load.contention")


@pytest.mark.parametrize("slurm", sampled("26.05"))
@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"sockets": 1, "gpus": 1}, id="1 socket, 1 GPU", marks=thorough),
        pytest.param({"cores": 56, "gpus": 8}, id="2 x 56 cores, 8 GPUs"),
        pytest.param({"sockets": 4, "gpus": 2}, id="4 sockets, 2 GPUs", marks=thorough),
    ],
)
def test_other_shapes(bench, shape, slurm):
    outcome = bench.up(slurm=slurm, **shape).validate(QUICK)

    outcome.assert_clean()
    assert outcome.report["coverage"]["gpus_tested"] == 2 * shape["gpus"]
    assert len(outcome.run.ran(ANY_JOB)) == 22


def test_binding_is_skipped_without_cons_tres(bench):
    bench.up().edit(
        "sed -i '/Name=mps/d; /Name=shard/d' gres.conf; sed -i 's/cons_tres/linear/; /^SelectTypeParameters/d;"
        "s/,mps[^ ]*//; s|,gres/mps.*||' slurm.conf; rm -f /var/spool/slurmctld/*state*"
    )

    outcome = bench.validate("--suite=binding")

    assert outcome.findings("fail", "warn", "error") == [], outcome.text
    assert "cons_tres" in outcome.findings("skip", check="binding.placement")[0]["summary"]


def test_the_playbook_needs_only_an_inventory(bench):
    outcome = bench.up().playbook(
        "playbooks/validate.yml", "-e", f"validate_out={bench.folder}", "-e", "validate_suites=gpu"
    )

    outcome.assert_clean()
    assert outcome.text.index("about 7 jobs in partition gpu, as admin") < outcome.text.index("PASS  cluster lab")


@pytest.mark.parametrize("flag", matrix(["--level=read-only", "--check"], always=["--check"]))
def test_read_only_submits_nothing(bench, flag):
    outcome = bench.up().validate(flag)

    outcome.assert_clean()
    assert bench.sh("squeue -h --states=all") == ""


def test_limit_bounds_the_nodes_that_get_jobs(bench):
    outcome = bench.up(nodes=3).validate(QUICK, "--limit=node2")

    outcome.assert_clean()
    assert set(bench.sh("squeue -h --states=all -o %N").split()) == {"node2"}

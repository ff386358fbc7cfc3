"""What each scheduler's job runner must make of the same requests.

tests/unit/test_runners.py holds them to it over replayed output, and tests/lab/test_runners.py over real daemons.
"""

import json
import shutil
from pathlib import Path

from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.changes import Reservation
from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.job import (
    BATCH,
    BLOCKED,
    HELD,
    Batch,
    Job,
    Request,
    Resources,
    Step,
    SubmitTarget,
)
from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.results import Results
from ansible_collections.clusterproof.hpc.plugins.module_utils.node import bundle, probe
from ansible_collections.clusterproof.hpc.plugins.module_utils.node.measurements import program
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.damage import damage
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.observation import Obstacle, measured
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.pbs.observation import PbsObservation
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm.observation import (
    SlurmObservation,
    fields,
)
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.plan import measure
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.provisioning.cases import refusals
from tests.harness import RECORDED, ROOT

TAG = "clusterproof-0123abcd"
COMMANDS = {
    "Slurm": ("salloc", "sbatch", "srun", "scancel", "scontrol", "squeue", "sinfo", "sacctmgr"),
    "PBS": ("qsub", "qdel", "qstat", "qselect", "qmgr", "pbsnodes", "pbsdsh"),
}
TARGETS = {"Slurm": SubmitTarget("gpu", "staff"), "PBS": SubmitTarget("workq", "Project7")}
TWO_CPUS = {"Slurm": ["-c2"], "PBS": ["-l", "ncpus=2,place=scatter"]}


def transcript_of(scheduler):
    return RECORDED / f"transcripts/{scheduler.lower()}.json"


def request(scheduler):
    target = TARGETS[scheduler]

    def job(name, nodes, resources, **more):
        return Job("contract", name, nodes, more.pop("target", target), resources, **more)

    steps = [Step("first", [measure(program.run, ["echo", "one"])]), Step("second", [measure(program.run, ["false"])])]
    sequences = [
        [job("steps", ["node1", "node2"], Resources(gpus=2), steps=steps, expect={"gpus": 2})],
        [job("options", ["node2"], Resources(gpus=1, options=TWO_CPUS[scheduler]), steps=[Step()])],
        [job("nowhere", ["node1"], Resources(), target=SubmitTarget("nowhere"))],
        [
            job("all", ["node1"], Resources(gpus=6), keep=True),
            job("one more", ["node1"], Resources(gpus=1), mode=BLOCKED),
        ],
        [job("after", ["node1"], Resources(gpus=6), steps=[Step()])],
    ]
    batches, changes = [Batch(sequence[0].name, [sequence]) for sequence in sequences], []
    if scheduler == "Slurm":
        changes = [Reservation(kind="reservation", what="it", name=TAG, nodes=["node3"], options=["Duration=5"])]
        reserved = job("reserved", ["node3"], Resources(gpus=1), target=target._replace(reservation=TAG))
        batches.append(Batch("reserved", [[reserved]]))
        batches.append(Batch("held", [[job("held", ["node1"], Resources(gpus=1), mode=HELD)]]))
        batches.append(Batch("batch", [[job("batch", ["node1"], Resources(gpus=1), mode=BATCH)]]))
    else:
        batches.append(Batch("cases", [], cases=refusals("node1", "App1", target, TAG)))
    packed = bundle.pack(probe.MODULE, "node.measurements.program")
    return Request(TAG, "lab", changes, batches, packed, 60, [], False)


def prepare(folder, scheduler, python, seen_as=None):
    """Fill the folder for visit.py. `seen_as` is its path where that runs."""
    here = Path(__file__).parent
    (folder / "bin").mkdir(parents=True)
    (folder / "server_logs").mkdir()
    shutil.copytree(ROOT / "plugins/module_utils", folder / "module_utils")
    shutil.copy(here / "visit.py", folder)
    (folder / "command").write_text(f"#!{python} -IS\n{(here / 'command.py').read_text()}")
    (folder / "command").chmod(0o755)
    for name in COMMANDS[scheduler]:
        (folder / "bin" / name).symlink_to("../command")
    (folder / "pbs.conf").write_text(f"PBS_EXEC={seen_as or folder}\nPBS_HOME={seen_as or folder}\n")
    (folder / "request.json").write_text(json.dumps(request(scheduler)))


def assert_kept(scheduler, results):
    assert (results["problems"], results["left"], results["lingering"]) == ([], [], [])
    assert damage(results, Results) == ""
    kind = {"Slurm": SlurmObservation, "PBS": PbsObservation}[scheduler]
    jobs = {result["name"]: kind(**result) for result in results["jobs"]}
    outcomes = {name: jobs[name].outcome for name in ("steps", "options", "nowhere", "all", "one more", "after")}
    assert outcomes == {
        **dict.fromkeys(("steps", "options", "all", "after"), "granted"),
        "nowhere": "rejected",
        "one more": "waiting",
    }

    steps = jobs["steps"]
    assert (steps.suite, steps.expect) == ("contract", {"gpus": 2})
    assert steps.submitted <= steps.started <= steps.ended
    for node in ("node1", "node2"):
        assert len(steps.placements[node].indexes()) == 2
        (first,), (second,) = steps.tasks(node, "first"), steps.tasks(node, "second")
        assert (measured(first, program.run)["output"], measured(second, program.run)["rc"]) == ("one\n", 1)

    assert jobs["nowhere"].reason
    assert not jobs["nowhere"].impossible
    assert jobs["one more"].obstacle is Obstacle.BUSY
    {"Slurm": _assert_slurms_own, "PBS": _assert_pbss_own}[scheduler](jobs, results)


def _assert_slurms_own(jobs, results):
    assert list(jobs["reserved"].placements) == ["node3"]
    assert fields(jobs["options"])["CPUs/Task"] == "2"
    assert (fields(jobs["held"])["JobState"], fields(jobs["batch"])["JobState"]) == ("PENDING", "COMPLETED")


def _assert_pbss_own(jobs, results):
    assert jobs["options"].request.startswith("-l place=scatter -A Project7 -q workq -l select=1:ncpus=2:ngpus=1:")
    two_aoes, one_twice, unknown = (case["jobs"][0] for case in results["cases"])
    assert (two_aoes["id"], one_twice["job_state"], unknown["job_state"]) == ("", "H", "Q")
    assert "Invalid provisioning request" in two_aoes["reason"]

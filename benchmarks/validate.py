"""`validate`, against ReFrame and against bare Slurm commands."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.settings import SUITES
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.suites.binding.cases import Layout, cases
from tests.harness import QUICK, Bench

from .timing import figure, ratio, timed

REQUESTS = {case.name: case.flags((24, 11)) for case in cases(Layout(6, 3, 2, 2, 8))}

REFRAME_SITE = """
site_configuration = {
    "systems": [{"name": "lab", "hostnames": [".*"], "partitions": [
        {"name": "gpu", "scheduler": "squeue", "launcher": "local", "environs": ["builtin"], "max_jobs": 1},
    ]}],
    "environments": [{"name": "builtin"}],
}
"""
# One job at a time, as the cases need an idle node. Unlike us, it needs a shared file system.
REFRAME_TEST = f"""
import reframe as rfm
import reframe.utility.sanity as sn

REQUESTS = {REQUESTS!r}

@rfm.simple_test
class Binding(rfm.RunOnlyRegressionTest):
    case = parameter(list(REQUESTS))
    valid_systems = valid_prog_environs = ["*"]
    executable = "scontrol -d show job $SLURM_JOB_ID"
    num_tasks = None

    @sanity_function
    def placed(self):
        return sn.assert_found("CPU_IDs=", self.stdout)

    @run_before("run")
    def request(self):
        self.job.options = REQUESTS[self.case]
"""


def _clean(bench: Bench, *arguments: str, **options: object) -> None:
    bench.validate(*arguments, **options).assert_clean()


def _install_reframe(bench: Bench) -> None:
    """ReFrame must run where it can submit, so it goes into the controller, built for the Python there."""
    target, python = (
        bench.lab.folder / "guest/reframe",
        bench.sh("python3 -c 'import sys; print(*sys.version_info[:2], sep=\".\")'"),
    )
    wanted = ["--target", str(target), "--python-version", python, "--only-binary=:all:", "reframe-hpc"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *wanted], check=True, capture_output=True)
    Path(target, "lab_site.py").write_text(REFRAME_SITE)
    Path(target, "lab_binding.py").write_text(REFRAME_TEST)
    bench.sh("cp -r /lab/reframe /opt/ && python3 -m compileall -q /opt/reframe >/dev/null || true")
    shutil.rmtree(target)


def _reframe(bench: Bench) -> None:
    command = "python3 bin/reframe -C lab_site.py -c lab_binding.py --prefix /shared/reframe --exec-policy=serial -r"
    said = bench.sh(f"cd /opt/reframe; PYTHONPATH=. {command} 2>&1 || true")
    # 24.11 refuses case e12.
    assert "Ran 21/21 test case(s) from 21 check(s) (1 failure(s)" in said, said[-2000:]


def suites(bench: Bench) -> None:
    """the default lab, idle"""
    _install_reframe(bench.up())
    peer = timed("ReFrame, the 21 binding requests", lambda: _reframe(bench), 1)
    bare = "; ".join(
        f"salloc -I --no-shell -J bare {shlex.join(flags)} 2>&1 && scontrol -d show job && scancel -n bare;"
        "while squeue -h | grep -q .; do :; done"
        for flags in REQUESTS.values()
    )
    timed("bare salloc, scontrol and scancel, the same requests", lambda: bench.sh(bare))
    binding = timed("command, suite binding", lambda: _clean(bench, "--suite=binding"), 5)
    variables = ("-e", f"validate_out={bench.folder}", "-e", "validate_suites=binding")
    timed("playbook, suite binding", lambda: bench.playbook("playbooks/validate.yml", *variables).assert_clean(), 5)
    jobs = timed("command, all suites but load", lambda: _clean(bench, QUICK), 5)
    changes = timed("command, all suites but load, level changes", lambda: _clean(bench, QUICK, "--level=changes"), 5)
    for level in ("jobs", "changes"):
        run = bench.validate(f"--level={level}").report["run"]
        figure(f"scheduler commands for the {run['jobs']} jobs of all suites, level {level}", run["commands"], "")
    ratio("ReFrame over suite binding", peer / binding, "at least 5")
    ratio("all suites but load over ReFrame", jobs / peer, "at most 0.5")
    ratio("the same at level changes", changes / peer, "at most 0.5")


def load(bench: Bench) -> None:
    """12 GPUs under contention"""
    bench.up()
    runs = 7  # either side takes a whole number of scheduling passes, which varies
    bare = timed(
        "bare concurrent sruns for 1 to 12 GPUs",
        lambda: bench.sh("for n in {1..12}; do srun -Q --gpus=$n sleep 0.2 & done; wait"),
        runs,
    )
    ours = timed("command, suite load", lambda: _clean(bench, "--suite=load"), runs)
    ratio("suite load over bare sruns", ours / bare, "at most 1.25")


def scale(bench: Bench) -> None:
    """a whole run, with every GPU tested"""
    bench.up()
    small = timed("2 nodes", lambda: _clean(bench), 1)
    bench.up(nodes=64)
    large = timed("64 nodes, all in the inventory", lambda: _clean(bench), 1)
    timed("64 nodes, only the controller in the inventory", lambda: _clean(bench, inventory=bench.inventory("ctl")), 1)
    ratio("64 nodes over 2", large / small, "at most 5")


def runtime(bench: Bench) -> None:
    """a default run, with and without suite runtime"""
    _with_and_without_runtime(bench, nodes=2, pairs=5)
    _with_and_without_runtime(bench, nodes=64, pairs=2)


def _with_and_without_runtime(bench: Bench, nodes: int, pairs: int) -> None:
    """The two take turns, because the speed of a shared host changes from one minute to the next."""
    without = f"--suite={','.join(suite for suite in SUITES if suite != 'runtime')}"
    bench.up(nodes=nodes)
    before = after = 0.0
    for _ in range(pairs):
        after += timed(f"{nodes} nodes, with it", lambda: _clean(bench), 1)
        before += timed(f"{nodes} nodes, without it", lambda: _clean(bench, without), 1)
    ratio(f"with it over without it, on {nodes} nodes", after / before, "at most 1.15")


def steady(bench: Bench) -> None:
    """twenty whole runs in a row on the healthy lab, with every core kept busy"""
    bench.up()
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        timed("a run that passes, with no warning", lambda: _clean(bench), 20)
    finally:
        for spinner in spinners:
            spinner.kill()

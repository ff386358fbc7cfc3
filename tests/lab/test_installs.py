"""Each way of installing, in a new environment outside the checkout, validates the lab from another directory."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT, SCRIPTS, matrix, python, thorough

CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "ANSIBLE", "VIRTUAL"))}


def run(*argv, cwd, **env):
    done = subprocess.run(
        list(map(str, argv)),
        cwd=cwd,
        env=CLEAN | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the files as they are now."""
    folder = tmp_path / "source"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "dist", "clusterproof-runs")
    shutil.copytree(ROOT, folder, symlinks=True, ignore=left_out)
    for step in ("init", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
        run("git", *step.split(), cwd=folder)
    return folder


def environment(folder, interpreter, *packages):
    run(interpreter, "-m", "venv", "--without-pip", "env", cwd=folder)
    run(sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "install", "--quiet", *packages, cwd=folder)
    (folder / "elsewhere").mkdir()
    return folder / "env/bin"


def assert_reported(folder, suites):
    (results,) = (folder / "elsewhere/clusterproof-runs").iterdir()
    report = json.loads((results / "report.json").read_text())
    assert (report["verdict"], report["coverage"]["gpus_tested"]) == ("pass", 12)
    assert {one["check"].partition(".")[0] for one in report["findings"]} >= set(suites)
    assert {path.suffix for path in results.glob("report.*")} == {".json", ".html", ".xml", ".md", ".prom"}


@pytest.mark.parametrize(
    ("origin", "controller", "core"),
    [
        pytest.param("tarball", "3.10", "ansible-core==2.16.*", id="tarball, ansible-core 2.16"),
        pytest.param("git", "3.15", "ansible-core", id="git, the newest ansible-core", marks=thorough),
    ],
)
def test_galaxy_install_with_ansible_core_alone(bench, source, origin, controller, core):
    folder, suites = bench.folder, ("config", "gpu", "binding", "sharing", "limits", "load")
    scripts, env = environment(folder, python(controller), core), {"ANSIBLE_HOME": str(folder / "ansible")}
    if origin == "tarball":
        run(scripts / "ansible-galaxy", "collection", "build", "--output-path", folder, cwd=source, **env)
    wanted = next(folder.glob("*.tar.gz")) if origin == "tarball" else f"git+file://{source}"
    run(scripts / "ansible-galaxy", "collection", "install", wanted, cwd="/", **env)
    shutil.rmtree(source)
    playbook = (scripts / "ansible-playbook", "-i", bench.up().lab.inventory)

    run(*playbook, "clusterproof.hpc.validate", "-e", "validate_level=changes", cwd=folder / "elsewhere", **env)

    assert_reported(folder, suites)
    assert "PASS  cluster lab" in run(*playbook, "clusterproof.hpc.drift", cwd=folder / "elsewhere", **env)
    given = '{"configure_discover": true, "configure_accounting": {"accounts": [{"name": "new"}]}}'
    run(*playbook, "clusterproof.hpc.configure", "-e", given, cwd=folder / "elsewhere", **env)
    assert bench.sh("sacctmgr -nP show account new format=account") == "new"


@pytest.mark.parametrize("origin", matrix(["wheel", "git"], always=["wheel"]))
def test_pip_install(bench, source, origin):
    folder = bench.folder
    if origin == "wheel":
        run(SCRIPTS / "python", "-m", "build", "--outdir", folder, cwd=source)
    scripts = environment(folder, sys.executable, next(folder.glob("*.whl"), f"git+file://{source}"))
    shutil.rmtree(source)
    env = {"XDG_STATE_HOME": str(Path(bench.lab.folder).parents[2]), "CLUSTERPROOF_LAB": bench.lab.name}
    run(scripts / "clusterproof", "lab", "up", cwd=folder, **env)

    run(scripts / "clusterproof", "validate", "-i", bench.lab.inventory, "--suite=gpu", cwd=folder / "elsewhere")

    assert_reported(folder, ["gpu"])


def with_python(bench, version):
    """Make it the hosts' python3. It goes in through the folder that they share."""
    prefix = Path(run(python(version), "-c", "import sys; print(sys.base_prefix)", cwd="/").strip())
    shutil.copytree(
        prefix,
        bench.lab.folder / "shared/python",
        symlinks=True,
        ignore=shutil.ignore_patterns("test", "*.a", "site-packages"),
    )
    for host in bench.lab.shape().hosts:
        bench.sh(
            "echo /shared/python/lib >/etc/ld.so.conf.d/zz.conf; ldconfig; "
            f"ln -sf /shared/python/bin/python{version} /usr/bin/python3",
            host,
        )
    assert bench.sh("python3 -V", "node1").startswith(f"Python {version}.")


def test_the_collector_the_job_runner_and_the_probe_on_python_3_6(bench):
    scripts = environment(bench.folder, python("3.10"), "ansible-core==2.16.*")
    with_python(bench.up(), "3.6")

    for playbook, *arguments in (("validate",), ("drift",), ("drift", "--become", "-e", "drift_via=slurm")):
        given = ("-e", f"{playbook}_out={bench.folder}", "-e", "validate_suites=config,gpu,binding,sharing,limits")
        bench.playbook(f"playbooks/{playbook}.yml", *given, *arguments, scripts=scripts).assert_clean()


@thorough
def test_the_modules_on_python_3_9(bench):
    with_python(bench.up(bare=True), "3.9")
    limit = {"accounts": [{"name": "staff", "max_tres": {"gres/gpu": 64}}]}

    configured = bench.configure(discover=True, accounting=limit)

    assert configured.code == 0, configured.text
    modules = ("slurm_gres_info", "slurm_accounting_info")
    tasks = [{f"clusterproof.hpc.{name}": {}} for name in modules]
    tasks += [
        {"clusterproof.hpc.slurm_gres": {"discover": True}},
        {"clusterproof.hpc.slurm_conf": {"settings": {"KillWait": 30}}},
    ]
    assert [one.get("msg") for one in bench.tasks(tasks) if one.get("failed")] == []
    bench.validate("--suite=gpu", "--level=changes").assert_clean()

"""A run's folder loses nothing, and bad input to the command gives a clear error that is not the verdict `fail`."""

import json
import os
import resource
import shutil
import subprocess
import sys

import pytest
import yaml

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import UsageError
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.store import Store
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift import history
from tests.harness import ROOT, SCRIPTS, command, finish


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(ROOT / "tests/recorded/lab", tmp_path / "run")


def begin(folder, **header):
    return Store.begin(folder, {"settings": {}, "hosts": [], "inventory": [], "limited": False, **header})


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_folder_that_is_used_again_keeps_the_earlier_run_whole(run):
    assert finish(command("report", run)).code == 0
    before = contents(run)
    (run / "notes.txt").write_text("mine")

    begin(run)

    (earlier,) = run.glob("earlier-*")
    assert contents(earlier) == before
    assert {path.name for path in run.iterdir()} == {earlier.name, "notes.txt", "run.json", "snapshots", ".reserve"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run.json", '{"mine": 1}'),
        ("run.json", '{"format": 1, "mine": 1}'),
        ("cluster.json", "[]"),
        ("report.md", "# Our notes"),
        ("report.html", "<!doctype html><title>Ours</title>"),
        ("snapshots/node1.json", "{}"),
    ],
)
def test_a_file_that_is_not_ours_is_never_overwritten(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)

    with pytest.raises(UsageError, match="was not written by clusterproof"):
        begin(tmp_path)

    assert contents(tmp_path) == {name: text.encode()}


def test_judging_a_run_again_does_not_overwrite_a_users_file(run):
    (run / "report.md").write_text("# Our notes")

    assert finish(command("report", run)).code == 2
    assert (run / "report.md").read_text() == "# Our notes"


def test_only_the_newest_earlier_drift_runs_stay_and_no_users_file_goes(tmp_path):
    first = begin(tmp_path, kind="drift", time=0).read("run")["id"]
    validation = begin(tmp_path).read("run")["id"]
    (next(tmp_path.glob(f"*{first}")) / "notes.txt").write_text("mine")
    later = [begin(tmp_path, kind="drift", time=time).read("run")["id"] for time in (1, 2, 3, 4)]

    history.prune_earlier(tmp_path, 2)

    assert {path.parent.name[-8:] for path in tmp_path.glob("*/run.json")} == {validation, *later[1:3]}
    assert [path.read_text() for path in tmp_path.glob("*/notes.txt")] == ["mine"]


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("run", lambda content: content["settings"].update(colour="red"), "the setting colour"),
        ("run", lambda content: content["settings"].update(suites=3), "suites is of the wrong type"),
        ("run", lambda content: content.pop("hosts"), "hosts is missing"),
        ("observations", lambda content: content.update(notes=[{}]), "observations.json is damaged"),
        ("cluster", lambda content: content.update(nodes=3), "is damaged"),
    ],
)
def test_a_damaged_run_is_bad_usage(run, name, damage, words):
    content = json.loads((run / f"{name}.json").read_text())
    damage(content)
    (run / f"{name}.json").write_text(json.dumps(content))

    outcome = finish(command("report", run))

    assert (outcome.code, words in outcome.text) == (2, True), outcome.text


@pytest.mark.parametrize("kind", ["lab", "drift"])
@pytest.mark.parametrize("text", ['{"format": 1, "hostn', '{"format": 1}'])
def test_a_damaged_snapshot_costs_only_its_host(tmp_path, kind, text):
    run = shutil.copytree(ROOT / "tests/recorded" / kind, tmp_path / "run")
    (run / "snapshots/node2.json").write_text(text)

    outcome = finish(command("report", run), run)

    assert (outcome.code, outcome.report["coverage"]["untested_nodes"]) == (3, ["node2"]), outcome.text


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("Foo=1\n" * 2_500_000, 2, id="15 MB of lines"),
        pytest.param("Foo=1 " * 2_500_000, 2, id="15 MB in one line"),
        pytest.param("Foo\\\n" * 240_000 + "x" * 2_000_000, 2, id="one continued line"),
        pytest.param("".join(f"NodeName=n{at}x[1-60000]\n" for at in range(5000)), 2, id="300 million nodes"),
        pytest.param("".join(f"Foo{at}=1\n" for at in range(100_000)), 1, id="many unknown keys"),
    ],
)
def test_lint_answers_huge_input_within_a_gigabyte(tmp_path, text, code):
    (tmp_path / "slurm.conf").write_text(text)

    outcome = finish(
        command("lint", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2))
    )

    assert (outcome.code, "more than" in outcome.text or code == 1) == (code, True), outcome.text


def local_inventory(tmp_path, **second_host):
    """Two names for this machine, which has no scheduler."""
    variables = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    groups = {"gpu": {"hosts": {"second": None}, "vars": second_host}}
    (tmp_path / "hosts.yml").write_text(
        yaml.safe_dump({"all": {"vars": variables, "hosts": {"first": None}, "children": groups}})
    )
    return tmp_path / "hosts.yml"


def test_a_run_whose_output_nobody_reads_comes_to_its_end(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    argv = [SCRIPTS / "clusterproof", "drift", "-i", local_inventory(tmp_path), "--out", tmp_path / "out", "-vvv"]

    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer, timeout=120, check=False)

    assert (done.returncode, (tmp_path / "out/report.json").exists()) == (3, True)


@pytest.mark.parametrize(
    ("role", "variable", "value"),
    [
        ("validate", "validate_level", "read-only"),
        ("validate", "validate_levl", "read-only"),
        ("drift", "drift_ignore", ["gpu:*"]),
        ("drift", "configure_accounting", {"accounts": [{"name": "a"}]}),
    ],
)
def test_a_variable_of_one_group_that_holds_for_the_whole_run_is_refused(tmp_path, role, variable, value):
    outcome = finish(command(role, "-i", local_inventory(tmp_path, **{variable: value}), "--out", tmp_path / "out"))

    assert (outcome.code, variable in outcome.text) == (2, True), outcome.text


def test_an_empty_limit_is_refused(tmp_path):
    assert finish(command("validate", "-i", local_inventory(tmp_path), "--limit", "")).code == 2

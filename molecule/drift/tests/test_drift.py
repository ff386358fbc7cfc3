import json
import os
from pathlib import Path

import pytest
import yaml

RESULTS = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"], "drift")
CHANGES = yaml.safe_load((Path(__file__).parents[1] / "vars/changes.yml").read_text())["changes"]


def report(name):
    return json.loads((RESULTS / name / "report.json").read_text())


def alarms(name):
    return [one for one in report(name)["findings"] if one["status"] in ("fail", "warn", "error")]


@pytest.mark.parametrize("name", ["healthy", "reworded"])
def test_two_classes_and_other_words_are_not_drift(name):
    assert (report(name)["verdict"], alarms(name)) == ("pass", [])
    assert report(name)["run"]["classes"] == ["node[1-3]", "node[4-5]"]


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change["finds"]["key"])
def test_each_change_is_reported_once_with_both_values(change):
    wanted = change["finds"]

    (found,) = (one for one in alarms("planted") if one.get("key") == wanted["key"])

    assert (found["check"], found["nodes"], found["change"]) == (
        wanted["check"],
        wanted.get("nodes", change["hosts"]),
        "new",
    )
    assert wanted["value"] in found["value"]
    assert wanted["expected"] in found["expected"] != found["value"]


def test_nothing_else_is_reported():
    assert len(alarms("planted")) == len(CHANGES)


def test_no_secret_is_stored():
    assert [path for path in RESULTS.rglob("*") if path.is_file() and b"planted-" in path.read_bytes()] == []


def test_the_node_really_is_as_reported(host, slurm_node):
    assert host.file("/etc/slurm/cgroup.conf").contains("^ConstrainDevices=no")
    assert host.check_output("nvidia-smi -L").count("UUID") == 5
    assert (slurm_node.cgroup_conf["ConstrainDevices"], len(slurm_node.gpus)) == ("no", 5)

"""The variables of role `configure`: those that are refused, and those that `export` writes."""

import pytest
import yaml

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError, UsageError
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.configure import export, pbs, settings
from tests.harness import ROOT
from tests.unit.conftest import Recording


def test_the_roles_defaults_are_the_default_settings():
    defaults = yaml.safe_load((ROOT / "roles/configure/defaults/main.yml").read_text())

    assert settings.from_variables(defaults) == settings.Settings()
    assert set(settings.VARIABLES) <= defaults.keys()


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("timeout", "2m", "must be a whole number of seconds"),
        ("timeout", -1, "must be a whole number of seconds"),
        ("restart", "perhaps", "must be true or false"),
        ("restart_command", "ssh 'ctl", "No closing quotation"),
        ("nodes", ["node1"], "must map host lists to mappings"),
        ("nodes", {"node1": "gpu:4"}, "must map host lists to mappings"),
        ("cgroup_conf", ["ConstrainDevices=yes"], "must be a mapping of keys to values"),
    ],
)
def test_a_bad_variable_is_refused_by_name(name, value, words):
    with pytest.raises(UsageError, match=f"^configure_{name} .*{words}"):
        settings.from_variables({f"configure_{name}": value})


@pytest.mark.parametrize("value", [{"JobCompPass": "hunter2"}, "JobCompPass=hunter2", ["JobCompPass=hunter2"]])
def test_a_secret_is_refused_and_not_repeated(value):
    with pytest.raises(ClusterError) as refusal:
        settings.from_variables({"configure_slurm_conf": value})

    assert "hunter2" not in str(refusal.value)


def test_slurm_is_exported_with_its_accounting(lab):
    exported = yaml.safe_load(export.variables(lab.run, users=True))

    assert list(exported["configure_nodes"]) == ["node[1-2]"]
    assert exported["configure_accounting"]["users"]


def test_nothing_is_exported_while_the_accounting_database_does_not_answer(lab):
    lab.cluster_state["accounting"] = {"error": "slurmdbd does not answer"}

    with pytest.raises(ClusterError, match="Nothing was exported: slurmdbd does not answer"):
        export.variables(lab.run, users=True)


def test_pbs_is_exported_as_configure_takes_it():
    recording = Recording("pbs")
    state = recording.cluster_state
    state["content"] = {name: {"script": "import pbs\n", "config": ""} for name in state["hook"]}

    exported = pbs.checked(yaml.safe_load(export.variables(recording.run, users=True))["configure_pbs"])

    assert [hook["script"] for hook in exported["hooks"]] == ["import pbs\n"] * len(state["hook"])
    assert exported["nodes"][0]["name"] == ["node[1-3]"]

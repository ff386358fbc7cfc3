"""The rules that keep the collection easy to read, and able to run where it must."""

import ast
import importlib
import json
import shutil
import subprocess
import sys

import pytest
import yaml

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.node import bundle, framing, probe
from ansible_collections.clusterproof.hpc.plugins.module_utils.node.measurements import host, program
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.commands import reference
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift import settings as drift_settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import report_text
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.observation import measured
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.catalogue import CHECKS
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.plan import measure
from tests.harness import ROOT, SCRIPTS

PLUGINS = ROOT / "plugins"
MODULES = sorted(path.stem for path in (PLUGINS / "modules").glob("*.py"))
# Each part may import only what stands before it.
LAYERS = [
    *(f"module_utils.{part}" for part in ("contracts", "base", "slurm_files", "jobs")),
    "module_utils",  # slurm, pbs and node: the collector asks the schedulers, and their runners start the probe
    "modules",
    *(f"plugin_utils.{part}" for part in ("core", "slurm_files", "schedulers", "validate", "report")),
    *(f"plugin_utils.{part}" for part in ("configure", "drift", "commands", "ansible_glue")),
    "action",
    "callback",
    "doc_fragments",
]


def imports(path):
    package = path.relative_to(PLUGINS).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (("outside", alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level:
            base = [*package[: len(package) - node.level + 1], *filter(None, [node.module])]
            yield from (("inside", ".".join([*base, alias.name])) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "outside", node.module


def layer(name):
    return next(position for position, prefix in enumerate(LAYERS) if f"{name}.".startswith(f"{prefix}."))


@pytest.mark.parametrize("path", sorted(PLUGINS.rglob("*.py")), ids=lambda path: str(path.relative_to(PLUGINS)))
def test_imports_point_one_way(path):
    name = ".".join(path.relative_to(PLUGINS).with_suffix("").parts)
    allowed = {"module_utils": set(), "modules": {"ansible"}, "plugin_utils": {"yaml", "jinja2"}}.get(
        name.partition(".")[0], {"ansible", "yaml"}
    )
    if name == "module_utils.base.internal_module":
        allowed = {"ansible"}
    if name.startswith("plugin_utils.ansible_glue"):
        allowed = {"ansible", "yaml"}
    found = list(imports(path))

    assert [other for kind, other in found if kind == "inside" and layer(other) > layer(name)] == []
    assert {other.partition(".")[0] for kind, other in found if kind == "outside"} <= {
        *sys.stdlib_module_names,
        *allowed,
    }
    if name.startswith("module"):
        ast.parse(path.read_text(), feature_version=(3, 6))


def probed(packed, *measurements):
    script = bundle.script(packed, probe.MODULE, {"measurements": measurements})
    done = subprocess.run(["/bin/sh"], input=script, capture_output=True, text=True, cwd="/", check=True)
    (task,) = framing.decode(f"a site's banner\n{done.stdout}")
    return task


def test_the_probe_runs_from_its_script_alone():
    task = probed(bundle.pack(probe.MODULE, "node.measurements.host"), measure(host.snapshot))

    assert task["affinity"]
    assert measured(task, host.snapshot)["hardware"]["running_cpus"]


def test_a_measurement_that_raises_costs_the_task_no_other():
    packed = bundle.pack(probe.MODULE, "node.measurements.host", "node.measurements.program")

    task = probed(packed, measure(program.run, []), measure(host.snapshot))

    assert measured(task, host.snapshot)["hostname"]
    with pytest.raises(ClusterError, match=r"measurement program\.run failed.*IndexError"):
        measured(task, program.run)


def test_code_can_be_packed_from_a_zip_file(tmp_path):
    """Ansible ships a module as one."""
    shutil.make_archive(tmp_path / "module", "zip", PLUGINS, "module_utils")
    code = "from module_utils.node import bundle; print(bundle.pack('node.probe'))"

    packed = subprocess.check_output(
        [sys.executable, "-c", code], env={"PYTHONPATH": tmp_path / "module.zip"}, text=True
    )

    assert probed(packed.strip())["affinity"]


@pytest.mark.parametrize("role", ["validate", "configure", "drift"])
def test_a_roles_defaults_are_those_of_its_argument_specs(role):
    specs = yaml.safe_load((ROOT / f"roles/{role}/meta/argument_specs.yml").read_text())["argument_specs"]["main"][
        "options"
    ]
    defaults = yaml.safe_load((ROOT / f"roles/{role}/defaults/main.yml").read_text())

    assert defaults == {name: spec["default"] for name, spec in specs.items()}
    if own := {"validate": settings, "drift": drift_settings}.get(role):
        assert own.from_variables(defaults) == own.Settings()
        assert set(own.VARIABLES) <= specs.keys()


def test_ansible_doc_reads_every_module():
    argv = [SCRIPTS / "ansible-doc", "--json", *(f"clusterproof.hpc.{name}" for name in MODULES)]
    pages = json.loads(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, cwd=ROOT, check=True).stdout)

    for name in MODULES:
        page = pages[f"clusterproof.hpc.{name}"]
        assert page["examples"]
        assert page["return"]
        module = importlib.import_module(f"ansible_collections.clusterproof.hpc.plugins.modules.{name}")
        for option, spec in getattr(module, "ARGUMENTS", {}).items():
            assert spec.items() <= page["doc"]["options"][option].items()


def test_the_check_reference_is_current():
    assert (ROOT / "docs/checks.md").read_text() == reference.markdown(), "run `make docs`"


def test_checks_follow_only_checks_that_exist_and_never_in_a_circle():
    def causes(name, seen):
        assert name not in seen
        return [causes(other, {*seen, name}) for other in CHECKS[name].follows]

    for name in CHECKS:
        causes(name, set())


def test_text_from_a_cluster_cannot_control_the_terminal():
    assert report_text.plain("é\x1b[2J\n\x9b\u202e") == r"é\x1b[2J\n\x9b\u202e"

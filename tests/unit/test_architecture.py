"""The rules that keep the collection easy to read, and able to run where it must."""

import ast
import importlib
import json
import shutil
import subprocess
import sys

import pytest
import yaml

from ansible_collections.clusterproof.hpc.plugins.module_utils.node import bundle, probe
from ansible_collections.clusterproof.hpc.plugins.plugin_utils import reference, settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.checks import CHECKS
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.drift import settings as drift_settings
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import outline
from tests.harness import ROOT, SCRIPTS

PLUGINS = ROOT / "plugins"
MODULES = sorted(path.stem for path in (PLUGINS / "modules").glob("*.py"))
# Each part may import only what stands before it.
LAYERS = [
    "module_utils",
    "modules",
    *(f"plugin_utils.{part}" for part in ("finding", "versions", "convert", "settings", "saved", "host_variables")),
    *(f"plugin_utils.{part}" for part in ("waivers", "playbook_process", "own_files", "store", "config", "model")),
    *(f"plugin_utils.{part}" for part in ("suites", "planner", "checks", "proof", "judge", "report", "offline")),
    *(f"plugin_utils.{part}" for part in ("submit_host", "draining", "validation", "configure", "drift", "results")),
    "plugin_utils.reference",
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
    if name == "module_utils.internal_module":
        allowed = {"ansible"}
    found = list(imports(path))

    assert [other for kind, other in found if kind == "inside" and layer(other) > layer(name)] == []
    assert {other.partition(".")[0] for kind, other in found if kind == "outside"} <= {
        *sys.stdlib_module_names,
        *allowed,
    }
    if name.startswith("module"):
        ast.parse(path.read_text(), feature_version=(3, 6))


def test_the_probe_runs_from_its_script_alone():
    done = subprocess.run(
        ["/bin/sh"], input=bundle.script({"snapshot": True}), capture_output=True, text=True, cwd="/", check=True
    )

    (task,) = probe.decode(f"a site's banner\n{done.stdout}")
    assert task["affinity"]
    assert task["snapshot"]["hardware"]["running_cpus"]


PACK_SIDE_BY_SIDE = """
import linecache, sys
from concurrent.futures import ThreadPoolExecutor
sys.path.insert(0, "module.zip")
sys.setswitchinterval(1e-5)
from module_utils.node import bundle
for _ in range(200):
    linecache.clearcache()
    bundle._sources.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(bundle.script, [{}] * 4))) == 1
"""


def test_jobs_that_start_together_can_all_pack_the_probe_from_a_zip_file(tmp_path):
    """Ansible ships a module as one."""
    shutil.make_archive(tmp_path / "module", "zip", PLUGINS, "module_utils")

    done = subprocess.run([sys.executable, "-c", PACK_SIDE_BY_SIDE], cwd=tmp_path, capture_output=True, check=False)

    assert (done.returncode, done.stderr) == (0, b"")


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
    assert outline.plain("é\x1b[2J\n\x9b\u202e") == r"é\x1b[2J\n\x9b\u202e"

"""The rules that keep the collection easy to read, and able to run where it must."""

import ast
import json
import re
import shutil
import subprocess
import sys
from functools import cache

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
# A scheduler's name, its module or one of its classes. In lower case, "slurm" and "pbs" are keys of a snapshot.
SCHEDULER = re.compile(r"'(Slurm|PBS|_slurm|_pbs)'|\b(Slurm|Pbs)(Cluster|Node)\b")
# Each of these hands the work to code that is for one scheduler alone.
SCHEDULER_ENTRY_POINTS = (
    "action/_configure.py",
    "plugin_utils/configure/export.py",
    "plugin_utils/drift/runs.py",
    "plugin_utils/validate/run.py",
)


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


@cache
def nodes_of(source):
    return list(ast.walk(ast.parse(source)))


def offences(find, allowed):
    """What `find` finds in each file of plugins/ whose path starts with none of `allowed`."""
    return [
        f"{name}:{node.lineno}: {ast.unparse(node)}"
        for path in sorted(PLUGINS.rglob("*.py"))
        if not (name := str(path.relative_to(PLUGINS))).startswith(allowed)
        for node in find(path.read_text())
    ]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def foreign_private_uses(source):
    """Uses of an underscore name that the file does not define, and so inherits from Ansible or takes from it."""
    nodes = nodes_of(source)
    defined = {"_replace", "_asdict", "_fields", "_field_defaults", "_make", "_exit"}  # by NamedTuple and by os
    for node in nodes:
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(value=ast.Name("self"), attr=name, ctx=ast.Store()):
                defined.add(name)
            case ast.ClassDef(bases=[ast.Name("CallbackBase")]):
                defined |= {"_display", "_get_diff"}  # every callback plugin is meant to use these
    for node in nodes:
        match node:
            case ast.Attribute(attr=name) if is_private(name) and name not in defined:
                yield node
            case ast.Import() | ast.ImportFrom() if re.match(r"(from|import) ansible\b.*[ .]_", ast.unparse(node)):
                yield node


def worker_tricks(source):
    """What relies on a task having a process of its own, with the ssh client as its child."""
    for node in nodes_of(source):
        match node:
            case ast.Attribute(value=ast.Name("signal"), attr="SIGALRM" | "alarm") | ast.Attribute(attr="set_option"):
                yield node
            case ast.Constant("pkill" | "module_stdout" | "module_stderr"):
                yield node


def test_only_the_adapter_uses_ansibles_private_interfaces():
    adapter = "plugin_utils/ansible_glue/adapter.py"

    assert offences(foreign_private_uses, (adapter,)) == []
    assert offences(worker_tricks, (adapter, "modules/", "module_utils/")) == []


def scheduler_branches(source):
    """Comparisons with a scheduler's name or its classes, and tests for the class of a cluster or a node."""
    for node in nodes_of(source):
        match node:
            case ast.Compare() | ast.MatchValue() | ast.MatchClass():
                if SCHEDULER.search(ast.unparse(node)):
                    yield node
            case ast.Call(func=ast.Name("isinstance" | "issubclass") | ast.Attribute(attr="startswith")):
                if any(SCHEDULER.search(ast.unparse(argument)) for argument in node.args):
                    yield node


def test_only_the_entry_points_ask_which_scheduler_it_is():
    allowed = ("plugin_utils/schedulers/", "module_utils/node/standalone_collect.py", *SCHEDULER_ENTRY_POINTS)

    assert offences(scheduler_branches, allowed) == []


@pytest.mark.parametrize(
    ("find", "source"),
    [
        (foreign_private_uses, "self._connection._shell.tmpdir = None"),
        (foreign_private_uses, "self._display.warning(text)"),
        (foreign_private_uses, "from ansible._internal import _task"),
        (worker_tricks, "signal.alarm(5)"),
        (scheduler_branches, "run.cluster.scheduler != 'PBS'"),
        (scheduler_branches, "scheduler.module in ('_slurm',)"),
        (scheduler_branches, "scheduler_of_hosts(store) is PbsCluster"),
        (scheduler_branches, "isinstance(node, SlurmNode)"),
        (scheduler_branches, "match cluster:\n    case PbsCluster(): pass"),
    ],
)
def test_the_searches_of_the_source_find_what_they_are_for(find, source):
    assert list(find(source))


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
    """The sanity test validate-modules, in tools/galaxy, compares each page with the module's argument spec."""
    argv = [SCRIPTS / "ansible-doc", "--json", *(f"clusterproof.hpc.{name}" for name in MODULES)]
    pages = json.loads(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, cwd=ROOT, check=True).stdout)

    for name in MODULES:
        page = pages[f"clusterproof.hpc.{name}"]
        assert page["examples"], name
        if not name.startswith("_"):
            assert page["return"], name
            assert page["doc"]["version_added"], name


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

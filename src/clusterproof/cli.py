"""The `clusterproof` command: a thin layer over the collection's playbooks."""

import argparse
import json
import os
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from ansible_collections.clusterproof.hpc.plugins.module_utils.command import ClusterError, Json
from ansible_collections.clusterproof.hpc.plugins.plugin_utils import settings, store

from . import playbook
from .lab import cli as lab
from .lab.host import LabError

EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}
BAD_USAGE = 2


def validate(options: argparse.Namespace) -> int:
    results = store.Store(options.out.expanduser().absolute() if options.out else store.default_folder())
    variables = {"validate_out": str(results.folder), "validate_suites": options.suite, "validate_level": options.level}
    variables = {name: value for name, value in variables.items() if value}
    settings.from_variables(variables)
    earlier = results.path("run").exists() and results.path("run").read_bytes()
    code = playbook.run("validate", options, variables)
    if code == playbook.INTERRUPTED:
        return code
    begun = results.path("run").exists() and results.path("run").read_bytes() != earlier
    if begun and (report := results.read("report")):
        return EXIT_CODES[report["verdict"]]
    return EXIT_CODES["incomplete"] if begun and not results.path("refused").exists() else BAD_USAGE


def cleanup(options: argparse.Namespace) -> int:
    code = playbook.run("cleanup", options, {})
    if code == 0 and not {"--check", "-C"} & set(sys.argv):
        print("No killed run has anything left on the cluster.")
    return _ended(code)


def configure(options: argparse.Namespace) -> int:
    return _ended(playbook.run("configure", options, {}))


def export(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="clusterproof-") as folder:
        path = Path(folder, "variables.yml")
        # Only the variables may reach standard output, which is usually a file.
        code = playbook.run(
            "export", options, {"export_to": str(path), "export_users": not options.no_users}, sys.stderr
        )
        if code == 0:
            print(path.read_text(encoding="utf-8"), end="")
    return _ended(code)


def _ended(code: int) -> int:
    return code if code in (0, playbook.INTERRUPTED) else 1


def lint(options: argparse.Namespace) -> int:
    from ansible_collections.clusterproof.hpc.plugins.plugin_utils import offline
    from ansible_collections.clusterproof.hpc.plugins.plugin_utils.versions import version_of

    if not re.fullmatch(r"\d\d\.\d\d?(\.\d+)?", options.slurm_version):
        raise settings.UsageError(f"--slurm-version takes a version such as 24.11, not {options.slurm_version!r}.")
    found = offline.lint(options.folder, version_of(options.slurm_version))
    if options.format == "json":
        print(json.dumps({"format": store.FORMAT, **found}, indent=1))
    else:
        _show(found)
    return EXIT_CODES[found["verdict"]]


def _show(report: Json) -> None:
    from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import terminal

    print(terminal.render(report, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))


def report(options: argparse.Namespace) -> int:
    from ansible_collections.clusterproof.hpc.plugins.plugin_utils import validation
    from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import document

    results = store.Store(options.folder)
    if not results.read("run"):
        raise settings.UsageError(f"{options.folder} does not hold a run.")
    built = document.build(validation.load(results))
    results.write("report", built)
    _show(built)
    return EXIT_CODES[built["verdict"]]


def explain(options: argparse.Namespace) -> int:
    from ansible_collections.clusterproof.hpc.plugins.plugin_utils.checks import CHECKS

    name = "site.command" if options.check.startswith("site.") else options.check
    if name in CHECKS:
        print(f"{name}\n\n{CHECKS[name].explanation}")
    elif name:
        raise settings.UsageError(f"There is no check {name!r}. `clusterproof explain` lists them.")
    else:
        for check in CHECKS.values():
            print(f"{check.id:20} {check.explanation.splitlines()[0]}")
    return 0


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="clusterproof",
        description="Prove with real jobs that a Slurm or OpenPBS cluster's GPUs, limits and provisioning work.",
        epilog="Exit codes: 0 pass, 1 fail, 2 bad usage, 3 incomplete.",
    )
    top.add_argument("--version", action="version", version=f"clusterproof {version('clusterproof')}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    one = commands.add_parser("validate", help="validate a cluster")
    playbook.add_options(one)
    one.add_argument(
        "--out", type=Path, metavar="DIR", help="where the results go (default: under ./clusterproof-runs)"
    )
    one.add_argument("--suite", action="append", help=f"run only these: {', '.join(settings.SUITES)}")
    one.add_argument("--level", help=f"what the run may do: {', '.join(settings.LEVELS)} (default: jobs)")
    one.set_defaults(command=validate)

    one = commands.add_parser("configure", help="bring the scheduler to what the inventory declares")
    playbook.add_options(one)
    one.set_defaults(command=configure)

    one = commands.add_parser("export", help="print the scheduler's settings as variables for configure")
    playbook.add_options(one)
    one.add_argument("--no-users", action="store_true", help="leave out users and coordinators")
    one.set_defaults(command=export)

    one = commands.add_parser("lint", help="check slurm.conf, gres.conf and cgroup.conf, with no cluster")
    one.add_argument("folder", type=Path, metavar="DIR")
    one.add_argument("--slurm-version", default="24.11", metavar="VERSION", help="default: %(default)s")
    one.add_argument("--format", choices=("text", "json"), default="text")
    one.set_defaults(command=lint)

    one = commands.add_parser("cleanup", help="undo what a killed run left")
    playbook.add_options(one)
    one.set_defaults(command=cleanup)

    one = commands.add_parser("report", help="judge and show a saved run again")
    one.add_argument("folder", type=Path, metavar="DIR")
    one.set_defaults(command=report)

    one = commands.add_parser("explain", help="say what a check proves, or list them all")
    one.add_argument("check", nargs="?", default="", metavar="CHECK")
    one.set_defaults(command=explain)

    lab.add_commands(commands.add_parser("lab", help="a real scheduler in containers, to try things on"))
    return top


def main() -> int:
    options = parser().parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return int(options.command(options))
    except (ClusterError, LabError) as error:
        print(error, file=sys.stderr)
        return BAD_USAGE
    except KeyboardInterrupt:
        return playbook.INTERRUPTED

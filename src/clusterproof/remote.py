"""The commands that work on a cluster, each through the playbook of its name."""

import argparse
import sys
import tempfile
from pathlib import Path

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import settings

from . import playbook
from .local import EXIT_CODES

BAD_USAGE = 2


def _judged(role: str, options: argparse.Namespace, given: dict[str, object]) -> int:
    """Ansible has one exit code for every failure, so the role leaves the verdict in a file."""
    variables = {
        f"{role}_{name}": str(value) if isinstance(value, Path) else value for name, value in given.items() if value
    }
    with tempfile.TemporaryDirectory(prefix="clusterproof-") as folder:
        outcome_file = Path(folder, "outcome")
        code = playbook.run(role, options, {**variables, "__clusterproof_outcome": str(outcome_file)})
        outcome = outcome_file.read_text().strip() if outcome_file.exists() else ""
    return code if code == playbook.INTERRUPTED else EXIT_CODES.get(outcome, BAD_USAGE)


def validate(options: argparse.Namespace) -> int:
    given = {"suites": options.suite, "level": options.level}
    settings.from_variables({f"validate_{name}": value for name, value in given.items() if value})
    return _judged("validate", options, {**given, "out": options.out, "textfile": options.textfile})


def drift(options: argparse.Namespace) -> int:
    names = ("out", "textfile", "baseline", "accept", "via", "quiet")
    return _judged("drift", options, {name: getattr(options, name) for name in names})


def cleanup(options: argparse.Namespace) -> int:
    code = playbook.run("cleanup", options, {})
    if code == 0 and "--check" not in (options.ansible or ()):
        print("No killed run has anything left on the cluster.")
    return _exit_code(code)


def configure(options: argparse.Namespace) -> int:
    code = playbook.run("configure", options, {})
    if code == playbook.INTERRUPTED and "--check" not in (options.ansible or ()):
        print("The run was interrupted, and may be half done. Run `clusterproof cleanup` to undo it.", file=sys.stderr)
    return _exit_code(code)


def export(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="clusterproof-") as folder:
        path = Path(folder, "variables.yml")
        # Only the variables may reach standard output, which is usually a file.
        code = playbook.run(
            "export", options, {"export_to": str(path), "export_users": not options.no_users}, sys.stderr
        )
        if code == 0:
            print(path.read_text(encoding="utf-8"), end="")
    return _exit_code(code)


def _exit_code(code: int) -> int:
    return code if code in (0, playbook.INTERRUPTED) else 1

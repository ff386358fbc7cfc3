"""Run one of the collection's playbooks through ansible-runner, on this process's own terminal."""

import argparse
import json
import os
import signal
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import TextIO

lazy from ansible_runner.interface import init_command_config  # slow to import, and most commands do not need it

from ansible_collections.clusterproof.hpc.plugins.module_utils.base import command
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import UsageError

COLLECTION = Path(command.__file__).parents[3]
INTERRUPTED = 130
_LAUNCHER = Path(__file__).with_name("launch_ansible.py")

# Passed on to ansible-playbook as they are.
_VALUES = {
    ("-e", "--extra-vars"): ("VAR=VALUE", "set a variable, or read @FILE"),
    ("-l", "--limit"): ("HOSTS", "only these hosts and their nodes"),
    ("-u", "--user"): ("USER", "connect as this user"),
    ("-c", "--connection"): ("TYPE", "connection plugin"),
    ("-f", "--forks"): ("N", "hosts to work on at once"),
    ("-T", "--timeout"): ("SECONDS", "connection timeout"),
    ("--private-key",): ("FILE", "ssh key"),
    ("--ssh-common-args",): ("ARGS", "more arguments for ssh"),
    ("--ssh-extra-args",): ("ARGS", "the same, for ssh alone"),
    ("--connection-password-file",): ("FILE", "connection password file"),
    ("--become-password-file",): ("FILE", "become password file"),
    ("--become-user",): ("USER", "become this user"),
    ("--become-method",): ("METHOD", "how to become it"),
    ("--vault-id",): ("ID", "vault identity"),
    ("--vault-password-file",): ("FILE", "vault password file"),
}
_SWITCHES = {
    ("-b", "--become"): "use privilege escalation",
    ("-C", "--check"): "change nothing and submit nothing",
    ("-D", "--diff"): "for configure, show the changes to files",
    ("-k", "--ask-pass"): "ask for the connection password",
    ("-K", "--ask-become-pass"): "ask for the become password",
    ("-J", "--ask-vault-pass"): "ask for the vault password",
}


def _named(inventory: str) -> str:
    """Given an empty inventory name, Ansible would read the whole working folder."""
    if not inventory:
        raise argparse.ArgumentTypeError("it is empty")
    return inventory


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-i", "--inventory", action="append", required=True, type=_named, help="Ansible inventory")
    group = parser.add_argument_group("Ansible's options")
    group.add_argument("-v", "--verbose", action="count", default=0, help="show Ansible's own output")
    for names, (metavar, text) in _VALUES.items():
        group.add_argument(
            *names, dest="ansible", action="append", type=f"{names[-1]}={{}}".format, metavar=metavar, help=text
        )
    for names, text in _SWITCHES.items():
        group.add_argument(*names, dest="ansible", action="append_const", const=names[-1], help=text)


def run(name: str, options: argparse.Namespace, variables: dict[str, object], output: TextIO | None = None) -> int:
    """Returns ansible-playbook's exit code."""
    if "--limit=" in (options.ansible or ()):
        raise UsageError("--limit is empty, and Ansible would take that for all hosts.")
    arguments = [
        str(COLLECTION / "playbooks" / f"{name}.yml"),
        *(f"--inventory={source}" for source in options.inventory),
    ]
    arguments += [*(options.ansible or []), *["-v"] * options.verbose]
    arguments += [f"--extra-vars={json.dumps({key: _literal(value) for key, value in variables.items()})}"]
    # Ctrl-C reaches Ansible directly. This process waits for Ansible to stop, and does not kill it halfway.
    interrupts: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    sys.stdout.flush()
    with tempfile.TemporaryDirectory(prefix="clusterproof-") as private:
        runner = init_command_config(
            sys.executable,
            [str(_LAUNCHER), str(Path(sysconfig.get_path("scripts"), "ansible-playbook")), *arguments],
            private_data_dir=private,
            host_cwd=os.getcwd(),
            runner_mode="subprocess",
            input_fd=sys.stdin,
            output_fd=output or sys.stdout,
            error_fd=sys.stderr,
            suppress_env_files=True,
            cancel_callback=lambda: False,  # Without a callback, ansible-runner sets signal handlers of its own.
        )
        # ansible-runner's environment turns host key checking off, and replaces the site's callbacks and fact cache.
        runner.config.env = {**os.environ, **_environment(quiet=not options.verbose)}
        _, code = runner.run()
    return INTERRUPTED if interrupts else int(code)


def _literal(value: object) -> object:
    """A folder's name is not a template."""
    return {"__ansible_unsafe": value} if isinstance(value, str) else value


def _environment(quiet: bool) -> dict[str, str]:
    # A copy installed by ansible-galaxy would otherwise outrank the one that this command belongs to.
    others = os.environ.get("ANSIBLE_COLLECTIONS_PATH") or "~/.ansible/collections:/usr/share/ansible/collections"
    return {
        "ANSIBLE_COLLECTIONS_PATH": f"{COLLECTION.parents[2]}:{others}",
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        "ANSIBLE_STDOUT_CALLBACK": "clusterproof.hpc.quiet" if quiet else "default",
        # ansible-core trips this warning of newer cryptography releases on every start.
        "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore:DSA is deprecated"),
    }

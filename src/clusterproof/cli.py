"""The `clusterproof` command and its options."""

import argparse
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError, unexpected
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.masking import mask
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report.report_text import plain
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import settings

from . import local, playbook, remote
from .lab import cli as lab
from .lab.host import LabError

_EXIT_CODES = "Exit codes: 0 pass, 1 fail, 2 bad usage, 3 incomplete."


def _results(one: argparse.ArgumentParser, role: str) -> None:
    one.add_argument(
        "--out", type=Path, metavar="DIR", help="where the results go (default: under ./clusterproof-runs)"
    )
    one.add_argument("--textfile", type=Path, metavar="FILE", help="also write metrics for Prometheus here")
    one.epilog = f"{_EXIT_CODES} For the variables that -e takes: ansible-doc -t role clusterproof.hpc.{role}"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="clusterproof",
        description="Prove with real jobs that a Slurm or OpenPBS cluster works, configure it, and find what drifted.",
        epilog=_EXIT_CODES,
    )
    top.add_argument("--version", action="version", version=f"clusterproof {version('clusterproof')}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def add(work: Callable[[argparse.Namespace], int], about: str) -> argparse.ArgumentParser:
        one = commands.add_parser(work.__name__, help=about, description=f"{about[0].upper()}{about[1:]}.")
        one.set_defaults(command=work)
        if work.__module__ == remote.__name__:
            one.usage = "%(prog)s -i INVENTORY [OPTION...]"
            playbook.add_options(one)
        return one

    one = add(remote.validate, "prove with short jobs that GPUs, binding, sharing, limits and provisioning work")
    one.add_argument("--suite", action="append", help=f"run only these: {', '.join(settings.SUITES)}")
    one.add_argument("--level", help=f"what the run may do: {', '.join(settings.LEVELS)} (default: jobs)")
    _results(one, "validate")

    one = add(remote.drift, "name the hosts that differ from their peers, a baseline, the inventory or their daemons")
    one.add_argument("--baseline", type=Path, metavar="FILE", help="also compare with this saved state")
    one.add_argument("--accept", action="store_true", help="save the present state as that baseline")
    one.add_argument("--via", choices=("ssh", "slurm"), help="how to reach the nodes (default: ssh)")
    one.add_argument("-q", "--quiet", action="store_true", help="print only what changed since the last run")
    _results(one, "drift")

    one = add(remote.configure, "bring the scheduler to what the inventory declares")
    one.epilog = "For the variables: ansible-doc -t role clusterproof.hpc.configure"
    one = add(remote.export, "print the scheduler's settings as variables for configure")
    one.add_argument("--no-users", action="store_true", help="leave out users and coordinators")
    add(remote.cleanup, "undo what a killed run left")

    one = add(local.lint, "check slurm.conf, gres.conf and cgroup.conf, with no cluster")
    one.add_argument("folder", type=Path, metavar="DIR", help="the folder that holds them")
    one.add_argument("--slurm-version", default="24.11", metavar="VERSION", help="default: %(default)s")
    one.add_argument("--format", choices=local.FORMATS, default="text", help="default: %(default)s")

    one = add(local.report, "judge and render saved runs again, merging slices")
    one.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="a run's folder, or one report.json")
    one.add_argument("--out", type=Path, metavar="DIR", help="where a merged run goes (default: beside the first)")
    one.add_argument("--format", choices=local.FORMATS, default="text", help="what to print (default: %(default)s)")
    one.add_argument("--accept", type=Path, metavar="FILE", help="save what these drift runs saw as a baseline")
    one.add_argument("-q", "--quiet", action="store_true", help="print only what changed since the last drift run")

    one = add(local.explain, "say what a check proves, or list them all")
    one.add_argument("check", nargs="?", default="", metavar="CHECK", help="an id such as gpu.isolation")
    one.add_argument(
        "--check-file", action="append", default=[], metavar="FILE", help="also know the checks in this Python file"
    )

    lab.add_commands(commands.add_parser("lab", help="run a real scheduler in containers, to try things on"))
    return top


def main() -> int:
    options = parser().parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = int(options.command(options))
        sys.stdout.flush()
        return code
    except (ClusterError, LabError) as error:
        print(error, file=sys.stderr)
        return remote.BAD_USAGE
    except KeyboardInterrupt:
        return playbook.INTERRUPTED
    except BrokenPipeError:
        # As after `| head`. Python would otherwise complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        # Python would exit with 1, which means that the cluster has failed a check.
        print(f"clusterproof stopped with no verdict: {plain(mask(unexpected(error)))}", file=sys.stderr)
        return local.EXIT_CODES["incomplete"]

"""The commands that need no cluster: `lint`, `report` and `explain`."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import cast

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import UsageError, unexpected
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.report import Report
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.store import Store
lazy from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.versions import version_of
lazy from ansible_collections.clusterproof.hpc.plugins.plugin_utils.commands import reference, results
lazy from ansible_collections.clusterproof.hpc.plugins.plugin_utils.report import forms, terminal

# These imports are lazy, so that each command waits only for what it uses.
lazy from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate import offline

EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}
FORMATS = ("text", "json", "html", "junit", "markdown", "prometheus")


def _show(report: Report, form: str, quiet: bool = False, ending: str = "") -> int:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if form != "text":
        sys.stdout.buffer.write(forms.FORMS[form].render(report).encode())
    elif text := (terminal.changes if quiet else terminal.render)(report, colour):
        print(text + ending)
    return EXIT_CODES[report["verdict"]]


def lint(options: argparse.Namespace) -> int:
    if not re.fullmatch(r"\d\d\.\d\d?(\.\d+)?", options.slurm_version):
        raise UsageError(f"--slurm-version takes a version such as 24.11, not {options.slurm_version!r}.")
    return _show(offline.lint(options.folder, version_of(options.slurm_version)), options.format)


def _show_saved(path: Path, form: str, quiet: bool) -> int:
    saved = Store(path.parent).read(path.stem)
    if not saved.keys() >= Report.__required_keys__:
        raise UsageError(f"{path} is not a report.")
    try:
        return _show(cast(Report, saved), form, quiet)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"{path} is damaged ({unexpected(error)}).") from error


def report(options: argparse.Namespace) -> int:
    first, *others = options.folders
    if first.suffix == ".json" and first.is_file() and not (others or options.out or options.accept):
        return _show_saved(first, options.format, options.quiet)
    judged, store = results.again(
        options.folders, options.out, options.accept, lambda text: print(text, file=sys.stderr)
    )
    return _show(judged, options.format, options.quiet, f". Report: {store.folder / 'report.html'}")


def explain(options: argparse.Namespace) -> int:
    known = reference.explanations(options.check_file)
    name = options.check
    # A command of validate_site_checks is reported under its own name.
    if name.startswith("site.") and name not in known and not options.check_file:
        print(f"If {name} is in a Python file, name that with --check-file.", file=sys.stderr)
        name = "site.command"
    if name in known:
        print(f"{name}\n\n{known[name].text}\n\n{known[name].notes}")
    elif name:
        raise UsageError(f"There is no check {name!r}. `clusterproof explain` lists them.")
    else:
        print("\n".join(f"{check:24} {explanation.text.splitlines()[0]}" for check, explanation in known.items()))
    return 0

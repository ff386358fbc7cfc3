"""A site's own checks in Python, from the files in `validate_check_files`.

They run once, at the end of the validation, and their findings are saved. So `clusterproof report` gives the same
result when a file has since changed, and never runs code that a run's folder names.
"""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from ...module_utils.base.errors import UsageError, unexpected
from ...module_utils.base.masking import mask, masked
from ..core import convert
from ..core.damage import damage
from ..core.finding import STATUSES, Finding, SavedFinding, from_saved, to_saved, untested
from .catalogue import CHECKS
from .check import BOTH, PBS, REPORT_BUG, SLURM, Check, guarded
from .due import Due
from .observations import SavedCheck
from .plan import Plan
from .run import Run
from .suite import Suite

SUITE = "site"
MAX_BYTES = 1 << 20
_CORRECT_FILE = "Correct the file that validate_check_files names."


def load(paths: Sequence[str]) -> list[Suite]:
    """One suite for each file. Whatever is wrong with one is found here, before anything is submitted."""
    known = set(CHECKS)
    suites = []
    for path in dict.fromkeys(Path(path).expanduser().absolute() for path in paths):
        suite = Suite.of(SUITE, _executed(path))
        if not suite.checks:
            raise UsageError(f"{path} has no check. Write @check(...) above a function.")
        for check in suite.checks:
            if problem := _problem(check, known):
                raise UsageError(f"Check {check.id} in {path} {problem}.")
            known.add(check.id)
        suites.append(replace(suite, planners=[replace(one, plan=partial(_plan, one.plan)) for one in suite.planners]))
    return suites


def load_for(run: Run) -> list[Suite]:
    if SUITE not in run.settings.suites:
        return []
    suites = load(run.settings.check_files)
    commands = {f"{SUITE}.{command['name']}" for command, __ in run.site_checks}
    if both := sorted(commands & {check.id for suite in suites for check in suite.checks}):
        raise UsageError(f"{both[0]} is in both validate_check_files and validate_site_checks. Rename one of them.")
    return suites


def _executed(path: Path) -> ModuleType:
    """Not imported, which would leave a __pycache__ among the site's files."""
    name = f"clusterproof_site_{path.stem}"
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    module.__file__ = str(path)
    sys.modules[name] = module  # dataclasses look for their module there
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}, which validate_check_files names: {error.strerror}.") from error
    if len(source) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MiB, which is too much for a file of checks.")
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}:{lines[-1]}" if lines else path
        raise UsageError(mask(f"Cannot load {place}: {unexpected(error)}.")) from error
    return module


def _problem(check: Check, known: set[str]) -> str:
    suite, __, name = check.id.partition(".")
    try:
        convert.label(name)
    except ValueError as error:
        return f"must be named {SUITE}.NAME; {error}"
    if suite != SUITE:
        return f"must be named {SUITE}.NAME"
    if check.id in known:
        return "has the id of another check"
    if check.fault not in ("node", "cluster"):
        return 'is wrong: fault must be "node" or "cluster"'
    if check.on not in (SLURM, PBS, BOTH):
        return "is wrong: on must be SLURM, PBS or BOTH"
    if not check.explanation:
        return "has no docstring, which is its explanation"
    if unknown := [other for other in check.follows if other not in known]:
        return f"follows {unknown[0]}, which is neither built in nor defined before it"
    return ""


def _plan(plan_jobs: Callable[[Plan], None], plan: Plan) -> None:
    """A mistake in a site's planner leaves the run incomplete, and costs it no other job."""

    def no_findings() -> list[Finding]:
        plan_jobs(plan)
        return []

    for error in guarded(no_findings):
        plan.note(
            "run.jobs",
            replace(error, summary="a site's planner broke", evidence=masked(list(error.evidence)), fix=_CORRECT_FILE),
        )


def results(run: Run, suites: Sequence[Suite]) -> list[SavedCheck]:
    checks = [check for suite in suites for check in suite.checks if run.cluster.scheduler in check.on]
    return [_result(run, check) for check in checks]


def _result(run: Run, check: Check) -> SavedCheck:
    dues = list(guarded(partial(check.due, run)))
    findings = [due for due in dues if isinstance(due, Finding)]
    if not (check.jobs and run.settings.level == "read-only"):
        findings += guarded(partial(_sound_findings, run, check))
    findings = [replace(one, fix=_CORRECT_FILE) if one.fix == REPORT_BUG else one for one in findings]
    return {
        "id": check.id,
        "explanation": check.explanation,
        "jobs": check.jobs,
        "fault": check.fault,
        "follows": list(check.follows),
        "dues": [{"nodes": due.nodes, "once": due.once} for due in dues if isinstance(due, Due)],
        "findings": [masked(to_saved(finding.of(check.id))) for finding in findings],
    }


def _sound_findings(run: Run, check: Check) -> Iterator[Finding]:
    """No type checker has seen a site's code."""
    for finding in check.judge(run):
        if problem := damage(to_saved(finding), SavedFinding):
            raise TypeError(f"in a finding, {problem}")
        if finding.status not in STATUSES:
            raise ValueError(f"a finding has the unknown status {finding.status!r}")
        if not all(isinstance(metric.name, str) and isinstance(metric.unit, str) for metric in finding.metrics):
            raise TypeError("a number's name and unit must be text")
        if unknown := [node for node in finding.nodes if node not in run.cluster.nodes and node not in run.snapshots]:
            raise ValueError(f"a finding names {unknown[0]!r}, which is not a node; give a list of names")
        yield finding


def all_checks(run: Run) -> dict[str, Check]:
    """The built-in checks, and the site's as they were saved."""
    return CHECKS | {saved["id"]: _replayed(saved) for saved in run.observed.get("file_checks", ())}


def _replayed(saved: SavedCheck) -> Check:
    return Check(
        id=saved["id"],
        explanation=saved["explanation"],
        judge=lambda run: map(from_saved, saved["findings"]),
        jobs=saved["jobs"],
        follows=tuple(saved["follows"]),
        also="",
        live=False,
        on=BOTH,
        fault="node" if saved["fault"] == "node" else "cluster",
        due=lambda run: [Due(due["nodes"], due["once"], saved["id"]) for due in saved["dues"]],
    )


def not_run(run: Run) -> list[Finding]:
    """An error if the run has such files, and ended before their checks were made."""
    if SUITE in run.settings.suites and run.settings.check_files and "file_checks" not in run.observed:
        return [untested("the checks in validate_check_files were not run", fix="Run again.").of("run.coverage")]
    return []

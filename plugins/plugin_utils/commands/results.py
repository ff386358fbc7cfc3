"""From run folders of either kind to their reports."""

from collections.abc import Callable
from pathlib import Path

from ...module_utils.base import rewrite
from ...module_utils.base.errors import ClusterError, UsageError, unexpected
from ..core import own_files
from ..core.finding import untested
from ..core.report import Report
from ..core.store import Store, default_folder
from ..drift import runs
from ..report import forms
from ..validate import document, workflow

_DISK_FILLED_UP = "the disk for the results filled up during the run"


def finish(store: Store, say: Callable[[str], None]) -> Report:
    """A report that cannot be saved is still returned, and says so."""
    store.end()
    header = store.header()
    report = runs.finish(store, say) if header.get("kind") == "drift" else document.build([workflow.load(store)])
    problems = [_DISK_FILLED_UP] if store.filled_up else []
    textfile = header["settings"].get("textfile")
    try:
        publish(store, _with_problems(report, problems))
        if textfile:
            path = Path(textfile).expanduser()
            own_files.refuse_others(path, ".prom")
            rewrite.replace(str(path), forms.prometheus(_with_problems(report, problems)))
    except ClusterError as error:
        problems.append(str(error))
    except OSError as error:
        problems.append(f"cannot write the textfile {textfile}: {error.strerror}")
        publish(store, _with_problems(report, problems))
    return _with_problems(report, problems)


def _with_problems(report: Report, problems: list[str]) -> Report:
    if not problems:
        return report
    fix = "Make room or choose another place, and run again."
    errors = [document.entry(untested(problem, fix=fix).of("run.results")) for problem in problems]
    verdict = "fail" if report["verdict"] == "fail" else "incomplete"
    return {**report, "verdict": verdict, "findings": errors + report["findings"]}


def publish(store: Store, report: Report) -> None:
    for ending, render in forms.FORMS.values():
        store.put(f"report.{ending}", render(report))


def again(
    folders: list[Path], out: Path | None, accept: Path | None, say: Callable[[str], None]
) -> tuple[Report, Store]:
    """Judge one saved run in place, or several as one in a new folder."""
    stores = [Store(folder) for folder in dict.fromkeys(folder.resolve() for folder in folders)]
    try:
        return _again(stores, out, accept, say)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        named = ", ".join(str(store.folder) for store in stores)
        raise UsageError(f"A file in {named} is damaged ({unexpected(error)}).") from error


def _again(
    stores: list[Store], out: Path | None, accept: Path | None, say: Callable[[str], None]
) -> tuple[Report, Store]:
    kinds = {store.header().get("kind", "validate") for store in stores}
    if len(stores) > 1:
        _refuse_unlike(stores, kinds)
    if accept and kinds != {"drift"}:
        raise UsageError("Only a drift run can be accepted as a baseline.")
    if out and len(stores) > 1 and out.resolve() in (store.folder for store in stores):
        raise UsageError(f"{out} is one of the runs to merge. Name another folder for the result.")
    in_place = len(stores) == 1 and (not out or out.resolve() == stores[0].folder)
    folder = out or default_folder(str(stores[0].folder.parent))
    if kinds == {"drift"}:
        target = stores[0] if in_place else runs.merge(stores, folder, named=bool(out))
        if in_place and not accept:
            report, __ = runs.judged(runs.load(target))
        else:
            report = runs.finish(target, say, accept)
    else:
        report = document.build([workflow.load(store) for store in stores])
        target = stores[0] if in_place else Store.made(folder)
    if any(store.filled_up for store in stores):
        report = _with_problems(report, [_DISK_FILLED_UP])
    publish(target, report)
    return report, target


def _refuse_unlike(stores: list[Store], kinds: set[str]) -> None:
    if len(kinds) > 1:
        raise UsageError(f"These cannot be merged: they are runs of {' and '.join(sorted(kinds))}.")
    clusters = {workflow.cluster_of(store) for store in stores} - {""}
    if len(clusters) > 1:
        raise UsageError(f"These cannot be merged: they are clusters {' and '.join(sorted(clusters))}.")

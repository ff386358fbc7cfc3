"""From run folders of either kind to their reports."""

from collections.abc import Callable
from pathlib import Path

from ...module_utils.base import rewrite
from ...module_utils.base.errors import ClusterError, UsageError, unexpected
from ...module_utils.contracts.typed import Json
from ..core import own_files
from ..core.finding import untested
from ..core.store import Store, default_folder
from ..drift import runs
from ..report import forms
from ..validate import document, workflow


def finish(store: Store, say: Callable[[str], None]) -> Json:
    """A report that cannot be saved is still returned, and says so."""
    header = store.read("run")
    store.end()
    report = runs.finish(store, say) if header.get("kind") == "drift" else document.build([workflow.load(store)])
    problems = ["the disk for the results filled up during the run"] * store.filled_up
    try:
        publish(store, _with(report, problems))
        if path := header["settings"].get("textfile"):
            own_files.refuse_others(Path(path).expanduser(), ".prom")
            rewrite.replace(str(Path(path).expanduser()), forms.prometheus(_with(report, problems)))
    except ClusterError as error:
        problems.append(str(error))
    except OSError as error:
        problems.append(f"cannot write the textfile {path}: {error.strerror}")
        publish(store, _with(report, problems))
    return _with(report, problems)


def _with(report: Json, problems: list[str]) -> Json:
    if not problems:
        return report
    fix = "Make room or choose another place, and run again."
    found = [document.entry(untested(problem, fix=fix).of("run.results")) for problem in problems]
    verdict = "fail" if report["verdict"] == "fail" else "incomplete"
    return {**report, "verdict": verdict, "findings": found + report["findings"]}


def publish(store: Store, report: Json) -> None:
    for ending, render in forms.FORMS.values():
        store.put(f"report.{ending}", render(report))


def again(folders: list[Path], out: Path | None, accept: Path | None, say: Callable[[str], None]) -> tuple[Json, Store]:
    """Judge one saved run in place, or several as one in a new folder."""
    stores = [Store(folder) for folder in dict.fromkeys(folder.resolve() for folder in folders)]
    try:
        return _again(stores, out, accept, say)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        named = ", ".join(str(store.folder) for store in stores)
        raise UsageError(f"A file in {named} is damaged ({unexpected(error)}).") from error


def _again(
    stores: list[Store], out: Path | None, accept: Path | None, say: Callable[[str], None]
) -> tuple[Json, Store]:
    kinds = {store.header().get("kind", "validate") for store in stores}
    clusters = {workflow.cluster_of(store) for store in stores} - {""} if stores[1:] else set()
    if len(kinds) > 1 or len(clusters) > 1:
        what = (
            f"runs of {' and '.join(sorted(kinds))}" if len(kinds) > 1 else f"clusters {' and '.join(sorted(clusters))}"
        )
        raise UsageError(f"These cannot be merged: they are {what}.")
    if accept and kinds != {"drift"}:
        raise UsageError("Only a drift run can be accepted as a baseline.")
    if out and stores[1:] and out.resolve() in (store.folder for store in stores):
        raise UsageError(f"{out} is one of the runs to merge. Name another folder for the result.")
    in_place = not stores[1:] and (not out or out.resolve() == stores[0].folder)
    folder = out or default_folder(str(stores[0].folder.parent))
    if kinds == {"drift"}:
        target = stores[0] if in_place else runs.merge(stores, folder, named=bool(out))
        report = runs.judged(runs.load(target))[0] if in_place and not accept else runs.finish(target, say, accept)
    else:
        report = document.build([workflow.load(store) for store in stores])
        target = stores[0] if in_place else Store.made(folder)
    report = _with(report, ["the disk for the results filled up during the run"] * any(one.filled_up for one in stores))
    publish(target, report)
    return report, target

"""The folder of a drift run: begin it, or make it of slices, and judge it."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ..core.finding import plural
from ..core.store import Store, default_folder, snapshot_name
from ..validate import document
from ..validate.judge import node_coverage, verdict
from . import baseline, history, live
from .classes import classes
from .compare import Comparison
from .fleet import GIVEN, Fleet
from .memory import Memory, memory_without_secrets
from .settings import Settings


def begin(settings: Settings, play: Json, declared: Json) -> Store:
    path = Path(settings.baseline).expanduser()
    saved = baseline.read(path) if settings.baseline and (path.exists() or not settings.accept) else {}
    folder = Path(settings.out) if settings.out else default_folder(settings.runs)
    store = Store.begin(folder, {"kind": "drift", "time": time.time(), "settings": asdict(settings), **play})
    store.write("drift-declared", declared)
    store.write("drift-baseline", saved)
    return store


def _hosts(store: Store) -> list[str]:
    return [*store.read("run")["hosts"], *store.read("drift-nodes").get("nodes", ())]


def load(store: Store) -> Fleet:
    given = {name: store.read(f"drift-{name}") for name in GIVEN}
    given["baseline"].pop("format", None)
    if given["baseline"]:
        given["baseline"] = baseline.without_secrets(given["baseline"])
    header = {**store.header(), "fanned_out": store.path("drift-nodes").exists()}
    return Fleet(header, store.each_snapshot(_hosts(store)), store.read("cluster"), **given)


def finish(store: Store, say: Callable[[str], None], accept_into: Path | None = None) -> Json:
    """The first judgement of a run, which also does what its settings ask."""
    fleet = load(store)
    settings, name = fleet.settings, fleet.cluster.name
    _same_cluster(fleet, fleet.baseline, settings.baseline)
    if not store.path("drift-earlier").exists():
        fleet.earlier = memory_without_secrets(history.last(store, fleet))
        store.write("drift-earlier", fleet.earlier)
    if accept_into or settings.accept:
        say(accept(store, fleet, accept_into or Path(settings.baseline).expanduser()))
    report, memory = judged(fleet)
    store.write(
        "drift-memory", {"time": fleet.header["time"], "cluster": name or fleet.earlier.get("cluster", ""), **memory}
    )
    # By this time the next run finds the last, also after an old one has been judged again.
    os.utime(store.path("drift-memory"), (fleet.header["time"],) * 2)
    if settings.out:
        history.prune_earlier(store.folder, settings.keep)
    elif not accept_into:
        history.prune(store.folder.parent, name, settings.keep)
    return report


def _same_cluster(fleet: Fleet, saved: Json, path: object) -> None:
    if (name := fleet.cluster.name) and saved.get("cluster", name) != name:
        raise UsageError(f"{path} is the baseline of cluster {saved['cluster']}, and this is {name}.")


def accept(store: Store, fleet: Fleet, path: Path) -> str:
    if not fleet.cluster.name:
        raise ClusterError(f"Nothing was accepted: {fleet.cluster.error or 'no host has Slurm or PBS'}.")
    old = baseline.read(path) if path.exists() else {}
    _same_cluster(fleet, old, path)
    fleet.baseline = baseline.accepted(fleet, old)
    if fleet.baseline != old or baseline.holds_secrets(path):
        baseline.write(path, fleet.baseline)
    store.write("drift-baseline", fleet.baseline)
    read = sum(bool(host.sections) for host in fleet.hosts.values())
    holds = "already holds" if fleet.baseline == old else "now holds"
    return f"{path} {holds} the present state of {plural(read, 'host')}."


def judged(fleet: Fleet) -> tuple[Json, Json]:
    """The report, and what the next run needs of this one."""
    memory = Memory(Comparison(fleet))
    findings, cluster = memory.findings, fleet.cluster
    coverage = node_coverage(set(fleet.hosts), findings, fleet.settings.min_coverage)
    report = {
        "verdict": verdict(findings, coverage["percent"] >= coverage["minimum"]),
        "run": {
            **document.about(fleet.header, cluster),
            "kind": "drift",
            "nodes": fold(fleet.hosts),
            "simulated": fold(fleet.simulated),
            "baseline": fleet.settings.baseline,
            "classes": [fold(host.name for host in hosts) for hosts in classes(fleet) if hosts[0].node],
        },
        "coverage": coverage,
        "findings": [document.entry(finding) for finding in findings],
        "resolved": memory.resolved,
    }
    return report, {"open": memory.open, **live.to_remember(fleet)}


def merge(slices: list[Store], folder: Path, named: bool) -> Store:
    """One run of all the slices' hosts. Of a host that several read, the latest snapshot with no error counts."""
    slices = sorted(slices, key=lambda one: float(one.header()["time"]))
    headers = [one.read("run") for one in slices]
    read_by: dict[str, list[Store]] = {}
    for one in slices:
        for host in _hosts(one):
            read_by.setdefault(host, []).insert(0, one)
    inventory = list(dict.fromkeys(host for header in headers for host in header["inventory"]))
    unsliced = [host for host in inventory if host not in read_by]
    header = {key: value for key, value in headers[-1].items() if key not in ("id", "started", "process")}
    header |= {"hosts": list(read_by), "inventory": inventory, "limited": bool(unsliced), "unsliced": unsliced}
    header |= {"time": headers[-1]["time"] + 0.001, "first_slice": headers[0]["time"]}
    header["settings"] |= {"out": str(folder) * named, "accept": False, "via": "ssh", "nodes": []}
    merged = Store.begin(folder, header)
    for host, stores in read_by.items():
        name = snapshot_name(host)
        sound = (one for one in stores if len(stores) > 1 and "error" not in one.snapshots([host])[host])
        merged.copy(name, next(sound, stores[0]))
    merged.copy("cluster", next((one for one in reversed(slices) if "user" in one.read("cluster")), slices[-1]))
    for name in ("drift-baseline", "drift-declared"):
        merged.copy(name, slices[-1])
    merged.end()
    return merged

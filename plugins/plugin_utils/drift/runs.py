"""The folder of a drift run: begin it, or make it of slices, and judge it."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import cast

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.hostlist import fold
from ..core.finding import plural
from ..core.report import Report
from ..core.store import Store, default_folder, snapshot_name
from ..schedulers.choice import cluster_from
from ..schedulers.pbs.cluster import PbsCluster
from ..schedulers.slurm.cluster import SlurmCluster
from ..validate import document
from ..validate.judge import node_coverage, verdict
from . import baseline, history, live
from .classes import classes
from .compare import Comparison
from .fleet import Fleet, Scheduler
from .memory import FollowUp, memory_without_secrets
from .pbs import Pbs
from .saved import Baseline, Declared, Memory
from .settings import Settings
from .slurm import Slurm


def begin(settings: Settings, play: Mapping[str, object], declared: Declared) -> Store:
    path = Path(settings.baseline).expanduser()
    saved = baseline.read(path) if settings.baseline and (path.exists() or not settings.accept) else {}
    folder = Path(settings.out) if settings.out else default_folder(settings.runs)
    store = Store.begin(folder, {"kind": "drift", "time": time.time(), "settings": asdict(settings), **play})
    store.write("drift-declared", declared)
    store.write("drift-baseline", saved)
    return store


def _hosts(store: Store) -> list[str]:
    return [*store.header()["hosts"], *store.read("drift-nodes").get("nodes", ())]


def scheduler_from(cluster_state: Mapping[str, object]) -> Scheduler:
    """This is the one place where `drift` chooses."""
    cluster = cluster_from(cluster_state)
    if isinstance(cluster, PbsCluster):
        return Pbs(cluster)
    if not isinstance(cluster, SlurmCluster):
        raise AssertionError("a cluster that is not PBS's is Slurm's")
    return Slurm(cluster)


def load(store: Store) -> Fleet:
    saved = store.read("drift-baseline")
    saved.pop("format", None)
    return Fleet(
        store.drift_header(),
        store.each_snapshot(_hosts(store)),
        scheduler_from(store.read("cluster")),
        baseline=baseline.masked(cast(Baseline, saved)) if saved else None,
        declared=cast(Declared, store.read("drift-declared")),
        earlier=cast(Memory, store.read("drift-earlier")),
        fanned_out=store.path("drift-nodes").exists(),
    )


def finish(store: Store, say: Callable[[str], None], accept_into: Path | None = None) -> Report:
    """The first judgement of a run, which also does what its settings ask."""
    fleet = load(store)
    settings = fleet.settings
    _refuse_other_cluster(fleet, fleet.baseline, settings.baseline)
    if not store.path("drift-earlier").exists():
        fleet.earlier = memory_without_secrets(history.last(store, fleet))
        store.write("drift-earlier", fleet.earlier)
    if accept_into or settings.accept:
        say(accept(store, fleet, accept_into or Path(settings.baseline).expanduser()))
    report, memory = judged(fleet)
    store.write("drift-memory", memory)
    # The next run finds the last one by this file's time, which must not move when an old run is judged again.
    os.utime(store.path("drift-memory"), (fleet.header["time"],) * 2)
    if settings.out:
        history.prune_earlier(store.folder, settings.keep)
    elif not accept_into:
        history.prune(store.folder.parent, fleet.cluster.name, settings.keep)
    return report


def _refuse_other_cluster(fleet: Fleet, saved: Baseline, path: str | Path) -> None:
    if (name := fleet.cluster.name) and saved.get("cluster", name) != name:
        raise UsageError(f"{path} is the baseline of cluster {saved['cluster']}, and this is {name}.")


def accept(store: Store, fleet: Fleet, path: Path) -> str:
    if not fleet.cluster.name:
        raise ClusterError(f"Nothing was accepted: {fleet.cluster.error or 'no host has Slurm or PBS'}.")
    old = baseline.read(path) if path.exists() else {}
    _refuse_other_cluster(fleet, old, path)
    fleet.baseline = baseline.accepted(fleet, old)
    if fleet.baseline != old or baseline.holds_secrets(path):
        baseline.write(path, fleet.baseline)
    store.write("drift-baseline", fleet.baseline)
    read = sum(bool(host.sections) for host in fleet.hosts.values())
    holds = "already holds" if fleet.baseline == old else "now holds"
    return f"{path} {holds} the present state of {plural(read, 'host')}."


def judged(fleet: Fleet) -> tuple[Report, Memory]:
    """The report, and what the next run needs of this one."""
    follow_up = FollowUp(Comparison(fleet))
    findings = follow_up.findings
    coverage = node_coverage(set(fleet.hosts), findings, fleet.settings.min_coverage)
    report: Report = {
        "verdict": verdict(findings, coverage["percent"] >= coverage["minimum"]),
        "run": {
            **document.about(fleet.header, fleet.cluster),
            "kind": "drift",
            "nodes": fold(fleet.hosts),
            "simulated": fold(host.name for host in fleet.hosts.values() if host.simulated),
            "baseline": fleet.settings.baseline,
            "classes": [fold(host.name for host in hosts) for hosts in classes(fleet) if hosts[0].node],
        },
        "coverage": coverage,
        "findings": [document.entry(finding) for finding in findings],
        "resolved": follow_up.resolved,
    }
    memory: Memory = {
        "time": fleet.header["time"],
        "cluster": fleet.cluster.name or fleet.earlier.get("cluster", ""),
        "open": follow_up.open,
        **live.to_remember(fleet),
    }
    return report, memory


def merge(slices: list[Store], folder: Path, named: bool) -> Store:
    """One run of all the slices' hosts. Of a host that several read, the latest snapshot with no error counts."""
    slices = sorted(slices, key=lambda store: store.drift_header()["time"])
    read_by: dict[str, list[Store]] = {}  # the latest first
    for store in slices:
        for host in _hosts(store):
            read_by.setdefault(host, []).insert(0, store)
    merged = Store.begin(folder, _merged_header(slices, list(read_by), out=str(folder) if named else ""))
    for host, stores in read_by.items():
        sound = (store for store in stores if len(stores) > 1 and "error" not in store.snapshot(host))
        merged.copy(snapshot_name(host), next(sound, stores[0]))
    # A cluster state has a `user` only if the scheduler answered.
    answered = (store for store in reversed(slices) if "user" in store.read("cluster"))
    merged.copy("cluster", next(answered, slices[-1]))
    for name in ("drift-baseline", "drift-declared"):
        merged.copy(name, slices[-1])
    merged.end()
    return merged


def _merged_header(slices: list[Store], hosts: list[str], out: str) -> Mapping[str, object]:
    """Without the id and the start, which the new run gets for itself."""
    headers = [store.drift_header() for store in slices]
    inventory = list(dict.fromkeys(host for header in headers for host in header["inventory"]))
    in_slices = set(hosts)
    unsliced = [host for host in inventory if host not in in_slices]
    return {
        "kind": "drift",
        "time": headers[-1]["time"] + 0.001,  # so that the next run takes this for the last, and not a slice
        "settings": headers[-1]["settings"] | {"out": out, "accept": False, "via": "ssh", "nodes": []},
        "hosts": hosts,
        "inventory": inventory,
        "limited": bool(unsliced),
        "unsliced": unsliced,
        "first_slice": headers[0]["time"],
    }

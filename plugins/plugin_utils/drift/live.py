"""The files against the daemons that are running."""

from ..core.finding import NODES
from ..schedulers.comparisons import runs_other_version
from .baseline import packed, unpacked
from .difference import Compared, Difference, Outcomes
from .fleet import Fleet
from .saved import Memory


def live(fleet: Fleet) -> Outcomes:
    """The daemons run what is on disk.

    The controller has the settings of its slurm.conf, each daemon is the version that is installed, a configless node's
    cache is the controller's files, and a mom holds the server's hooks. What a daemon does not tell is
    compared with what an earlier run saw of its files while the same daemon was running.
    """
    if fleet.cluster.name:
        yield from fleet.scheduler.compare_daemons(fleet)
    yield from _versions(fleet)


def caches(fleet: Fleet) -> Outcomes:
    """This runs before all other comparisons, because a stale cache is the cause of whatever else differs in it."""
    if fleet.cluster.name:
        yield from fleet.scheduler.compare_caches(fleet)


def _versions(fleet: Fleet) -> Outcomes:
    for host in fleet.hosts.values():
        running = fleet.scheduler.daemon_version(host)
        if not running and host is fleet.controller:
            running = fleet.cluster.release
        if running and "scheduler" in host.sections:
            installed = host.sections["scheduler"].values["version"]
            yield Compared("scheduler", [host.name])
            if runs_other_version(installed, running):
                fix = f"Restart the daemons on {NODES}."
                yield Difference("scheduler", "version", [host.name], installed, running, "the running daemon is", fix)


def to_remember(fleet: Fleet) -> Memory:
    """What each daemon has read. For a host that this run did not see, the earlier run's word stands."""
    earlier = unpacked(fleet.earlier.get("loaded", {}))
    sections_of = {host: sections for host, sections in earlier.items() if not fleet.gone(host)}
    started = dict(fleet.earlier.get("started", {}))
    for host, loaded in fleet.scheduler.loaded(fleet).items():
        sections_of[host] = loaded.sections
        started[host] = loaded.started
    return {"loaded": packed(sections_of), "started": started}

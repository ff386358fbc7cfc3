"""The files against the daemons that are running."""

from dataclasses import replace

from ...module_utils.contracts.typed import Json
from ...module_utils.slurm_files import gres
from ..core.finding import NODES, skipped
from ..schedulers.pbs.cluster import PbsCluster
from ..schedulers.slurm import running
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import combined
from ..slurm_files.versions import RELOAD_RESTARTS, version_of
from . import facts
from .baseline import State, packed, unpacked
from .difference import Compared, Difference, Outcomes, between, place
from .fleet import Fleet, Host


def live(fleet: Fleet) -> Outcomes:
    """The daemons run what is on disk.

    The controller has the settings of its slurm.conf, each daemon is the version that is installed, a configless node's
    cache is the controller's files, and a mom holds the server's hooks. What a daemon does not tell is
    compared with what an earlier run saw of its files while the same daemon was running.
    """
    if isinstance(fleet.cluster, PbsCluster):
        yield from _hooks(fleet, fleet.cluster)
    elif fleet.cluster.name:
        yield from _controller(fleet)
        yield from _daemons(fleet)
    yield from _versions(fleet)


def _controller(fleet: Fleet) -> Outcomes:
    host = fleet.controller
    if not host or not host.held:
        yield skipped("the controller's host was not read, so its files were not compared with the daemons")
        return
    written = host.sections["slurm.conf"]
    yield Compared("slurm.conf", [host.name])
    for name, (value, shown) in running.differences(written, combined(*host.held), fleet.cluster).items():
        fix, where = running.how_to_reload(fleet.cluster), place(written, name, "")
        yield Difference("slurm.conf", name, [host.name], value, shown, "the running daemon has", fix, where)


def caches(fleet: Fleet) -> Outcomes:
    """Apart from `live`, because a stale cache is the cause of whatever else differs in those files."""
    source = fleet.controller
    if not source or not source.held or not fleet.cluster.name:
        return
    # Until the controller reads its own file, the caches are right to lag.
    unloaded = running.differences(source.sections["slurm.conf"], combined(*source.held), fleet.cluster)
    pairs: dict[tuple[str, NormalizedSettings, NormalizedSettings], list[str]] = {}
    for host in (host for host in fleet.hosts.values() if host.configless and "gres.conf" in host.sections):
        served = (
            source.sections["slurm.conf"],
            facts.gres_conf(source.held, host.name),
            facts.cgroup_conf(source.held[2]),
        )
        for section, want in zip(gres.NAMES, served, strict=True):
            pairs.setdefault((section, host.sections[section], want), []).append(host.name)
    fix = f"Run scontrol reconfigure. If the cache on {NODES} stays stale, restart slurmd there."
    for (section, have, want), hosts in pairs.items():
        yield Compared(section, hosts)
        for one in between(
            section, have, want, hosts, "that configless cache is stale: the controller's file has", fix
        ):
            if section != "slurm.conf" or one.name not in unloaded:
                yield one


def _started(fleet: Fleet, host: Host) -> int:
    """When the daemon that reads this host's files did so, by Slurm's word."""
    if host.node:
        at = host.node.record.get("SlurmdStartTime", "") if "slurmd" in host.started else ""
    else:
        at = fleet.cluster.config.get("BOOT_TIME", "") if host is fleet.controller else ""
    return int(at) if at.isdigit() and "slurm.conf" in host.sections else 0


def _watched(fleet: Fleet, host: Host) -> list[str]:
    # Older versions reload the other files without a new start time.
    names = gres.NAMES if fleet.cluster.version >= RELOAD_RESTARTS else ("gres.conf",)
    return [name for name in names if name in host.sections]


def _loaded(fleet: Fleet) -> State:
    """What each daemon read, where that is known: from an earlier run, or from a file that is older than it."""
    remembered = unpacked(fleet.earlier.get("loaded", {}))
    state: State = {}
    for host in fleet.hosts.values():
        if started := _started(fleet, host):
            # The process's own time is finer, but a clock that was set since has moved it.
            at = next((own for own in host.started.values() if abs(own - started) < 2), started)
            older = [name for name in _watched(fleet, host) if host.changed[name] <= at or host.configless]
            same = fleet.earlier.get("started", {}).get(host.name) == started
            state[host.name] = {name: host.sections[name] for name in older} | (
                remembered.get(host.name, {}) if same else {}
            )
    return state


def to_remember(fleet: Fleet) -> Json:
    loaded = _loaded(fleet)
    started = {name: _started(fleet, fleet.hosts[name]) for name in loaded}
    kept = {name: own for name, own in unpacked(fleet.earlier.get("loaded", {})).items() if not fleet.gone(name)}
    return {"loaded": packed(kept | loaded), "started": fleet.earlier.get("started", {}) | started}


def _daemons(fleet: Fleet) -> Outcomes:
    pairs: dict[tuple[str, NormalizedSettings, NormalizedSettings], list[str]] = {}
    unknown: dict[str, list[str]] = {}
    for name, loaded in _loaded(fleet).items():
        host = fleet.hosts[name]
        for section, want in loaded.items():
            pairs.setdefault((section, host.sections[section], want), []).append(name)
        unknown.setdefault(", ".join(one for one in _watched(fleet, host) if one not in loaded), []).append(name)
    for (section, have, want), hosts in pairs.items():
        yield Compared(section, hosts)
        yield from between(section, have, want, hosts, "the running daemon has", running.how_to_reload(fleet.cluster))
    for files, hosts in unknown.items():
        if files:
            yield skipped(f"{files} was written after its daemon started, and no earlier run saw what that read", hosts)
    if idle := [
        host.name for host in fleet.hosts.values() if host.node and host.sections and "slurmd" not in host.started
    ]:
        yield skipped("no slurmd was seen running", idle)


def _versions(fleet: Fleet) -> Outcomes:
    for host in (host for host in fleet.hosts.values() if "scheduler" in host.sections):
        own = host.node.record.get("Version", "") if host.node and "slurmd" in host.started else ""
        started = own or (fleet.cluster.release if host is fleet.controller else "")
        installed = host.sections["scheduler"].values["version"]
        if started:
            yield Compared("scheduler", [host.name])
        if started and version_of(started) != version_of(installed):
            fix = f"Restart the daemons on {NODES}."
            yield Difference("scheduler", "version", [host.name], installed, started, "the running daemon is", fix)


def _hooks(fleet: Fleet, cluster: PbsCluster) -> Outcomes:
    moms = [host for host in fleet.hosts.values() if host.node and host.sections]
    if unread := {host.name for host in moms if cluster.denied or host.hooks is None}:
        yield skipped("only root can read hooks; add --become, with the server's host in the play", unread)
    want = NormalizedSettings({file: f"#{digest[:12]}" for file, digest in cluster.mom_hooks.items()})
    for host in (host for host in moms if host.name not in unread):
        have = NormalizedSettings(
            {file: f"#{digest[:12]}" for file, digest in (host.hooks or {}).items() if file in want.values}
        )
        fix = f"Import the hook again, or restart the mom on {NODES}."
        yield Compared("mom_priv/hooks", [host.name])
        for one in between("mom_priv/hooks", have, want, [host.name], "the server has", fix):
            yield replace(one, value="missing") if one.name not in have.values else one

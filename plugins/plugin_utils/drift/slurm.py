"""What `drift` compares on a Slurm cluster alone: accounting, and the files against the running daemons."""

from ...module_utils.base.masking import mask
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm.accounting import declaration
from ...module_utils.slurm.accounting.diff import differing_values, text
from ...module_utils.slurm.accounting.fields import Entries, label
from ...module_utils.slurm.accounting.target import Jobs, Purge, target
from ...module_utils.slurm_files import gres
from ..configure import plan
from ..core import convert
from ..core.finding import NODES, skipped
from ..schedulers.comparisons import files_loaded_at_start, newer_files
from ..schedulers.slurm import running
from ..schedulers.slurm.cluster import SlurmCluster
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import combined
from . import facts
from .baseline import unpacked
from .difference import CLUSTER, PRESENT, Compared, Difference, HostsByPair, Outcomes, between, declared_between, place
from .facts import Sections
from .fleet import Fleet, Host, Loaded, Scheduler

_RUNNING = "the running daemon has"
_STALE_CACHE = "that configless cache is stale: the controller's file has"


class Slurm(Scheduler):
    how_to_add_node = "add it, or use --via slurm"
    cluster: SlurmCluster

    def __init__(self, cluster: SlurmCluster) -> None:
        self.cluster = cluster

    def facts(self) -> Sections:
        state = self.cluster.accounting.state
        return {"accounting": _accounting_facts(state)} if state else {}

    @property
    def accounting_error(self) -> str:
        return self.cluster.accounting.error

    def cpu_class(self, host: Host) -> object:
        if not host.node:
            raise AssertionError("only a node has a class by its CPUs")
        return host.node.sockets, host.node.cores, host.node.threads

    def daemon_version(self, host: Host) -> str:
        node = self.cluster.nodes.get(host.name)
        return node.slurmd_version if node and "slurmd" in host.started else ""

    def compare_accounting(self, fleet: Fleet, declared: Json) -> Outcomes:
        cluster = self.cluster
        if cluster.accounting.error:
            return iter(())
        if not cluster.has_accounting:
            return super().compare_accounting(fleet, declared)
        purge = Purge(
            convert.text(declared.get("purge")).lower(),
            convert.switch(declared.get("purge_qos", False)),
            len(cluster.accounting.state),
            cluster.user.lower(),
        )
        partition_qos = {partition.get("QoS", "").lower() for partition in cluster.partitions.values()}
        goal = target(plan.database_of(cluster), declaration.parse(declared), purge, Jobs(set(), partition_qos))
        have = fleet.cluster_facts["accounting"]
        return declared_between("accounting", have, _accounting_facts(goal.state), [CLUSTER])

    def compare_daemons(self, fleet: Fleet) -> Outcomes:
        yield from self._compare_controller(fleet)
        yield from self._compare_loaded(fleet)
        hosts = fleet.hosts.values()
        if stopped := [host.name for host in hosts if host.node and host.sections and "slurmd" not in host.started]:
            yield skipped("no slurmd was seen running", stopped)

    def _unloaded(self, controller: Host) -> running.Differences:
        """The settings of the controller's slurm.conf that slurmctld does not have."""
        return running.differences(controller.sections["slurm.conf"], combined(*controller.parsed), self.cluster)

    def _compare_controller(self, fleet: Fleet) -> Outcomes:
        host = fleet.controller
        if not host or not host.parsed:
            yield skipped("the controller's host was not read, so its files were not compared with the daemons")
            return
        yield Compared("slurm.conf", [host.name])
        fix = running.how_to_reload(self.cluster)
        for name, (value, shown) in self._unloaded(host).items():
            where = place(host.sections["slurm.conf"], name, "")
            yield Difference("slurm.conf", name, [host.name], value, shown, _RUNNING, fix, where)

    def _compare_loaded(self, fleet: Fleet) -> Outcomes:
        pairs: HostsByPair = {}
        unknown: dict[str, list[str]] = {}  # the hosts, by the files of which nobody saw what the daemon read
        for name, loaded in self.loaded(fleet).items():
            host = fleet.hosts[name]
            for section, want in loaded.sections.items():
                pairs.setdefault((section, host.sections[section], want), []).append(name)
            if unseen := [file for file in self._files_loaded_at_start(host) if file not in loaded.sections]:
                unknown.setdefault(", ".join(unseen), []).append(name)
        for (section, have, want), hosts in pairs.items():
            yield Compared(section, hosts)
            yield from between(section, have, want, hosts, _RUNNING, running.how_to_reload(self.cluster))
        for files, hosts in unknown.items():
            yield skipped(f"{files} was written after its daemon started, and no earlier run saw what that read", hosts)

    def compare_caches(self, fleet: Fleet) -> Outcomes:
        controller = fleet.controller
        if not controller or not controller.parsed:
            return
        __, __, cgroup_file = controller.parsed
        pairs: HostsByPair = {}
        for host in fleet.hosts.values():
            if host.configless and "gres.conf" in host.sections:
                served = (
                    controller.sections["slurm.conf"],
                    fleet.resolver.gres_conf(controller.parsed, host.name),
                    facts.cgroup_conf(cgroup_file),
                )
                for section, want in zip(gres.NAMES, served, strict=True):
                    pairs.setdefault((section, host.sections[section], want), []).append(host.name)
        # Until the controller reads its own file, the caches are right to lag.
        unloaded = self._unloaded(controller) if pairs else {}
        fix = f"Run scontrol reconfigure. If the cache on {NODES} stays stale, restart slurmd there."
        for (section, have, want), hosts in pairs.items():
            yield Compared(section, hosts)
            for difference in between(section, have, want, hosts, _STALE_CACHE, fix):
                if section != "slurm.conf" or difference.name not in unloaded:
                    yield difference

    def loaded(self, fleet: Fleet) -> dict[str, Loaded]:
        """A daemon has read the files that are older than it, and what an earlier run saw it to have read."""
        remembered = unpacked(fleet.earlier.get("loaded", {}))
        loaded = {}
        for host in fleet.hosts.values():
            if started := self._started(fleet, host):
                # The process's own start time is finer than Slurm's, unless the clock has been set since.
                exactly = next((time for time in host.started.values() if abs(time - started) < 2), started)
                newer = {} if host.configless else newer_files(host.changed, exactly)
                sections = {
                    file: host.sections[file] for file in self._files_loaded_at_start(host) if file not in newer
                }
                if fleet.earlier.get("started", {}).get(host.name) == started:
                    sections |= remembered.get(host.name, {})
                loaded[host.name] = Loaded(started, sections)
        return loaded

    def _started(self, fleet: Fleet, host: Host) -> int:
        """When Slurm says that the daemon started which reads this host's files, or 0."""
        if "slurm.conf" not in host.sections:
            return 0
        if host.node:
            node = self.cluster.nodes.get(host.name)
            return node.slurmd_started if node and "slurmd" in host.started else 0
        booted = self.cluster.config.get("BOOT_TIME", "")
        return int(booted) if host is fleet.controller and booted.isdigit() else 0

    def _files_loaded_at_start(self, host: Host) -> list[str]:
        return [file for file in files_loaded_at_start(self.cluster.version) if file in host.sections]


def _accounting_facts(state: Entries) -> NormalizedSettings:
    values = {}
    for key, settings in state.items():
        values[label(key)] = PRESENT
        for name, __, value in differing_values(key[0], {}, settings):
            values[f"{label(key)}: {name}"] = mask(text(value))
    return NormalizedSettings(values)

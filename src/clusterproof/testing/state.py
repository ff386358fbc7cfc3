"""What the fixtures give a test: plain values, under the schedulers' own names."""

from dataclasses import dataclass
from typing import Any

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.accounting.fields import FIELDS, EntryKey
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.pbs import node as pbs_node
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.pbs.cluster import PbsCluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm import node as slurm_node
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm.cluster import SlurmCluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.slurm_files import normalized


@dataclass(frozen=True)
class Gpu:
    device: str
    model: str
    uuid: str
    address: str
    vbios: str
    driver: str
    local_cpus: list[int]
    mig: bool


@dataclass(frozen=True)
class Gres:
    count: int
    types: dict[str, int]  # the count of each; an untyped GRES has none


@dataclass(frozen=True)
class SlurmNode:
    name: str
    states: set[str]
    reason: str
    partitions: list[str]
    sockets: int
    cores_per_socket: int
    threads_per_core: int
    version: str
    gres: dict[str, Gres]  # as the controller has it
    gpus: list[Gpu]  # as the driver has them
    # The node's own files, with one spelling for each value.
    slurm_conf: dict[str, str]
    gres_conf: dict[str, str]
    cgroup_conf: dict[str, str]

    @classmethod
    def of(cls, node: slurm_node.SlurmNode, gpus: list[Gpu]) -> SlurmNode:
        if not (files := node.files):
            raise ClusterError(f"Slurm's files cannot be read on {node.name}; try --sudo")
        gres = {
            name: Gres(node.count(name), {one.type: one.number for one in node.gres if one.name == name and one.type})
            for name in {one.name for one in node.gres}
        }
        return cls(
            name=node.name,
            states=set(node.states),
            reason=node.reason,
            partitions=list(node.partitions),
            sockets=node.sockets,
            cores_per_socket=node.cores,
            threads_per_core=node.threads,
            version=node.slurmd_version,
            gres=gres,
            gpus=gpus,
            slurm_conf=normalized.of_slurm(files.slurm).values,
            gres_conf=normalized.of_gres(files, node.name).values,
            cgroup_conf=normalized.of_cgroup(files.cgroup).values,
        )


class Slurm:
    def __init__(self, cluster: SlurmCluster) -> None:
        self._cluster = cluster
        self.name, self.version, self.enforces_limits = cluster.name, cluster.release, cluster.enforces_limits
        self.config, self.partitions = cluster.config, cluster.partitions

    def _entry(self, *key: str) -> dict[str, Any]:
        accounting = self._cluster.accounting
        if accounting.error or not accounting.present:
            raise ClusterError(accounting.error or "this cluster has no accounting database")
        found: EntryKey = tuple(part.lower() for part in key)
        if found not in accounting.state:
            raise KeyError(f"the accounting database has no {' '.join(filter(None, key))}")
        return {name: FIELDS[key[0]][name].kind.shown(value) for name, value in accounting.state[found].items()}

    def account(self, name: str) -> dict[str, Any]:
        """What is set on it, under the names of module slurm_accounting."""
        return self._entry("account", name)

    def qos(self, name: str) -> dict[str, Any]:
        return self._entry("qos", name)

    def user(self, name: str) -> dict[str, Any]:
        return self._entry("user", name)

    def association(self, user: str, account: str, partition: str = "") -> dict[str, Any]:
        return self._entry("association", user, account, partition)

    def limits(self, user: str, account: str = "", partition: str = "", qos: str = "") -> dict[str, dict[str, int]]:
        """The limits on GPUs and their shares that bind a job, wherever they are set. The defaults are Slurm's."""
        accounting, account = self._cluster.accounting, account or self.user(user)["default_account"]
        partition = partition or next((name for name, one in self.partitions.items() if one["Default"] == "YES"), "")
        key = accounting.association(user, account.lower(), partition)
        self._entry(*key)
        own_qos = self.partitions[partition].get("QoS", "") if partition else ""
        found: dict[str, dict[str, int]] = {}
        for limit in accounting.binding(key, qos.lower() or accounting.allowed_qos(key)[0], own_qos):
            # Every group limit up the tree holds, so the tightest counts.
            own = found.setdefault(limit.option, {})
            own[limit.tres] = min(limit.value, own.get(limit.tres, limit.value))
        return found


@dataclass(frozen=True)
class PbsNode:
    name: str
    states: set[str]
    ngpus: int  # over all of the host's vnodes
    aoes: list[str]
    resources: dict[str, str]  # resources_available
    attributes: dict[str, str]
    gpus: list[Gpu]

    @classmethod
    def of(cls, node: pbs_node.PbsNode, gpus: list[Gpu]) -> PbsNode:
        own, prefix = node.attributes, "resources_available."
        resources = {key.removeprefix(prefix): value for key, value in own.items() if key.startswith(prefix)}
        return cls(node.name, node.states, node.gpus, node.aoes, resources, own, gpus)


@dataclass(frozen=True)
class Hook:
    enabled: bool
    events: set[str]
    attributes: dict[str, str]


class Pbs:
    def __init__(self, cluster: PbsCluster) -> None:
        self._cluster = cluster
        self.name, self.version, self.server = cluster.name, cluster.release, cluster.server
        self.queues, self.resources, self.nodes = cluster.queues, cluster.resources, cluster.vnodes

    @property
    def hooks(self) -> dict[str, Hook]:
        if self._cluster.denied:
            raise ClusterError(self._cluster.denied)
        return {
            name: Hook(own.get("enabled") == "true", set(filter(None, own.get("event", "").split(","))), own)
            for name, own in self._cluster.hooks.items()
        }

"""Which scheduler a cluster has. This is the one place that chooses."""

from collections.abc import Mapping
from typing import cast

from ...module_utils.contracts.cluster_state import PbsState, SlurmState
from ..core.store import Store
from .cluster import Cluster
from .pbs.cluster import PbsCluster
from .slurm.cluster import SlurmCluster


def scheduler_of_hosts(store: Store) -> type[Cluster]:
    """Before the cluster has been read: Slurm, unless the hosts have only PBS."""
    found: type[Cluster] = SlurmCluster
    for __, snapshot in store.each_snapshot(store.read("run")["hosts"]):
        if "slurm" in snapshot and snapshot["slurm"].get("bin"):
            return SlurmCluster
        if snapshot.get("pbs"):
            found = PbsCluster
    return found


def cluster_from(state: Mapping[str, object]) -> Cluster:
    """A scheduler that could not be read gives a cluster with no name and no nodes."""
    if state.get("scheduler") == PbsCluster.scheduler:
        return PbsCluster(cast(PbsState, state))
    return SlurmCluster(cast(SlurmState, state))

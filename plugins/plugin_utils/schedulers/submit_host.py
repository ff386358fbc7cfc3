"""Find a host that can talk to the scheduler, and read the cluster through it."""

from collections.abc import Callable

from ...module_utils.base.errors import ClusterError
from ...module_utils.contracts.typed import Json
from ..core.store import Store
from .node import runs

MAX_TRIED = 5


# Calls an action of module _slurm or _pbs there, and raises ClusterError if that fails.
Call = Callable[[str, Json], Json]


def candidates(store: Store) -> list[str]:
    """Hosts to try, best first: those with Slurm's commands that are not compute nodes, which may be about to drain."""
    header = store.header()
    if header["settings"]["submit_host"]:
        return [header["settings"]["submit_host"]]
    compute_nodes: list[str] = []
    others: list[str] = []
    pbs_conf_of: dict[str, dict[str, str]] = {}
    for host, snapshot in store.each_snapshot(header["hosts"]):
        if "slurm" in snapshot and snapshot["slurm"].get("bin") and not snapshot.get("via"):
            (compute_nodes if runs(snapshot, "slurmd") else others).append(host)
        elif snapshot.get("pbs"):
            pbs_conf_of[host] = snapshot["pbs"]["settings"]
        if others and len(others) + len(compute_nodes) >= MAX_TRIED:
            break
    able = others + compute_nodes or _pbs_candidates(pbs_conf_of, header["inventory"])
    # --limit bounds what is tested. The hosts that it leaves out can still submit.
    in_play = set(header["hosts"])
    return (able or [host for host in header["inventory"] if host not in in_play])[:MAX_TRIED]


def _pbs_candidates(pbs_conf_of: dict[str, dict[str, str]], inventory: list[str]) -> list[str]:
    """The server's host comes first, because hooks can be read only there."""
    servers = [host for host, pbs_conf in pbs_conf_of.items() if pbs_conf.get("PBS_START_SERVER") == "1"]
    if not servers:
        names = {pbs_conf.get("PBS_SERVER", "").partition(".")[0] for pbs_conf in pbs_conf_of.values()}
        servers = [host for host in inventory if host.partition(".")[0] in names]
    return servers + [host for host in pbs_conf_of if host not in servers]


def read_cluster(store: Store, host: str, call: Call, **options: bool) -> bool:
    """Read the cluster through this host, unless an earlier one already has. Says whether this one did."""
    earlier = store.read("cluster")
    if earlier and "error" not in earlier:
        return False
    try:
        cluster_state = {**call("cluster_state", options), "host": host}
    except ClusterError as error:
        cluster_state = earlier or {"error": str(error), "host": host}
    store.write("cluster", cluster_state)
    return "error" not in cluster_state

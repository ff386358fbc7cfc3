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
    header = store.read("run")
    if header["settings"]["submit_host"]:
        return [header["settings"]["submit_host"]]
    nodes, others, pbs = list[str](), list[str](), dict[str, dict[str, str]]()
    for host, snapshot in store.each_snapshot(header["hosts"]):
        if "slurm" in snapshot and snapshot["slurm"].get("bin") and not snapshot.get("via"):
            (nodes if runs(snapshot, "slurmd") else others).append(host)
        elif snapshot.get("pbs"):
            pbs[host] = snapshot["pbs"]["settings"]
        if others and len(others + nodes) >= MAX_TRIED:
            break
    able = others + nodes
    if not able and pbs:
        # For PBS it is the server's host, where alone hooks can be read.
        servers = {settings.get("PBS_SERVER", "").partition(".")[0] for settings in pbs.values()}
        own = [host for host, settings in pbs.items() if settings.get("PBS_START_SERVER") == "1"]
        able = own or [host for host in header["inventory"] if host.partition(".")[0] in servers]
        able += [host for host in pbs if host not in able]
    # --limit bounds what is tested. The hosts that it leaves out can still submit.
    in_play = set(header["hosts"])
    return (able or [host for host in header["inventory"] if host not in in_play])[:MAX_TRIED]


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

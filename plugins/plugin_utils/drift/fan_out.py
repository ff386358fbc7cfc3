"""Read the nodes through Slurm instead of ssh."""

import re

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ...module_utils.node import framing
from ..core.store import Store, snapshot_name
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.submit_host import Call

_SILENT = {"NOT_RESPONDING", "POWERED_DOWN", "POWERING_UP", "FUTURE"}
# slurmd takes a command that has no job for the start of a new one.
_AT_JOB_START = re.compile(r"Prolog(\[\d+\])?|JobContainerType|NamespaceType")
_NONE = re.compile(r"|.*/none")


def collect(store: Store, call: Call, watch: Json, declared: Json) -> None:
    """A node's snapshot is saved under the name of its host in the play, whose own task then has nothing to fetch."""
    header, cluster = store.read("run"), SlurmCluster(store.read("cluster"))
    settings = header["settings"]
    in_play = {node: host for host in header["hosts"] if (node := cluster.node_on(host, {}))}
    if unknown := set(settings["nodes"]) - cluster.nodes.keys():
        raise UsageError(f"drift_nodes names {fold(unknown)}, which cluster {cluster.name} does not have.")
    at_start = [
        key for key, value in cluster.config.items() if _AT_JOB_START.fullmatch(key) and not _NONE.fullmatch(value)
    ]
    if at_start and not settings["run_prolog"]:
        raise UsageError(
            f"Nothing was run on the nodes. Slurm would run {at_start[0]}={cluster.config[at_start[0]]} on each, for a "
            "job that does not exist and with no epilog after it, and drain those on which it fails. "
            "If that is harmless here, set drift_run_prolog=true."
        )
    nodes = settings["nodes"] or list(in_play if header["limited"] and in_play else cluster.nodes)
    store.write("drift-nodes", {"nodes": [node for node in nodes if node not in in_play]})
    missing = {node: " ".join(sorted(cluster.nodes[node].states)) for node in nodes}
    asked = [node for node in nodes if not cluster.nodes[node].states & _SILENT]
    request = {"nodes": fold(asked), "count": len(asked), "watch": watch, "seconds": settings["timeout"]}
    try:
        answer = call("fan_out", request) if asked else {"out": "", "error": ""}
    except ClusterError as error:
        raise UsageError(f"Cannot read the nodes through Slurm: {error}.") from error
    for task in framing.decode(answer["out"]):
        if missing.pop(node := str(task["node"]), None) is not None:
            snapshot = {**task["snapshot"], "node": node, "via": "slurm", **declared}
            store.write(snapshot_name(in_play.get(node, node)), snapshot)
    for node, state in missing.items():
        detail = f"Slurm has it as {state}" + (
            "" if cluster.nodes[node].states & _SILENT else f"; {answer['error'][-200:]}"
        )
        failure = {
            "error": "the node did not answer through Slurm",
            "detail": detail,
            "fix": "See whether slurmd runs.",
        }
        store.write(snapshot_name(in_play.get(node, node)), {**failure, "node": node, "via": "slurm"})

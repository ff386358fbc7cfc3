"""Read the nodes through Slurm instead of ssh."""

import re
from typing import cast

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.cluster_state import SlurmState
from ...module_utils.contracts.snapshot import Output, Watch
from ...module_utils.node import framing
from ..core.convert import saved_settings
from ..core.saved import Snapshot
from ..core.store import Store, snapshot_name
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.node import SlurmNode
from ..schedulers.submit_host import Call
from .settings import Settings

_SILENT = {"NOT_RESPONDING", "POWERED_DOWN", "POWERING_UP", "FUTURE"}
# slurmd takes a command that has no job for the start of a new one.
_AT_JOB_START = re.compile(r"Prolog(\[\d+\])?|JobContainerType|NamespaceType")
_NONE = re.compile(r"|.*/none")


def collect(store: Store, call: Call, watch: Watch, declared: Snapshot) -> None:
    """A node's snapshot is saved under the name of its host in the play, whose own task then has nothing to fetch."""
    header = store.header()
    settings = saved_settings(Settings, header["settings"])
    cluster = SlurmCluster(cast(SlurmState, store.read("cluster")))
    if unknown := set(settings.nodes) - cluster.nodes.keys():
        raise UsageError(f"drift_nodes names {fold(unknown)}, which cluster {cluster.name} does not have.")
    if not settings.run_prolog:
        _refuse_prolog(cluster)
    host_of = {node: host for host in header["hosts"] if (node := cluster.node_on(host, {}))}
    nodes = settings.nodes or list(host_of if header["limited"] and host_of else cluster.nodes)
    store.write("drift-nodes", {"nodes": [node for node in nodes if node not in host_of]})

    def save(node: str, snapshot: Snapshot) -> None:
        store.write(snapshot_name(host_of.get(node, node)), {**snapshot, "node": node, "via": "slurm"})

    reachable = [node for node in nodes if not cluster.nodes[node].states & _SILENT]
    answer = _ask(call, reachable, watch, settings.timeout)
    unanswered = set(nodes)
    for task in framing.decode(answer["out"]):
        if (node := str(task["node"])) in unanswered:
            unanswered.remove(node)
            save(node, task["snapshot"] | declared)
    for node in unanswered:
        save(node, _no_answer(cluster.nodes[node], answer))


def _refuse_prolog(cluster: SlurmCluster) -> None:
    at_start = [
        f"{key}={value}"
        for key, value in cluster.config.items()
        if _AT_JOB_START.fullmatch(key) and not _NONE.fullmatch(value)
    ]
    if at_start:
        raise UsageError(
            f"Nothing was run on the nodes. Slurm would run {at_start[0]} on each, for a "
            "job that does not exist and with no epilog after it, and drain those on which it fails. "
            "If that is harmless here, set drift_run_prolog=true."
        )


def _ask(call: Call, nodes: list[str], watch: Watch, seconds: int) -> Output:
    if not nodes:
        return {"out": "", "error": ""}
    request = {"nodes": fold(nodes), "count": len(nodes), "watch": watch, "seconds": seconds}
    try:
        return cast(Output, call("fan_out", request))
    except ClusterError as error:
        raise UsageError(f"Cannot read the nodes through Slurm: {error}.") from error


def _no_answer(node: SlurmNode, answer: Output) -> Snapshot:
    detail = f"Slurm has it as {' '.join(sorted(node.states))}"
    if not node.states & _SILENT:
        detail += f"; {answer['error'][-200:]}"
    return {"error": "the node did not answer through Slurm", "detail": detail, "fix": "See whether slurmd runs."}

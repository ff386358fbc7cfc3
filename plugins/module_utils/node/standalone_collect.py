"""A host's snapshot and the cluster's state from one shell command, for callers that have no Ansible."""

import sys
from typing import List

from ..base.errors import ClusterError
from ..base.masking import masked
from ..contracts.cluster_state import ClusterState
from ..contracts.snapshot import HostSnapshot
from ..contracts.typed import TypedDict
from ..pbs import client as pbs_client
from ..pbs import cluster_state as pbs_state
from ..slurm import client as slurm_client
from ..slurm import cluster_state as slurm_state
from ..slurm_files import conf
from . import collector, framing

MODULE = "node.standalone_collect"


class Options(TypedDict):
    known: List[str]  # the clusters whose state the caller already has
    slurm_bin: str


class Answer(TypedDict, total=False):
    snapshot: HostSnapshot
    cluster: str  # the same for all hosts that would give the same state
    computes: bool  # whether the host runs slurmd or a mom
    cluster_state: ClusterState
    error: str


def main(options: Options) -> None:
    snapshot = collector.collect(options["slurm_bin"], ask_controller=True)
    slurm, pbs = snapshot["slurm"], snapshot["pbs"].get("settings", {})
    only_pbs = bool(pbs) and not slurm["bin"]
    if only_pbs:
        # Only the server's own host can read hooks.
        cluster = f"PBS {pbs.get('PBS_SERVER')} {pbs.get('PBS_START_SERVER')}"
    else:
        slurm_conf = conf.load(slurm["paths"]["slurm.conf"], conf.reader(slurm["files"]))
        cluster = f"Slurm {slurm_conf.value('clustername') or snapshot['hostname']}"
    computes = pbs.get("PBS_START_MOM") == "1" or any(daemon["name"] == "slurmd" for daemon in slurm["daemons"])
    answer: Answer = {"snapshot": snapshot, "cluster": cluster, "computes": computes}
    if cluster not in options["known"]:
        answer["cluster_state"] = masked(_cluster_state(only_pbs, options["slurm_bin"]))
    sys.stdout.write(framing.encode("0", answer))


def _cluster_state(only_pbs: bool, slurm_bin: str) -> ClusterState:
    try:
        if only_pbs:
            return pbs_state.collect(pbs_client.Client())
        return slurm_state.collect(slurm_client.Client(slurm_bin))
    except ClusterError as error:
        return {"error": str(error)}

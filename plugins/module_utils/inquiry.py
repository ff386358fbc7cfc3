"""A host's snapshot and the scheduler's view from one shell command, for callers that have no Ansible."""

import sys
from typing import List

from .command import ClusterError, Json
from .masking import masked
from .node import bundle, probe, snapshot
from .pbs import client as pbs_client
from .pbs import view as pbs_view
from .slurm import client as slurm_client
from .slurm import conf
from .slurm import view as slurm_view


def script(known: List[str], slurm_bin: str) -> str:
    """`known` are the clusters whose view the caller already has."""
    return bundle.script({"known": known, "slurm_bin": slurm_bin}, sys.modules[__name__])


def main(options: Json) -> None:
    found = snapshot.collect(options["slurm_bin"], ask_controller=True)
    slurm, pbs = found["slurm"], found["pbs"].get("settings", {})
    if slurm["bin"] or not pbs:
        slurm_conf = conf.load(slurm["paths"]["slurm.conf"], conf.reader(slurm["files"]))
        cluster = f"Slurm {slurm_conf.value('clustername') or found['hostname']}"
    else:
        # Only the server's own host can read hooks.
        cluster = f"PBS {pbs.get('PBS_SERVER')} {pbs.get('PBS_START_SERVER')}"
    computes = pbs.get("PBS_START_MOM") == "1" or any(daemon["name"] == "slurmd" for daemon in slurm["daemons"])
    answer = {"snapshot": found, "cluster": cluster, "computes": computes}
    if cluster not in options["known"]:
        try:
            if cluster.startswith("PBS"):
                answer["view"] = pbs_view.collect(pbs_client.Client())
            else:
                answer["view"] = slurm_view.collect(slurm_client.Client(options["slurm_bin"]))
        except ClusterError as error:
            answer["view"] = {"error": str(error)}
        answer["view"] = masked(answer["view"])
    sys.stdout.write(probe.encode("0", answer))

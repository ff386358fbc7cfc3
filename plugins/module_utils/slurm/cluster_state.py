"""What the running controller and the accounting database say about the whole cluster."""

import grp
import os
import re

from ..base.errors import ClusterError
from ..contracts.cluster_state import AccountingState, SlurmState
from ..jobs import session
from ..node import surroundings
from . import records
from .accounting import database
from .client import Client


def collect(client: Client, queue: bool = False, accounting: bool = True, for_jobs: bool = False) -> SlurmState:
    if " is UP" not in client.run("scontrol", "ping", timeout=15).out:
        raise ClusterError("the Slurm controller does not answer `scontrol ping`")
    config = client.run("scontrol", "show", "config").checked()
    settings = records.settings(config)
    user = client.user
    state: SlurmState = {
        "user": user.pw_name,
        "groups": sorted(_group(gid) for gid in os.getgrouplist(user.pw_name, user.pw_gid)),
        "config": config,
        "nodes": records.to_collect(client.run("scontrol", "--all", "--details", "show", "node").checked()),
        "partitions": client.partitions(),
        "reservations": re.sub(
            r" Comment=.*", "", client.run("scontrol", "--oneliner", "show", "reservation").checked()
        ),
        "jobs_waiting": queue and bool(client.run("squeue", "--all", "-h", "--states=PENDING", "-o", "%i").out),
        "leftovers": session.leftovers(settings["ClusterName"]),
    }
    if accounting and "slurmdbd" in settings.get("AccountingStorageType", ""):
        state["accounting"] = _accounting(client, settings["ClusterName"])
    if for_jobs:
        entries = state.get("accounting", {}).get("entries", ())
        users = [key[1] for key, __ in entries if key[0] == "user"]
        state["surroundings"] = surroundings.of_submit_host(user, users)
    return state


def _group(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)


def _accounting(client: Client, cluster: str) -> AccountingState:
    try:
        return {"entries": list(database.read(client, cluster).state.items())}
    except ClusterError as error:
        return {"error": str(error)}

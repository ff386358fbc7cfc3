"""Whether and how jobs can reach a node in this run."""

from dataclasses import dataclass, replace
from typing import Literal

from ...module_utils.slurm.records import OUT_OF_SERVICE, POWERED_OFF
from ..settings import Settings
from .accounting import TAG
from .cluster import Cluster
from .lanes import Lane
from .node import Node

Way = Literal["free", "busy", "borrowed", "closed", "barred"]


@dataclass(frozen=True)
class Access:
    """`closed` is about the node's state, and `barred` about this user's way to it."""

    way: Way
    lane: Lane | None = None
    why: str = ""
    fix: str = ""


def handed_over(node: Node, settings: Settings) -> bool:
    """Named by the admin, drained, and with nothing else wrong."""
    problems = node.states & {*OUT_OF_SERVICE, *POWERED_OFF}
    return node.name in settings.drained and problems == {"DRAIN"} and "IDLE" in node.states


def access(cluster: Cluster, settings: Settings, node: Node, lane: Lane | None, tag: str) -> Access:
    # Slurm may still show it as idle, and a job sent there could never end.
    if node.refused:
        return Access("closed", why="the controller refuses the node's credentials")
    borrowed = handed_over(node, settings)
    closed = None if borrowed else _closed(cluster, settings, node)
    if closed:
        return closed
    if lane is None:
        where = f"partition {settings.partition}" if settings.partition else "any partition of the node"
        fix = "Set validate_user, validate_account, validate_qos or validate_partition to one that can."
        return Access("barred", why=f"{cluster.user} cannot run jobs in {where}", fix=fix)
    if borrowed:
        return Access("borrowed", replace(lane, reservation=f"{tag}-drained"))
    # A node that another run has reserved will be back soon.
    ours = [name for name in cluster.reserved.get(node.name, ()) if name != settings.reservation]
    free = "IDLE" in node.states and not ours
    reserve = settings.level == "changes" and settings.reserve and (cluster.jobs_waiting or bool(lane.outranks))
    reservation = settings.reservation or (tag if free and reserve else "")
    if lane.outranks and not (free and reservation and (reservation == tag or _private(cluster, reservation))):
        fix = (
            "Name a partition and QOS that outrank nothing, or a reservation of idle nodes for this user alone; "
            "level changes makes one."
        )
        return Access("barred", why=f"no job was submitted, because {lane.outranks}", fix=fix)
    return Access("free" if free else "busy", replace(lane, reservation=reservation))


def _private(cluster: Cluster, name: str) -> bool:
    """Whether nobody else's job can start in the reservation, and so be preempted there."""
    found = cluster.reservations[name]
    return found.get("Users") == cluster.user and "FLEX" not in found.get("Flags", "")


def _closed(cluster: Cluster, settings: Settings, node: Node) -> Access | None:
    state = next((state for state in OUT_OF_SERVICE if state in node.states), "")
    reason = f" ({node.record['Reason']})" if node.record["Reason"] else ""
    if state == "DRAIN":
        why = f"the node is {'drained' if 'IDLE' in node.states else 'draining'}{reason}"
        return Access(
            "closed", why=why, fix="Once it is idle, name it in validate_drained at level changes to test it."
        )
    if node.states & set(POWERED_OFF) and not settings.wake:
        return Access("closed", why="the node is powered down", fix="Set validate_wake=true to let jobs wake it.")
    if state:
        why = f"the node is {state}{reason}"
        return Access("closed", why=why, fix="See slurmd's log on the node, and slurmctld's.")
    reservations = cluster.reserved.get(node.name, [])
    if settings.reservation and settings.reservation not in reservations:
        return Access(
            "closed",
            why=f"the node is not in active reservation {settings.reservation}",
            fix="Set validate_nodes to the reservation's nodes.",
        )
    others = [name for name in reservations if not name.startswith(TAG)]
    if others and not settings.reservation and node.states & {"RESERVED", "MAINTENANCE"}:
        return Access(
            "closed",
            why=f"the node is in reservation {others[0]}",
            fix="If you may use it, name it in validate_reservation.",
        )
    return None

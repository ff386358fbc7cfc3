"""Whether and how jobs can reach a Slurm node in this run."""

from ....module_utils.contracts.job import TAG, SubmitTarget
from ....module_utils.slurm.records import OUT_OF_SERVICE, POWERED_OFF
from ..access import Access, SubmitSettings
from .controller import Controller
from .node import SlurmNode

SHORTEST_RUN = 90  # seconds in which jobs with the least time limit, a minute, can still start


def loan_name(settings: SubmitSettings) -> str:
    """Of the reservation inside which lent nodes are resumed."""
    return f"{settings.tag}-drained"


def is_lent(node: SlurmNode, settings: SubmitSettings) -> bool:
    """Named by the admin, drained, and with nothing else wrong."""
    problems = node.states & {*OUT_OF_SERVICE, *POWERED_OFF}
    return node.name in settings.lent and problems == {"DRAIN"} and node.idle


def to_node(cluster: Controller, settings: SubmitSettings, node: SlurmNode, target: SubmitTarget | None) -> Access:
    # Slurm may still show it as idle, and a job sent there could never end.
    if node.refused:
        return Access("unavailable", why="the controller refuses the node's credentials")
    if cluster.other_slurm_uid(node) is not None:
        return Access("unavailable", why="slurmd refuses the controller's requests")
    lent = is_lent(node, settings)
    unavailable = None if lent else _unavailable(cluster, settings, node)
    if unavailable:
        return unavailable
    if target is None:
        where = f"partition {settings.partition}" if settings.partition else "any partition of the node"
        fix = "Set validate_user, validate_account, validate_qos or validate_partition to one that can."
        return Access("no_permission", why=f"{cluster.user} cannot run jobs in {where}", fix=fix)
    if lent:
        return Access("lent", target._replace(reservation=loan_name(settings)))
    # A node that another run has reserved will be back soon.
    reserved_by_others = [name for name in cluster.reserved.get(node.name, ()) if name != settings.reservation]
    free = node.idle and not reserved_by_others
    reserve = settings.may_reserve and (cluster.jobs_waiting or bool(target.outranks))
    reservation = settings.reservation or (settings.tag if free and reserve else "")
    if target.outranks and not (
        free and reservation and (reservation == settings.tag or _private(cluster, reservation))
    ):
        fix = (
            "Name a partition and QOS that outrank nothing, or a reservation of idle nodes for this user alone; "
            "level changes makes one."
        )
        return Access("no_permission", why=f"no job was submitted, because {target.outranks}", fix=fix)
    return Access("free" if free else "busy", target._replace(reservation=reservation))


def _private(cluster: Controller, name: str) -> bool:
    """Whether nobody else's job can start in the reservation, and so be preempted there."""
    found = cluster.reservations[name]
    return found.get("Users") == cluster.user and "FLEX" not in found.get("Flags", "")


def _unavailable(cluster: Controller, settings: SubmitSettings, node: SlurmNode) -> Access | None:
    state = next((state for state in OUT_OF_SERVICE if state in node.states), "")
    reason = f" ({node.reason})" if node.reason else ""
    if state == "DRAIN":
        why = f"the node is {'drained' if node.idle else 'draining'}{reason}"
        return Access(
            "unavailable", why=why, fix="Once it is idle, name it in validate_drained at level changes to test it."
        )
    if node.states & set(POWERED_OFF) and not settings.may_wake:
        return Access("unavailable", why="the node is powered down", fix="Set validate_wake=true to let jobs wake it.")
    if state:
        why = f"the node is {state}{reason}"
        return Access("unavailable", why=why, fix="See slurmd's log on the node, and slurmctld's.")
    reservations = cluster.reserved.get(node.name, [])
    if settings.reservation and settings.reservation not in reservations:
        return Access(
            "unavailable",
            why=f"the node is not in active reservation {settings.reservation}",
            fix="Set validate_nodes to the reservation's nodes.",
        )
    others = [name for name in reservations if not name.startswith(TAG)]
    if others and not settings.reservation and node.states & {"RESERVED", "MAINTENANCE"}:
        return Access(
            "unavailable",
            why=f"the node is in reservation {others[0]}",
            fix="If you may use it, name it in validate_reservation.",
        )
    coming = cluster.next_reservation.get(node.name)
    if coming and coming.seconds < SHORTEST_RUN:
        return Access(
            "unavailable",
            why=f"reservation {coming.name} begins too soon for any job to end before it",
            fix="Run again after it, or inside it with validate_reservation.",
        )
    return None

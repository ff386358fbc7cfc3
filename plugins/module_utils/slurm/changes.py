"""The changes that a run makes to Slurm, and how each temporary one is undone."""

import re
from typing import Dict, Iterable, List, Set, Union

from ..base.digests import masked_reason
from ..base.errors import ClusterError
from ..base.hostlist import expand, fold
from ..base.waiting import until
from ..contracts.changes import Jobs, Loan, Reservation
from ..jobs.session import ReversibleChange, cancel
from . import records, temporary_accounts
from .client import Client


def _reservations(client: Client) -> Dict[str, records.Record]:
    return records.one_per_line(
        client.run("scontrol", "--oneliner", "show", "reservation").checked(), "ReservationName"
    )


def update(client: Client, names: List[str], *settings: str) -> None:
    if names:
        client.run("scontrol", "update", f"NodeName={fold(names)}", *settings).checked()


def label(client: Client, reasons: Dict[str, str]) -> None:
    for reason in sorted(set(reasons.values())):
        # scontrol takes one pair of quotes off.
        update(client, [name for name in reasons if reasons[name] == reason], "State=DRAIN", f'Reason="{reason}"')


def drain(client: Client, reasons: Dict[str, str]) -> List[str]:
    """Drain each node with its reason, unless it already has one: that is somebody else's to clear."""
    nodes = client.nodes(fold(reasons)) if reasons else {}
    free = [name for name, node in nodes.items() if not {"DRAIN", "DOWN"} & set(records.states(node))]
    label(client, {name: reasons[name] for name in free})
    return free


def still_drained(client: Client, reasons: Dict[str, str]) -> List[str]:
    """The nodes that are drained for the very reason that they had when they were lent."""
    nodes = client.nodes(fold(reasons)) if reasons else {}
    return [name for name, node in nodes.items() if "DRAIN" in records.states(node) and _same(node, reasons[name])]


def _same(node: records.Record, reason: str) -> bool:
    """The controller has seen the reason only masked."""
    return reason in (node["Reason"], masked_reason(node["Reason"]))


def drain_or_release(
    client: Client, lent: Dict[str, str], release: List[str], blame: Dict[str, str]
) -> Dict[str, List[str]]:
    """The lasting changes that the admin asked for: resume the nodes that passed, and drain those that failed.

    `lent` has the reason of each drained node that the admin lent to the run.
    """
    ours = still_drained(client, lent)
    released = [name for name in ours if name in release]
    update(client, released, "State=RESUME")
    relabelled = [name for name in ours if name in blame]
    label(client, {name: blame[name] for name in relabelled})
    return {"released": released, "drained": drain(client, blame) + relabelled}


def _create_reservation(client: Client, name: str, nodes: Iterable[str], options: List[str]) -> None:
    # Users=, never Accounts=: a reservation vanishes with its last account.
    common = [f"ReservationName={name}", "StartTime=now", f"Users={client.user.pw_name}"]
    client.run("scontrol", "create", "reservation", *common, f"Nodes={fold(nodes)}", *options).checked()


def _reserve(client: Client, step: Reservation) -> None:
    _create_reservation(client, step["name"], step["nodes"], step["options"])


def _unreserve(client: Client, step: Union[Reservation, Loan]) -> None:
    if step["name"] in _reservations(client):
        client.run("scontrol", "delete", f"ReservationName={step['name']}").checked()


def _borrow(client: Client, step: Loan) -> None:
    """Resume drained nodes behind a reservation that never expires, so that they stay closed if this run dies."""
    names = set(step["reasons"])
    for name, other in _reservations(client).items():
        if "MAINT" in other.get("Flags", "") and names & set(expand(other["Nodes"])):
            raise ClusterError(f"the jobs of maintenance reservation {name} would start on a resumed node")
    changed = names - set(still_drained(client, step["reasons"]))
    if changed:
        raise ClusterError(f"the state of {fold(changed)} has changed since the run began")
    _create_reservation(client, step["name"], names, ["Duration=UNLIMITED", "Flags=MAINT,IGNORE_JOBS"])
    update(client, sorted(names), "State=RESUME")
    # Slurm uses a resumed node only once it has answered a ping.
    until(lambda: not any("NOT_RESPONDING" in records.states(node) for node in client.nodes(fold(names)).values()), 30)


def _give_back(client: Client, step: Loan) -> None:
    # No reservation means that the nodes were never resumed, or that an admin has since taken them over.
    if step["name"] in _reservations(client):

        def undrained() -> List[str]:
            """Also those that went down: they would come back open to all."""
            return [
                name
                for name, node in client.nodes(fold(step["reasons"])).items()
                if "DRAIN" not in records.states(node)
            ]

        label(client, {name: step["reasons"][name] for name in undrained()})
        if undrained():
            raise ClusterError(f"{fold(undrained())} could not be drained again, so the reservation stays")
        _unreserve(client, step)


def traces(client: Client) -> List[str]:
    """The runs that have a reservation or a QOS in Slurm."""
    names = [*_reservations(client), *client.run("sacctmgr", "-nP", "show", "qos", "format=Name").out.split()]
    return sorted(set(re.findall(r"(?m)^clusterproof-[0-9a-f]{8}\b", "\n".join(names))))


def unfinished(client: Client, tag: str) -> Set[str]:
    return set(client.run("squeue", "--all", "-h", f"--name={tag}", "-o", "%i").checked().split())


def _cancel(client: Client, step: Jobs) -> None:
    def awaited() -> Set[str]:
        return unfinished(client, step["name"]) - _ending_on(client, step["name"], step.get("stuck_nodes", []))

    cancel(awaited, lambda jobs: client.run("scancel", "--quiet", *jobs))


def _ending_on(client: Client, name: str, nodes: List[str]) -> Set[str]:
    if not nodes:
        return set()
    selection = [f"--name={name}", f"--nodelist={fold(nodes)}", "--states=COMPLETING"]
    return set(client.run("squeue", "--all", "-h", *selection, "-o", "%i").checked().split())


KINDS = {
    "jobs": ReversibleChange(lambda client, step: None, _cancel),
    "reservation": ReversibleChange(_reserve, _unreserve),
    "borrow": ReversibleChange(_borrow, _give_back),
    "accounting": ReversibleChange(temporary_accounts.create, temporary_accounts.remove),
}

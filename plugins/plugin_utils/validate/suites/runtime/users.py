"""Whether the nodes agree with the submit host on who the users are, and on the time."""

from collections.abc import Iterator

from .....module_utils.contracts.runtime import Identities
from .....module_utils.node.measurements import environment
from ....core.finding import NODES, Finding, failed, passed, untested
from ...check import BOTH, check
from ...run import Run
from .readings import Reading, from_jobs, severity

WARN_SECONDS = 2
FAIL_SECONDS = 60
_NAME_SERVICE = f"Check sssd or the other name service on {NODES}, or bring its /etc/passwd and /etc/group up to date."

Ids = dict[tuple[str, str], int]  # by what the number is, such as "uid", and whose


def _ids(identities: Identities) -> Ids:
    """Of those that the host knows."""
    found = {("uid", user["name"]): user["uid"] for user in identities["users"]}
    found |= {("primary gid", user["name"]): user["gid"] for user in identities["users"]}
    found |= {("gid", group["name"]): group["gid"] for group in identities["groups"]}
    return {key: number for key, number in found.items() if number is not None}


@check("runtime.users", fault="node", on=BOTH, jobs=True)
@from_jobs(environment.identities)
def users(run: Run, by_node: dict[str, Reading[Identities]]) -> Iterator[Finding]:
    """A job finds the same users and groups, with the same ids, as the submit host has.

    It looks up its own user, up to twelve more from the accounting database, and their groups. The admin who runs this
    is often a local user, and known where nobody else is. A group that no node knows is the submit host's own.
    """
    if not run.cluster.surroundings:
        yield untested("the submit host's users were not read", by_node, fix="Run again.")
        return
    wanted = _ids(run.cluster.surroundings["identities"])
    found = {node: _ids(reading.value) for node, reading in by_node.items()}
    known_to_a_node = {key for ids in found.values() for key in ids}
    for node, ids in found.items():
        reading = by_node[node]
        yield passed("jobs find the submit host's users and groups", [node])
        if others := [key for key in wanted if ids.get(key, wanted[key]) != wanted[key]]:
            (kind, name), host = others[0], run.cluster.submit_host
            yield failed(
                f"{name} has {kind} {ids[kind, name]} here and {wanted[kind, name]} on {host}",
                [node],
                evidence=[
                    f"{name} has {kind} {ids[kind, name]} on {node}, not {wanted[kind, name]}" for kind, name in others
                ],
                fix=f"Give each user and group one id on all hosts. {_NAME_SERVICE}",
            )
        missing = [key for key in wanted if key not in ids]
        names = [name for kind, name in missing if kind == "uid"]
        if run.cluster.nodes_know_only_the_job_user:
            names = [name for name in names if name == run.cluster.user]
        groups = [name for kind, name in missing if kind == "gid" and (kind, name) in known_to_a_node]
        if names:
            yield failed(
                f"users are not known on the node: {', '.join(names)}",
                [node],
                evidence=reading.evidence(f"it cannot look up {', '.join(names)}"),
                fix=_NAME_SERVICE,
                reproduce=reading.job.reproduce(node, f"id {names[0]}"),
                status=severity(any(("uid", name) in known_to_a_node for name in names)),
            )
        elif groups:
            yield failed(
                f"groups that other nodes know are not known on the node: {', '.join(groups)}",
                [node],
                evidence=reading.evidence(f"it cannot look up {', '.join(groups)}"),
                fix=_NAME_SERVICE,
                reproduce=reading.job.reproduce(node, f"getent group {groups[0]}"),
            )


@check("runtime.clock", fault="cluster", on=BOTH, jobs=True)
@from_jobs(environment.clock)
def clock(run: Run, by_node: dict[str, Reading[float]]) -> Iterator[Finding]:
    """The node's clock agrees with the submit host's.

    The submit host notes its time before and after the step, so only a difference that is longer than the step shows,
    and a slow step raises no alarm. Two seconds can upset `make`, and are a warning. A minute fails.
    """
    for node, reading in by_node.items():
        before, after = reading.step["between"]
        ahead, behind = reading.value - after, before - reading.value
        seconds, way = (ahead, "ahead of") if ahead > behind else (behind, "behind")
        if seconds < WARN_SECONDS:
            yield passed("the node's clock agrees with the submit host's", [node])
            continue
        yield failed(
            f"the node's clock is {way} that of {run.cluster.submit_host}",
            [node],
            evidence=reading.evidence(f"by at least {seconds:.0f} s"),
            fix=f"Check chrony or the other time service on {NODES} and on {run.cluster.submit_host}.",
            reproduce=f"date; {reading.job.reproduce(node, 'date')}",
            status="fail" if seconds >= FAIL_SECONDS else "warn",
        )

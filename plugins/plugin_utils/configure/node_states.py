"""The state of each node before a rollout: to see whether the daemons took the change, and to give it back."""

from typing import TypedDict

from ...module_utils.base.hostlist import fold
from ...module_utils.slurm import drains
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.node import SlurmNode
from ..schedulers.slurm.running import totals

_OUT = {"INVALID_REG", "DRAIN", "DOWN", "NOT_RESPONDING", "UNKNOWN"}
_NO_SLURMD = {"DOWN", "NOT_RESPONDING", "UNKNOWN", "POWERED_DOWN"}


class NodeState(TypedDict):
    out: list[str]  # the states that kept it out of service
    reason: str
    started: str  # when its slurmd started; empty if none was running
    gres: dict[str, int]


NodeStates = dict[str, NodeState]


def of(cluster: SlurmCluster) -> NodeStates:
    return {
        name: {
            "out": sorted(node.states & _OUT),
            "reason": node.reason,
            "started": "" if node.states & _NO_SLURMD else _started(node),
            "gres": totals(node.gres),
        }
        for name, node in cluster.nodes.items()
    }


def _started(node: SlurmNode) -> str:
    return str(node.slurmd_started or "")


def _out_by_slurm(cluster: SlurmCluster, node: SlurmNode) -> bool:
    """Whether Slurm took the node out for something that new files can cause. Only Slurm can give no reason."""
    caused = cluster.slurms_cause(node) in (drains.GRES, drains.HARDWARE, drains.SILENCE)
    return node.drained and (caused or not node.reason)


def with_admins_changes(before: NodeStates, now: SlurmCluster) -> NodeStates:
    """An admin may drain or resume a node meanwhile, and that is then the state to give back."""
    updated = dict(before)
    for name in before.keys() & now.nodes.keys():
        node = now.nodes[name]
        if node.reason != before[name]["reason"] and not _out_by_slurm(now, node):
            updated[name] = {
                **before[name],
                "out": sorted(node.states & {"DRAIN", "DOWN"}),
                "reason": node.reason,
            }
    return updated


def to_give_back(before: NodeStates, now: SlurmCluster) -> list[str]:
    """The nodes that Slurm took out during the rollout, and that are valid again.

    A node that an admin had drained is among them if Slurm has written over the admin's reason.
    """
    return [
        name
        for name, node in now.nodes.items()
        if name in before
        and set(before[name]["out"]) <= {"DRAIN"}
        and node.states & _OUT <= {"DRAIN", "DOWN"}
        and _out_by_slurm(now, node)
        and (node.reason != before[name]["reason"] or not before[name]["out"])
    ]


def started_anew(before: NodeStates, now: SlurmCluster) -> set[str]:
    known = (name for name in before if name in now.nodes and before[name]["started"])
    return {name for name in known if _started(now.nodes[name]) != before[name]["started"]}


def went_invalid(before: NodeStates, now: SlurmCluster) -> bool:
    return any("INVALID_REG" in now.nodes[name].states - set(before[name]["out"]) for name in before.keys() & now.nodes)


def still_out_by_slurm(now: SlurmCluster) -> list[str]:
    return [
        name
        for name, node in now.nodes.items()
        if "INVALID_REG" not in node.states and "DRAIN" in node.states and _out_by_slurm(now, node)
    ]


def outstanding(
    before: NodeStates, now: SlurmCluster, ours: set[str], expected: dict[str, dict[str, int]], must_start: bool
) -> list[str]:
    """What the daemons have not done yet. Any node that went invalid counts, in the play or not."""
    restarted = started_anew(before, now)
    problems: dict[str, list[str]] = {}
    for name in before.keys() & now.nodes.keys():
        node = now.nodes[name]
        worse = node.states & _OUT - set(before[name]["out"])
        if "INVALID_REG" in worse or (name in ours and worse):
            problem = f"became {'+'.join(sorted(worse))} ({node.reason or 'no reason given'})"
        elif name not in ours or not before[name]["started"] or "DOWN" in before[name]["out"]:
            continue
        elif must_start and name not in restarted:
            problem = "has a slurmd that did not start again; see its log"
        elif name in expected and expected[name] != totals(node.gres):
            problem = f"has Gres={node.gres_as_shown or '(null)'}"
        else:
            continue
        problems.setdefault(problem, []).append(name)
    return sorted(f"{fold(names)} {problem}" for problem, names in problems.items())

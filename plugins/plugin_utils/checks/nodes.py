"""Whether Slurm can use each GPU node at all."""

import re
from collections.abc import Iterator

from ...module_utils.slurm import drains
from ..finding import NODES, Finding, failed, passed, untested
from ..model.node import Node
from ..model.run import Run
from .check import BOTH, check, each_node
from .due import never

_BY_HOOK = re.compile(r"offlined by hook .* due to hook error")  # PBS does not say who set a comment
_PROLOG = re.compile(r"Prolog(\[\d+\])?")


def _by_script(run: Run, node: Node) -> bool:
    """Whether a prolog, an epilog or a hook had got the node taken out when the jobs ended."""
    reason, config = run.taken_out.get(node.name, ""), run.cluster.config
    # Version 0.2.0 did not save who set the reason.
    set_by = run.taken_out_by.get(node.name, config.get("SlurmUser", "").partition("(")[0])
    return bool(_BY_HOOK.match(reason)) or drains.slurms_cause(reason, set_by, config) == drains.SCRIPT


@check(
    "node.usable",
    fault="node",
    on=BOTH,
    follows=("gpu.count", "gpu.devices", "config.syntax", "config.gres", "config.counts", "config.cores"),
)
@each_node
def usable(run: Run, node: Node) -> Iterator[Finding]:
    """The node is registered, answers, and is open to jobs.

    A node fails if Slurm itself took it out for its GRES, if the controller refuses its credentials, if a prolog,
    epilog or PBS hook gets it taken out during the run, or if a job can neither start nor end on it. One that is
    drained, down, reserved or powered off for any other reason is untested, and counts against coverage.
    """
    access, reason = run.access[node.name], node.record["Reason"]
    if node.refused:
        yield failed(
            "the controller refuses the node's credentials",
            evidence=[f"{node.name}: {node.refused}"],
            fix=f"See that munged runs on {NODES} with the controller's key (slurm.key under auth/slurm), and that "
            "the clocks agree. slurmctld's log has the reason.",
            reproduce=f"ssh {node.name} sinfo",
        )
    elif access.way == "closed" and ("INVALID_REG" in node.states or run.cluster.slurms_cause(node) == drains.GRES):
        yield failed(
            f"Slurm took the node out: {reason or 'its registration is invalid'}",
            evidence=[f"{node.name}: State={node.record['State']} Gres={node.record['Gres']}"],
            fix=f"Run `slurmd -G` on {NODES} and correct what it reports. Restart slurmd, then resume the node.",
        )
    elif access.way != "closed" and reason != (later := run.taken_out.get(node.name, "")) and _by_script(run, node):
        yield failed(
            f"a job got the node taken out: {later}",
            evidence=[f"{node.name} took jobs before the run, and has {later!r} after it"],
            fix=f"Read the log of slurmd or the mom on {NODES}, correct the script that it names, and resume the node.",
        )
    elif job := run.stuck.get(node.name):
        prologs = [f"{key}={value}" for key, value in run.cluster.config.items() if _PROLOG.fullmatch(key) and value]
        yield failed(
            "a job can neither start nor end on the node" + ", as when its prolog hangs" * bool(prologs),
            evidence=[
                f"job {job['id']} ran no task there, and is {job['state']} long after it was cancelled",
                *prologs,
            ],
            fix=f"Look on {NODES} for a prolog that still runs, and read slurmd's log.",
        )
    elif access.way == "closed":
        yield untested(access.why, fix=access.fix)
    else:
        yield passed("the node is registered and usable")


@check("node.partition", fault="cluster", on=BOTH)
@each_node
def partition(run: Run, node: Node) -> Iterator[Finding]:
    """The node is in a partition that runs jobs, and the run has a way into it that preempts nobody.

    Even a refused request can preempt a running job, so the run uses only a partition and QOS that outrank nothing on
    the node, or a reservation of idle nodes. With neither, it submits nothing there.
    """
    states = {name: run.cluster.partitions.get(name, {}).get("State", "UP") for name in node.partitions}
    access = run.access[node.name]
    if "UP" not in states.values() and run.cluster.scheduler == "Slurm":
        yield failed(
            "the node is in no partition that can run jobs",
            evidence=[f"partition {name} is {state}" for name, state in states.items()]
            or [f"{node.name} has no Partitions="],
            fix=f"Add {NODES} to a partition's Nodes= in slurm.conf, or set the partition's State=UP.",
        )
    elif access.way == "barred" and run.settings.level != "read-only":
        yield untested(access.why, fix=access.fix)
    else:
        yield passed("the node is in a partition that can run jobs")


@check("node.readable", fault="cluster", due=never, on=BOTH)
@each_node
def readable(run: Run, node: Node) -> Iterator[Finding]:
    """The node's hardware and Slurm files were read, over Ansible's connection or else from inside a job."""
    if not node.snapshot:
        # Otherwise whatever kept the job away has been reported.
        if run.settings.level == "read-only":
            yield untested("the node's hardware was not read", fix="Add the node to the inventory, or use level jobs.")
    elif run.cluster.scheduler == "PBS":
        return
    elif unreadable := node.snapshot["slurm"]["unreadable"]:
        evidence = [f"{path}: {error}" for path, error in unreadable.items()]
        yield untested("Slurm's files on the node cannot be read", evidence=evidence, fix="Add --become.")
    elif not node.files:
        yield untested("slurm.conf was not found on the node", fix="Set SLURM_CONF in the play's environment.")

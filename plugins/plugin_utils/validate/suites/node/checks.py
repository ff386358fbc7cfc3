"""Whether the scheduler can use each GPU node at all."""

from collections.abc import Iterator

from ....core.finding import NODES, Finding, failed, passed, untested
from ....schedulers.node import Node
from ...check import BOTH, check, each_node
from ...due import never
from ...run import Run


def _by_script(run: Run, node: Node) -> bool:
    """Whether a prolog, an epilog or a hook got the node taken out during the run."""
    reason = run.taken_out.get(node.name, "")
    return reason != node.reason and run.cluster.blames_script(reason, run.taken_out_by.get(node.name))


@check(
    "node.usable",
    fault="node",
    on=BOTH,
    follows=(
        "gpu.count",
        "gpu.devices",
        "config.syntax",
        "config.gres",
        "config.counts",
        "config.cores",
        "runtime.files",
    ),
)
@each_node
def usable(run: Run, node: Node) -> Iterator[Finding]:
    """The node is registered, answers, and is open to jobs.

    A node fails if Slurm itself took it out for its GRES, if the controller refuses its credentials, if SlurmUser
    has another uid there, if a prolog, an epilog, a PBS hook or a job that cannot be killed gets it taken out during
    the run, or if no task can start on it. One that is drained, down, reserved or powered off for any other reason is
    untested, and counts against coverage.
    """
    access = run.access[node.name]
    is_unavailable = access.way == "unavailable"
    if node.refused:
        yield failed(
            "the controller refuses the node's credentials",
            evidence=[f"{node.name}: {node.refused}"],
            fix=f"See that munged runs on {NODES} with the controller's key (slurm.key under auth/slurm), and that "
            "the clocks agree. slurmctld's log has the reason.",
            reproduce=f"ssh {node.name} sinfo",
        )
    elif stranger := run.cluster.wrong_daemon_user(node):
        yield stranger
    elif is_unavailable and (refusal := run.cluster.refused_registration(node)):
        yield refusal
    elif not is_unavailable and _by_script(run, node):
        later = run.taken_out[node.name]
        yield failed(
            f"a job got the node taken out: {later}",
            evidence=[f"{node.name} took jobs before the run, and has {later!r} after it"],
            fix=f"Read the log of slurmd or the mom on {NODES}, correct the script that it names, and resume the node.",
        )
    elif job := run.stuck.get(node.name):
        prologs = run.cluster.prologs
        summary = "a job can neither start nor end on the node"
        yield failed(
            f"{summary}, as when its prolog hangs" if prologs else summary,
            evidence=[
                f"job {job['id']} ran no task there, and is {job['state']} long after it was cancelled",
                *prologs,
            ],
            fix=f"Read slurmd's log on {NODES}. Look for a prolog that still runs, and compare SlurmUser's uid with "
            "the controller's.",
        )
    elif died := run.tasks_died.get(node.name):
        yield failed(
            "every task dies as it starts on the node",
            evidence=[died],
            fix=f"{run.cluster.wording.read_node_log} A task prolog, a SPANK plugin or the cgroups can be the cause.",
        )
    elif is_unavailable:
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
    access = run.access[node.name]
    if failure := run.cluster.without_partition(node):
        yield failure
    elif access.way == "no_permission" and run.settings.level != "read-only":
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
    elif not run.cluster.features.node_files:
        return
    elif unreadable := node.snapshot["slurm"]["unreadable"]:
        evidence = [f"{path}: {error}" for path, error in unreadable.items()]
        yield untested("Slurm's files on the node cannot be read", evidence=evidence, fix="Add --become.")
    elif not node.files:
        yield untested("slurm.conf was not found on the node", fix="Set SLURM_CONF in the play's environment.")

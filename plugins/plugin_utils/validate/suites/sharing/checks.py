"""Suite `sharing`: MPS and shard shares of one GPU."""

from collections.abc import Iterator

from .....module_utils.base.hostlist import fold, fold_ids
from .....module_utils.contracts.cuda import Computed, ComputedOnGpu
from .....module_utils.node.measurements import cuda
from .....module_utils.slurm_files.gres import SHARED
from ....core.finding import NODES, Finding, failed, passed, plural, skipped, untested
from ....schedulers.node import Node
from ....schedulers.observation import Observation, measured, opened
from ...check import check, each_node
from ...due import Dues, for_jobs, where
from ...run import Run
from ..gpu.devices import BROKEN_NODE, TRY_DEVICES
from .jobs import EXTRA, FITTING, OTHERS, SHARE, WHOLE_CARD, Share, Shared

PERCENTAGE = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
SM_ROUNDING = 2  # the driver hands out multiprocessors in pairs


def _where_shared(*kinds: str) -> Dues:
    return where(lambda run, node: node.gpus and any(map(node.count, kinds)) and not run.gives_whole_nodes(node))


@check(
    "sharing.share",
    fault="node",
    due=_where_shared(*SHARED),
    jobs=True,
    follows=(*BROKEN_NODE, "gpu.isolation", "gpu.opened"),
)
@each_node
def share(run: Run, node: Node) -> Iterator[Finding]:
    """A job with a share can open one GPU, and under MPS is told the right percentage of it.

    The percentage is the share over that GPU's Count. Shards promise no isolation on the GPU, and none is claimed.
    """
    for job in run.ran_on(node, SHARE):
        kind, right = job.expect["kind"], job.expect["percentages"]
        for task in job.tasks(node.name):
            percentage = task["env"].get(PERCENTAGE, "(unset)")
            if len(opened(task)) != 1:
                leak = run.cluster.leak(node)
                evidence = [f"job {job.id} on {node.name} opened {fold(opened(task)) or 'nothing'}", *leak.evidence]
                summary = leak.explaining(
                    f"a job with a share of gres/{kind} can open {plural(len(opened(task)), 'GPU')}"
                )
                yield failed(summary, evidence=evidence, fix=leak.fix, reproduce=job.reproduce(node.name, TRY_DEVICES))
            elif kind == "mps" and percentage not in map(str, right):
                yield failed(
                    f"a job with {fold_ids(right)}% of a GPU is told {percentage}",
                    evidence=[f"job {job.id} on {node.name} had {PERCENTAGE}={percentage}"],
                    fix=f"Check the mps Count in gres.conf on {NODES}, and any TaskProlog that sets {PERCENTAGE}.",
                    reproduce=job.reproduce(node.name, f"printenv {PERCENTAGE}"),
                )
            else:
                yield passed(
                    f"a share of gres/{kind} is on one GPU" + (", with the right percentage" if kind == "mps" else "")
                )


@check(
    "sharing.enforced",
    fault="node",
    due=_where_shared("mps"),
    jobs=True,
    follows=(*BROKEN_NODE, "gpu.compute", "sharing.share"),
)
@each_node
def enforced(run: Run, node: Node) -> Iterator[Finding]:
    """An MPS job runs on no more of the GPU's multiprocessors than its share.

    Slurm only sets a variable, and does not start the MPS control daemon that obeys it. Without the daemon a quarter
    share gets the whole card while everything in Slurm looks right, so the job counts where its kernel really ran.
    """
    for job in run.ran_on(node, SHARE):
        if job.expect["kind"] != "mps":
            continue
        for task, card in zip(job.tasks(node.name), job.tasks(node.name, WHOLE_CARD), strict=False):
            if (computed := measured(task, cuda.compute)) is not None:
                whole = measured(card, cuda.multiprocessors)
                yield _share_used(node, job, computed, whole or 0)
            else:
                yield skipped("simulated GPU" if node.simulated else "MPS can be measured only on NVIDIA cards")


def _share_used(node: Node, job: Observation[Share], computed: Computed, whole: int) -> Finding:
    gpu: ComputedOnGpu = (
        computed["gpus"][0] if computed["gpus"] else {"error": computed["error"] or "CUDA finds no GPU"}
    )
    if gpu["error"] or gpu["wrong"]:
        evidence = [f"job {job.id} on {node.name}: {gpu['error'] or plural(gpu['wrong'], 'wrong result')}"]
        return failed("an MPS job cannot compute", evidence=evidence, fix=f"See the MPS daemon's logs on {NODES}.")
    if not whole:
        return untested("the number of the GPU's multiprocessors could not be read")
    percent, used, mps = max(job.expect["percentages"]), gpu["sms_used"], "on" if gpu["mps"] else "off"
    evidence = [f"job {job.id} on {node.name} ran on {used} of {whole} multiprocessors, with MPS {mps}"]
    if used <= whole * percent / 100 + SM_ROUNDING:
        return passed("an MPS share is enforced", evidence=evidence)
    cause = "" if gpu["mps"] else ": no MPS control daemon serves it"
    return failed(
        f"a job with a {percent}% MPS share runs on {100 * used // whole}% of the GPU{cause}",
        evidence=evidence,
        fix=f"Start nvidia-cuda-mps-control for MPS jobs from a Prolog on {NODES}, as Slurm's GRES guide describes.",
        reproduce=job.reproduce(node.name, "pgrep -af nvidia-cuda-mps"),
    )


def _gpu_of(job: Observation[Shared]) -> list[int]:
    return [index for placement in job.placements.values() for index in placement.indexes(job.expect["kind"])]


def _share_of(job: Observation[Shared]) -> str:
    kind = job.expect["kind"]
    units = sum(gres.number for placement in job.placements.values() for gres in placement.gres if gres.name == kind)
    return f"{kind}:{units}"


@check("sharing.capacity", fault="cluster", due=for_jobs(EXTRA), jobs=True, follows=BROKEN_NODE)
def capacity(run: Run) -> Iterator[Finding]:
    """Shares that fit run together on one GPU, and one more does not.

    On an idle node of each class, one job takes all GPUs but one, and shares then fill that one.
    """
    for extra in run.ran(EXTRA):
        kind = extra.expect["kind"]
        earlier = [job for job in run.ran(OTHERS, FITTING) if job.nodes == extra.nodes and job.expect["kind"] == kind]
        if not all(job.granted for job in earlier):
            continue
        fitting = [job for job in earlier if job.name == FITTING.name]
        evidence = [
            f"job {job.id} ({_share_of(job)}) has GPU {fold_ids(_gpu_of(job))}"
            for job in (*fitting, extra)
            if job.granted
        ]
        fix = f"Check the {kind} Count and File in gres.conf on {NODES}, and the partition's OverSubscribe."
        if extra.granted and not all(job.id in extra.beside for job in earlier):
            yield untested("the jobs that filled the GPU ended too early", extra.nodes, evidence=evidence)
        elif len({tuple(_gpu_of(job)) for job in fitting}) > 1:
            yield failed(
                f"gres/{kind} shares use a GPU that another job holds", extra.nodes, evidence=evidence, fix=fix
            )
        elif extra.granted:
            yield failed(f"a full GPU takes one more share of gres/{kind}", extra.nodes, evidence=evidence, fix=fix)
        elif extra.reason == "Resources" or "nodes are busy" in extra.reason:
            yield passed(f"gres/{kind} shares fill a GPU, and no more", extra.nodes, evidence)
        elif extra.queued:
            summary = f"the share that should not fit waited for {extra.reason or 'its turn'}, which proves nothing"
            yield untested(
                summary, extra.nodes, fix="At level changes the run reserves the node, and gets past the queue."
            )

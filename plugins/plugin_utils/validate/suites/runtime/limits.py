"""A job's resource limits, as `ulimit` shows them."""

import math
from collections.abc import Callable, Iterator
from statistics import median_high
from typing import NamedTuple

from .....module_utils.node.measurements import environment
from .....module_utils.node.measurements.environment import Limits
from ....core.finding import Finding, Status, failed, passed
from ...check import BOTH, check
from ...run import Run
from .readings import MB, Reading, from_jobs, peer_groups, size

GB = 1024 * MB
FAR_BELOW_PEERS = 4  # times; some limits follow from the node's memory, and so differ a little


class _Need(NamedTuple):
    name: str
    flag: str  # of ulimit
    sentence: str  # with {} for the amount
    show: Callable[[int], str]
    least: float  # less is a known trap
    plenty: float  # with this much, it does not matter that peers have more


MEMLOCK = _Need("MEMLOCK", "l", "a job may lock only {} of memory, too little for RDMA", size, MB, 16 * GB)
NEEDS = (
    MEMLOCK,
    _Need("NOFILE", "n", "a job may open only {} files", str, 1024, 16384),
    _Need("NPROC", "u", "a job's user may have only {} processes and threads", str, 1024, 16384),
    _Need("STACK", "s", "a job's stack may be only {}", size, 2 * MB, 8 * MB),
    # CUDA reserves address space for the memory of the node and of all its GPUs.
    _Need("AS", "v", "a job may map only {}, and CUDA reserves far more than it uses", size, 1024 * GB, 1024 * GB),
    _Need("DATA", "d", "a job may allocate only {}", size, 16 * GB, 1024 * GB),
    _Need("CPU", "t", "a job's processes are killed after {} s of CPU time", str, 7 * 86400, 7 * 86400),
    _Need("FSIZE", "f", "a job may write files of only {}", size, 16 * GB, 1024 * GB),
)


def _amount(limit: int) -> float:
    return math.inf if limit < 0 else limit


def _shown(need: _Need, amount: float) -> str:
    return "unlimited" if amount == math.inf else need.show(int(amount))


@check("runtime.limits", fault="node", on=BOTH, jobs=True)
@from_jobs(environment.limits)
def limits(run: Run, by_node: dict[str, Reading[Limits]]) -> Iterator[Finding]:
    """A job's resource limits let it use RDMA and CUDA, and are not far below those on its peers.

    Locked memory under 1 MiB is a warning, and on a node with RDMA adapters so is under 16 GiB. A quarter of what the
    peers have fails, and so does less than `memlock` in `validate_expect`. Slurm hands a job the soft limits of the
    shell that submitted it, so these may be the submit host's.
    """
    for group in peer_groups(run, by_node):
        yield passed("a job's resource limits are large enough", [reading.node for reading in group])
        for need in NEEDS:
            usual = median_high(_amount(reading.value["by_name"][need.name]["soft"]) for reading in group)
            for reading in group:
                yield from _too_small(run, reading, need, usual)


def _too_small(run: Run, reading: Reading[Limits], need: _Need, usual: float) -> Iterator[Finding]:
    soft, hard = (_amount(reading.value["by_name"][need.name][kind]) for kind in ("soft", "hard"))
    expected = run.cluster.nodes[reading.node].expect.get("memlock") if need is MEMLOCK else None
    least = need.plenty if need is MEMLOCK and reading.value["has_rdma"] else need.least
    status: Status = "fail"
    if expected is not None:
        if soft >= _amount(expected):
            return
        reference = f"validate_expect has {_shown(need, _amount(expected))}"
    elif soft < need.plenty and soft * FAR_BELOW_PEERS <= usual and soft < usual:
        reference = f"its peers have {_shown(need, usual)}"
    elif soft < least:
        status, reference = "warn", f"it should be at least {_shown(need, least)}"
    else:
        return
    yield failed(
        need.sentence.format(_shown(need, soft)),
        [reading.node],
        evidence=reading.evidence(f"the hard limit is {_shown(need, hard)}; {reference}"),
        fix=run.cluster.wording.raise_limit.format(need.name),
        reproduce=reading.job.reproduce(reading.node, f"bash -c 'ulimit -{need.flag}'"),
        status=status,
    )

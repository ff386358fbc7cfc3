"""What a drift run did not get to see."""

from collections.abc import Iterator

from ..core.finding import Finding, failed, skipped, untested
from .difference import Compared, Outcomes
from .fleet import Fleet


def read(fleet: Fleet) -> Outcomes:
    """Every host answered in time, and so did the scheduler.

    What could not be read is never counted as agreeing. What takes root or a way to the GPUs, where the run was given
    none, is listed as skipped.
    """
    yield from fleet.gaps
    cluster = fleet.cluster
    if cluster.error or not cluster.name:
        yield untested(f"the scheduler was not read: {cluster.error or 'no host has Slurm or PBS'}")
    elif fleet.scheduler.accounting_error:
        yield untested(f"accounting was not read: {fleet.scheduler.accounting_error}")
    if fleet.settings.via == "slurm" and not fleet.fanned_out:
        yield untested(
            "no host that was tried could read the nodes through Slurm", fix="Name one in drift_submit_host."
        )
    elif not fleet.header["limited"] and not fleet.settings.nodes:
        yield from _outside_inventory(fleet)
    if unsliced := set(fleet.header.get("unsliced", ())):
        yield skipped("the host is in none of the merged runs", unsliced)
    yield from _missing_everywhere(fleet)
    yield Compared("", [name for name, host in fleet.hosts.items() if host.sections])


def _outside_inventory(fleet: Fleet) -> Iterator[Finding]:
    if nodes := fleet.cluster.nodes.keys() - fleet.hosts.keys():
        summary = f"the node is not in the inventory; {fleet.scheduler.how_to_add_node}"
        has_some_node = any(host.node for host in fleet.hosts.values())
        yield skipped(summary, nodes) if has_some_node else untested(summary, nodes)


def _missing_everywhere(fleet: Fleet) -> Iterator[Finding]:
    """A mistyped path would otherwise agree on every host, for ever."""
    for key, exists in sorted(fleet.asked_for.items()):
        if not exists:
            yield failed(f"no host has {key}", evidence=[], fix="Check drift_files and drift_commands.", status="warn")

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
    elif cluster.accounting.error:
        yield untested(f"accounting was not read: {cluster.accounting.error}")
    if fleet.settings.via == "slurm" and not fleet.header["fanned_out"]:
        yield untested(
            "no host that was tried could read the nodes through Slurm", fix="Name one in drift_submit_host."
        )
    elif (others := cluster.nodes.keys() - fleet.hosts.keys()) and not (
        fleet.header["limited"] or fleet.settings.nodes
    ):
        how = "add it, or use --via slurm" if cluster.scheduler == "Slurm" else "add it"
        report = skipped if any(host.node for host in fleet.hosts.values()) else untested
        yield report(f"the node is not in the inventory; {how}", others)
    if others := set(fleet.header.get("unsliced", ())):
        yield skipped("the host is in none of the merged runs", others)
    yield from _missing_everywhere(fleet)
    yield Compared("", [name for name, host in fleet.hosts.items() if host.sections])


def _missing_everywhere(fleet: Fleet) -> Iterator[Finding]:
    """A slip in a site's path would otherwise agree on every host, for ever."""
    for key in sorted(key for key, found in fleet.asked_for.items() if not found):
        yield failed(f"no host has {key}", evidence=[], fix="Check drift_files and drift_commands.", status="warn")

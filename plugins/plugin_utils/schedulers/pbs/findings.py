"""What several checks say about a PBS server."""

from ...core.finding import Finding, failed, passed, untested
from .cluster import PbsCluster

AS_ROOT = "Add --become, with the server's host in the inventory."


def on_resources_line(cluster: PbsCluster, resource: str, effect: str) -> Finding:
    """The scheduler ignores, in silence, any resource that is not on that line of sched_config."""
    if cluster.denied:
        return untested(cluster.denied, fix=AS_ROOT)
    if resource in cluster.counted:
        return passed(f"the scheduler counts {resource}")
    evidence = [f"sched_priv/sched_config has resources: {', '.join(cluster.counted)}"]
    fix = f"Add {resource} to that line, and send pbs_sched a SIGHUP. Module pbs_resource does both."
    return failed(f"{resource} is not on the scheduler's resources line, so {effect}", evidence=evidence, fix=fix)

"""Read the node from inside a job, as the collector does over Ansible's connection."""

from ...contracts.snapshot import HostSnapshot
from .. import collector


def snapshot() -> HostSnapshot:
    return collector.collect(needs=True)

"""pytest loads this in every run, so it adds fixtures and nothing else, and imports nothing until one is used."""

from typing import TYPE_CHECKING, Any

import pytest

# A lazy import would not do: pytest looks at every name of a plugin, and that loads it.
if TYPE_CHECKING:
    from .reader import Reader
    from .state import Gpu, Pbs, PbsNode, Slurm, SlurmNode


@pytest.fixture(scope="session")
def clusterproof() -> Reader:
    """The snapshots taken so far. Call `clusterproof.forget()` after a test has changed a host."""
    from .reader import Reader

    return Reader()


@pytest.fixture
def gpus(host: Any, clusterproof: Reader) -> list[Gpu]:
    """The GPUs that the host's driver reports. This needs no scheduler."""
    return clusterproof.gpus(host)


@pytest.fixture
def slurm_node(host: Any, clusterproof: Reader) -> SlurmNode:
    """The host as a Slurm node: its gres, gpus, states, partitions and files. It is skipped on other hosts."""
    return clusterproof.slurm_node(host)


@pytest.fixture
def slurm(host: Any, clusterproof: Reader) -> Slurm:
    """The running Slurm controller and its accounting: config, partitions, accounts, users, qos and limits."""
    return clusterproof.slurm(host)


@pytest.fixture
def pbs_node(host: Any, clusterproof: Reader) -> PbsNode:
    """The host as a PBS node: its states, resources and gpus. It is skipped on other hosts."""
    return clusterproof.pbs_node(host)


@pytest.fixture
def pbs(host: Any, clusterproof: Reader) -> Pbs:
    """The PBS server: its attributes, queues, resources and nodes, and its hooks as root on the server's host."""
    return clusterproof.pbs(host)

"""Where the running task is. The probe sets this, so that a measurement need not ask either scheduler."""

import os
from typing import List, Sequence

_NODE, _NODES = "CLUSTERPROOF_NODE", "CLUSTERPROOF_NODES"


def enter(own: str, all_nodes: Sequence[str]) -> None:
    os.environ.update({_NODE: own, _NODES: ",".join(all_nodes)})


def node() -> str:
    return os.environ[_NODE]


def nodes() -> List[str]:
    """All of the job's, in the scheduler's order."""
    return [name for name in os.environ[_NODES].split(",") if name]

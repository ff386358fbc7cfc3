"""Measurements on real NVIDIA cards. Each gives None on other cards and on simulated ones.

The driver is imported late, because loading ctypes would slow every task on a node that has no use for it.
"""

from typing import Optional

from ...contracts.cuda import Computed
from .. import hardware


def _has_real_cards() -> bool:
    found = hardware.collect_gpus()
    gpus = hardware.gpus(found)
    return any(gpu.vendor == "nvidia" for gpu in gpus) and not hardware.simulated(found, gpus)


def compute() -> Optional[Computed]:
    """Run a small kernel on each GPU that the task can see."""
    if not _has_real_cards():
        return None
    from .. import cuda_driver

    return cuda_driver.compute()


def multiprocessors() -> Optional[int]:
    """Of the whole first card. It needs a step of its own, because it starts the driver without MPS."""
    if not _has_real_cards():
        return None
    from .. import cuda_driver

    return cuda_driver.multiprocessors()

"""What the kernel of node/cuda_driver.py found."""

from typing import List

from .typed import TypedDict


class ComputedOnGpu(TypedDict, total=False):
    uuid: str
    error: str  # with one, the rest may be missing
    mps: bool  # whether an MPS server served the process
    wrong: int  # results that were not as expected
    sms_used: int


class Computed(TypedDict):
    error: str  # why the driver did not start
    gpus: List[ComputedOnGpu]

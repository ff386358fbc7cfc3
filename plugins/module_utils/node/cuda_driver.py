"""Run a small kernel on each visible NVIDIA GPU, through the driver alone: no toolkit, no compiler."""

import ctypes
import os
import uuid
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import List

from ..contracts.cuda import Computed, ComputedOnGpu

BLOCKS = 8192
ROUNDS = 2000  # long enough that the blocks spread over every multiprocessor the process may use
MULTIPLIER, INCREMENT = 1664525, 1013904223
_SM_COUNT, _MPS_ENABLED = 16, 133  # CUdevice_attribute

# Each block steps a random number generator from its own index, and stores the result and where it ran.
_PTX = f"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry prove(.param .u64 out) {{
    .reg .pred %again;
    .reg .u32 %block, %value, %round, %sm;
    .reg .u64 %at, %offset;
    mov.u32 %block, %ctaid.x;
    mov.u32 %value, %block;
    mov.u32 %round, 0;
STEP:
    mad.lo.u32 %value, %value, {MULTIPLIER}, {INCREMENT};
    add.u32 %round, %round, 1;
    setp.lt.u32 %again, %round, {ROUNDS};
    @%again bra STEP;
    mov.u32 %sm, %smid;
    ld.param.u64 %at, [out];
    cvta.to.global.u64 %at, %at;
    mul.wide.u32 %offset, %block, 8;
    add.u64 %at, %at, %offset;
    st.global.u32 [%at], %value;
    st.global.u32 [%at+4], %sm;
    ret;
}}
""".encode()


class DriverError(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")

    def __call__(self, function: str, *arguments: object) -> None:
        code = getattr(self._library, function)(*arguments)
        if code:
            name = ctypes.c_char_p()
            self._library.cuGetErrorName(code, byref(name))
            raise DriverError(f"{function} returned {code} ({(name.value or b'unknown').decode()})")

    def attribute(self, attribute: int, device: c_int) -> int:
        """0 for an attribute that this driver is too old to know."""
        value = c_int()
        self._library.cuDeviceGetAttribute(byref(value), attribute, device)
        return value.value


def expected() -> List[int]:
    scale, shift = 1, 0
    for __ in range(ROUNDS):
        scale, shift = scale * MULTIPLIER % 2**32, (shift * MULTIPLIER + INCREMENT) % 2**32
    return [(scale * block + shift) % 2**32 for block in range(BLOCKS)]


def multiprocessors() -> int:
    """Of the whole first card, or 0. An MPS client is told only of its own share, so this process avoids the daemon."""
    os.environ["CUDA_MPS_PIPE_DIRECTORY"] = os.devnull
    device = c_int()
    try:
        driver = Driver()
        driver("cuInit", 0)
        driver("cuDeviceGet", byref(device), 0)
    except (OSError, DriverError):
        return 0
    return driver.attribute(_SM_COUNT, device)


def compute() -> Computed:
    count = c_int()
    try:
        driver = Driver()
        driver("cuInit", 0)
        driver("cuDeviceGetCount", byref(count))
    except (OSError, DriverError) as error:
        return {"error": str(error), "gpus": []}
    return {"error": "", "gpus": [_compute_on(driver, ordinal) for ordinal in range(count.value)]}


def _compute_on(driver: Driver, ordinal: int) -> ComputedOnGpu:
    device, context, identity = c_int(), c_void_p(), ctypes.create_string_buffer(16)
    found: ComputedOnGpu = {"uuid": "", "error": ""}
    try:
        driver("cuDeviceGet", byref(device), ordinal)
        driver("cuDeviceGetUuid", identity, device)
        found["uuid"] = f"GPU-{uuid.UUID(bytes=identity.raw)}"
        driver("cuCtxCreate_v2", byref(context), 0, device)
        found["mps"] = bool(driver.attribute(_MPS_ENABLED, device))
        stored = _launch(driver)
        driver("cuCtxDestroy_v2", context)
    except DriverError as error:
        return {**found, "error": str(error)}
    wrong = sum(value != right for value, right in zip(stored[::2], expected()))  # noqa: B905 (Python 3.6)
    return {**found, "wrong": wrong, "sms_used": len(set(stored[1::2]))}


def _launch(driver: Driver) -> List[int]:
    module, kernel, memory = c_void_p(), c_void_p(), c_uint64()
    stored = (c_uint32 * (2 * BLOCKS))()
    size = c_size_t(ctypes.sizeof(stored))
    driver("cuModuleLoadData", byref(module), _PTX)
    driver("cuModuleGetFunction", byref(kernel), module, b"prove")
    driver("cuMemAlloc_v2", byref(memory), size)
    driver("cuMemsetD8_v2", memory, 0, size)
    parameters = (c_void_p * 1)(ctypes.addressof(memory))
    driver("cuLaunchKernel", kernel, BLOCKS, 1, 1, 32, 1, 1, 0, None, parameters, None)
    driver("cuCtxSynchronize")
    driver("cuMemcpyDtoH_v2", stored, memory, size)
    return list(stored)

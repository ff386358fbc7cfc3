"""Whether the kernel holds a job to its memory and its CPUs."""

import os
import re
import signal
from typing import List, Optional

from ...base.text_file import read
from ...contracts.typed import TypedDict

MB = 1024 * 1024
OVER_BY_MB = 8
_CGROUPS = "/sys/fs/cgroup"


class Memory(TypedDict):
    visible: bool  # whether the job can read its cgroups at all
    limit_mb: Optional[int]  # the tightest of them, if any is below the node's memory
    total_mb: int
    swap_mb: int


class Exceeded(TypedDict):
    used_mb: int
    killed: bool


def memory() -> Memory:
    sizes = {name: int(kb) // 1024 for name, kb in re.findall(r"(?m)^(\w+):\s+(\d+) kB", read("/proc/meminfo") or "")}
    texts = [read(path) for path in _limit_files()]
    # Cgroup v2 writes "max" for no limit, and v1 a huge number.
    limits = [int(text) // MB for text in texts if text and text.strip().isdigit() and int(text) < 2**60]
    return {
        "visible": os.path.isdir(_CGROUPS) and bool(os.listdir(_CGROUPS)),
        "limit_mb": min(limits, default=None),
        "total_mb": sizes["MemTotal"],
        "swap_mb": sizes.get("SwapTotal", 0),
    }


def _limit_files() -> List[str]:
    """Of the task's cgroup and of each above it."""
    files = []
    for line in (read("/proc/self/cgroup") or "").splitlines():
        __, controllers, path = line.split(":", 2)
        parts = path.strip("/").split("/")
        for depth in range(len(parts) + 1):
            if not controllers:
                files.append(os.path.join(_CGROUPS, *parts[:depth], "memory.max"))
            elif "memory" in controllers.split(","):
                files.append(os.path.join(_CGROUPS, controllers, *parts[:depth], "memory.limit_in_bytes"))
    return files


def exceed_memory(asked_mb: int) -> Exceeded:
    """Have a child use a little more than the job may. A site can allow some more than was asked for."""
    limit = memory()["limit_mb"]
    used = (limit if limit and limit <= 2 * asked_mb else asked_mb) + OVER_BY_MB
    child = os.fork()
    if not child:
        try:
            b"".ljust(used * MB, b"x")  # memory counts only once it is written to
        finally:
            os._exit(0)
    status = os.waitpid(child, 0)[1]
    return {"used_mb": used, "killed": os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL}


def widest_cpus() -> List[int]:
    """The CPUs that the task can move itself to. It then moves back."""
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {*own, *map(int, re.findall(r"(?m)^cpu(\d+)", read("/proc/stat") or ""))})
    widest = os.sched_getaffinity(0)
    os.sched_setaffinity(0, own)
    return sorted(widest)

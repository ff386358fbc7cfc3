"""A node's sockets, cores and threads, as Slurm works them out from slurm.conf."""

import re
from typing import NamedTuple

from ...module_utils.slurm_files.conf import Pair


class CpuLayout(NamedTuple):
    sockets: int
    cores: int
    threads: int
    cpus: int  # as written, or 0

    @property
    def consistent(self) -> bool:
        return self.cpus in (0, self.sockets, self.sockets * self.cores, self.sockets * self.cores * self.threads)


def cpu_layout_of(settings: dict[str, Pair]) -> CpuLayout:
    def number(*keys: str) -> int:
        text = next((settings[key].value for key in keys if key in settings), "")
        # Slurm reads numbers as C does, so 010 is 8.
        if re.fullmatch(r"0[0-7]{0,5}", text):
            return int(text, 8)
        return int(text) if re.fullmatch(r"[1-9]\d{0,4}", text) else 0

    cores = number("corespersocket") or 1
    threads = number("threadspercore") or 1
    cpus = number("cpus", "procs")
    boards = number("boards") or 1
    inferred = 0 if cpus % (cores * threads) else cpus // (cores * threads)
    sockets = boards * number("socketsperboard") or number("sockets") or inferred or boards
    return CpuLayout(sockets, cores, threads, cpus)

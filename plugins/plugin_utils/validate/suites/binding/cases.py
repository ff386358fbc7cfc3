"""The placement cases of suite `binding`, scaled to a node's own sockets, cores, threads and GPUs.

A case's name is a short id for reports and for versions.py. Its letter is a reminder: n for no binding, e for
enforce-binding on one node, and m for enforce-binding across two nodes.
"""

from dataclasses import dataclass
from typing import TypedDict

from .....module_utils.slurm.versions import TRES_PER_TASK


class Placed(TypedDict):
    """What a case's job must be given."""

    gpus: int
    cpus: int
    tasks: int
    gpus_for_each_task: int
    enforce: bool


@dataclass(frozen=True)
class Layout:
    gpus: int
    near: int  # GPUs on the GPU socket that has fewest
    gpu_sockets: int
    cpus_per_core: int
    cores: int  # that a job can count on, on each socket


@dataclass(frozen=True)
class Case:
    """Each number that is not 0 is the sbatch option of that name. `gres` is GPUs on each node."""

    name: str
    nodes: int = 0
    sockets_per_node: int = 0
    ntasks: int = 0
    ntasks_per_node: int = 0
    cpus_per_task: int = 0
    cpus_per_gpu: int = 0
    gres: int = 0
    gpus: int = 0
    gpus_per_task: int = 0
    tres_per_task: int = 0
    enforce: bool = True  # --gres-flags=enforce-binding

    @property
    def tasks(self) -> int:
        return self.ntasks or self.ntasks_per_node or 1

    @property
    def gpus_for_each_task(self) -> int:
        """0 where tasks share the job's GPUs."""
        return self.gpus_per_task or self.tres_per_task or (self.total_gpus if self.tasks == 1 else 0)

    @property
    def total_gpus(self) -> int:
        return self.gres or self.gpus or self.tasks * (self.gpus_per_task or self.tres_per_task)

    def total_cpus(self, default_per_gpu: int) -> int:
        per_gpu = self.cpus_per_gpu or (0 if self.cpus_per_task else default_per_gpu)
        return max(self.tasks * (self.cpus_per_task or 1), per_gpu * self.total_gpus)

    def flags(self, version: tuple[int, ...]) -> list[str]:
        spelling = {
            "gres": "--gres=gpu:",
            "tres_per_task": "--tres-per-task=gres/gpu:" if version >= TRES_PER_TASK else "--gpus-per-task=",
        }
        numbers = {
            option: number for option, number in vars(self).items() if option not in ("name", "enforce") and number
        }
        flags = [spelling.get(option, f"--{option.replace('_', '-')}=") + str(n) for option, n in numbers.items()]
        if self.enforce:
            flags.append("--gres-flags=enforce-binding")
        return flags

    def expectation(self, default_cpus_per_gpu: int) -> Placed:
        return {
            "gpus": self.total_gpus,
            "cpus": self.total_cpus(default_cpus_per_gpu),
            "tasks": self.tasks,
            "gpus_for_each_task": self.gpus_for_each_task,
            "enforce": self.enforce,
        }


def cases(layout: Layout) -> list[Case]:
    every, near, sockets, core = layout.gpus, layout.near, layout.gpu_sockets, layout.cpus_per_core
    across = min(every, near + 1)  # more than one socket has
    return [
        Case("n00", ntasks_per_node=1, nodes=1, cpus_per_task=core, tres_per_task=every, enforce=False),
        Case("n01", gres=across, ntasks=1, cpus_per_task=core, enforce=False),
        Case("n02", gres=across, cpus_per_task=2 * core, enforce=False),
        Case("n03", ntasks_per_node=2, cpus_per_gpu=2 * core, gres=1, nodes=1, enforce=False),
        Case("e00", ntasks=sockets, tres_per_task=near),
        Case("e01", ntasks=1, tres_per_task=near),
        Case("e02", ntasks_per_node=sockets, nodes=1, cpus_per_task=core, tres_per_task=near),
        Case("e03", sockets_per_node=sockets, ntasks_per_node=sockets, nodes=1, cpus_per_task=core, tres_per_task=near),
        Case("e04", ntasks_per_node=sockets, nodes=1, cpus_per_task=core, tres_per_task=max(1, near - 1)),
        Case("e05", gres=near, ntasks=1, cpus_per_task=core),
        Case("e06", gres=across, ntasks=1, cpus_per_task=core),
        Case("e07", gres=across, ntasks=1, cpus_per_task=2 * core),
        Case("e08", gpus=min(2, near), cpus_per_gpu=1),
        Case("e09", gpus=across, cpus_per_gpu=1),
        Case("e10", ntasks_per_node=2, cpus_per_gpu=2 * core, gres=1, nodes=1),
        Case("e11", nodes=1, gpus_per_task=near, ntasks=1, cpus_per_gpu=core),
        Case("e12", ntasks=1, gpus=every, nodes=1),
        Case("e13", ntasks=sockets, cpus_per_task=core, gpus=every),
        Case("e14", ntasks=sockets, gpus=every),
        Case("m00", nodes=2, gpus=max(2, every), ntasks=2),
        Case("m01", nodes=2, gpus_per_task=near, ntasks=2, cpus_per_gpu=core),
    ]


def fits(case: Case, layout: Layout, default_cpus_per_gpu: int) -> bool:
    """Whether the sockets that the case's GPUs must be on have the cores that it asks for."""
    nodes = case.nodes or 1
    sockets = min(layout.gpu_sockets, -(-case.total_gpus // nodes // layout.near) or 1)
    return case.total_cpus(default_cpus_per_gpu) <= nodes * sockets * layout.cores * layout.cpus_per_core

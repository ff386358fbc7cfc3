"""What a lab looks like: its Slurm version, its nodes and their simulated hardware."""

import os
from dataclasses import dataclass, field

from .host import LabError

MAX_NODES = 64


@dataclass(frozen=True)
class Shape:
    slurm: str = "24.11"
    nodes: int = 2
    sockets: int = 2
    cores: int = 8
    threads: int = 2
    gpus: int = 6
    pbs: str = ""  # an image with OpenPBS, to run that instead of Slurm
    bare: bool = False  # Slurm is told nothing of the GPUs
    settings: dict[str, str] = field(default_factory=dict)  # replace or add lines of slurm.conf

    def __post_init__(self) -> None:
        for name, most in {"nodes": MAX_NODES, "sockets": 8, "cores": 256, "threads": 4, "gpus": 16}.items():
            if not 1 <= getattr(self, name) <= most:
                raise LabError(f"--{name} must be from 1 to {most}, not {getattr(self, name)}.")

    @property
    def node_names(self) -> list[str]:
        return [f"node{number}" for number in range(1, self.nodes + 1)]

    @property
    def hosts(self) -> list[str]:
        return ["ctl", *self.node_names]

    @property
    def cpus(self) -> int:
        return self.sockets * self.cores * self.threads

    @property
    def pinned(self) -> bool:
        """Tasks can be pinned only where every simulated CPU is one of the host's."""
        return set(range(self.cpus)) <= os.sched_getaffinity(0)

    @property
    def hwloc(self) -> str:
        """The topology for slurmd, numbered as in the simulated sysfs."""
        cores = self.sockets * self.cores
        order = ",".join(str(cpu) for core in range(cores) for cpu in range(core, self.cpus, cores))
        return f"package:{self.sockets} core:{self.cores} pu:{self.threads}(indexes={order})"

    def socket_of(self, gpu: int) -> int:
        return gpu * self.sockets // self.gpus

    @property
    def gpus_by_socket(self) -> dict[int, list[int]]:
        sockets = {gpu: self.socket_of(gpu) for gpu in range(self.gpus)}
        return {socket: [gpu for gpu in sockets if sockets[gpu] == socket] for socket in sockets.values()}

"""What a node has, and what a job was given of it, for either scheduler."""

from typing import List, NamedTuple


class Gres(NamedTuple):
    """A generic resource: GPUs, or shares of them."""

    name: str
    type: str
    number: int
    indexes: List[int]  # of the GPUs that a job's part is on


class Placement(NamedTuple):
    """What a job has on one node."""

    cpus: List[int]  # numbered socket by socket, with the threads of a core together; empty if the scheduler hides it
    gres: List[Gres]
    memory_mb: int = 0  # 0 if the scheduler does not count memory, or hides it

    def indexes(self, name: str = "gpu") -> List[int]:
        return sorted(index for gres in self.gres if gres.name == name for index in gres.indexes)

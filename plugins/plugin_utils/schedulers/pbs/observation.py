"""A job's result under PBS."""

import re
from functools import cached_property

from ....module_utils.contracts.resources import Gres, Placement
from ..observation import Expect, Observation, Obstacle


class PbsObservation(Observation[Expect]):
    @cached_property
    def placements(self) -> dict[str, Placement]:
        """PBS says how many GPUs a job has, and not which. The indexes only count them."""
        return {node: Placement([], [Gres("gpu", "", count, list(range(count)))]) for node, count in self.gpus.items()}

    @property
    def obstacle(self) -> Obstacle:
        if "too many failed attempts to run" in self.reason:
            return Obstacle.NODE_REFUSES
        if re.search(r"\blimit\b", self.reason):
            return Obstacle.LIMIT
        if "dedicated time" in self.reason.lower():
            return Obstacle.MAINTENANCE
        if not self.reason or self.reason.startswith("Not Running: Insufficient"):
            return Obstacle.BUSY
        return Obstacle.OTHER

    def reproduce(self, node: str, command: str = "") -> str:
        interactive = f"qsub -I {self.request}"
        return f"{interactive} -- /usr/bin/env {command}" if command else interactive

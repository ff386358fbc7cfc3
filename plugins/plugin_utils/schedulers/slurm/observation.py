"""A job's result, with what `scontrol --details show job` said of it."""

import re
from functools import cached_property
from typing import Any

from ....module_utils.contracts.job import TAG
from ....module_utils.contracts.resources import Placement
from ....module_utils.contracts.results import REJECTED
from ....module_utils.slurm import records, step_errors
from ..observation import Expect, Observation, Obstacle

_IMPOSSIBLE = re.compile(
    r"node configuration is not available|Invalid generic resource|GRES option unsupported|BadConstraints"
)
_LIMIT = re.compile(r"(Assoc|QOS)(Max|Grp|Min)|Max\w+Per(Account|User)|Partition\w+Limit|violates accounting")
_BUSY = ("Resources", "ReqNodeNotAvail", "Nodes required", "Reservation")


class SlurmObservation(Observation[Expect]):
    @cached_property
    def placements(self) -> dict[str, Placement]:
        return records.placements(self.record) if self.granted else {}

    @property
    def obstacle(self) -> Obstacle:
        if self.outcome == REJECTED and _IMPOSSIBLE.search(self.reason):
            return Obstacle.IMPOSSIBLE
        if _LIMIT.search(self.reason):
            return Obstacle.LIMIT
        if "Reserved for maintenance" in self.reason:
            return Obstacle.MAINTENANCE
        if "Priority" in self.reason:
            return Obstacle.QUEUE
        # A request that was refused at once, and never queued, was refused for lack of room.
        if self.crowded_out or not self.queued or not self.reason or self.reason.startswith(_BUSY):
            return Obstacle.BUSY
        return Obstacle.OTHER

    @property
    def error_at_start(self) -> str:
        errors = (step["error"] for step in self.steps.values() if self.granted)
        return next((error for error in errors if step_errors.died_at_start(error)), "")

    def reproduce(self, node: str, command: str = "") -> str:
        request = re.sub(r"--nodes=\d+ '?--nodelist=\S+", lambda _: f"--nodes=1 --nodelist={node}", self.request)
        # The run's own reservation is gone by the time that anybody reads this.
        request = re.sub(rf" --reservation={TAG}\S+", "", request)
        if command:
            return f"srun {request} {command}"
        return f"salloc {request} sh -c 'scontrol -d show job $SLURM_JOB_ID'"


def fields(job: Observation[Any]) -> records.Record:
    """JobState, Partition and the others that the runner keeps."""
    return records.pairs(job.record)


def allocated(job: Observation[Any]) -> dict[str, int]:
    shown = fields(job)
    # Slurm 22.05 calls it TRES.
    return records.tres(shown.get("AllocTRES", shown.get("TRES", "")))


def requested(job: Observation[Any]) -> dict[str, int]:
    return records.tres(fields(job).get("ReqTRES", ""))

"""What became of one job."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils.command import Json
from ...module_utils.job import GRANTED, REJECTED
from ...module_utils.slurm import records

_IMPOSSIBLE = re.compile(r"node configuration is not available|Invalid generic resource|BadConstraints")


def opened(task: Json) -> list[str]:
    return [path for path, result in task["devices"].items() if result == "open"]


@dataclass(eq=False)
class Observation:
    suite: str
    name: str
    expect: Json
    nodes: list[str]  # where it was asked for
    request: str
    outcome: str
    id: str
    reason: str
    queued: bool
    record: str
    steps: Json
    # By the submit host's monotonic clock, so that nothing depends on the nodes' clocks.
    submitted: float
    started: float
    ended: float
    number: str = ""  # of the planned job; version 0.2.0 saved none
    alone: bool = False
    gpus: dict[str, int] | None = None  # on each node, under PBS, which does not say which ones
    beside: list[str] = field(default_factory=list)  # our jobs that were running when a blocked one started

    @property
    def granted(self) -> bool:
        return self.outcome == GRANTED

    @property
    def impossible(self) -> bool:
        """Refused for what the nodes are, rather than for who asked."""
        return self.outcome == REJECTED and bool(_IMPOSSIBLE.search(self.reason))

    @cached_property
    def fields(self) -> records.Record:
        return records.pairs(self.record)

    @cached_property
    def placements(self) -> dict[str, records.Placement]:
        if self.gpus is not None:
            return {
                node: records.Placement([], [records.Gres("gpu", "", n, list(range(n)))])
                for node, n in self.gpus.items()
            }
        return records.placements(self.record) if self.granted else {}

    @property
    def allocated(self) -> dict[str, int]:
        """22.05 calls it TRES."""
        return records.tres(self.fields.get("AllocTRES", self.fields.get("TRES", "")))

    @property
    def requested(self) -> dict[str, int]:
        return records.tres(self.fields.get("ReqTRES", ""))

    @cached_property
    def _tasks(self) -> dict[tuple[str, str], list[Json]]:
        found: dict[tuple[str, str], list[Json]] = {}
        for name, step in self.steps.items():
            for task in step["tasks"]:
                found.setdefault((name, task["node"]), []).append(task)
        return found

    def tasks(self, node: str, step: str = "job") -> list[Json]:
        return self._tasks.get((step, node), [])

    def reproduce(self, node: str, command: str = "") -> str:
        """The same request, on one node where it was the same on each."""
        if self.gpus is not None:
            return f"qsub -I {self.request}" + (f" -- /usr/bin/env {command}" if command else "")
        request = re.sub(r"--nodes=\d+ '?--nodelist=\S+", lambda _: f"--nodes=1 --nodelist={node}", self.request)
        request = re.sub(r" --reservation=clusterproof-\S+", "", request)
        return (
            f"srun {request} {command}" if command else f"salloc {request} sh -c 'scontrol -d show job $SLURM_JOB_ID'"
        )

"""The contract between the planners on the controller and the job runner on the submit host."""

from typing import List, NamedTuple

from .command import Json

# How a job is submitted, and when the runner is done with it.
ALLOCATE = "allocate"  # get the resources, read the placement, run the steps
QUEUE = "queue"  # the same, for a job that the ones before it leave no room for
BATCH = "batch"  # run the probe as a batch script, to its end
HELD = "held"  # submit it held, and read what Slurm recorded
BLOCKED = "blocked"  # it should not start: wait only until Slurm says why

# Where it goes.
EACH = "each"  # the same request on every one of `nodes`; it is split when the nodes cannot be had together
ANY = "any"  # wherever Slurm likes within `nodes`
IDLE = "idle"  # on `take` of `nodes` that run nothing else

# What became of it.
GRANTED = "granted"
WAITING = "waiting"  # it was pending when the runner let go of it; `reason` is Slurm's
REJECTED = "rejected"
LOST = "lost"  # it could not be submitted safely, or was taken away

ALL_JOBS = "the jobs"  # what a problem is about when it ended them all; stored runs hold this text


def cut_short(error: str) -> Json:
    return {"what": ALL_JOBS, "error": error, "nodes": []}


class Job(NamedTuple):
    suite: str
    name: str
    nodes: List[str]
    flags: List[str]  # the request under test
    lane: Json  # partition, account, qos and reservation
    outside: str  # the partition's nodes that are not in `nodes`
    expect: Json  # for the judge; the runner only passes it on
    steps: List[Json]  # each has a name, flags for srun, tasks on each node, and options for the probe
    mode: str = ALLOCATE
    place: str = EACH
    take: int = 1
    hold: bool = False  # keep the allocation until its sequence ends
    whole: bool = False  # never split it: its size is the point
    minutes: int = 2
    number: str = ""  # unique in the run; it ties the job's results to the saved plan

    @property
    def divisible(self) -> bool:
        return self.place == EACH and self.mode != BLOCKED and not self.whole and len(self.nodes) > 1

"""What the planners on the controller ask of the job runner on the submit host. It is the same for Slurm and PBS."""

from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence

from .changes import Change
from .provisioning import Case

TAG = "clusterproof-"  # with a run's id, the name of every job and object that the run makes

# A job's mode: how it is submitted, and when the runner is done with it.
ALLOCATE = "allocate"  # get the resources, read the placement, run the steps
QUEUE = "queue"  # the same, for a job that the ones before it leave no room for
BATCH = "batch"  # run the probe as a batch script, to its end
HELD = "held"  # submit it with a hold, and read what the scheduler recorded
BLOCKED = "blocked"  # there should be no room for it: wait only until the scheduler says why
OVER_LIMIT = "over-limit"  # a limit should stop it: wait only until the scheduler names one

# A job's place: which of its `nodes` it runs on.
EACH = "each"  # every one; the job is split when they cannot be had together
ANY = "any"  # whichever the scheduler chooses, of which it needs at least `take`
IDLE = "idle"  # `take` of them that run nothing else


class SubmitTarget(NamedTuple):
    """Where a job is submitted, and under which names."""

    partition: str  # under PBS, the queue
    account: str = ""
    qos: str = ""
    reservation: str = ""
    outranks: str = ""  # whom a job here could preempt; then only a reservation makes it safe
    verify: bool = False  # whether a submit filter could move a job to where it preempts


class Resources(NamedTuple):
    """What a job asks for. What is left at 0 is left to the scheduler's defaults."""

    gpus: int = 0  # on each node
    total_gpus: int = 0  # on all nodes together
    gpus_on: Optional[Dict[str, int]] = None  # how the total is divided, for a scheduler that must be told
    tasks: int = 0  # on each node, with one CPU for each
    memory_mb: int = 0  # on each node
    options: Sequence[str] = ()  # more, in the words of sbatch or qsub


class Measurement(NamedTuple):
    """A call that each task of a step makes."""

    name: str  # FILE.FUNCTION in node/measurements
    arguments: Dict[str, Any]


class Step(NamedTuple):
    """One run of the probe on each node of a job. Only some schedulers can give a step a part of the job."""

    name: str = "job"
    measurements: Sequence[Measurement] = ()
    tasks: int = 1  # on each node
    gpus_per_task: Optional[int] = None  # None gives the step the job's GPUs
    cpus_per_task: int = 0
    unbound: bool = False  # the task gets all that the job has on its node, and is not pinned to CPUs
    may_be_killed: bool = False  # a task that does not report is then a result, which the suite's own check judges

    @property
    def reports(self) -> int:
        """How many each node owes."""
        return 0 if self.may_be_killed else self.tasks


class Job(NamedTuple):
    suite: str
    name: str
    nodes: List[str]
    target: SubmitTarget
    resources: Resources
    steps: Sequence[Step] = ()
    mode: str = ALLOCATE
    place: str = EACH
    take: int = 1
    keep: bool = False  # keep the allocation until the job's sequence ends
    overlap: bool = False  # keep it just long enough that jobs which start together are seen side by side
    whole: bool = False  # never split it: its size is the point
    minutes: int = 2
    look_up: bool = False  # when all jobs have ended, see what the accounting database has of it
    excluded: str = ""  # the partition's other nodes, for a job whose place is not EACH
    # The rest is for the checks. The runner copies it into the job's result.
    expect: Mapping[str, Any] = {}  # of the type that the suite gave this kind of job
    number: str = ""  # unique in the run; it ties the job's results to the saved plan
    optional: bool = False  # a site may refuse it, and nothing is then left untested
    judged: bool = False  # the suite's own check reports it if the scheduler calls it impossible
    stands_for: str = ""  # the host list that is untested if it does not run, where that is more than its nodes

    @property
    def should_wait(self) -> bool:
        return self.mode in (BLOCKED, OVER_LIMIT)

    @property
    def divisible(self) -> bool:
        return self.place == EACH and not self.should_wait and not self.whole and len(self.nodes) > 1


class Batch(NamedTuple):
    """Its sequences run side by side, and the jobs of a sequence in order."""

    title: str
    sequences: List[List[Job]]
    busy: bool = False  # others are using its nodes
    cases: Sequence[Case] = ()  # of provisioning, in place of sequences


class Request(NamedTuple):
    """One visit to the submit host: make the changes, run the batches one after another, and undo the changes."""

    tag: str
    cluster: str
    changes: List[Change]
    batches: List[Batch]
    probe: str  # the packed source of the probe and of the measurements that the jobs make
    deadline: int  # seconds for which a job may wait
    options: List[str]  # the site's, for every job
    accounting: bool  # whether the accounting database answered before the run
    given_up: Sequence[str] = ()  # the nodes on which an earlier visit could start no task


def request_from(values: Sequence[Any]) -> Request:
    """JSON turns each named tuple into a list. This turns them back."""
    request = Request(*values)
    batches = [Batch(*batch) for batch in request.batches]
    for batch in batches:
        batch.sequences[:] = [[_job_from(job) for job in sequence] for sequence in batch.sequences]
    return request._replace(batches=batches)


def _job_from(values: Sequence[Any]) -> Job:
    job = Job(*values)
    steps = [Step(*step) for step in job.steps]
    steps = [step._replace(measurements=[Measurement(*one) for one in step.measurements]) for step in steps]
    return job._replace(target=SubmitTarget(*job.target), resources=Resources(*job.resources), steps=steps)

"""What a planner builds, and the pieces that all of them use."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import ParamSpec

from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.changes import Change
from ...module_utils.contracts.job import ALLOCATE, EACH, Batch, Job, Measurement, Request, Resources, Step
from ...module_utils.contracts.provisioning import Case, StandBy
from ...module_utils.node import bundle, probe
from ..core.finding import Finding, untested
from ..schedulers.cluster import Allowance
from ..schedulers.node import Node
from ..schedulers.observation import measurement_name
from .job_kind import Expect, JobKind
from .observations import PlannedJob
from .run import Run

MAX_SPREAD = 64  # nodes in one job
MAX_CANDIDATES = 16  # nodes that a job may choose among
_MEASUREMENTS = "node.measurements"

P = ParamSpec("P")


class Phase(IntEnum):
    """One pending job of ours makes Slurm refuse the next at once, so whatever must wait comes late."""

    PROMPT = 1  # each suite has the free nodes to itself
    QUEUED = 2  # batch jobs, which wait for a scheduling pass
    LOAD = 3
    BUSY = 4  # the nodes that others are using


def measure(function: Callable[P, object], /, *arguments: P.args, **named: P.kwargs) -> Measurement:
    """Have each task of a step call a function of module_utils/node/measurements. `measured` gives its result."""
    if not function.__module__.rpartition(".")[0].endswith(_MEASUREMENTS):
        raise ValueError(f"{function.__name__} is not in module_utils/node/measurements, so it cannot run in a job")
    return Measurement(
        measurement_name(function), dict(inspect.signature(function).bind(*arguments, **named).arguments)
    )


def names(nodes: Sequence[Node]) -> list[str]:
    return [node.name for node in nodes]


@dataclass
class Plan:
    """The jobs of one visit to the submit host."""

    run: Run
    name: str = ""  # tells its jobs' numbers from those of the run's other plans
    round: int = 1  # more than 1 for a plan that was made from the results of the one before
    batches: dict[tuple[Phase, str], list[list[Job]]] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)  # what was left out, and why
    cases: dict[str, list[Case]] = field(default_factory=dict)  # of provisioning, by title
    stand_by: StandBy | None = None
    _positions: Iterator[int] = field(default_factory=count)

    def job(
        self,
        kind: JobKind[Expect],
        nodes: Sequence[Node],
        resources: Resources,
        *,
        steps: Sequence[Step] = (),
        expect: Expect | None = None,
        mode: str = ALLOCATE,
        place: str = EACH,
        take: int = 1,
        keep: bool = False,
        overlap: bool = False,
        whole: bool = False,
        minutes: int = 2,
        optional: bool = False,
        judged: bool = False,
        stands_for: Sequence[Node] = (),
        exactly: bool = False,
    ) -> Job:
        """A job on nodes of one class. `Job` explains the options.

        Its time and its memory are cut down to what the scheduler would accept, unless it is to be asked for `exactly`.
        """
        cluster, target = self.run.cluster, self.run.target(nodes[0])
        if not exactly:
            minutes = min(minutes, cluster.longest_job(nodes, target))
            if not resources.memory_mb and cluster.default_memory_is_too_much(nodes[0], target):
                resources = resources._replace(memory_mb=self.memory(nodes[0], 2, 1024 * max(1, nodes[0].gpus)))
        return Job(
            kind.suite,
            kind.name,
            names(nodes),
            target,
            resources,
            steps,
            mode=mode,
            place=place,
            take=take,
            keep=keep,
            overlap=overlap,
            whole=whole,
            minutes=minutes,
            expect=expect or {},
            optional=optional,
            judged=judged,
            stands_for=fold(names(stands_for)),
        )

    def add(self, phase: Phase, sequence: list[Job], title: str = "") -> None:
        """The jobs run in order, side by side with the other sequences that have the same phase and title."""
        if not sequence:
            return
        title = {Phase.QUEUED: "batch jobs", Phase.BUSY: "busy nodes"}.get(phase, title or sequence[0].suite)
        fitted = []
        for job in sequence:
            position = next(self._positions)
            fitted.append(self.run.cluster.fit(job, position)._replace(number=f"{self.name}-{position}"))
        self.batches.setdefault((phase, title), []).append(fitted)

    def amend(self, kind: JobKind[Expect], change: Callable[[Job], Job]) -> None:
        """Change the jobs of a kind that are already planned, so that more measurements can ride on them."""
        for sequences in self.batches.values():
            for sequence in sequences:
                sequence[:] = [change(job) if kind.covers(job.suite, job.name) else job for job in sequence]

    def note(self, check: str, finding: Finding) -> None:
        """Answer for a check whose jobs are left out."""
        self.notes.append(finding.of(check))

    def is_busy(self, node: Node) -> bool:
        return self.run.access[node.name].way == "busy"

    def idle(self, nodes: list[Node]) -> list[Node]:
        """Those of a class that one job can have together at once."""
        return max(self._idle_by_reservation(nodes), key=len, default=[])

    def spread(self, nodes: list[Node], gpus: int) -> Iterator[tuple[Phase, list[Node]]]:
        """Cut a class into the groups that one job each will cover, given its GPUs on each node."""
        for together in self._idle_by_reservation(nodes):
            size = min(MAX_SPREAD, self.max_nodes(together))
            allowance = self.allowance(together[0], "gres/gpu", per_node=False)
            if allowance and gpus:
                size = min(size, allowance.amount // gpus)
            size = max(1, size)
            for at in range(0, len(together), size):
                yield Phase.PROMPT, together[at : at + size]
        for node in filter(self.is_busy, nodes):
            yield Phase.BUSY, [node]

    def _idle_by_reservation(self, nodes: list[Node]) -> list[list[Node]]:
        """A job can use only one reservation."""
        idle = [node for node in nodes if not self.is_busy(node)]
        return self.run.classes(idle, lambda node: self.run.target(node).reservation)

    def max_nodes(self, nodes: list[Node]) -> int:
        """How many of these one job may have."""
        most = self.run.cluster.max_nodes(self.run.target(nodes[0]).partition)
        return len(nodes) if most is None else min(most, len(nodes))

    def allowance(self, node: Node, tres: str, *, per_node: bool = True, per_job: bool = True) -> Allowance | None:
        """The limit that our own requests for `tres` would run into first."""
        return self.run.cluster.allowance(node, self.run.target(node), tres, per_node, per_job)

    def within_limits(
        self, nodes: list[Node], tres: str, amount: int, *, per_node: bool = True, per_job: bool = True
    ) -> bool:
        """A request that the user's own limits forbid would only wait out the deadline, so say so instead."""
        allowance = self.allowance(nodes[0], tres, per_node=per_node, per_job=per_job)
        if allowance and allowance.amount < amount:
            summary = f"some jobs need more than {allowance.limit} allows {self.run.cluster.user}"
            fix = "Set validate_account, validate_qos or validate_user to one without that limit."
            self.note("run.jobs", untested(summary, names(nodes), fix=fix))
            return False
        return True

    def memory(self, node: Node, jobs: int, most_mb: int = 1024) -> int:
        """The megabytes for each of several jobs that must run side by side on the node."""
        return self.run.cluster.memory_share(node, self.run.target(node), jobs, most_mb)

    @property
    def jobs(self) -> list[Job]:
        return [job for sequences in self.batches.values() for sequence in sequences for job in sequence]

    @property
    def size(self) -> int:
        return len(self.jobs) + sum(len(case["jobs"]) for cases in self.cases.values() for case in cases)

    def to_save(self) -> list[PlannedJob]:
        return [
            {
                "number": job.number,
                "suite": job.suite,
                "name": job.name,
                "nodes": job.nodes,
                "on_each": job.place == EACH,
                "steps": {step.name: step.reports for step in job.steps},
            }
            for job in self.jobs
        ]

    def request(self) -> Request:
        """For the job runner."""
        by_phase = sorted(self.batches.items(), key=lambda batch: batch[0][0])
        batches = [Batch(title, sequences, busy=phase == Phase.BUSY) for (phase, title), sequences in by_phase]
        batches += [Batch(title, [], cases=cases) for title, cases in self.cases.items()]
        files = {one.name.partition(".")[0] for job in self.jobs for step in job.steps for one in step.measurements}
        return Request(
            tag=self.run.tag,
            cluster=self.run.cluster.name,
            changes=self.changes,
            batches=batches,
            probe=bundle.pack(probe.MODULE, *(f"{_MEASUREMENTS}.{file}" for file in sorted(files))),
            deadline=self.run.settings.deadline,
            options=self.run.settings.submit_options,
            accounting=self.run.cluster.has_accounting,
            given_up=sorted({*self.run.stuck, *self.run.tasks_died}),
        )

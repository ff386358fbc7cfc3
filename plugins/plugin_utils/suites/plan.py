"""What a planner builds, and the pieces that all of them use."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from itertools import count
from typing import Any

from ...module_utils.command import Json
from ...module_utils.hostlist import fold
from ...module_utils.job import EACH, Job
from ..finding import Finding, untested
from ..model.accounting import Limit
from ..model.node import Node
from ..model.run import Run
from ..saved import PlannedJob

MAX_SPREAD = 64  # nodes in one job
MAX_CANDIDATES = 16  # nodes that a job may choose among


class Phase(IntEnum):
    """One pending job of ours makes Slurm refuse the next at once, so whatever must wait comes late."""

    PROMPT = 1  # each suite has the free nodes to itself
    QUEUED = 2  # batch jobs, which wait for a scheduling pass
    LOAD = 3
    BUSY = 4  # the nodes that others are using


@dataclass
class Plan:
    run: Run
    name: str = ""  # tells its jobs' numbers from those of the run's other plans
    batches: dict[tuple[Phase, str], list[list[Job]]] = field(default_factory=dict)
    changes: list[Json] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)  # what was left out, and why
    cases: dict[str, list[Json]] = field(default_factory=dict)  # of provisioning, by title
    stand_by: Json = field(default_factory=dict)  # the mom to restart for the stand-in hook
    _numbers: Iterator[int] = field(default_factory=count)

    def add(self, phase: Phase, sequence: list[Job], batch: str = "") -> None:
        if sequence:
            title = {Phase.QUEUED: "batch jobs", Phase.BUSY: "busy nodes"}.get(phase, batch or sequence[0].suite)
            numbered = [job._replace(number=f"{self.name}-{next(self._numbers)}") for job in sequence]
            self.batches.setdefault((phase, title), []).append(numbered)

    def note(self, check: str, finding: Finding) -> None:
        self.notes.append(finding.of(check))

    def job(self, suite: str, name: str, nodes: Sequence[Node], flags: list[str], **options: Any) -> Job:
        lane = self.run.lane(nodes[0])
        names = [node.name for node in nodes]
        spread = options.get("place", EACH) == EACH
        outside = "" if spread else fold(self.run.cluster.members[lane.partition] - set(names))
        job = Job(suite, name, names, flags, asdict(lane), outside, **{"expect": {}, "steps": [], **options})
        if suite == "site":
            return job
        memory = [] if any(flag.startswith("--mem") for flag in flags) else self._fitting_memory(nodes[0])
        return job._replace(
            flags=flags + memory, minutes=min(job.minutes, self.run.cluster.max_minutes(lane.partition))
        )

    def _fitting_memory(self, node: Node) -> list[str]:
        """Where a job for all of a node's CPUs would by default ask for more memory than there is."""
        default = self.run.cluster.default_memory_per_cpu(self.run.lane(node).partition) * int(node.record["CPUTot"])
        too_much = default and default > int(node.record["RealMemory"])
        return self.memory(node, 2, most=1024 * max(1, node.gpus)) if too_much else []

    def idle(self, nodes: list[Node]) -> list[Node]:
        """Those of a class that one job can have together at once: a job uses one reservation."""
        idle = [node for node in nodes if self.run.access[node.name].way != "busy"]
        return max(self._by_reservation(idle), key=len, default=[])

    def spread(self, nodes: list[Node], gpus: int) -> Iterator[tuple[Phase, list[Node]]]:
        """Cut a class into the groups that one job each will cover, given its GPUs on each node."""
        for together in self._by_reservation([node for node in nodes if self.run.access[node.name].way != "busy"]):
            partition = self.run.cluster.partitions[self.run.lane(together[0]).partition]
            limit = self.tightest(together[0], "gres/gpu", per_node=False)
            size = min(MAX_SPREAD, int(partition["MaxNodes"]) if partition["MaxNodes"].isdigit() else MAX_SPREAD)
            size = max(1, min(size, limit.value // gpus) if limit and gpus else size)
            for at in range(0, len(together), size):
                yield Phase.PROMPT, together[at : at + size]
        for node in nodes:
            if self.run.access[node.name].way == "busy":
                yield Phase.BUSY, [node]

    def _by_reservation(self, nodes: list[Node]) -> list[list[Node]]:
        return self.run.classes(nodes, lambda node: self.run.lane(node).reservation)

    def tightest(self, node: Node, tres: str, *, per_node: bool = True, per_job: bool = True) -> Limit | None:
        """The limit that our own requests for `tres` would run into first."""
        left_out = ([] if per_node else ["MaxTRESPerNode"]) + ([] if per_job else ["MaxTRES"])
        names = [tres, *(f"{tres}:{name}" for name in node.gpu_types if tres == "gres/gpu")]
        limits = self.run.limits(self.run.lane(node)) if self.run.cluster.enforces_limits else []
        limits = [limit for limit in limits if limit.tres in names and limit.kind not in left_out]
        return min(limits, key=lambda limit: limit.value, default=None)

    def within_limits(self, nodes: list[Node], tres: str, amount: int, **kinds: bool) -> bool:
        """A request that the user's own limits forbid would only wait out the deadline, so say so instead."""
        limit = self.tightest(nodes[0], tres, **kinds)
        if limit and limit.value < amount:
            summary = f"some jobs need more than {limit} allows {self.run.cluster.user}"
            fix = "Set validate_account, validate_qos or validate_user to one without that limit."
            self.note("run.jobs", untested(summary, [node.name for node in nodes], fix=fix))
            return False
        return True

    def memory(self, node: Node, jobs: int, most: int = 1024) -> list[str]:
        """For jobs that must run side by side: where memory is counted, the default can be all of it."""
        if "MEMORY" not in self.run.cluster.select_parameters(self.run.lane(node).partition):
            return []
        usable = int(node.record["RealMemory"]) - int(node.record.get("MemSpecLimit", "0"))
        return [f"--mem={max(1, min(most, usable // jobs))}M"]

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
                "steps": {step["name"]: step["tasks"] for step in job.steps},
            }
            for job in self.jobs
        ]

    def for_runner(self) -> list[Json]:
        return [
            {
                "title": title,
                "busy": phase == Phase.BUSY,
                "sequences": [[job._asdict() for job in jobs] for jobs in sequences],
            }
            for (phase, title), sequences in sorted(self.batches.items(), key=lambda batch: batch[0][0])
        ] + [{"title": title, "cases": cases} for title, cases in self.cases.items()]


def step(name: str = "job", flags: Sequence[str] = (), tasks: int = 1, **probe: Any) -> Json:
    return {"name": name, "flags": list(flags), "tasks": tasks, "probe": probe}


def names(nodes: Sequence[Node]) -> list[str]:
    return [node.name for node in nodes]

"""Run a plan's jobs and write down what happened. Nothing is judged here.

A plan is a list of batches, run one after another. A batch has sequences, run side by side. A sequence is a list of
jobs, run in order.
"""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, List, Optional, Sequence, Set, TypeVar

from ..command import Json, quoted
from ..hostlist import fold
from ..node import bundle, probe
from . import records
from .job import BATCH, BLOCKED, GRANTED, HELD, IDLE, LOST, REJECTED, WAITING, Job
from .queue import MAX_QUEUED, NO_REASON_YET, Answer, Queue, message

T = TypeVar("T")

# One backfill pass comes every 30 s. A job for many nodes that has missed one is split up.
PATIENCE_BEFORE_SPLIT = 40
EPILOG_SECONDS = 120
# Waiting does not help with these: the job is too big for a limit, or is not allowed at all.
HOPELESS = re.compile(r"Per(Job|Node)|MaxNodes|MinGRES|QOSMin|^Partition|Invalid|NotAllowed|BadConstraints|JobHeld")
_TOO_MANY_JOBS = re.compile(r"(Max|Grp)Submit")
# Of a job's record, what the judges read. The rest can hold paths and a site's comments.
_KEPT_LINES = re.compile(
    r"(?m)^\s*(?:JobId|Priority|JobState|Requeue|Partition|NodeList|NumNodes|\w*TRES|Nodes|TresPer\w+)=.*"
)


def side_by_side(work: Callable[[T], None], items: Sequence[T], most: int) -> None:
    with ThreadPoolExecutor(most) as pool:
        list(pool.map(work, items))


class Runner:
    def __init__(self, queue: Queue, deadline: int) -> None:
        self.queue = queue
        self.client = queue.client
        self.deadline = deadline
        self.observations: List[Json] = []
        self.lingering: List[Json] = []  # jobs that were cancelled and did not end
        self.title = ""
        self._done = self._total = 0
        self._missed: Set[str] = set()  # nodes that were waited for in vain are not waited for again
        self._give_up_at = 0.0
        self._renewed = True

    def status(self) -> str:
        reasons = sorted(set(filter(None, list(self.queue.waiting.values()))))
        waiting = f", {len(self.queue.waiting)} waiting ({', '.join(reasons)})" if reasons else ""
        return f"{self.title}: {self._done} of {self._total} jobs done{waiting}" if self.title else ""

    def run(self, batch: Json) -> None:
        sequences = [[Job(**job) for job in sequence] for sequence in batch["sequences"]]
        self.title, self._done, self._total = batch["title"], 0, sum(map(len, sequences))
        # As long as jobs keep starting, the batch goes on. Busy nodes share one deadline, or that could last for days.
        self._give_up_at, self._renewed = time.monotonic() + self.deadline, not batch["busy"]
        side_by_side(self._run_sequence, sequences, MAX_QUEUED)
        for job in self.queue.outlasting(EPILOG_SECONDS):
            found = records.pairs(self._record(job))
            self.lingering.append(
                {"batch": self.title, "id": job, "state": found.get("JobState", ""), "nodes": found.get("NodeList", "")}
            )

    def _run_sequence(self, sequence: List[Job]) -> None:
        held: Set[str] = set()
        for job in sequence:
            self._run_job(job, held)
            self._done += 1
        self.queue.release(held)

    def _run_job(self, job: Job, held: Set[str]) -> None:
        seen = self._on_idle_nodes(job) if job.place == IDLE else self._attempt(job, job.nodes, held)
        if job.divisible:
            # One busy or broken node must not cost the others their result.
            again = self._unanswered(job, seen)
            if again:
                seen["nodes"] = [node for node in job.nodes if node not in again]
                size = (len(again) + 1) // 2 if seen["outcome"] == REJECTED or HOPELESS.search(seen["reason"]) else 1
                parts = [job._replace(nodes=again[at : at + size]) for at in range(0, len(again), size)]
                side_by_side(lambda part: self._run_job(part, held), parts, 16)
        if seen["nodes"]:
            self.observations.append(seen)

    @staticmethod
    def _unanswered(job: Job, seen: Json) -> List[str]:
        answered = set(job.nodes) if seen["outcome"] == GRANTED else set()
        for step in seen["steps"].values():
            answered &= {task["node"] for task in step["tasks"]}
        return [node for node in job.nodes if node not in answered]

    def _on_idle_nodes(self, job: Job) -> Json:
        """Somebody else's job may have landed since the plan was made, and would change the placement."""
        chosen = job.nodes[: job.take]
        for _ in range(4):
            seen = self._attempt(job, chosen, set())
            if seen["outcome"] == REJECTED or seen.get("alone"):
                return seen
            chosen = self._idle(job)
            if not chosen:
                break
        reason = "other jobs kept using the node" if seen["outcome"] == GRANTED else seen["reason"]
        return {**seen, "outcome": LOST if seen["outcome"] == LOST else WAITING, "reason": reason}

    def _idle(self, job: Job) -> List[str]:
        while not self._out_of_time(job.nodes):
            nodes = self.client.nodes(fold(job.nodes))
            idle = [
                name
                for name in job.nodes
                if not {"MIXED", "ALLOCATED", "DRAIN", "DOWN"} & set(records.states(nodes[name]))
            ]
            if len(idle) >= job.take:
                return idle[: job.take]
            self.queue.pause(1)
        return []

    def _attempt(self, job: Job, nodes: List[str], held: Set[str]) -> Json:
        request = job.request(nodes)
        seen: Json = {"suite": job.suite, "name": job.name, "expect": job.expect, "nodes": nodes, "steps": {}}
        seen.update(request=quoted(request), record="", submitted=time.monotonic())
        answer = self._rerouted(job, request) or self._submit(job, nodes, request)
        seen.update(answer._asdict(), started=time.monotonic())
        if answer.outcome == GRANTED and self._renewed:
            self._give_up_at = max(self._give_up_at, time.monotonic() + self.deadline)
        if answer.id:
            seen["record"] = self._record(answer.id)
        if answer.outcome == GRANTED and job.mode != BATCH:
            self._observe(job, seen)
        seen["ended"] = time.monotonic()
        if answer.id and job.hold and answer.outcome == GRANTED:
            held.add(answer.id)
        elif answer.id:
            self.queue.release({answer.id})
        return seen

    def _observe(self, job: Job, seen: Json) -> None:
        placed = records.placements(seen["record"])
        if job.place == IDLE:
            used = sum(int(node["CPUAlloc"]) for node in self.client.nodes(fold(placed or seen["nodes"])).values())
            seen["alone"] = used <= sum(len(placement.cpus) for placement in placed.values())
        if job.mode == BLOCKED:
            seen["beside"] = [
                other for other, (state, _) in self.queue.jobs(time.monotonic()).items() if state == "RUNNING"
            ]
        for step in job.steps if placed else ():
            seen["steps"][step["name"]] = self._step(seen["id"], len(placed), step, job.minutes)
        if any(step["error"] for step in seen["steps"].values()) or not placed:
            state = records.pairs(self._record(seen["id"])).get("JobState", "gone")
            if state != "RUNNING":
                seen.update(outcome=LOST, reason=f"job {seen['id']} became {state} before it could be examined")

    def _step(self, job: str, nodes: int, step: Json, minutes: int) -> Json:
        layout = [f"--nodes={nodes}", f"--ntasks={nodes * step['tasks']}", f"--ntasks-per-node={step['tasks']}"]
        argv = ["srun", f"--jobid={job}", "--mpi=none", "--kill-on-bad-exit=0", "--chdir=/", *layout, *step["flags"]]
        done = self.client.submit(*argv, "/bin/sh", timeout=minutes * 60, stdin=bundle.script(step["probe"]))
        self.queue.pause(0)
        error = (message(done.err) or done.problem) if done.problem else ""
        return {"tasks": probe.decode(done.out), "each": step["tasks"], "error": error}

    def _record(self, job: str) -> str:
        return "\n".join(_KEPT_LINES.findall(self.client.submit("scontrol", "--details", "show", "job", job).out))

    def _rerouted(self, job: Job, request: List[str]) -> Optional[Answer]:
        """A submit filter could move the job to where it preempts. A held job shows that, and harms nobody."""
        if not job.lane["verify"] or job.mode == HELD:
            return None
        answer = self._hold(job, request)
        if not answer.id:
            return answer
        found = records.pairs(self._record(answer.id))
        self.queue.release({answer.id})
        for key in ("Partition", "QOS"):
            if job.lane[key.lower()] not in ("", found.get(key)):
                return Answer(
                    LOST, reason=f"the submit filter sets {key}={found.get(key)}, from where a job might preempt"
                )
        return None

    def _hold(self, job: Job, request: List[str]) -> Answer:
        return self.queue.batch(["--hold", *request], self._expiry(job), "#!/bin/sh\n")

    def _submit(self, job: Job, nodes: List[str], request: List[str]) -> Answer:
        if job.mode == HELD:
            return self._hold(job, request)
        while True:
            answer = self._batch(job, request) if job.mode == BATCH else self._allocate(job, nodes, request)
            if answer.outcome != REJECTED or not _TOO_MANY_JOBS.search(answer.reason) or self._out_of_time(nodes):
                return answer
            self.queue.pause(2)

    def _allocate(self, job: Job, nodes: List[str], request: List[str]) -> Answer:
        answer = Answer(WAITING, reason="no turn came before the deadline")
        if "reason" in job.expect:
            # Slurm names a limit only to a job that waits.
            answer = self.queue.glance(request)
            if answer.outcome != WAITING or not NO_REASON_YET.match(answer.reason):
                return answer
            self.queue.release({answer.id})
        elif not self.queue.waiting:
            # Behind a job of our own, asking at once is always refused.
            answer = self.queue.now(request)
            if answer.outcome != WAITING or (job.mode == BLOCKED and "nodes are busy" in answer.reason):
                return answer
        if self._out_of_time(nodes):
            return answer
        begun = time.monotonic()
        can_move = job.divisible or (job.place == IDLE and len(job.nodes) > job.take)

        def enough(reason: str) -> bool:
            if job.mode == BLOCKED and not NO_REASON_YET.match(reason):
                return True
            if can_move and time.monotonic() - begun > min(PATIENCE_BEFORE_SPLIT, self.deadline / 2):
                return True
            if time.monotonic() > self._give_up_at and job.mode != BLOCKED:
                self._missed.update(nodes)
            return bool(HOPELESS.search(reason)) or time.monotonic() > self._give_up_at

        return self.queue.wait(request, self._expiry(job), enough)

    def _batch(self, job: Job, request: List[str]) -> Answer:
        if self._out_of_time(job.nodes):
            return Answer(WAITING, reason="no turn came before the deadline")
        answer = self.queue.batch(request, self._expiry(job), bundle.script({"batch": True}))
        if not answer.id:
            return answer
        finished: List[bool] = []

        def ended(seconds: float) -> bool:
            asked = time.monotonic()
            self.queue.pause(seconds)
            state = self.queue.jobs(asked).get(answer.id, [""])[0]
            finished[:] = [not state]
            return finished[0] or asked > self._give_up_at + job.minutes * 60

        reason = self.queue.watch(answer.id, ended, lambda why: bool(HOPELESS.search(why)) or self._out_of_time([]))
        return answer._replace(outcome=GRANTED if finished[0] else WAITING, reason=reason)

    def _out_of_time(self, nodes: List[str]) -> bool:
        return time.monotonic() > self._give_up_at or (bool(nodes) and self._missed.issuperset(nodes))

    def _expiry(self, job: Job) -> int:
        """Slurm drops a job that can no longer finish by its --deadline, even if this process is gone by then."""
        return 2 * self.deadline + job.minutes * 60 + 60

"""Run one job under Slurm."""

import re
import time
from typing import Dict, List, Optional, Set

from ..base.command import quoted
from ..base.hostlist import fold
from ..base.masking import masked_command
from ..contracts.job import ANY, BATCH, BLOCKED, HELD, IDLE, OVER_LIMIT, QUEUE, Job, Step
from ..contracts.results import GRANTED, LOST, NODE_GONE, REJECTED, WAITING, Attempt, Lingering, StepResult
from ..jobs.runner import Runner
from ..node import bundle, framing, probe
from . import job_options, records, step_errors
from .outages import Outages
from .queue import NO_REASON_YET, Answer, Queue, message

# Waiting does not help with these: the job is too big for a limit, or is not allowed at all.
HOPELESS = re.compile(
    r"Per(Job|Node)|MaxNodes|MinGRES|QOSMin|^Partition|Invalid|NotAllowed|BadConstraints|JobHeld|Reserved for maint"
)
_NODE_NOT_AVAILABLE = re.compile(r"ReqNodeNotAvail|Nodes required for job")
_NO_CONTROLLER = re.compile(r"Unable to contact slurm controller|Socket timed out")
_TOO_MANY_JOBS = re.compile(r"(Max|Grp)Submit")
# Of a job's record, what the judges read. The rest can hold paths and a site's comments.
_KEPT_LINES = re.compile(
    r"(?m)^\s*(?:JobId|Priority|JobState|Requeue|Partition|NodeList|NumNodes|\w*TRES|Nodes|TresPer\w+)=.*"
)
OVERLAP_SECONDS = 0.2


def _moved_by_filter(job: Job, record: str) -> Optional[Answer]:
    found = records.pairs(record)
    if not found:
        return Answer(LOST, reason="Slurm did not show where the submit filter put the job")
    for key, asked in (("Partition", job.target.partition), ("QOS", job.target.qos)):
        if asked not in ("", found.get(key)):
            return Answer(LOST, reason=f"the submit filter sets {key}={found.get(key)}, from where a job might preempt")
    return None


class SlurmRunner(Runner):
    def __init__(self, queue: Queue, deadline: int, packed_probe: str) -> None:
        super().__init__(deadline, queue.stop, queue.waiting)
        self.queue = queue
        self.client = queue.client
        self._packed_probe = packed_probe
        self._moved: Optional[Answer] = None  # once a real job has been moved, no other is submitted
        self._stalled: Set[str] = set()  # jobs that had their nodes, and could not run a task on each
        self._not_launched: Dict[str, Set[str]] = {}  # each job with a step that did not start, and who refused
        self._ran_tasks: Set[str] = set()  # the nodes on which one has reported
        self.outages = Outages(self.client)

    def attempt(self, job: Job, kept: Set[str]) -> Attempt:
        return self._on_idle_nodes(job) if job.place == IDLE else self._attempt(job, job.nodes, kept)

    def release(self, jobs: Set[str]) -> None:
        self.queue.release(jobs)

    def outlasting(self, seconds: float) -> List[Lingering]:
        return [self._lingering(job) for job in self.queue.outlasting(seconds)]

    def _lingering(self, job: str) -> Lingering:
        shown = records.pairs(self._record(job))
        state, nodes = shown.get("JobState", ""), shown.get("NodeList", "")
        return {"id": job, "state": state, "nodes": nodes, "stalled": job in self._stalled}

    def interrupt(self) -> None:
        self.client.submit("scancel", "--quiet", "--me", f"--name={self.queue.tag}")

    def given_up(self) -> List[str]:
        return sorted(self.outages.given_up)

    def too_big(self, seen: Attempt) -> bool:
        return super().too_big(seen) or seen["reason"] == NODE_GONE or bool(HOPELESS.search(seen["reason"]))

    def _on_idle_nodes(self, job: Job) -> Attempt:
        """Somebody else's job may have landed since the plan was made, and would change the placement."""
        chosen = job.nodes[: job.take]
        for __ in range(4):
            seen = self._attempt(job, chosen, set())
            if seen["outcome"] == REJECTED or seen.get("alone"):
                return seen
            chosen = self._idle(job)
            if not chosen:
                break
        if seen["outcome"] == GRANTED:
            return {**seen, "outcome": WAITING, "reason": "other jobs kept using the node", "crowded_out": True}
        return seen

    def _idle(self, job: Job) -> List[str]:
        while not self.out_of_time(job.nodes):
            nodes = self.client.nodes(fold(job.nodes))
            states = {name: set(records.states(nodes[name])) for name in job.nodes}
            in_service = [name for name in job.nodes if not states[name].intersection(records.OUT_OF_SERVICE)]
            usable = [name for name in in_service if name not in self.outages.given_up]
            idle = [name for name in usable if not {"MIXED", "ALLOCATED"} & states[name]]
            if len(idle) >= job.take or len(usable) < job.take:
                return idle[: job.take] if len(idle) >= job.take else []
            self.queue.pause(1)
        return []

    def _attempt(self, job: Job, nodes: List[str], kept: Set[str]) -> Attempt:
        usable = [node for node in nodes if node not in self.outages.given_up] if job.place == ANY else nodes
        request = job_options.of_job(job, usable)
        submitted = time.monotonic()
        gone = Answer(LOST, reason=NODE_GONE) if self._out_of_service(job, nodes) else None
        answer = gone or self._rerouted(job, request) or self._submit(job, nodes, request)
        seen: Attempt = {
            "nodes": nodes,
            "request": quoted(masked_command(request)),
            "outcome": answer.outcome,
            "id": answer.id,
            "reason": answer.reason,
            "queued": answer.queued,
            "record": "",
            "steps": {},
            "submitted": submitted,
            "started": time.monotonic(),
            "ended": 0,
        }
        if answer.outcome == GRANTED:
            self.started()
        elif _NO_CONTROLLER.search(answer.reason):
            self.queue.jobs(time.monotonic())  # raises if it is still gone, rather than try each node in turn
        if answer.outcome == WAITING and job.mode != HELD and not job.should_wait:
            seen["unused_state"] = self.outages.state_if_unused(nodes)
        if answer.id:
            seen["record"] = self._record(answer.id)
        if answer.outcome == GRANTED and job.target.verify and seen["record"]:
            self._moved = self._moved or _moved_by_filter(job, seen["record"])
        if answer.outcome == GRANTED and job.mode != BATCH:
            self._observe(job, seen)
            self.started()  # the time that its steps took is no wait
        seen["ended"] = time.monotonic()
        if answer.outcome != GRANTED or any(step["error"] for step in seen["steps"].values()):
            self._stalled.add(answer.id)
        if answer.id and job.keep and answer.outcome == GRANTED:
            kept.add(answer.id)
        elif answer.id:
            self._end(job, seen)
        return seen

    def _end(self, job: Job, seen: Attempt) -> None:
        stays = self.queue.release({seen["id"]})
        not_launched = self._not_launched.get(seen["id"])
        if stays and not_launched:
            # A slurmd that neither starts a job nor ends it would do the same with each of the others.
            self.outages.give_up(not_launched)
            self.results["lingering"].append({**self._lingering(seen["id"]), "suite": job.suite})
        if self.outages.any_dead(records.placements(seen["record"]), ask=False):
            self.queue.write_off(seen["id"])

    def _out_of_service(self, job: Job, nodes: List[str], ask: bool = False) -> bool:
        """A job that may go anywhere can do without some of its nodes."""
        needed = job.take if job.place == ANY else len(nodes)
        return len(nodes) - len(self.outages.out_of(nodes, ask)) < needed

    def _observe(self, job: Job, seen: Attempt) -> None:
        placed = records.placements(seen["record"])
        if job.place == IDLE:
            used = sum(int(node["CPUAlloc"]) for node in self.client.nodes(fold(placed or seen["nodes"])).values())
            seen["alone"] = used <= sum(len(placement.cpus) for placement in placed.values())
        if job.should_wait:
            seen["beside"] = [
                other for other, (state, __) in self.queue.jobs(time.monotonic()).items() if state == "RUNNING"
            ]
        if placed:
            for step in job.steps:
                seen["steps"][step.name] = self._step(seen["id"], set(placed), step, job.minutes)
                if seen["id"] in self._not_launched:
                    break  # the next step would fail in the same way, and srun takes long to give up
        if job.overlap:
            self.queue.pause(OVERLAP_SECONDS)
        if any(step["error"] for step in seen["steps"].values()) or not placed:
            state = records.pairs(self._record(seen["id"])).get("JobState", "gone")
            if state != "RUNNING":
                seen["outcome"] = LOST
                seen["reason"] = f"job {seen['id']} became {state} before it could be examined"

    def _step(self, job: str, nodes: Set[str], step: Step, minutes: int) -> StepResult:
        argv = ["srun", f"--jobid={job}", "--mpi=none", "--kill-on-bad-exit=0", "--chdir=/"]
        argv += job_options.of_step(step, len(nodes))
        script = self._script({"measurements": step.measurements, "nodes": sorted(nodes)})
        before = time.time()

        def hopeless(errors: str) -> bool:
            # srun would wait until the job's time is up, and gives no task its input before all have started.
            return step_errors.not_launched(errors) or (time.time() - before > 9 and self.outages.any_dead(nodes))

        done = self.client.submit(*argv, "/bin/sh", timeout=minutes * 60, stdin=script, hopeless=hopeless)
        self.queue.pause(0)
        error = (message(done.err) or done.problem) if done.problem else ""
        if step_errors.not_launched(done.err):
            self._not_launched[job] = step_errors.refused_by(done.err)
        tasks = list(framing.decode(done.out))
        self._ran_tasks.update(task["node"] for task in tasks)
        if len(nodes) == 1 and not nodes & self._ran_tasks and step.reports and step_errors.died_at_start(error):
            # It would only spoil the jobs that it shares with sound nodes.
            self.outages.give_up(nodes)
        return {"tasks": tasks, "each": step.reports, "error": error, "between": [before, time.time()]}

    def _script(self, options: probe.Options) -> str:
        return bundle.script(self._packed_probe, probe.MODULE, options)

    def _record(self, job: str) -> str:
        return "\n".join(_KEPT_LINES.findall(self.client.submit("scontrol", "--details", "show", "job", job).out))

    def _rerouted(self, job: Job, request: List[str]) -> Optional[Answer]:
        """A submit filter could move the job to where it preempts. A held job shows that, and harms nobody."""
        if not job.target.verify or job.mode == HELD:
            return None
        if self._moved:
            return self._moved
        # The same command as for the real job, since a filter can tell them apart.
        if job.mode == BATCH:
            answer = self._hold(job, request)
        else:
            answer = self.queue.wait(["--hold", *request], self._expiry(job), lambda reason: True)
        if not answer.id:
            return answer
        record = self._record(answer.id)
        self.queue.release({answer.id})
        return _moved_by_filter(job, record)

    def _hold(self, job: Job, request: List[str]) -> Answer:
        return self.queue.batch(["--hold", *request], self._expiry(job), "#!/bin/sh\n")

    def _submit(self, job: Job, nodes: List[str], request: List[str]) -> Answer:
        if job.mode == HELD:
            return self._hold(job, request)
        while True:
            answer = self._batch(job, request) if job.mode == BATCH else self._allocate(job, nodes, request)
            if answer.outcome != REJECTED or not _TOO_MANY_JOBS.search(answer.reason) or self.out_of_time(nodes):
                return answer
            self.queue.pause(2)

    def _allocate(self, job: Job, nodes: List[str], request: List[str]) -> Answer:
        answer = Answer(WAITING, reason="no turn came before the deadline")
        if job.mode == OVER_LIMIT:
            # Slurm names a limit only to a job that waits.
            answer = self.queue.glance(request)
            if answer.outcome != WAITING or not NO_REASON_YET.match(answer.reason):
                return answer
            self.queue.release({answer.id})
        elif job.mode != QUEUE and not self.queue.waiting:
            # Behind a job of our own, asking at once is always refused.
            answer = self.queue.now(request)
            if answer.outcome != WAITING or (job.mode == BLOCKED and "nodes are busy" in answer.reason):
                return answer
        if self.out_of_time(nodes):
            return answer
        begun = time.monotonic()
        can_move = job.divisible or (job.place == IDLE and len(job.nodes) > job.take)

        def enough(reason: str) -> bool:
            if job.should_wait:
                return not NO_REASON_YET.match(reason) or self.out_of_time([])
            # A wait for the user's own limits says nothing about the nodes.
            missed = [] if reason.startswith(("Assoc", "QOS")) else nodes
            is_suspect = time.monotonic() - begun > 5 or _NODE_NOT_AVAILABLE.match(reason)
            if is_suspect and self._out_of_service(job, nodes, ask=True):
                return True
            return bool(HOPELESS.search(reason)) or self.waited_enough(missed, begun, can_move)

        answer = self.queue.wait(request, self._expiry(job), enough)
        if answer.outcome == WAITING and self._out_of_service(job, nodes):
            return answer._replace(outcome=LOST, reason=NODE_GONE)
        return answer

    def _batch(self, job: Job, request: List[str]) -> Answer:
        if self.out_of_time(job.nodes):
            return Answer(WAITING, reason="no turn came before the deadline")
        answer = self.queue.batch(request, self._expiry(job), self._script({"batch": True}))
        if not answer.id:
            return answer
        finished: List[bool] = []

        def ended(seconds: float) -> bool:
            asked = time.monotonic()
            self.queue.pause(seconds)
            state = self.queue.jobs(asked).get(answer.id, [""])[0]
            finished[:] = [not state]
            return finished[0] or asked > self.give_up_at + job.minutes * 60

        reason = self.queue.watch(answer.id, ended, lambda why: bool(HOPELESS.search(why)) or self.out_of_time([]))
        return answer._replace(outcome=GRANTED if finished[0] else WAITING, reason=reason)

    def _expiry(self, job: Job) -> int:
        """Slurm drops a job that can no longer finish by its --deadline, even if this process is gone by then."""
        return 2 * self.deadline + job.minutes * 60 + 60

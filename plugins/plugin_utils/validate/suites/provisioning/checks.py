"""Suite `provisioning`, for PBS."""

import re
from collections.abc import Iterator, Sequence

from .....module_utils.contracts.provisioning import RUNNING, CaseJobResult, CaseResult, JobExpectation
from ....core.finding import NODES, Finding, failed, passed, skipped, untested
from ....schedulers.pbs.findings import AS_ROOT, on_resources_line
from ...check import PBS, check
from ...due import Due, once_if
from ...run import Run

SETTINGS = ("provisioning.hook", "provisioning.nodes", "provisioning.scheduler")


def _offering(run: Run) -> list[str]:
    return [node.name for node in run.scope if run.pbs.nodes[node.name].aoes]


@check("provisioning.hook", fault="cluster", due=once_if(_offering), on=PBS)
def hook(run: Run) -> Iterator[Finding]:
    """Where nodes offer AOEs, a provision hook exists, has a script, and is enabled."""
    cluster, name = run.pbs, run.pbs.provision_hook
    evidence = [f"{node} offers {','.join(cluster.nodes[node].aoes)}" for node in _offering(run)[:1]]
    if not evidence:
        yield skipped("no node offers an AOE")
    elif cluster.denied:
        yield untested(cluster.denied, fix=AS_ROOT)
    elif not name or name not in cluster.state["scripts"]:
        yield failed(
            "nodes offer AOEs, and no hook provisions them",
            evidence=evidence,
            fix="Create a hook with event=provision, and import its script.",
        )
    elif cluster.hooks[name]["enabled"] != "true":
        yield failed(
            f"the provision hook {name} is disabled",
            evidence=evidence,
            fix=f"Run: qmgr -c 'set hook {name} enabled=true'",
        )
    else:
        yield passed(f"hook {name} provisions")


@check("provisioning.nodes", fault="cluster", due=lambda run: [Due(_offering(run))], on=PBS)
def nodes(run: Run) -> Iterator[Finding]:
    """A node that offers AOEs can be provisioned: provision_enable is on, and it is its host's only vnode."""
    cluster = run.pbs
    for name in _offering(run):
        evidence = [f"{name} offers {','.join(cluster.nodes[name].aoes)}"]
        if not cluster.nodes[name].provisionable:
            yield failed(
                "the node offers AOEs, and has provision_enable off",
                [name],
                evidence=evidence,
                fix=f"Set provision_enable=true on {NODES}.",
            )
        elif len(cluster.nodes[name].vnodes) > 1:
            yield failed(
                "PBS never provisions a vnode that shares its host",
                [name],
                evidence=evidence,
                fix=f"Give the host of {NODES} one vnode.",
            )
        else:
            yield passed("the node can be provisioned", [name])


@check("provisioning.scheduler", fault="cluster", due=once_if(_offering), on=PBS)
def scheduler(run: Run) -> Iterator[Finding]:
    """`aoe` is on the scheduler's resources line. Without it, a job runs unprovisioned on any node."""
    if _offering(run):
        yield on_resources_line(run.pbs, "aoe", "jobs run without the AOE that they ask for")


@check("provisioning.requests", fault="cluster", due=once_if(_offering), on=PBS, jobs=True, follows=SETTINGS)
def requests(run: Run) -> Iterator[Finding]:
    """PBS refuses two AOEs in one job, accepts one twice, and runs no job whose AOE no node has."""
    return (_judged(case) for case in run.cases if case["expect"].get("refusal"))


@check(
    "provisioning.cases",
    fault="cluster",
    due=once_if(lambda run: run.settings.provision_nodes),
    on=PBS,
    jobs=True,
    follows=SETTINGS,
)
def cases(run: Run) -> Iterator[Finding]:
    """Nodes are provisioned as jobs ask, and a provisioning that fails takes the node offline and requeues the job.

    The cases: an application; an operating system; each beside a plain chunk; a job-wide AOE; several AOEs in one job;
    pack and scatter placement; the solution after a runjob hook rejects; the solution for a second job when the first
    cannot run; max_concurrent_provision. Each holds exec_vnode, current_aoe, the job's comment and the server's log to
    what was asked. A job counts as running at substate 42 only. It needs level `changes`, and named nodes.
    """
    return (_judged(case) for case in run.cases if not case["expect"].get("refusal"))


def _judged(case: CaseResult) -> Finding:
    jobs = list(zip(case["jobs"], case["expect"]["jobs"], strict=True))
    for job, expect in jobs:
        if not job["id"] and not (expect.get("refused") and expect["refused"] in job["reason"]):
            return untested(
                f"PBS refused the job: {job['reason']}", fix="Give it what it wants with validate_submit_options."
            )
        if expect["until"] == "queued" and job.get("job_state") == "Q" and not job.get("comment"):
            return untested(
                "the scheduler did not look at the job in time", fix="See that scheduling is on, and run again."
            )
    if "at_once" in case["expect"] and len(jobs[0][1]["on"]) < 2:
        return skipped("max_concurrent_provision needs two nodes that offer the application's AOE")
    problems = [
        *(problem for job, expect in jobs for problem in _job_problems(case, job, expect)),
        *_case_problems(case),
    ]
    if not problems:
        return passed(
            f"{case['name']}: as expected", evidence=[job["exec_vnode"] for job, __ in jobs if job.get("exec_vnode")]
        )
    evidence = [
        f"job {job['id']} ({job['request']}): substate {job.get('substate')}, {job.get('comment', 'no comment')}"
        for job, __ in jobs
        if job["id"]
    ]
    offline = [name for name, node in case["nodes"].items() if "offline" in node["state"]]
    return failed(
        f"{case['name']}: {problems[0]}",
        offline,
        evidence=evidence + case["log"][-6:],
        fix="See the server's log, and the hook's script.",
    )


def _job_problems(case: CaseResult, job: CaseJobResult, expect: JobExpectation) -> Iterator[str]:
    running, comment = job.get("substate") == RUNNING, job.get("comment", "")
    if expect.get("refused") and job["id"]:
        yield "PBS accepted a job with two different AOEs"
    elif expect["until"] in ("queued", "requeued") and job.get("job_state") != "Q":
        yield f"a job that should wait is in state {job.get('job_state')}"
    elif not re.search(expect.get("comment", ""), comment):
        yield "a job waits for another reason than expected"
    elif expect["until"] == "running" and not running:
        yield _why_not_running(case, job)
    elif running:
        yield from _placement_problems(case, job, expect["on"])


def _why_not_running(case: CaseResult, job: CaseJobResult) -> str:
    log = " ".join(case["log"])
    if re.search(r"timed out|timeout", log, re.IGNORECASE):
        return "the provisioning timed out" + (
            ": the node's mom never came back" if case["expect"].get("reboots") else ""
        )
    if f"job {job['id']} failed" in log:
        return "the provision hook raised an exception, or rejected the node"
    return f"the job never ran ({job.get('comment', '').strip() or 'substate ' + job.get('substate', 'unknown')})"


def _placement_problems(case: CaseResult, job: CaseJobResult, wanted: Sequence[Sequence[str | None]]) -> Iterator[str]:
    chunks = re.findall(r"\(([^:()]+)(?::aoe=([^:()]+))?", job["exec_vnode"])
    right = len(chunks) == len(wanted) and all(
        aoe == asked and (node == name if name else node != wanted[0][0])
        for (node, aoe), (name, asked) in zip(chunks, wanted, strict=True)
    )
    if not right or job["exec_vnode"] not in job["comment"]:
        yield f"the job runs on {job['exec_vnode']}"
    for node, aoe in chunks:
        if not aoe:
            continue
        marks = [f"Provisioning of Vnode {node} successful"]
        if case["expect"]["stand_in"]:
            marks.append(f"stand-in ran for {node} with {aoe}")
        if case["nodes"][node]["current_aoe"] != aoe:
            yield f"current_aoe is {case['nodes'][node]['current_aoe'] or 'not set'}, not {aoe}"
        elif not all(any(mark in line for line in case["log"]) for mark in marks):
            yield "the server's log does not show that the hook ran"


def _case_problems(case: CaseResult) -> Iterator[str]:
    expect = case["expect"]
    under_way = most = 0
    for line in case["log"]:
        if re.search(r"Provisioning vnode .* started", line):
            under_way += 1
        elif re.search(r"Provisioning of Vnode .* successful", line):
            under_way -= 1
        most = max(most, under_way)
    if most > expect.get("at_once", most):
        yield f"{most} nodes provisioned at once, with a limit of {expect['at_once']}"
    if most and all(job["until"] in ("queued", "submitted") for job in expect["jobs"]):
        yield "a node was provisioned for a job that did not run"
    if (name := expect.get("offline")) and (
        "offline" not in case["nodes"][name]["state"] or case["nodes"][name]["current_aoe"]
    ):
        yield f"the node is {case['nodes'][name]['state']}, and not offline with no AOE"

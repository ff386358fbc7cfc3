"""The checks of suites `config` and `gpu` that only PBS needs."""

from collections.abc import Iterator

from ..finding import NODES, Finding, failed, passed, skipped, untested
from ..model.run import Run
from .check import PBS, check
from .due import for_jobs, once_if
from .provisioning import ROOT, on_resources_line


@check("gpu.counted", fault="cluster", due=once_if(lambda run: run.nodes), on=PBS, also="config")
def counted(run: Run) -> Iterator[Finding]:
    """ngpus is a consumable resource of a host, and is on the scheduler's resources line."""
    flags = run.pbs.resources.get("ngpus", {}).get("flag", "")
    if not run.nodes:
        return
    if "h" not in flags or not set(flags) & set("nf"):
        fix = "Run: qmgr -c 'create resource ngpus type=long,flag=nh'"
        yield failed(
            "ngpus is not a resource that jobs use up on a host", evidence=[f"its flags are {flags or 'none'}"], fix=fix
        )
    else:
        yield from on_resources_line(run, "ngpus", "GPU jobs run anywhere")


@check("gpu.scheduled", fault="cluster", due=for_jobs("gpu", "extra"), on=PBS, jobs=True, follows=("gpu.counted",))
def scheduled(run: Run) -> Iterator[Finding]:
    """The running scheduler counts GPUs: a job that asks a node for one more than it has does not start."""
    for job in run.ran("gpu", "extra"):
        evidence = [f"job {job.id}: {job.request}"]
        if job.granted:
            fix = "Put ngpus on the resources line of sched_config, and send pbs_sched a SIGHUP."
            yield failed("a job for more GPUs than its node has runs", evidence=evidence, fix=fix)
        elif job.id and "Insufficient amount of resource: ngpus" in job.reason:
            yield passed("the scheduler holds back a job for more GPUs than there are")
        elif job.id:
            yield untested(
                f"a job for too many GPUs waited for another reason: {job.reason}", job.nodes, evidence=evidence
            )


@check("config.cgroups", fault="cluster", on=PBS, follows=("gpu.isolation",))
def cgroups(run: Run) -> Iterator[Finding]:
    """Hook pbs_cgroups is set up to keep jobs to their own GPUs, and asks nothing of a node that its kernel lacks.

    As shipped it is disabled, has its devices controller off, and allows every device.
    """
    cluster = run.pbs
    if cluster.denied:
        yield untested(cluster.denied, fix=ROOT)
        return
    if cluster.cgroups is None:
        yield failed(
            "the configuration of hook pbs_cgroups is not JSON",
            evidence=["PBS imports it unchecked"],
            fix="Import it with module pbs_hook.",
        )
        return
    evidence = ["qmgr -c 'export hook pbs_cgroups application/x-config default'"]
    swap = cluster.cgroups.get("cgroup", {}).get("memsw", {}).get("enabled")
    for node in run.nodes:
        kernel = node.snapshot.get("pbs", {}).get("cgroups", {})
        if found := cluster.why_open(node.name):
            yield failed(f"every job can open every GPU: {found[0]}", [node.name], evidence=evidence, fix=found[1])
        elif cluster.cgroups_vary:
            yield skipped("pbs_cgroups is switched by vntype or by a rule, so only jobs can tell", [node.name])
        elif cluster.cgroups.get("discover_gpus") is False:
            yield failed(
                "pbs_cgroups does not look for GPUs",
                [node.name],
                evidence=evidence,
                fix="Set discover_gpus in its configuration.",
            )
        elif swap and kernel and not kernel["swap"] and not kernel["v2"]:
            fix = f"Boot {NODES} with swapaccount=1, or turn cgroup.memsw off."
            yield failed(
                "pbs_cgroups limits swap, which the kernel does not count", [node.name], evidence=evidence, fix=fix
            )
        else:
            yield passed("pbs_cgroups confines devices", [node.name])


@check("config.hooks", fault="node", on=PBS)
def hooks(run: Run) -> Iterator[Finding]:
    """Every mom holds the server's script, configuration and attributes of each hook that runs on moms.

    A mom runs whatever is in its own folder, and nothing compares that with the server's until the mom restarts.
    """
    cluster = run.pbs
    wanted = cluster.mom_hooks
    if cluster.denied:
        yield untested(cluster.denied, fix=ROOT)
        return
    for node in run.scope:
        held = node.snapshot.get("pbs", {}).get("hooks")
        if node.name not in run.node_on.values():
            yield skipped("a mom's hooks can be read only if it is in the inventory", [node.name])
        elif held is None and node.snapshot:
            yield untested("only root can read a mom's hooks", [node.name], fix="Add --become.")
        elif held is not None and (differing := sorted(file for file in wanted if held.get(file) != wanted[file])):
            evidence = [
                f"mom_priv/hooks/{file} on {node.name} {'differs' if file in held else 'is missing'}"
                for file in differing
            ]
            summary = f"the mom's copy of hook {differing[0][:-3]} is not the server's"
            yield failed(
                summary, [node.name], evidence=evidence, fix=f"Import the hook again, or restart the mom on {NODES}."
            )
        elif held is not None:
            yield passed("the mom holds the server's hooks", [node.name])

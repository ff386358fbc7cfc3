"""PBS's hooks."""

from collections.abc import Iterator

from ....core.finding import NODES, Finding, failed, passed, skipped, untested
from ....schedulers.pbs.findings import AS_ROOT
from ...check import PBS, check
from ...run import Run


@check("config.cgroups", fault="cluster", on=PBS, follows=("gpu.isolation",))
def cgroups(run: Run) -> Iterator[Finding]:
    """Hook pbs_cgroups is set up to keep jobs to their own GPUs, and asks nothing of a node that its kernel lacks.

    As shipped it is disabled, has its devices controller off, and allows every device.
    """
    cluster = run.pbs
    if cluster.denied:
        yield untested(cluster.denied, fix=AS_ROOT)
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
        kernel = node.snapshot.get("pbs", {}).get("cgroups")
        leak = cluster.leak(node)
        if leak.cause:
            yield failed(leak.explaining("every job can open every GPU"), [node.name], evidence=evidence, fix=leak.fix)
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
    if cluster.denied:
        yield untested(cluster.denied, fix=AS_ROOT)
        return
    for node in run.scope:
        on_mom = node.snapshot.get("pbs", {}).get("hooks")
        if node.name not in run.node_on.values():
            yield skipped("a mom's hooks can be read only if it is in the inventory", [node.name])
        elif on_mom is None:
            if node.snapshot:
                yield untested("only root can read a mom's hooks", [node.name], fix="Add --become.")
        elif stale := cluster.stale_hook_files(on_mom):
            yield failed(
                f"the mom's copy of hook {stale[0][:-3]} is not the server's",
                [node.name],
                evidence=[
                    f"mom_priv/hooks/{file} on {node.name} {'differs' if file in on_mom else 'is missing'}"
                    for file in stale
                ],
                fix=f"Import the hook again, or restart the mom on {NODES}.",
            )
        else:
            yield passed("the mom holds the server's hooks", [node.name])

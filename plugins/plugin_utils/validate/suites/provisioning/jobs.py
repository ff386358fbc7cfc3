"""Suite `provisioning`: what it takes to run the cases on a live PBS server, and to leave it as it was."""

from .....module_utils.base.hostlist import fold
from .....module_utils.contracts.changes import (
    Attributes,
    HookSetAside,
    NewHook,
    PbsObject,
    ProvisionLimit,
    StandInHook,
    TiedNodes,
)
from .....module_utils.contracts.job import SubmitTarget
from .....module_utils.pbs.changes import provisionable
from ....core.finding import skipped, untested
from ....schedulers.pbs.cluster import PbsCluster
from ....schedulers.pbs.findings import AS_ROOT
from ...check import PBS
from ...plan import Plan
from ...run import Run
from ...suite import Stage, planner
from .cases import Setup, failures, refusals, ten_cases

CHECK = "provisioning.cases"
KEPT = ("queue", "provision_enable", "resources_available.aoe", "current_aoe", "comment")
STAND_IN_ALARM = 20
LOGGED = 0x184  # the classes of log_events that tell of provisioning

# It answers only for the run's own AOEs on the run's own nodes. The planner has made sure that nothing else can ask.
STAND_IN = """import pbs
event = pbs.event()
kind = event.aoe[len({tag!r}) + 1 :] if event.aoe.startswith({tag!r}) and event.vnode in {nodes!r} else "fail"
pbs.logmsg(pbs.LOG_DEBUG, "{tag} stand-in ran for %s with %s" % (event.vnode, event.aoe))
if kind == "fail":
    event.reject("{tag} stand-in fails on purpose")
event.accept(1 if kind == "app" else 0)
"""
# It rejects only in the run's own queue. The message becomes the job's comment, and shows the scheduler's solution.
REJECT = """import pbs
event = pbs.event()
if str(event.job.queue.name) == {queue!r}:
    event.reject("solution " + str(event.job.exec_vnode))
event.accept()
"""


def queue_name(run: Run) -> str:
    """At most 15 characters."""
    return f"cproof_{run.header['id']}"


def first_node(run: Run) -> str:
    """The one that is provisioned. With the fewest CPUs, so that all of another's cannot fit beside it."""
    return min(run.settings.provision_nodes, key=lambda name: run.cluster.nodes[name].usable_cores)


@planner(on=PBS)
def refused_requests(plan: Plan) -> None:
    run = plan.run
    for node in run.scope:
        aoes, target = run.pbs.nodes[node.name].aoes, run.access_to(node).target
        if aoes and target:
            plan.cases["refused requests"] = refusals(node.name, aoes[0], target, run.tag)
            break
    if not run.settings.provision_nodes:
        plan.note(CHECK, skipped("provisioning a node needs validate_level=changes and validate_provision_nodes"))


@planner(on=PBS, stage=Stage.ALONE)
def provision(plan: Plan) -> None:
    """It takes its nodes away from the other suites' queue."""
    if not plan.run.settings.provision_nodes:
        return
    if why := refusal(plan.run):
        plan.note(CHECK, untested(f"nothing was provisioned, because {why[0]}", fix=why[1]))
    else:
        _provision(plan, plan.run.pbs)


def refusal(run: Run) -> tuple[str, str] | None:
    cluster, settings = run.pbs, run.settings
    named = settings.provision_nodes
    if cluster.denied:
        return cluster.denied, AS_ROOT
    if cluster.refuses_user:
        return "PBS takes no jobs from root", "Name an ordinary user in validate_user."
    if cluster.server.get("scheduling") != "True":
        return "scheduling is off", "Turn it on. The run will not."
    if int(cluster.server.get("log_events", "511"), 0) & LOGGED != LOGGED:
        return "the server's log would not show what the hook does", "Set the server's log_events to 511 for the run."
    if outside := set(named) - {node.name for node in run.scope}:
        return f"{fold(outside)} is outside the run's scope", "Widen --limit or validate_nodes."
    if len(named) < 2 or min(cluster.nodes[name].usable_cores for name in named) < 2:
        return "the cases take two nodes with two CPUs each", "Name more in validate_provision_nodes."
    if busy := [name for name in named if cluster.nodes[name].unavailable or not cluster.nodes[name].idle]:
        return f"{fold(busy)} is not idle", "Name idle nodes in validate_provision_nodes."
    kept = {node.get("queue") for name, node in cluster.vnodes.items() if name not in named}
    if emptied := sorted({cluster.vnodes[name].get("queue", "") for name in named} - {"", *kept}):
        return f"queue {emptied[0]} would have no node of its own, and its jobs would run anywhere", "Leave it one."
    return _against_site_hook(run) if settings.provision_hook == "site" else _against_stand_in(run)


def _against_site_hook(run: Run) -> tuple[str, str] | None:
    cluster, first = run.pbs, first_node(run)
    if not cluster.provision_hook:
        return "the site has no provision hook", "Use validate_provision_hook=stand-in."
    if not cluster.nodes[first].provisionable:
        return f"{first} has provision_enable off, or no AOE", "Name nodes that can be provisioned."
    if missing := [aoe for aoe in run.settings.provision_aoes.values() if aoe not in cluster.nodes[first].aoes]:
        return f"{first} does not offer AOE {missing[0]}", "Correct validate_provision_aoes."
    return None


def _against_stand_in(run: Run) -> tuple[str, str] | None:
    cluster, named = run.pbs, run.settings.provision_nodes
    if others := [name for name, vnode in cluster.vnodes.items() if name not in named and provisionable(vnode)]:
        fix = "Use the site's own hook, or keep provision_enable off on those nodes until the run is cleaned up."
        return f"the stand-in hook would also answer for {fold(others)}", fix
    if cluster.provision_hook and not run.settings.provision_set_aside:
        fix = "Set validate_provision_set_aside=true, or use it with validate_provision_hook=site."
        return f"PBS allows one provision hook, and the site has {cluster.provision_hook}", fix
    if first_node(run) not in run.node_on.values():
        return f"{first_node(run)} is not in the inventory, so its mom cannot be restarted", "Add it to the play."
    return None


def _provision(plan: Plan, cluster: PbsCluster) -> None:
    run = plan.run
    stand_in = run.settings.provision_hook == "stand-in"
    first = first_node(run)
    named = [first, *(name for name in run.settings.provision_nodes if name != first)]
    if stand_in:
        aoes = {kind: f"{run.tag}-{kind}" for kind in ("app", "os", "fail", "hang")}
        hook, alarm, able = f"{run.tag}-stand-in", STAND_IN_ALARM, named
    else:
        aoes = run.settings.provision_aoes
        hook = cluster.provision_hook
        alarm = int(cluster.hooks[hook]["alarm"])
        able = [name for name in named if cluster.nodes[name].provisionable and aoes["app"] in cluster.nodes[name].aoes]
    target = SubmitTarget(queue_name(run), run.settings.account)
    cpus = {name: cluster.nodes[name].usable_cores for name in named}
    setup = Setup(target, cpus, able, aoes, alarm, f"{run.tag}-reject", stand_in)
    _take_nodes(plan, setup, hook)
    if stand_in:
        _add_stand_in(plan, setup, hook)
        last = failures(setup, hook)
    else:
        last = setup.way_back({name: cluster.vnodes[name].get("current_aoe") for name in able})
    plan.cases["provisioning"] = ten_cases(setup, cluster.server.get("max_concurrent_provision") or "5") + last


def _patience(setup: Setup) -> int:
    """The seconds to wait, when cleaning up, for a node that is still provisioning."""
    return min(setup.alarm, 120) + 10


def _take_nodes(plan: Plan, setup: Setup, hook: str) -> None:
    """Make the run's own queue and its runjob hook, and tie the nodes to that queue."""
    cluster, queue = plan.run.pbs, setup.target.partition
    private: Attributes = {
        "queue_type": "execution",
        "acl_user_enable": "true",
        "acl_users": cluster.user,
        "enabled": "true",
        "started": "true",
    }
    during: Attributes = {}
    if setup.stand_in:
        during = {"provision_enable": "true", "resources_available.aoe": ",".join(setup.aoes.values())}
    limit = cluster.server.get("max_concurrent_provision")
    plan.changes += [
        PbsObject(kind="object", what=f"queue {queue}", object="queue", name=queue, during=private, before=None),
        ProvisionLimit(kind="limit", what="max_concurrent_provision lowered for one case", before=limit),
        NewHook(
            kind="hook",
            what=f"hook {setup.reject_hook}",
            name=setup.reject_hook,
            script=REJECT.format(queue=queue),
            attributes={"event": "runjob", "enabled": "false"},
        ),
        TiedNodes(
            kind="nodes",
            what=f"{fold(setup.cpus)} tied to that queue, and provisioned by hook {hook}",
            queue=queue,
            before={name: {key: cluster.vnodes[name].get(key) for key in KEPT} for name in setup.cpus},
            during=during,
            stand_in=hook if setup.stand_in else "",
            patience=_patience(setup),
        ),
    ]


def _add_stand_in(plan: Plan, setup: Setup, hook: str) -> None:
    """The stand-in comes only once the nodes are ours, and goes before they are anybody else's again."""
    cluster, tag, queue = plan.run.pbs, plan.run.tag, setup.target.partition
    nodes = list(setup.cpus)
    if sites_hook := cluster.provision_hook:
        enabled = cluster.hooks[sites_hook]["enabled"]
        plan.changes.append(
            HookSetAside(kind="aside", what=f"hook {sites_hook} set aside", name=sites_hook, enabled=enabled)
        )
    plan.changes.append(
        StandInHook(
            kind="stand-in",
            what=f"hook {hook}",
            name=hook,
            script=STAND_IN.format(tag=tag, nodes=nodes),
            attributes={"event": "provision", "alarm": str(setup.alarm)},
            nodes=nodes,
            queue=queue,
            tag=tag,
            patience=_patience(setup),
        )
    )
    plan.stand_by = {"node": nodes[0], "queue": queue, "aoe": setup.aoes["os"]}

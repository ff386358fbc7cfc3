"""Suite `provisioning`: what it takes to run the cases on a live PBS server, and to leave it as it was."""

from ...module_utils.command import Json
from ...module_utils.hostlist import fold
from ..finding import skipped, untested
from ..model.pbs import PbsCluster
from ..model.run import Run
from .plan import Plan
from .provisioning_cases import Stage, failures, refusals, ten_cases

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


def plan(into: Plan) -> None:
    run, cluster = into.run, into.run.pbs
    offering = [node for node in run.scope if cluster.aoes(node.name) and run.access_to(node).way in ("free", "busy")]
    if offering:
        lane = run.access_to(offering[0]).lane
        assert lane
        into.cases["refused requests"] = refusals(
            offering[0].name, cluster.aoes(offering[0].name)[0], lane.partition, run.tag
        )
    if not run.settings.provision_nodes:
        into.note(CHECK, skipped("provisioning a node needs validate_level=changes and validate_provision_nodes"))


def plan_cases(into: Plan) -> None:
    """A plan of its own, because it takes its nodes away from the other suites' queue."""
    if why := refusal(into.run):
        into.note(CHECK, untested(f"nothing was provisioned, because {why[0]}", fix=why[1]))
    else:
        _provision(into, into.run.pbs)


def refusal(run: Run) -> tuple[str, str] | None:
    cluster, settings = run.pbs, run.settings
    named = settings.provision_nodes
    if cluster.denied:
        return cluster.denied, "Add --become, with the server's host in the inventory."
    if cluster.user == "root" and "root" not in cluster.server.get("acl_roots", ""):
        return "PBS takes no jobs from root", "Name an ordinary user in validate_user."
    if cluster.server.get("scheduling") != "True":
        return "scheduling is off", "Turn it on. The run will not."
    if int(cluster.server.get("log_events", "511"), 0) & LOGGED != LOGGED:
        return "the server's log would not show what the hook does", "Set the server's log_events to 511 for the run."
    if outside := set(named) - {node.name for node in run.scope}:
        return f"{fold(outside)} is outside the run's scope", "Widen --limit or validate_nodes."
    if len(named) < 2 or min(cluster.nodes[name].usable_cores for name in named) < 2:
        return "the cases take two nodes with two CPUs each", "Name more in validate_provision_nodes."
    if busy := [name for name in named if cluster.nodes[name].record["State"] != "IDLE"]:
        return f"{fold(busy)} is not idle", "Name idle nodes in validate_provision_nodes."
    kept = {node.get("queue") for name, node in cluster.vnodes.items() if name not in named}
    if emptied := sorted({cluster.vnodes[name].get("queue", "") for name in named} - {"", *kept}):
        return f"queue {emptied[0]} would have no node of its own, and its jobs would run anywhere", "Leave it one."
    return _against_site_hook(run) if settings.provision_hook == "site" else _against_stand_in(run)


def _against_site_hook(run: Run) -> tuple[str, str] | None:
    cluster, first = run.pbs, first_node(run)
    if not cluster.provision_hook:
        return "the site has no provision hook", "Use validate_provision_hook=stand-in."
    if not cluster.provisionable(first):
        return f"{first} has provision_enable off, or no AOE", "Name nodes that can be provisioned."
    if missing := [aoe for aoe in run.settings.provision_aoes.values() if aoe not in cluster.aoes(first)]:
        return f"{first} does not offer AOE {missing[0]}", "Correct validate_provision_aoes."
    return None


def _against_stand_in(run: Run) -> tuple[str, str] | None:
    cluster, named = run.pbs, run.settings.provision_nodes
    if others := [name for name in cluster.vnodes if name not in named and cluster.provisionable(name)]:
        fix = "Use the site's own hook, or keep provision_enable off on those nodes until the run is cleaned up."
        return f"the stand-in hook would also answer for {fold(others)}", fix
    if cluster.provision_hook and not run.settings.provision_set_aside:
        fix = "Set validate_provision_set_aside=true, or use it with validate_provision_hook=site."
        return f"PBS allows one provision hook, and the site has {cluster.provision_hook}", fix
    if first_node(run) not in run.node_on.values():
        return f"{first_node(run)} is not in the inventory, so its mom cannot be restarted", "Add it to the play."
    return None


def _provision(into: Plan, cluster: PbsCluster) -> None:
    run, settings = into.run, into.run.settings
    stand_in, queue, first = settings.provision_hook == "stand-in", queue_name(run), first_node(run)
    named = [first, *(name for name in settings.provision_nodes if name != first)]
    aoes = (
        {kind: f"{run.tag}-{kind}" for kind in ("app", "os", "fail", "hang")} if stand_in else settings.provision_aoes
    )
    hook = f"{run.tag}-stand-in" if stand_in else cluster.provision_hook
    alarm = STAND_IN_ALARM if stand_in else int(cluster.hooks[hook]["alarm"])
    able = [name for name in named if stand_in or (cluster.provisionable(name) and aoes["app"] in cluster.aoes(name))]
    stage = Stage(
        queue,
        {name: cluster.nodes[name].usable_cores for name in named},
        able,
        aoes,
        alarm,
        f"{run.tag}-reject",
        stand_in,
    )
    before = {name: {key: cluster.vnodes[name].get(key) for key in KEPT} for name in named}
    during = {"provision_enable": "true", "resources_available.aoe": ",".join(aoes.values())} if stand_in else {}
    own = {
        "queue_type": "execution",
        "acl_user_enable": "true",
        "acl_users": cluster.user,
        "enabled": "true",
        "started": "true",
    }
    limit, patience = cluster.server.get("max_concurrent_provision"), min(alarm, 120) + 10
    steps: list[Json] = [
        {"kind": "object", "what": f"queue {queue}", "object": "queue", "name": queue, "during": own, "before": None},
        {"kind": "limit", "what": "max_concurrent_provision lowered for one case", "before": limit},
        _hook(stage.reject_hook, REJECT.format(queue=queue), event="runjob", enabled="false"),
        {
            "kind": "nodes",
            "what": f"{fold(named)} tied to that queue, and provisioned by hook {hook}",
            "queue": queue,
            "before": before,
            "during": during,
            "stand_in": hook if stand_in else "",
            "patience": patience,
        },
    ]
    # The stand-in comes only once the nodes are ours, and goes before they are anybody else's again.
    if stand_in and cluster.provision_hook:
        aside = {"name": cluster.provision_hook, "enabled": cluster.hooks[cluster.provision_hook]["enabled"]}
        steps.append({"kind": "aside", "what": f"hook {cluster.provision_hook} set aside", **aside})
    if stand_in:
        added = _hook(hook, STAND_IN.format(tag=run.tag, nodes=named), event="provision", alarm=str(alarm))
        steps.append(
            {**added, "kind": "stand-in", "nodes": named, "queue": queue, "tag": run.tag, "patience": patience}
        )
        into.stand_by = {"node": first, "queue": queue, "aoe": aoes["os"]}
    into.changes += steps
    last = failures(stage, hook) if stand_in else stage.way_back({name: before[name]["current_aoe"] for name in able})
    into.cases["provisioning"] = ten_cases(stage, limit or "5") + last


def _hook(name: str, script: str, **attributes: str) -> Json:
    return {"kind": "hook", "what": f"hook {name}", "name": name, "script": script, "attributes": attributes}

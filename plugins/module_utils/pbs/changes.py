"""The temporary changes that a run makes to PBS, and how each is undone."""

import socket
from typing import Dict, Optional

from ..base.errors import ClusterError
from ..base.hostlist import fold
from ..base.waiting import until
from ..contracts.changes import HookSetAside, Jobs, NewHook, OwnQueue, PbsObject, ProvisionLimit, StandInHook, TiedNodes
from ..contracts.cluster_state import Objects
from ..jobs.session import ReversibleChange, cancel
from . import hooks, objects
from .client import Client

FAILED = "Vnode offlined since"  # how PBS begins its comment on a node that it took out


def _delete_jobs(client: Client, step: Jobs) -> None:
    # A job that is provisioning can be deleted only by force.
    cancel(lambda: client.jobs_named(step["name"]), lambda jobs: client.run("qdel", "-W", "force", *jobs))


def _set(client: Client, step: PbsObject) -> None:
    objects.apply(client, step["object"], {step["name"]: step["during"]})


def _reset(client: Client, step: PbsObject) -> None:
    objects.apply(client, step["object"], {step["name"]: step["before"]})


def _restore_limit(client: Client, step: ProvisionLimit) -> None:
    # Any other value is not the run's doing.
    if next(iter(client.objects("server").values())).get("max_concurrent_provision") == "1":
        objects.apply(client, "server", {"server": {"max_concurrent_provision": step["before"]}})


def _add_hook(client: Client, step: NewHook) -> None:
    hooks.apply(client, step["name"], hooks.Hook(step["attributes"], {"script": step["script"]}))


def _remove_hook(client: Client, step: NewHook) -> None:
    objects.apply(client, "hook", {step["name"]: None})


def _add_stand_in(client: Client, step: StandInHook) -> None:
    able = {name for name, node in client.objects("node").items() if provisionable(node)}
    if able - set(step["nodes"]):
        raise ClusterError(f"it would also answer for {fold(able - set(step['nodes']))}")
    _add_hook(client, step)


def provisionable(node: Dict[str, str]) -> bool:
    return node.get("provision_enable") == "True" and bool(node.get("resources_available.aoe"))


def _remove_stand_in(client: Client, step: StandInHook) -> None:
    """A request outlives its job, and would go to the next hook that has the event: the site's."""
    _await_rest(client, step)
    if client.jobs_named(step["tag"]):
        raise ClusterError("the run's jobs are still there")
    _remove_hook(client, step)


def _await_rest(client: Client, step: OwnQueue) -> None:
    def at_rest() -> bool:
        return not any("provisioning" in node["state"] for node in _tied(client, step).values())

    if not until(at_rest, step["patience"]):
        raise ClusterError("a node is still provisioning; clean up again when it is done")


def _tied(client: Client, step: OwnQueue) -> Objects:
    return {name: node for name, node in client.objects("node").items() if node.get("queue") == step["queue"]}


def _set_aside(client: Client, step: HookSetAside) -> None:
    """Only one hook may have the event, even a disabled one. Without this order, waiting jobs would be held."""
    hooks.apply(client, step["name"], hooks.Hook({"enabled": "false", "event": None}, {}))


def _bring_back(client: Client, step: HookSetAside) -> None:
    hooks.apply(client, step["name"], hooks.Hook({"event": "provision", "enabled": step["enabled"]}, {}))


def _take_nodes(client: Client, step: TiedNodes) -> None:
    """Once a node is tied to the run's queue, no other job can land there. Only then is it sure to be idle."""
    objects.apply(client, "node", {name: {"queue": step["queue"]} for name in step["before"]})
    nodes = client.objects("node")
    busy = [name for name in step["before"] if nodes[name]["state"] != "free" or nodes[name].get("jobs")]
    if busy:
        raise ClusterError(f"{fold(busy)} is no longer idle")
    _set_aoes(client, {name: dict(step["during"]) for name in step["before"]})


def _set_aoes(client: Client, nodes: Dict[str, Dict[str, Optional[str]]]) -> None:
    """current_aoe must be among the node's AOEs at every moment."""
    live = client.objects("node")
    changing = [
        name
        for name, own in nodes.items()
        if objects.differences("node", live[name], own, {}).keys() & {"resources_available.aoe"}
    ]
    objects.apply(client, "node", {name: {"current_aoe": None} for name in changing})
    objects.apply(client, "node", dict(nodes))


def revive(client: Client, names: "list[str]") -> None:
    """Bring back nodes that the stand-in made fail. PBS would believe `free` even of a dead mom, so that is tried."""
    nodes = client.objects("node")
    failed = [
        name
        for name in names
        if nodes[name].get("comment", "").startswith(FAILED) and "offline" in nodes[name]["state"]
    ]
    alive = [name for name in failed if _listens(nodes[name]["Mom"], int(nodes[name].get("Port", 15002)))]
    client.qmgr([f"set node {name} state{'=free' if name in alive else '-=offline'}" for name in failed])
    objects.apply(
        client, "node", {name: {"comment": None} for name in names if nodes[name].get("comment", "").startswith(FAILED)}
    )


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), 5).close()
    except OSError:
        return False
    return True


def _give_back(client: Client, step: TiedNodes) -> None:
    _await_rest(client, step)
    if step["stand_in"] in client.objects("hook"):
        raise ClusterError("the stand-in hook is still there")
    if step["stand_in"]:
        revive(client, list(_tied(client, step)))
    nodes = _tied(client, step)
    restored = {name: {key: value for key, value in step["before"][name].items() if key != "queue"} for name in nodes}
    for name, own in restored.items():
        # A comment that is there now is an admin's, or tells of a real failure.
        own["comment"] = nodes[name].get("comment") or own["comment"]
        if not step["stand_in"]:
            # The site's hook has really changed the node, and its record must stay true.
            own["current_aoe"] = own["current_aoe"] and nodes[name].get("current_aoe")
    _set_aoes(client, restored)
    objects.apply(client, "node", {name: {"queue": step["before"][name]["queue"]} for name in nodes})


KINDS = {
    "jobs": ReversibleChange(lambda client, step: None, _delete_jobs),
    "object": ReversibleChange(_set, _reset),
    "limit": ReversibleChange(lambda client, step: None, _restore_limit),
    "stand-in": ReversibleChange(_add_stand_in, _remove_stand_in),
    "hook": ReversibleChange(_add_hook, _remove_hook),
    "aside": ReversibleChange(_set_aside, _bring_back),
    "nodes": ReversibleChange(_take_nodes, _give_back),
}

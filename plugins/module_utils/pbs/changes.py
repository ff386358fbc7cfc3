"""The temporary changes that a run makes to PBS, and how each is undone."""

import socket
from typing import Dict, Optional

from ..command import ClusterError, Json
from ..hostlist import fold
from ..interrupt import until
from ..session import Kind
from . import hooks, objects
from .client import Client

FAILED = "Vnode offlined since"  # how PBS begins its comment on a node that it took out


def _delete_jobs(client: Client, step: Json) -> None:
    def gone() -> bool:
        jobs = client.jobs_named(step["name"])
        if jobs:
            # A job that is provisioning can be deleted in no other way.
            client.run("qdel", "-W", "force", *jobs)
        return not jobs

    if not until(gone, 60):
        raise ClusterError("they do not end")


def _set(client: Client, step: Json) -> None:
    objects.apply(client, step["object"], {step["name"]: step["during"]})


def _reset(client: Client, step: Json) -> None:
    objects.apply(client, step["object"], {step["name"]: step["before"]})


def _add_hook(client: Client, step: Json) -> None:
    hooks.apply(client, step["name"], hooks.Hook(step["attributes"], {"script": step["script"]}))


def _remove_hook(client: Client, step: Json) -> None:
    objects.apply(client, "hook", {step["name"]: None})


def _set_aside(client: Client, step: Json) -> None:
    """Only one hook may have the event, even a disabled one. Without this order, waiting jobs would be held."""
    hooks.apply(client, step["name"], hooks.Hook({"enabled": "false", "event": None}, {}))


def _bring_back(client: Client, step: Json) -> None:
    hooks.apply(client, step["name"], hooks.Hook({"event": "provision", "enabled": step["enabled"]}, {}))


def _take_nodes(client: Client, step: Json) -> None:
    """Once a node is tied to the run's queue, no other job can land there. Only then is it sure to be idle."""
    objects.apply(client, "node", {name: {"queue": step["queue"]} for name in step["before"]})
    nodes = client.objects("node")
    busy = [name for name in step["before"] if nodes[name]["state"] != "free" or nodes[name].get("jobs")]
    if busy:
        raise ClusterError(f"{fold(busy)} is no longer idle")
    _set_aoes(client, {name: {**step["during"], "current_aoe": None} for name in step["before"]})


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


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), 5).close()
    except OSError:
        return False
    return True


def _give_back(client: Client, step: Json) -> None:
    def ours() -> Json:
        return {name: node for name, node in client.objects("node").items() if node.get("queue") == step["queue"]}

    if not until(lambda: not any("provisioning" in node["state"] for node in ours().values()), step["patience"]):
        raise ClusterError("a node is still provisioning; clean up again when it is done")
    nodes = ours()
    if step["stand_in"]:
        revive(client, list(nodes))
    restored = {name: {key: value for key, value in step["before"][name].items() if key != "queue"} for name in nodes}
    for name, own in restored.items() if not step["stand_in"] else ():
        # The site's hook has really changed the node. Its record must stay true, and a real failure must stay in sight.
        own["current_aoe"] = own["current_aoe"] and nodes[name].get("current_aoe")
        own["comment"] = nodes[name].get("comment")
    _set_aoes(client, restored)
    objects.apply(client, "node", {name: {"queue": step["before"][name]["queue"]} for name in nodes})


KINDS = {
    "jobs": Kind(lambda client, step: None, _delete_jobs),
    "object": Kind(_set, _reset),
    "hook": Kind(_add_hook, _remove_hook),
    "aside": Kind(_set_aside, _bring_back),
    "nodes": Kind(_take_nodes, _give_back),
}

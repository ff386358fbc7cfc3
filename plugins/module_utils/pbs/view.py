"""What the PBS server says about the whole cluster."""

import os

from .. import session
from ..command import ClusterError, Json
from . import hooks, locate, scheduler
from .client import Client


def name(client: Client) -> str:
    return next(iter(client.objects("server")))


def collect(client: Client, content: bool = False) -> Json:
    """With `content`, hooks' scripts and configurations too. They may hold secrets, so a validation goes without."""
    try:
        view: Json = {kind: client.objects(kind) for kind in ("server", "node", "queue", "resource")}
    except ClusterError as error:
        raise ClusterError(f"the PBS server does not answer: {error}") from error
    view.update(scheduler="PBS", user=client.user.pw_name, leftovers=session.leftovers(next(iter(view["server"]))))
    try:
        view.update(hook=client.objects("hook"), counted=scheduler.counted(scheduler.config(client)))
    except ClusterError as error:
        return {**view, "denied": str(error)}
    view["digests"] = locate.hook_digests(client.home("server_priv/hooks"))
    view["scripts"] = [hook for hook in view["hook"] if _size(client.home(f"server_priv/hooks/{hook}.PY"))]
    view["cgroups"] = hooks.content(client, "pbs_cgroups", "config") if "pbs_cgroups" in view["hook"] else ""
    if content:
        view["content"] = {
            hook: {part: hooks.content(client, hook, part) for part in hooks.CONTENT} for hook in view["hook"]
        }
    return view


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0

"""What the PBS server says about the whole cluster."""

from .. import session
from ..command import ClusterError, Json
from ..masking import HIDDEN, mask, script_holds_secret
from ..text_file import read
from . import hooks, locate, scheduler
from .client import Client


def name(client: Client) -> str:
    return next(iter(client.objects("server")))


def collect(client: Client, content: bool = False) -> Json:
    """With `content`, hooks' scripts and configurations too. A part that holds a secret is hidden whole."""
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
    view["scripts"] = [hook for hook in view["hook"] if _text(client, hook, "PY")]
    view["cgroups"] = hooks.content(client, "pbs_cgroups", "config") if "pbs_cgroups" in view["hook"] else ""
    view["meanings"] = {
        hook: {part: hooks.digest(part, _text(client, hook, ending)) for part, ending in hooks.ENDINGS.items()}
        for hook in view["hook"]
    }
    if content:
        view["content"] = {hook: {part: _public(client, hook, part) for part in hooks.CONTENT} for hook in view["hook"]}
    return view


def _public(client: Client, hook: str, part: str) -> str:
    text = hooks.content(client, hook, part)
    has_secret = script_holds_secret(text) if part == "script" else mask(text) != text
    return HIDDEN if has_secret else text


def _text(client: Client, hook: str, ending: str) -> str:
    return read(client.home(f"server_priv/hooks/{hook}.{ending}")) or ""

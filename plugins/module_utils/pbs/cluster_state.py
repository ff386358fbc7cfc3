"""What the PBS server says about the whole cluster."""

from ..base.errors import ClusterError
from ..base.masking import HIDDEN, mask, script_holds_secret
from ..base.text_file import read
from ..contracts.cluster_state import PbsState
from ..jobs import session
from ..node import surroundings
from . import hooks, locate, scheduler
from .client import Client


def name(client: Client) -> str:
    return next(iter(client.objects("server")))


def collect(client: Client, content: bool = False, for_jobs: bool = False) -> PbsState:
    """With `content`, hooks' scripts and configurations too. A part that holds a secret is hidden whole."""
    state: PbsState = {"scheduler": "PBS", "user": client.user.pw_name}
    try:
        state["server"] = client.objects("server")
        state["node"] = client.objects("node")
        state["queue"] = client.objects("queue")
        state["resource"] = client.objects("resource")
    except ClusterError as error:
        raise ClusterError(f"the PBS server does not answer: {error}") from error
    state["leftovers"] = session.leftovers(next(iter(state["server"])))
    if for_jobs:
        # PBS keeps no list of its users.
        state["surroundings"] = surroundings.of_submit_host(client.user, [])
    try:
        state["hook"], state["counted"] = client.objects("hook"), scheduler.counted(scheduler.config(client))
    except ClusterError as error:
        return {**state, "denied": str(error)}
    state["digests"] = locate.hook_digests(client.home("server_priv/hooks"))
    state["scripts"] = [hook for hook in state["hook"] if _text(client, hook, "PY")]
    state["cgroups"] = hooks.content(client, "pbs_cgroups", "config") if "pbs_cgroups" in state["hook"] else ""
    state["meanings"] = {
        hook: {part: hooks.digest(part, _text(client, hook, ending)) for part, ending in hooks.ENDINGS.items()}
        for hook in state["hook"]
    }
    if content:
        state["content"] = {
            hook: {part: _public(client, hook, part) for part in hooks.CONTENT} for hook in state["hook"]
        }
    return state


def _public(client: Client, hook: str, part: str) -> str:
    text = hooks.content(client, hook, part)
    has_secret = script_holds_secret(text) if part == "script" else mask(text) != text
    return HIDDEN if has_secret else text


def _text(client: Client, hook: str, ending: str) -> str:
    return read(client.home(f"server_priv/hooks/{hook}.{ending}")) or ""

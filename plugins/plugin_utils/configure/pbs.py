"""Variable `configure_pbs`: what it may hold, and a running server written as one."""

import json

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ..schedulers.pbs.attributes import settings_of
from ..schedulers.pbs.cluster import PbsCluster

PARTS = {"resources": list, "queues": list, "nodes": list, "server": dict, "hooks": list}


def checked(given: object) -> Json:
    if not isinstance(given, dict) or any(not isinstance(value, PARTS.get(key, ())) for key, value in given.items()):
        raise ClusterError(
            "configure_pbs takes lists under resources, queues, nodes and hooks, and a mapping under server."
        )
    entries = (entry for part in given.values() if isinstance(part, list) for entry in part)
    if not all(isinstance(entry, dict) and entry.get("name") for entry in entries):
        raise ClusterError("Each entry of configure_pbs needs a name.")
    return given


def _folded(names: list[str]) -> list[str]:
    """A vnode's name such as node1[0] cannot be folded into a host list, so it stays an entry of its own."""
    vnodes = [name for name in names if "[" in name]
    return list(filter(None, [fold(set(names) - set(vnodes)), *vnodes]))


def variables(cluster: PbsCluster) -> Json:
    if cluster.denied:
        raise ClusterError(f"Nothing was exported: {cluster.denied}. Add --become.")
    alike: dict[str, list[str]] = {}
    for name, node in cluster.vnodes.items():
        alike.setdefault(json.dumps(settings_of(node), sort_keys=True), []).append(name)
    parts = {
        "resources": [
            {"name": name, **attributes, "schedulable": name in cluster.counted}
            for name, attributes in cluster.resources.items()
        ],
        "queues": [{"name": name, "attributes": settings_of(queue)} for name, queue in cluster.queues.items()],
        "nodes": [{"name": _folded(names), "attributes": json.loads(text)} for text, names in alike.items()],
        "server": settings_of(cluster.server),
        "hooks": [
            {
                "name": name,
                "attributes": settings_of(hook),
                "config_format": "text",
                **{part: text for part, text in cluster.state["content"][name].items() if text},
            }
            for name, hook in cluster.hooks.items()
        ],
    }
    return {"configure_pbs": parts}

"""Variable `configure_pbs`: what it may hold, and a running server written as one."""

import json

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ..schedulers.pbs.attributes import settings_of
from ..schedulers.pbs.cluster import PbsCluster
from ..validate.run import Run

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


def declared(given: object, run: Run) -> bool:
    """Whether the cluster runs PBS. A declaration that could not be applied is refused."""
    if checked(given) and run.cluster.scheduler != "PBS":
        raise ClusterError(f"configure_pbs is set, but {run.cluster.error or 'the cluster does not run PBS'}.")
    return run.cluster.scheduler == "PBS"


def _listed(names: list[str]) -> list[str]:
    vnodes = [name for name in names if "[" in name]
    return list(filter(None, [fold(set(names) - set(vnodes)), *vnodes]))


def variables(cluster: PbsCluster) -> Json:
    if cluster.denied:
        raise ClusterError(f"Nothing was exported: {cluster.denied}. Add --become.")
    alike: dict[str, list[str]] = {}
    for name, node in cluster.vnodes.items():
        alike.setdefault(json.dumps(settings_of(node), sort_keys=True), []).append(name)
    found = {
        "resources": [
            {"name": name, **own, "schedulable": name in cluster.counted} for name, own in cluster.resources.items()
        ],
        "queues": [{"name": name, "attributes": settings_of(own)} for name, own in cluster.queues.items()],
        "nodes": [{"name": _listed(names), "attributes": json.loads(own)} for own, names in alike.items()],
        "server": settings_of(cluster.server),
        "hooks": [
            {
                "name": name,
                "attributes": settings_of(own),
                "config_format": "text",
                **{part: text for part, text in cluster.state["content"][name].items() if text},
            }
            for name, own in cluster.hooks.items()
        ],
    }
    return {"configure_pbs": found}

"""What the scheduler's own database says, as facts: Slurm's accounting, and PBS's objects."""

from ...module_utils.base.masking import mask
from ...module_utils.slurm.accounting.diff import differing_values, text
from ...module_utils.slurm.accounting.fields import State, label
from ..schedulers.pbs.attributes import settings_of
from ..schedulers.pbs.cluster import PbsCluster
from ..slurm_files.normalized import NormalizedSettings

PRESENT = "present"
# The attributes of a vnode that its class should share. Racks, switches and queues are meant to differ.
_ALIKE = ("resources_available.ngpus", "resources_available.aoe", "provision_enable", "resv_enable")


def of_accounting(state: State) -> NormalizedSettings:
    found = NormalizedSettings()
    for key, settings in state.items():
        found.values[label(key)] = PRESENT
        found.values |= {
            f"{label(key)}: {name}": mask(text(new)) for name, _, new in differing_values(key[0], {}, settings)
        }
    return found


def of_pbs(cluster: PbsCluster) -> dict[str, NormalizedSettings]:
    own = {"server": settings_of(cluster.server)}
    own |= {f"queue {name}": settings_of(queue) for name, queue in cluster.queues.items()}
    own |= {f"resource {name}": resource for name, resource in cluster.resources.items()}
    if cluster.denied:
        return {"pbs": _flat(own)}
    digests = cluster.state.get("meanings", {})
    hooks = {name: settings_of(hook) | digests.get(name, {}) for name, hook in cluster.hooks.items()}
    return {
        "pbs": _flat(own),
        "hook": _flat(hooks),
        "sched_config": NormalizedSettings({"resources": ",".join(sorted(cluster.counted))}),
    }


def _flat(objects: dict[str, dict[str, str]]) -> NormalizedSettings:
    found = NormalizedSettings(dict.fromkeys(objects, PRESENT))
    found.values |= {f"{name}: {key}": value for name, own in objects.items() for key, value in own.items()}
    return found


def of_vnodes(cluster: PbsCluster, node: str) -> dict[str, NormalizedSettings]:
    values = {
        vnode_fact(node, vnode, key): value
        for vnode in cluster.nodes[node].vnodes
        for key, value in settings_of(cluster.vnodes[vnode]).items()
    }
    return {
        section: NormalizedSettings({name: value for (own, name), value in values.items() if own == section})
        for section in ("vnode", "own-vnode")
    }


def vnode_fact(node: str, vnode: str, attribute: str) -> tuple[str, str]:
    """The section and the name."""
    return "vnode" if attribute in _ALIKE else "own-vnode", f"{vnode.removeprefix(node)} {attribute}".strip()

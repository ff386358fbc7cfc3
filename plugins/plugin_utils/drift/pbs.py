"""What `drift` compares on a PBS cluster alone: the server's objects, and the hooks that the moms hold."""

from collections.abc import Mapping

from ...module_utils.contracts.cluster_state import Objects
from ...module_utils.contracts.typed import Json
from ...module_utils.pbs import objects, scheduler
from ..core.finding import NODES, skipped, untested
from ..schedulers.pbs.attributes import settings_of
from ..schedulers.pbs.cluster import PbsCluster
from ..slurm_files.normalized import NormalizedSettings
from .difference import CLUSTER, CONFIGURE, DECLARED, PRESENT, UNSET, Compared, Difference, Outcomes, declared_between
from .facts import Sections
from .fleet import Fleet, Host, Scheduler

# The attributes of a vnode that its class should share. Racks, switches and queues are meant to differ.
_ALIKE = ("resources_available.ngpus", "resources_available.aoe", "provision_enable", "resv_enable")
_MOM_HOOKS = "mom_priv/hooks"


class Pbs(Scheduler):
    how_to_add_node = "add it"
    cluster: PbsCluster

    def __init__(self, cluster: PbsCluster) -> None:
        self.cluster = cluster
        self._node_of = {vnode: name for name, node in cluster.nodes.items() for vnode in node.vnodes}

    def facts(self) -> Sections:
        cluster = self.cluster
        public = {"server": settings_of(cluster.server)}
        public |= {f"queue {name}": settings_of(queue) for name, queue in cluster.queues.items()}
        public |= {f"resource {name}": resource for name, resource in cluster.resources.items()}
        if cluster.denied:
            return {"pbs": _flat(public)}
        digests = cluster.state.get("meanings", {})
        hooks = {name: settings_of(hook) | digests.get(name, {}) for name, hook in cluster.hooks.items()}
        return {"pbs": _flat(public), "hook": _flat(hooks), "sched_config": _resources_line(cluster.counted)}

    def node_facts(self, node: str) -> Sections:
        sections = {"vnode": NormalizedSettings(), "own-vnode": NormalizedSettings()}
        for vnode, attributes in self.cluster.nodes[node].vnodes.items():
            for attribute, value in settings_of(attributes).items():
                section, name = _vnode_fact(node, vnode, attribute)
                sections[section].values[name] = value
        return sections

    def cpu_class(self, host: Host) -> object:
        # PBS takes ncpus from the mom, so a node with its threads switched off would be a class of its own.
        sockets_and_cores, __, __ = host.sections["system"].values.get("cpus", "").rpartition(",")
        return sockets_and_cores

    def compare_daemons(self, fleet: Fleet) -> Outcomes:
        cluster = self.cluster
        moms = [host for host in fleet.hosts.values() if host.node and host.sections]
        if unread := {host.name for host in moms if cluster.denied or host.hooks is None}:
            yield skipped("only root can read hooks; add --become, with the server's host in the play", unread)
        fix = f"Import the hook again, or restart the mom on {NODES}."
        for host in moms:
            if host.hooks is None or cluster.denied:
                continue
            yield Compared(_MOM_HOOKS, [host.name])
            for file in cluster.stale_hook_files(host.hooks):
                value = _short(host.hooks[file]) if file in host.hooks else "missing"
                expected = _short(cluster.mom_hooks[file])
                yield Difference(_MOM_HOOKS, file, [host.name], value, expected, "the server has", fix)

    def compare_objects(self, fleet: Fleet, declared: Json) -> Outcomes:
        cluster = self.cluster
        server = [{"name": "server", "attributes": declared["server"]}] if declared.get("server") else []
        resources = _entries(declared.get("resources", []), "type", "flag", "schedulable")
        schedulable = scheduler.declared(resources)
        for kind, entries, have in (
            ("server", _entries(server), {"server": cluster.server}),
            ("resource", resources, cluster.resources),
            ("queue", _entries(declared.get("queues", [])), cluster.queues),
            ("node", _entries(declared.get("nodes", [])), cluster.vnodes),
        ):
            yield from self._compare_kind(fleet, kind, entries, have)
        if cluster.denied and (declared["hooks"] or schedulable):
            summary = f"the declared hooks and resources line were not compared: {cluster.denied}"
            yield untested(summary, fix="Add --become.")
            return
        yield from self._compare_kind(fleet, "hook", _entries(declared["hooks"]), cluster.hooks)
        for hook in declared["hooks"]:
            if hook["name"] in cluster.hooks:
                yield from self._compare_content(hook)
        if schedulable:
            want = _resources_line([name for name in {*cluster.counted, *schedulable} if schedulable.get(name, True)])
            yield from declared_between("sched_config", fleet.cluster_facts["sched_config"], want, [CLUSTER])

    def _compare_kind(self, fleet: Fleet, kind: str, entries: list[Json], have: Objects) -> Outcomes:
        section = "hook" if kind == "hook" else "pbs"
        for name, want in objects.wanted(kind, entries).items():
            title = name if kind in ("hook", "server") else f"{kind} {name}"
            yield Compared(section, [CLUSTER])
            if want is None:
                if name in have:
                    yield _difference(section, title, CLUSTER, PRESENT, UNSET)
            elif name not in have:
                yield _difference(section, title, CLUSTER, UNSET, PRESENT)
            else:
                differing = objects.differences(kind, have[name], want, self.cluster.resources)
                if kind == "node":
                    yield from self._vnode_differences(fleet, name, differing)
                else:
                    for attribute, (value, expected) in differing.items():
                        yield _difference(section, f"{title}: {attribute}", CLUSTER, value, expected)

    def _vnode_differences(
        self, fleet: Fleet, vnode: str, differing: Mapping[str, tuple[str | None, str | None]]
    ) -> Outcomes:
        node = self._node_of[vnode]
        if node in fleet.hosts or not fleet.header["limited"]:
            yield Compared("vnode", [node])
            yield Compared("own-vnode", [node])
            for attribute, (value, expected) in differing.items():
                yield _difference(*_vnode_fact(node, vnode, attribute), node, value, expected)

    def _compare_content(self, hook: Json) -> Outcomes:
        """A hook's script and configuration, by their digests."""
        for part, digest in self.cluster.state["meanings"][hook["name"]].items():
            if hook.get(part) and hook[part] != digest:
                yield Difference("hook", f"{hook['name']}: {part}", [CLUSTER], digest, hook[part], DECLARED, CONFIGURE)


def _difference(section: str, name: str, host: str, value: str | None, declared: str | None) -> Difference:
    return Difference(section, name, [host], value or UNSET, declared or UNSET, DECLARED, CONFIGURE)


def _short(digest: str) -> str:
    return f"#{digest[:12]}"


def _flat(named: Objects) -> NormalizedSettings:
    values = dict.fromkeys(named, PRESENT)
    values |= {f"{name}: {key}": value for name, attributes in named.items() for key, value in attributes.items()}
    return NormalizedSettings(values)


def _resources_line(resources: list[str]) -> NormalizedSettings:
    return NormalizedSettings({"resources": ",".join(sorted(resources))})


def _vnode_fact(node: str, vnode: str, attribute: str) -> tuple[str, str]:
    """The section and the name."""
    return "vnode" if attribute in _ALIKE else "own-vnode", f"{vnode.removeprefix(node)} {attribute}".strip()


def _entries(declared: list[Json], *optional: str) -> list[Json]:
    """With the defaults that the modules would add."""
    entries = []
    for entry in declared:
        names = entry["name"] if isinstance(entry["name"], list) else str(entry["name"]).split(",")
        entries.append({"state": "present", "attributes": {}, **dict.fromkeys(optional), **entry, "name": names})
    return entries

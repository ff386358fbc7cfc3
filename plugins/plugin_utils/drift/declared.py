"""The cluster against the variables of role `configure`, through the planners that would change it."""

import json
from collections.abc import Iterator
from dataclasses import replace

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.masking import masked
from ...module_utils.contracts.typed import Json
from ...module_utils.pbs import hooks, objects, scheduler
from ...module_utils.slurm.accounting import declaration
from ...module_utils.slurm.accounting.target import Jobs, Purge, target
from ...module_utils.slurm_files.gres_edit import parsed
from ..configure import pbs, plan
from ..configure.change import Change, settings_change
from ..configure.wanted import Wanted, wanted
from ..core import convert
from ..core.finding import untested
from ..schedulers.pbs.cluster import PbsCluster
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files import keys, normalized
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import combined, parsed_files
from . import facts
from .difference import CLUSTER, UNSET, Compared, Difference, Outcomes, between
from .fleet import Fleet, Host
from .scheduler import PRESENT, of_accounting, vnode_fact

SOURCE = "the inventory declares"
FIX = "Run `clusterproof configure`, or change the inventory."


def stored(accounting: Json, given: Json) -> Json:
    """What is declared for the cluster as a whole, checked, and with digests in place of hooks' content."""
    declaration.parse(plan.accounting_options(accounting))
    parts = dict(pbs.checked(given))
    parts["hooks"] = [
        {**hook, **{part: _digest(part, hook[part]) for part in hooks.CONTENT if hook.get(part) is not None}}
        for hook in parts.get("hooks", [])
    ]
    # The scheduler's side of the comparison is masked too.
    return dict(masked({"accounting": accounting, "pbs": parts if given else {}}))


def _digest(part: str, content: object) -> str:
    return hooks.digest(part, content if isinstance(content, str) else json.dumps(content))


def declared(fleet: Fleet) -> Outcomes:
    """GRES, Slurm's settings, accounting and PBS's objects are what the variables of role `configure` declare.

    What the inventory leaves out is not compared.
    """
    for compare in (_gres, _settings, _accounting, _pbs):
        try:
            yield from compare(fleet)
        except ClusterError as error:
            yield untested(f"what the inventory declares cannot be applied: {error}")


def _declaring(fleet: Fleet) -> list[Host]:
    return [host for host in fleet.hosts.values() if host.snapshot and host.held]


def _gres(fleet: Fleet) -> Outcomes:
    planned: dict[object, Wanted] = {}
    for host in (host for host in _declaring(fleet) if host.node):
        files, options = combined(*host.held), plan.options_for(host.name, host.snapshot["options"])
        have = host.sections["gres.conf"]
        key = (have, id(files.nodes.get(host.name)), repr(options), host.name if options["discover"] else "")
        if key not in planned:
            node = SlurmNode.declared_in(files, host.name, host.snapshot)
            try:
                planned[key] = wanted(node, files, options | {"allow_fewer_gpus": True}, fleet.cluster.version)
            except ClusterError as error:
                yield untested(f"its GRES cannot be planned: {str(error).replace(host.name, 'the node')}", [host.name])
                continue
        goal = planned[key]
        if not (goal.names or goal.autodetect or options["discover"]):
            continue
        yield from (Compared(section, [host.name]) for section in ("gres.conf", "slurm.conf"))
        found = between("gres.conf", have, _with(have, goal), [host.name], SOURCE, FIX)
        own = files.nodes.get(host.name, {}).get("gres")
        value, expected = (normalized.normal(keys.NODE["gres"], text) for text in (own.value if own else "", goal.gres))
        # Gres= goes with gres.conf, so that one change would otherwise be reported twice.
        if not found and value != expected:
            where = own.where if own else ""
            found = [Difference("slurm.conf", "Node.Gres", [host.name], value or UNSET, expected, SOURCE, FIX, where)]
        yield from found


def _with(have: NormalizedSettings, goal: Wanted) -> NormalizedSettings:
    want = NormalizedSettings(
        {name: value for name, value in have.values.items() if name.partition(".")[0] not in goal.names}
    )
    want.add("AutoDetect", goal.autodetect)
    for name in goal.names:
        if lines := parsed([record for record in goal.records if record["Name"] == name]):
            normalized.add_gres(want, name, lines, [item.type for item in goal.declared if item.name == name])
    return want


def _settings(fleet: Fleet) -> Outcomes:
    hosts = _declaring(fleet)
    # As for `configure`, the controller's settings for slurm.conf count for all.
    first = next((host for host in hosts if host.controller), hosts[0]).snapshot["options"] if hosts else {}
    alike: dict[tuple[str, object, str], list[Host]] = {}
    for host in hosts:
        if first["slurm_conf"] or first["slurm_conf_include"]:
            alike.setdefault(("slurm.conf", host.held[0], ""), []).append(host)
        if host.snapshot["options"]["cgroup_conf"] and host.node:
            alike.setdefault(("cgroup.conf", host.held[2], repr(host.snapshot["options"]["cgroup_conf"])), []).append(
                host
            )
    for (section, _, _), some in alike.items():
        snapshot, names = some[0].snapshot, [host.name for host in some]
        if section == "slurm.conf":
            edit, read, at = settings_change(first["slurm_conf"], first["slurm_conf_include"]), facts.slurm_conf, 0
        else:
            edit, read, at = settings_change(snapshot["options"]["cgroup_conf"]), facts.cgroup_conf, 2
        after = parsed_files(Change(snapshot, {section: edit}).applied_to(snapshot))
        yield Compared(section, names)
        yield from between(section, read(some[0].held[at]), read(after[at]), names, SOURCE, FIX)


def _accounting(fleet: Fleet) -> Outcomes:
    given, cluster = fleet.declared.get("accounting"), fleet.cluster
    if not given or not cluster.name or cluster.accounting.error:
        return
    if not cluster.accounting.state:
        raise ClusterError("configure_accounting is set, and the cluster has no accounting database")
    state = cluster.accounting.state
    under, qos = convert.text(given.get("purge")).lower(), convert.switch(given.get("purge_qos", False))
    partitions = {one.get("QoS", "").lower() for one in cluster.partitions.values()}
    goal = target(
        plan.database_of(cluster),
        declaration.parse(given),
        Purge(under, qos, len(state), cluster.user.lower()),
        Jobs(set(), partitions),
    )
    yield Compared("accounting", [CLUSTER])
    yield from between(
        "accounting", fleet.scheduler.sections["accounting"], of_accounting(goal.state), [CLUSTER], SOURCE, FIX
    )


def _pbs(fleet: Fleet) -> Outcomes:
    given, cluster = fleet.declared.get("pbs"), fleet.cluster
    if not given or not cluster.name:
        return
    if not isinstance(cluster, PbsCluster):
        raise ClusterError("configure_pbs is set, and the cluster does not run PBS")
    server = [{"name": "server", "attributes": given["server"]}] if given.get("server") else []
    resources = _entries(given.get("resources", []), *("type", "flag", "schedulable"))
    counted = scheduler.declared(resources)
    for kind, entries, have in (
        ("server", _entries(server), {"server": cluster.server}),
        ("resource", resources, cluster.resources),
        ("queue", _entries(given.get("queues", [])), cluster.queues),
        ("node", _entries(given.get("nodes", [])), cluster.vnodes),
    ):
        yield from _objects(fleet, cluster, kind, entries, have)
    if cluster.denied and (given["hooks"] or counted):
        yield untested(
            f"the declared hooks and resources line were not compared: {cluster.denied}", fix="Add --become."
        )
        return
    yield from _objects(fleet, cluster, "hook", _entries(given["hooks"]), cluster.hooks)
    for hook in (hook for hook in given["hooks"] if hook["name"] in cluster.hooks):
        for part, digest in cluster.cluster_state["meanings"][hook["name"]].items():
            if (hook.get(part) or digest) != digest:
                yield Difference("hook", f"{hook['name']}: {part}", [CLUSTER], digest, hook[part], SOURCE, FIX)
    if counted:
        line = NormalizedSettings(
            {"resources": ",".join(sorted(name for name in {*cluster.counted, *counted} if counted.get(name, True)))}
        )
        yield Compared("sched_config", [CLUSTER])
        yield from between("sched_config", fleet.scheduler.sections["sched_config"], line, [CLUSTER], SOURCE, FIX)


def _entries(given: list[Json], *more: str) -> list[Json]:
    """With the defaults that the modules would add."""
    return [
        {"state": "present", "attributes": {}, **dict.fromkeys(more), **entry, "name": names}
        for entry in given
        for names in [entry["name"] if isinstance(entry["name"], list) else str(entry["name"]).split(",")]
    ]


def _objects(
    fleet: Fleet, cluster: PbsCluster, kind: str, entries: list[Json], have: dict[str, dict[str, str]]
) -> Outcomes:
    owner = {vnode: name for name, node in cluster.nodes.items() for vnode in node.vnodes}
    for name, new in objects.wanted(kind, entries).items():
        title = {"hook": name, "server": name}.get(kind, f"{kind} {name}")
        one = Difference("hook" if kind == "hook" else "pbs", title, [CLUSTER], UNSET, PRESENT, SOURCE, FIX)
        yield Compared(one.section, [CLUSTER])
        if (new is None) != (name not in have):
            yield replace(one, value=PRESENT, expected=UNSET) if new is None else one
        elif new is not None and (kind != "node" or owner[name] in fleet.hosts or not fleet.header["limited"]):
            found = objects.differences(kind, have[name], new, cluster.resources)
            yield from _attributes(one, found, (owner[name], name) if kind == "node" else None)


def _attributes(
    one: Difference, found: dict[str, tuple[str | None, str | None]], vnode: tuple[str, str] | None
) -> Iterator[Difference | Compared]:
    if vnode:
        yield from (Compared(section, [vnode[0]]) for section in ("vnode", "own-vnode"))
    for attribute, (value, expected) in found.items():
        section, name = vnode_fact(*vnode, attribute) if vnode else (one.section, f"{one.name}: {attribute}")
        hosts = [vnode[0]] if vnode else one.hosts
        yield replace(one, section=section, name=name, hosts=hosts, value=value or UNSET, expected=expected or UNSET)

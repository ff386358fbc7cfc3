"""The cluster against the variables of role `configure`, through the planners that would change it."""

import json
from typing import cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.masking import masked
from ...module_utils.contracts.rollout import SettingsEdit
from ...module_utils.contracts.typed import Json
from ...module_utils.pbs import hooks
from ...module_utils.slurm.accounting import declaration
from ...module_utils.slurm.versions import version_of
from ...module_utils.slurm_files import gres_edit
from ...module_utils.slurm_files.gres import Files
from ..configure import pbs, plan
from ..configure.change import Change, settings_change
from ..configure.wanted import Wanted, wanted
from ..core.finding import untested
from ..core.saved import Snapshot
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files import keys, normalized
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import ParsedFile, combined, parsed_files
from . import facts
from .difference import CONFIGURE, DECLARED, UNSET, Compared, Difference, Outcomes, between, declared_between
from .fleet import Fleet, Host
from .saved import Declared


def stored(accounting: Json, objects: Json) -> Declared:
    """configure_accounting and configure_pbs, checked, and with digests in place of hooks' content."""
    declaration.parse(plan.accounting_options(accounting))
    parts = dict(pbs.checked(objects))
    parts["hooks"] = [
        {**hook, **{part: _digest(part, hook[part]) for part in hooks.CONTENT if hook.get(part) is not None}}
        for hook in parts.get("hooks", [])
    ]
    # The scheduler's side of the comparison is masked too.
    return cast(Declared, masked({"accounting": accounting, "pbs": parts if objects else {}}))


def _digest(part: str, content: object) -> str:
    return hooks.digest(part, content if isinstance(content, str) else json.dumps(content))


def declared(fleet: Fleet) -> Outcomes:
    """GRES, Slurm's settings, accounting and PBS's objects are what the variables of role `configure` declare.

    What the inventory leaves out is not compared.
    """
    for compare in (_gres, _settings, _accounting, _objects):
        try:
            yield from compare(fleet)
        except ClusterError as error:
            yield untested(f"what the inventory declares cannot be applied: {error}")


def _accounting(fleet: Fleet) -> Outcomes:
    if fleet.declared.get("accounting") and fleet.cluster.name:
        yield from fleet.scheduler.compare_accounting(fleet, fleet.declared["accounting"])


def _objects(fleet: Fleet) -> Outcomes:
    if fleet.declared.get("pbs") and fleet.cluster.name:
        yield from fleet.scheduler.compare_objects(fleet, fleet.declared["pbs"])


def _declaring(fleet: Fleet) -> list[tuple[Host, Snapshot]]:
    """The hosts that have Slurm's files, and variables that say what those should hold."""
    return [(host, host.snapshot) for host in fleet.hosts.values() if host.snapshot and host.parsed]


def _gres(fleet: Fleet) -> Outcomes:
    version = version_of(fleet.cluster.release)
    planned: dict[object, Wanted] = {}  # Nodes with the same files and variables are planned once.
    for host, snapshot in _declaring(fleet):
        if not host.node:
            continue
        files = combined(*host.parsed)
        options = plan.options_for(host.name, snapshot["options"])
        have = host.sections["gres.conf"]
        key = (have, id(files.nodes.get(host.name)), repr(options), host.name if options["discover"] else "")
        if key not in planned:
            node = SlurmNode.declared_in(files, host.name, snapshot)
            try:
                planned[key] = wanted(node, files, options | {"allow_fewer_gpus": True}, version)
            except ClusterError as error:
                yield untested(f"its GRES cannot be planned: {str(error).replace(host.name, 'the node')}", [host.name])
                continue
        goal = planned[key]
        if goal.names or goal.autodetect or options["discover"]:
            yield Compared("gres.conf", [host.name])
            yield Compared("slurm.conf", [host.name])
            # Gres= is compared only where gres.conf is right, since one change would otherwise be reported twice.
            in_gres_conf = between("gres.conf", have, _gres_conf_with(have, goal), [host.name], DECLARED, CONFIGURE)
            yield from in_gres_conf or _node_gres(files, host.name, goal)


def _gres_conf_with(have: NormalizedSettings, goal: Wanted) -> NormalizedSettings:
    want = NormalizedSettings(
        {name: value for name, value in have.values.items() if name.partition(".")[0] not in goal.names}
    )
    want.add("AutoDetect", goal.autodetect)
    for name in goal.names:
        if lines := gres_edit.parsed([record for record in goal.records if record["Name"] == name]):
            normalized.add_gres(want, name, lines, [item.type for item in goal.declared if item.name == name])
    return want


def _node_gres(files: Files, node: str, goal: Wanted) -> Outcomes:
    """Gres= of the node's line in slurm.conf."""
    setting = files.nodes.get(node, {}).get("gres")
    value = normalized.normal(keys.NODE["gres"], setting.value if setting else "")
    expected = normalized.normal(keys.NODE["gres"], goal.gres)
    if value != expected:
        where = setting.where if setting else ""
        yield Difference("slurm.conf", "Node.Gres", [node], value or UNSET, expected, DECLARED, CONFIGURE, where)


def _settings(fleet: Fleet) -> Outcomes:
    declaring = _declaring(fleet)
    if not declaring:
        return
    # As for `configure`, the controller's settings for slurm.conf count for all hosts.
    _host, leading = next(((host, snapshot) for host, snapshot in declaring if host.controller), declaring[0])
    for_all = leading["options"]
    alike: dict[tuple[str, ParsedFile, str], list[Host]] = {}
    for host, snapshot in declaring:
        slurm_file, _gres_file, cgroup_file = host.parsed
        if for_all["slurm_conf"] or for_all["slurm_conf_include"]:
            alike.setdefault(("slurm.conf", slurm_file, ""), []).append(host)
        if snapshot["options"]["cgroup_conf"] and host.node:
            alike.setdefault(("cgroup.conf", cgroup_file, repr(snapshot["options"]["cgroup_conf"])), []).append(host)
    for (section, file, _wanted), hosts in alike.items():
        sample = hosts[0].snapshot
        if not sample:
            raise AssertionError("a host that declares something keeps its snapshot")
        names = [host.name for host in hosts]
        if section == "slurm.conf":
            edit = settings_change(for_all["slurm_conf"], for_all["slurm_conf_include"])
            edited, __, __ = _files_after(sample, section, edit)
            yield from declared_between(section, facts.slurm_conf(file), facts.slurm_conf(edited), names)
        else:
            __, __, edited = _files_after(sample, section, settings_change(sample["options"]["cgroup_conf"]))
            yield from declared_between(section, facts.cgroup_conf(file), facts.cgroup_conf(edited), names)


def _files_after(snapshot: Snapshot, name: str, edit: SettingsEdit) -> tuple[ParsedFile, ...]:
    return parsed_files(Change(snapshot, {name: edit}).applied_to(snapshot))

"""A saved state of the fleet: its file, and the comparison with it."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from ...module_utils.base import rewrite
from ...module_utils.base.errors import UsageError
from ...module_utils.base.hostlist import HostlistError, expand, fold, natural
from ...module_utils.contracts.typed import Json
from ..core.finding import NODES, skipped, untested
from ..slurm_files.normalized import NormalizedSettings
from .difference import CLUSTER, Compared, Outcomes, between
from .facts import PARTIAL, public_value
from .fleet import Fleet, Host

FORMAT = 1
MAX_BYTES = 64 << 20
MAX_DEPTH = 8
_HEAD = "# A baseline of clusterproof. `clusterproof drift --baseline FILE --accept` writes it anew.\n"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # to which `yes` and 1.10 are text

State = dict[str, dict[str, NormalizedSettings]]  # by host, then by section


def packed(state: Mapping[str, Mapping[str, NormalizedSettings]]) -> Json:
    """Each value once, under the list of the hosts that have it."""
    holders: dict[tuple[str, NormalizedSettings], list[str]] = {}
    for host, sections in state.items():
        for section, facts in sections.items() if host != CLUSTER else ():
            holders.setdefault((section, facts), []).append(host)
    groups = list(holders.values())
    having: dict[tuple[str, str, str], list[int]] = {}
    for position, (section, facts) in enumerate(holders):
        # A section with nothing set is still one that was seen.
        for name, value in facts.values.items() or [("", "")]:
            having.setdefault((section, name, value), []).append(position)
    by_group: dict[tuple[int, ...], Json] = {}
    for (section, name, value), positions in sorted(having.items()):
        by_group.setdefault(tuple(positions), {}).setdefault(section, {}).update({name: value} if name else {})
    by_hosts: dict[frozenset[str], Json] = {}
    for group, sections in by_group.items():
        by_hosts.setdefault(frozenset(host for at in group for host in groups[at]), {}).update(sections)
    order = sorted(by_hosts, key=lambda hosts: (-len(hosts), natural(min(hosts, key=natural)), fold(hosts)))
    return {
        "scheduler": {section: dict(sorted(facts.values.items())) for section, facts in state.get(CLUSTER, {}).items()},
        "hosts": {fold(hosts): dict(sorted(by_hosts[hosts].items())) for hosts in order},
    }


def unpacked(content: Json) -> State:
    parts: dict[str, dict[str, list[dict[str, str]]]] = {}
    for listed, sections in (*content.get("hosts", {}).items(), (CLUSTER, content.get("scheduler", {}))):
        for host in expand(listed) or [CLUSTER]:
            for section, values in sections.items():
                parts.setdefault(host, {}).setdefault(section, []).append(values)
    shared: dict[tuple[int, ...], NormalizedSettings] = {}

    def joined(some: list[dict[str, str]]) -> NormalizedSettings:
        if (key := tuple(map(id, some))) not in shared:
            # A later entry is for fewer hosts, and wins.
            shared[key] = NormalizedSettings({name: value for values in some for name, value in values.items()})
        return shared[key]

    return {host: {section: joined(some) for section, some in own.items()} for host, own in parts.items()}


def _nested(value: object, depth: int) -> bool:
    """Mappings to this depth, with text at the bottom."""
    if not depth:
        return isinstance(value, str)
    return isinstance(value, dict) and all(_nested(item, depth - 1) for item in value.values())


def _parsed(text: str) -> object:
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise ValueError(f"it has an alias, or is nested more than {MAX_DEPTH} deep")
    return yaml.load(text, _LOADER)


def without_secrets(content: Json) -> Json:
    """Version 0.2.0 masked less. What it saved gets the values that a host would send today."""

    def public(sections: Json) -> Json:
        return {
            section: {name: public_value(section, name, value) for name, value in values.items()}
            for section, values in sections.items()
        }

    hosts = {listed: public(sections) for listed, sections in content.get("hosts", {}).items()}
    return {**content, "scheduler": public(content.get("scheduler", {})), "hosts": hosts}


def holds_secrets(path: Path) -> bool:
    content = _read(path)
    return without_secrets(content) != content


def read(path: Path) -> Json:
    return without_secrets(_read(path))


def _read(path: Path) -> Json:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        content = _parsed(path.read_text(encoding="utf-8"))
        if not isinstance(content, dict) or "format" not in content:
            raise ValueError("it is not a baseline")
        if content["format"] != str(FORMAT):
            raise ValueError(f"it has format {content['format']}, and this version of clusterproof reads {FORMAT}")
        for part, depth in (("cluster", 0), ("scheduler", 2), ("hosts", 3)):
            if not _nested(content.get(part), depth):
                raise ValueError(f"its `{part}` is missing, or is not laid out as --accept writes it")
        for listed in content["hosts"]:
            expand(listed)
    except FileNotFoundError as error:
        raise UsageError(f"There is no baseline {path}. Add --accept to save the present state as one.") from error
    except OSError as error:
        raise UsageError(f"Cannot read the baseline {path}: {error.strerror}.") from error
    except (ValueError, HostlistError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot use the baseline {path}: {' '.join(str(error).split())}.") from error
    return {part: content[part] for part in ("cluster", "scheduler", "hosts")}


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    pass


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def write(path: Path, content: Json) -> None:
    text = yaml.dump({"format": FORMAT, **content}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        rewrite.replace(str(path), _HEAD + text)
    except OSError as error:
        raise UsageError(f"Cannot write the baseline {path}: {error.strerror}.") from error


def _gone(fleet: Fleet, host: str, sections: dict[str, NormalizedSettings]) -> bool:
    """The scheduler knows only of nodes, and only they have cards."""
    return "card" in sections and fleet.gone(host)


def accepted(fleet: Fleet, old: Json) -> Json:
    """The present state. What this run did not see stays as it was, and what the site ignores is left out."""
    before, merged = (
        unpacked(old),
        dict[tuple[str, NormalizedSettings, NormalizedSettings | None], NormalizedSettings](),
    )
    state = {host: dict(sections) for host, sections in before.items() if not _gone(fleet, host, sections)}
    for host in fleet.everyone.values():
        for section, facts in host.sections.items():
            earlier = before.get(host.name, {}).get(section) if section in PARTIAL and not host.whole else None
            if (key := (section, facts, earlier)) not in merged:
                values = {**(earlier.values if earlier else {}), **facts.values}.items()
                merged[key] = NormalizedSettings(
                    {name: value for name, value in values if not fleet.ignores(f"{section}:{name}")}
                )
            state.setdefault(host.name, {})[section] = merged[key]
    return {"cluster": fleet.cluster.name, **packed(state)}


def _lacks(fleet: Fleet, saved: dict[str, NormalizedSettings], host: Host) -> bool:
    return any(
        not fleet.ignores(f"{section}:{name}")
        for section in PARTIAL
        if section in host.sections
        for name in host.sections[section].values.keys() - (saved[section].values.keys() if section in saved else set())
    )


def baseline(fleet: Fleet) -> Outcomes:
    """Each host, and the scheduler's accounting or objects, has what the baseline file has.

    This is what catches a change that was made everywhere, and a card that was exchanged.
    """
    if not fleet.baseline:
        yield skipped("there is no baseline to show a change made everywhere; save one with --baseline FILE --accept")
        return
    saved = unpacked(fleet.baseline)
    pairs: dict[tuple[str, NormalizedSettings, NormalizedSettings], list[str]] = {}
    for host in fleet.everyone.values():
        for section, facts in host.sections.items():
            if section in saved.get(host.name, {}):
                pairs.setdefault((section, facts, saved[host.name][section]), []).append(host.name)
    accept = "accept the present state with --accept"
    for (section, have, want), hosts in pairs.items():
        fix = f"Change it back{'' if hosts == [CLUSTER] else f' on {NODES}'}, or {accept}."
        yield Compared(section, hosts)
        yield from between(section, have, want, hosts, "the baseline has", fix)
    if lacking := [
        host.name for host in fleet.hosts.values() if host.name in saved and _lacks(fleet, saved[host.name], host)
    ]:
        yield skipped(f"this run saw files, commands or modes that the baseline lacks; to add them, {accept}", lacking)
    if new := [host.name for host in fleet.hosts.values() if host.sections and host.name not in saved]:
        yield untested("the host is not in the baseline", new, fix=f"If it is sound, {accept}.")
    if gone := [host for host in saved if _gone(fleet, host, saved[host])]:
        yield untested(
            "the host is in the baseline, and no longer in the cluster", gone, fix=f"If that is so, {accept}."
        )

"""A saved state of the fleet: its file, and the comparison with it."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import yaml

from ...module_utils.base import rewrite
from ...module_utils.base.errors import UsageError
from ...module_utils.base.hostlist import HostlistError, expand, fold, natural
from ..core.finding import NODES, skipped, untested
from ..slurm_files.normalized import NormalizedSettings
from .difference import CLUSTER, Compared, HostsByPair, Outcomes, between
from .facts import PARTIAL, Sections, public_value
from .fleet import Fleet, Host
from .saved import Baseline, PackedFacts, SavedSections

FORMAT = 1
MAX_BYTES = 64 << 20
MAX_DEPTH = 8
_HEAD = "# A baseline of clusterproof. `clusterproof drift --baseline FILE --accept` writes it anew.\n"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # It reads `yes` and 1.10 as text.


def packed(sections_of: Mapping[str, Sections]) -> PackedFacts:
    """The facts of each host and of CLUSTER, with each value once, under the list of the hosts that have it."""
    # Hosts share their sections, so the work is done for each distinct section and not for each host.
    holders: dict[tuple[str, NormalizedSettings], list[str]] = {}
    for host, sections in sections_of.items():
        if host != CLUSTER:
            for section, facts in sections.items():
                holders.setdefault((section, facts), []).append(host)
    groups = list(holders.values())
    groups_with: dict[tuple[str, str, str], list[int]] = {}
    for position, (section, facts) in enumerate(holders):
        # A section with nothing set is still one that was seen.
        for name, value in facts.values.items() or [("", "")]:
            groups_with.setdefault((section, name, value), []).append(position)
    by_groups: dict[tuple[int, ...], SavedSections] = {}
    for (section, name, value), positions in sorted(groups_with.items()):
        values = by_groups.setdefault(tuple(positions), {}).setdefault(section, {})
        if name:
            values[name] = value
    by_hosts: dict[frozenset[str], SavedSections] = {}
    for some_groups, saved in by_groups.items():
        by_hosts.setdefault(frozenset(host for at in some_groups for host in groups[at]), {}).update(saved)
    order = sorted(by_hosts, key=lambda hosts: (-len(hosts), natural(min(hosts, key=natural)), fold(hosts)))
    of_cluster = sections_of.get(CLUSTER, {})
    return {
        "scheduler": {section: dict(sorted(facts.values.items())) for section, facts in of_cluster.items()},
        "hosts": {fold(hosts): dict(sorted(by_hosts[hosts].items())) for hosts in order},
    }


def unpacked(content: PackedFacts) -> dict[str, Sections]:
    """By host. Hosts that are in the same lists share their sections."""
    parts_of: dict[str, dict[str, list[dict[str, str]]]] = {}
    for listed, sections in (*content.get("hosts", {}).items(), (CLUSTER, content.get("scheduler", {}))):
        for host in expand(listed) or [CLUSTER]:
            for section, values in sections.items():
                parts_of.setdefault(host, {}).setdefault(section, []).append(values)
    shared: dict[tuple[int, ...], NormalizedSettings] = {}

    def joined(parts: list[dict[str, str]]) -> NormalizedSettings:
        if (key := tuple(map(id, parts))) not in shared:
            # A later entry is for fewer hosts, and wins.
            shared[key] = NormalizedSettings({name: value for values in parts for name, value in values.items()})
        return shared[key]

    return {
        host: {section: joined(parts) for section, parts in by_section.items()} for host, by_section in parts_of.items()
    }


def _nested(value: object, depth: int) -> bool:
    """Mappings to this depth, with text at the bottom."""
    if not depth:
        return isinstance(value, str)
    return isinstance(value, dict) and all(_nested(item, depth - 1) for item in value.values())


def _parsed(text: str) -> object:
    depth = 0
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise ValueError(f"it has an alias, or is nested more than {MAX_DEPTH} deep")
    return yaml.load(text, _LOADER)


def without_secrets(content: PackedFacts) -> PackedFacts:
    """Version 0.2.0 masked less. What it saved gets the values that a host would send today."""

    def public(sections: SavedSections) -> SavedSections:
        return {
            section: {name: public_value(section, name, value) for name, value in values.items()}
            for section, values in sections.items()
        }

    hosts = {listed: public(sections) for listed, sections in content.get("hosts", {}).items()}
    return {"scheduler": public(content.get("scheduler", {})), "hosts": hosts}


def masked(saved: Baseline) -> Baseline:
    return {**saved, **without_secrets(saved)}


def holds_secrets(path: Path) -> bool:
    content = _read(path)
    return masked(content) != content


def read(path: Path) -> Baseline:
    return masked(_read(path))


def _read(path: Path) -> Baseline:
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
    return {"cluster": content["cluster"], "scheduler": content["scheduler"], "hosts": content["hosts"]}


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    pass


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def write(path: Path, content: Baseline) -> None:
    text = yaml.dump({"format": FORMAT, **content}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        rewrite.replace(str(path), _HEAD + text)
    except OSError as error:
        raise UsageError(f"Cannot write the baseline {path}: {error.strerror}.") from error


def _gone(fleet: Fleet, host: str, saved: Sections) -> bool:
    """The scheduler can tell only that a node has gone, and section `card` marks a saved host as a node."""
    return "card" in saved and fleet.gone(host)


def accepted(fleet: Fleet, old: Baseline) -> Baseline:
    """The present state. What this run did not see stays as it was, and what the site ignores is left out."""

    @cache  # Most hosts share their sections.
    def merged(section: str, facts: NormalizedSettings, kept: NormalizedSettings | None) -> NormalizedSettings:
        values = kept.values | facts.values if kept else facts.values
        return NormalizedSettings(
            {name: value for name, value in values.items() if not fleet.ignores(f"{section}:{name}")}
        )

    before = unpacked(old)
    sections_of = {host: dict(sections) for host, sections in before.items() if not _gone(fleet, host, sections)}
    for host in fleet.everyone.values():
        for section, facts in host.sections.items():
            kept = before.get(host.name, {}).get(section) if section in PARTIAL and not host.fully_read else None
            sections_of.setdefault(host.name, {})[section] = merged(section, facts, kept)
    return {"cluster": fleet.cluster.name, **packed(sections_of)}


def _has_unsaved_facts(fleet: Fleet, host: Host, saved: Sections) -> bool:
    """Whether this run saw files, commands or modes of the host that the accepted run did not."""
    for section in PARTIAL:
        if section in host.sections:
            known = saved[section].values if section in saved else {}
            if any(not fleet.ignores(f"{section}:{name}") for name in host.sections[section].values.keys() - known):
                return True
    return False


def baseline(fleet: Fleet) -> Outcomes:
    """Each host, and the scheduler's accounting or objects, has what the baseline file has.

    This is what catches a change that was made everywhere, and a card that was exchanged.
    """
    if not fleet.baseline:
        yield skipped("there is no baseline to show a change made everywhere; save one with --baseline FILE --accept")
        return
    saved = unpacked(fleet.baseline)
    pairs: HostsByPair = {}
    for host in fleet.everyone.values():
        for section, facts in host.sections.items():
            if section in saved.get(host.name, {}):
                pairs.setdefault((section, facts, saved[host.name][section]), []).append(host.name)
    accept = "accept the present state with --accept"
    for (section, have, want), hosts in pairs.items():
        where = "" if hosts == [CLUSTER] else f" on {NODES}"
        fix = f"Change it back{where}, or {accept}."
        yield Compared(section, hosts)
        yield from between(section, have, want, hosts, "the baseline has", fix)
    known = (host for host in fleet.hosts.values() if host.name in saved)
    if lacking := [host.name for host in known if _has_unsaved_facts(fleet, host, saved[host.name])]:
        yield skipped(f"this run saw files, commands or modes that the baseline lacks; to add them, {accept}", lacking)
    if new := [host.name for host in fleet.hosts.values() if host.sections and host.name not in saved]:
        yield untested("the host is not in the baseline", new, fix=f"If it is sound, {accept}.")
    if gone := [host for host in saved if _gone(fleet, host, saved[host])]:
        yield untested(
            "the host is in the baseline, and no longer in the cluster", gone, fix=f"If that is so, {accept}."
        )

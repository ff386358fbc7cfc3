"""Each host against the others of its class."""

from collections.abc import Iterator

from ..core.finding import skipped
from ..schedulers.comparisons import differing_names
from ..slurm_files.normalized import NormalizedSettings
from .classes import classes
from .difference import REPAIRS, UNSET, Compared, Difference, Outcomes, place
from .facts import CLASS, FLEET, PARTIAL
from .fleet import Fleet, Host


def peers(fleet: Fleet) -> Outcomes:
    """Each node has what most nodes of its class have, and every host the same slurm.conf, key and scheduler.

    A class is the nodes with the same declared CPUs and GPUs and the same model of card, or the same `drift_class`.
    Where no value has more than half of the hosts, the finding shows the split and blames nobody.
    """
    node_classes = classes(fleet)
    for section in FLEET:
        yield from _vote(section, list(fleet.hosts.values()))
    for hosts in node_classes:
        for section in CLASS:
            yield from _vote(section, hosts)
    if alone := [hosts[0].name for hosts in node_classes if len(hosts) == 1 and hosts[0].node]:
        yield skipped("no other node is of its class, so only a baseline can show drift in its hardware", alone)


def _vote(section: str, hosts: list[Host]) -> Outcomes:
    holders: dict[NormalizedSettings, list[str]] = {}
    for host in hosts:
        if section in host.sections:
            holders.setdefault(host.sections[section], []).append(host.name)
    voters = [name for names in holders.values() for name in names]
    if len(voters) < 2:
        return
    yield Compared(section, voters)
    for name in differing_names(*holders):
        by_value: dict[str, list[NormalizedSettings]] = {}
        for facts in holders:
            if name in facts.values or section not in PARTIAL:
                by_value.setdefault(facts.values.get(name, UNSET), []).append(facts)
        if len(by_value) > 1:
            yield from _outvoted(section, name, by_value, holders)


def _outvoted(
    section: str, name: str, by_value: dict[str, list[NormalizedSettings]], holders: dict[NormalizedSettings, list[str]]
) -> Iterator[Difference]:
    sides = {value: [host for facts in alike for host in holders[facts]] for value, alike in by_value.items()}
    usual = max(sides, key=lambda value: len(sides[value]))
    if 2 * len(sides[usual]) <= sum(map(len, sides.values())):
        fix = f"Make them agree, or set drift_class if they are meant to differ, or ignore {section}:{name}."
        yield Difference(section, name, [], "", "", "", fix, sides=dict(sorted(sides.items())))
        return
    repair = REPAIRS.get(f"{section}:{name}", f"Set it as on {sides[usual][0]}.")
    fix = f"{repair} If this is meant, waive or ignore {section}:{name}."
    source = f"the other {len(sides[usual]):,} have" if len(sides) == 2 else f"{len(sides[usual]):,} others have"
    for value in sides:
        if value == usual:
            continue
        by_place: dict[str, list[str]] = {}
        for facts in by_value[value]:
            by_place.setdefault(place(facts, name, usual), []).extend(holders[facts])
        for where, hosts in by_place.items():
            yield Difference(section, name, hosts, value, usual, source, fix, where, against=sides[usual])

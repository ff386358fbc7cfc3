"""Run the comparisons, and let each change be reported once, by the first that sees it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ...module_utils.base.hostlist import fold
from ..core.finding import NODES, Finding, failed, passed
from ..core.report import DriftDetails
from ..core.waivers import waived
from ..validate.check import guarded
from ..validate.judge import folded, with_proof
from . import live
from .baseline import baseline
from .causes import causes, explains
from .declared import declared
from .difference import CLUSTER, Compared, Difference, Outcomes, contrast
from .fleet import Fleet
from .peers import peers
from .unread import read

COMPARISONS: dict[str, Callable[[Fleet], Outcomes]] = {
    "drift.read": read,
    "drift.declared": declared,
    "drift.peers": peers,
    "drift.baseline": baseline,
    "drift.live": live.live,
}
_SHOWN_SIDES = 4
_SOUND = {
    "drift.read": "the host was read",
    "drift.declared": "it is as the inventory declares",
    "drift.peers": "the host agrees with its peers",
    "drift.baseline": "it is as in the baseline",
    "drift.live": "the daemons run what is on disk",
}


@dataclass
class _Headline:
    """A difference that gets a finding, with what else points to it."""

    check: str
    difference: Difference
    also: dict[str, list[str]] = field(default_factory=dict)  # lines of evidence, and the hosts of each
    checks: set[str] = field(default_factory=set)  # the later comparisons that saw it too

    def add(self, line: str, host: str) -> None:
        self.also.setdefault(line, []).append(host)


class Comparison:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.compared: dict[tuple[str, str], set[str]] = {}  # the hosts, by check and section
        self.headline_of: dict[tuple[str, str], _Headline] = {}  # by key and host
        self._headlines: dict[tuple[str, ...], _Headline] = {}
        self._faulted: dict[str, set[str]] = {}  # the hosts, by check
        self._explained: dict[tuple[int, int], bool] = {}  # by the ids of a cause and an effect
        differences, others = self._compare()
        # The keys and hosts that differ from something firmer than a majority.
        self._moved = {
            (difference.key, host)
            for check, difference in differences
            if check != "drift.peers"
            for host in difference.hosts
        }
        for check, difference in differences:
            if not difference.sides:
                self._claim(check, difference)
        for __, difference in differences:
            if difference.sides:
                self._decide_split(difference)
        alarms = waived([*self._findings(), *others], fleet.waivers, fleet.header["started"][:10])
        self.findings = with_proof(folded([*alarms, *self._passes(others)]))

    def _compare(self) -> tuple[list[tuple[str, Difference]], list[Finding]]:
        """Each difference with the check that saw it, and the findings that are not about a difference."""
        differences = []
        others = []
        for check, compare in (("drift.live", live.caches), *COMPARISONS.items()):
            for outcome in guarded(partial(compare, self.fleet)):
                if isinstance(outcome, Compared):
                    self.compared.setdefault((check, outcome.section), set()).update(outcome.hosts)
                elif isinstance(outcome, Finding):
                    others.append(outcome.of(check))
                else:
                    differences.append((check, outcome))
        return differences, others

    def _fault(self, check: str, key: str, hosts: list[str]) -> None:
        if not self.fleet.ignores(key):
            self._faulted.setdefault(check, set()).update(hosts)

    def _claim(self, check: str, difference: Difference) -> None:
        """On each host, the difference gets a headline unless an earlier comparison has one for the same key."""
        key = difference.key
        hosts = difference.hosts
        # Where all the others are known to have moved, the few that differ from them are not to blame.
        if difference.against and all((key, host) in self._moved for host in difference.against):
            hosts = [host for host in hosts if (key, host) in self._moved]
        self._fault(check, key, hosts)
        also = f"also, {difference.source} {contrast(difference.value, difference.expected)[1]}"
        identity = (check, key, difference.value, difference.expected, difference.where, difference.source)
        for host in hosts:
            if earlier := self.headline_of.get((key, host)):
                earlier.add(also, host)
                earlier.checks.add(check)
                continue
            if identity not in self._headlines:
                self._headlines[identity] = _Headline(check, replace(difference, hosts=[]))
            self._headlines[identity].difference.hosts.append(host)
            self.headline_of[key, host] = self._headlines[identity]

    def _decide_split(self, split: Difference) -> None:
        """Another comparison, or a waiver, may tell which side is the odd one."""
        excused = self.fleet.waived_for(split.key)
        unexplained = [
            value
            for value, hosts in split.sides.items()
            if any((split.key, host) not in self.headline_of and host not in excused for host in hosts)
        ]
        if len(unexplained) > 1:
            headline = self._headlines["split", split.key, repr(split.sides)] = _Headline("drift.peers", split)
            self._fault("drift.peers", split.key, _hosts(split))
            for host in _hosts(split):
                self.headline_of.setdefault((split.key, host), headline)
        elif unexplained:
            (expected,) = unexplained
            source = _who_has(split.sides[expected])
            for value, hosts in split.sides.items():
                if value != expected:
                    odd = replace(split, hosts=hosts, value=value, expected=expected, source=source, sides={})
                    self._claim("drift.peers", odd)

    def _explains(self, cause: Difference, effect: Difference) -> bool:
        if (pair := (id(cause), id(effect))) not in self._explained:
            self._explained[pair] = explains(cause, effect)
        return self._explained[pair]

    def _root_cause(self, effect: Difference, host: str) -> _Headline | None:
        for key in causes(effect):
            cause = self.headline_of.get((key, host))
            if cause and self._explains(cause.difference, effect):
                return self._root_cause(cause.difference, host) or cause
        return None

    def _findings(self) -> list[Finding]:
        remaining: list[tuple[_Headline, list[str]]] = []
        for headline in self._headlines.values():
            line = f"and so {_summary(headline.difference)}"
            unexplained = []
            for host in _hosts(headline.difference):
                if cause := self._root_cause(headline.difference, host):
                    cause.add(line, host)
                else:
                    unexplained.append(host)
            remaining.append((headline, unexplained))
        # An ignored difference is dropped only here, so that what follows from it goes with it.
        return [
            _finding(headline, hosts)
            for headline, hosts in remaining
            if hosts and not self.fleet.ignores(headline.difference.key)
        ]

    def _passes(self, others: list[Finding]) -> Iterator[Finding]:
        unsure = {node for finding in others if finding.status == "error" for node in finding.nodes}
        for check, summary in _SOUND.items():
            compared = {host for (by, __), hosts in self.compared.items() if by == check for host in hosts}
            if sound := compared - self._faulted.get(check, set()) - unsure:
                yield passed(summary, sound - {CLUSTER}).of(check)


def _hosts(difference: Difference) -> list[str]:
    return difference.hosts or [host for hosts in difference.sides.values() for host in hosts]


def _who_has(hosts: list[str]) -> str:
    return f"{fold(hosts)} {'has' if len(hosts) == 1 else 'have'}"


def _summary(difference: Difference) -> str:
    if not difference.sides:
        return difference.headline
    values = list(difference.sides)
    shown = [
        f"{_who_has(difference.sides[value])} {contrast(value, values[position - 1])[0]}"
        for position, value in enumerate(values[:_SHOWN_SIDES])
    ]
    more = f", and there are {len(values) - _SHOWN_SIDES:,} more values" if len(values) > _SHOWN_SIDES else ""
    return f"{difference.key} is split, with no majority: {'; '.join(shown)}{more}"


def _finding(headline: _Headline, hosts: list[str]) -> Finding:
    difference = headline.difference
    evidence = [difference.where] if difference.where else []
    for line, holds_on in headline.also.items():
        evidence.append(line if difference.sides or set(holds_on) >= set(hosts) else f"{fold(holds_on)}: {line}")
    details: DriftDetails = {"key": difference.key, "comparisons": sorted({headline.check, *headline.checks})}
    if difference.sides:
        nodes = []
        details["sides"] = [{"value": value, "nodes": side} for value, side in difference.sides.items()]
    else:
        nodes = [host for host in hosts if host != CLUSTER]
        details |= {"value": difference.value, "expected": difference.expected, "source": difference.source}
    fix = difference.fix if nodes else difference.fix.replace(f" on {NODES}", "")
    return replace(failed(_summary(difference), nodes, evidence=evidence, fix=fix), check=headline.check, data=details)

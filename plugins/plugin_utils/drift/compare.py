"""Run the comparisons, and let each change be reported once, by the first that sees it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ...module_utils.base.hostlist import fold
from ...module_utils.contracts.typed import Json
from ..core.finding import NODES, Finding, failed, passed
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
_SOUND = {
    "drift.read": "the host was read",
    "drift.declared": "it is as the inventory declares",
    "drift.peers": "the host agrees with its peers",
    "drift.baseline": "it is as in the baseline",
    "drift.live": "the daemons run what is on disk",
}


@dataclass
class _Report:
    """A difference that gets a headline, with what else points to it."""

    check: str
    difference: Difference
    also: dict[str, list[str]] = field(default_factory=dict)  # lines of evidence, and the hosts of each
    checks: set[str] = field(default_factory=set)

    def add(self, line: str, host: str) -> None:
        self.also.setdefault(line, []).append(host)


class Comparison:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.compared: dict[tuple[str, str], set[str]] = {}  # the hosts, by check and section
        self.owner: dict[tuple[str, str], _Report] = {}  # by key and host
        self._reports: dict[tuple[str, ...], _Report] = {}
        self._faulted: dict[str, set[str]] = {}
        self._explained: dict[tuple[int, int], bool] = {}
        others, differences = [], []
        for check, compare in (("drift.live", live.caches), *COMPARISONS.items()):
            for one in guarded(partial(compare, fleet)):
                if isinstance(one, Compared):
                    self.compared.setdefault((check, one.section), set()).update(one.hosts)
                elif isinstance(one, Finding):
                    others.append(one.of(check))
                else:
                    differences.append((check, one))
        self._moved = {(one.key, host) for check, one in differences if check != "drift.peers" for host in one.hosts}
        for check, one in sorted(differences, key=lambda pair: bool(pair[1].sides)):
            if one.sides:
                self._settle(one)
            else:
                self._claim(check, one)
        found = waived([*self._headlines(), *others], fleet.waivers, fleet.header["started"][:10])
        self.findings = with_proof(folded([*found, *self._passes(others)]))

    def _claim(self, check: str, one: Difference) -> None:
        # Where all the others are known to have moved, the few that differ from them are not to blame.
        if one.against and all((one.key, host) in self._moved for host in one.against):
            one = replace(one, hosts=[host for host in one.hosts if (one.key, host) in self._moved])
        self._faulted.setdefault(check, set()).update(one.hosts * (not self.fleet.ignores(one.key)))
        also = f"also, {one.source} {contrast(one.value, one.expected)[1]}"
        for host in one.hosts:
            if report := self.owner.get((one.key, host)):
                report.add(also, host)
                report.checks.add(check)
                continue
            key = (check, one.key, one.value, one.expected, one.where, one.source)
            if key not in self._reports:
                self._reports[key] = _Report(check, replace(one, hosts=[]))
            self._reports[key].difference.hosts.append(host)
            self.owner[one.key, host] = self._reports[key]

    def _settle(self, split: Difference) -> None:
        """Another comparison, or a waiver, may tell which side is the odd one."""
        excused = self.fleet.waived_for(split.key)
        open_sides = [
            value
            for value, hosts in split.sides.items()
            if any((split.key, host) not in self.owner and host not in excused for host in hosts)
        ]
        if len(open_sides) > 1:
            report = self._reports[("split", split.key, repr(split.sides))] = _Report("drift.peers", split)
            for host in (host for hosts in split.sides.values() for host in hosts):
                self.owner.setdefault((split.key, host), report)
                self._faulted.setdefault("drift.peers", set()).update([host] * (not self.fleet.ignores(split.key)))
        elif open_sides:
            sound = split.sides[open_sides[0]]
            source = f"{fold(sound)} {'has' if len(sound) == 1 else 'have'}"
            for value, hosts in (side for side in split.sides.items() if side[1] is not sound):
                odd = replace(split, hosts=hosts, value=value, expected=open_sides[0], source=source, sides={})
                self._claim("drift.peers", odd)

    def _explains(self, cause: Difference, one: Difference) -> bool:
        if (pair := (id(cause), id(one))) not in self._explained:
            self._explained[pair] = explains(cause, one)
        return self._explained[pair]

    def _cause(self, one: Difference, host: str) -> _Report | None:
        reports = (self.owner[key, host] for key in causes(one) if (key, host) in self.owner)
        found = next((report for report in reports if self._explains(report.difference, one)), None)
        return found and (self._cause(found.difference, host) or found)

    def _headlines(self) -> Iterator[Finding]:
        own: list[tuple[_Report, list[str]]] = []
        for report in self._reports.values():
            one, left = report.difference, []
            line = f"and so {_summary(one)}"
            for host in one.hosts or [host for hosts in one.sides.values() for host in hosts]:
                if cause := self._cause(one, host):
                    cause.add(line, host)
                else:
                    left.append(host)
            own.append((report, left))
        # What is ignored has been kept until here, so that what follows from it goes with it.
        return (
            _finding(report, hosts) for report, hosts in own if hosts and not self.fleet.ignores(report.difference.key)
        )

    def _passes(self, others: list[Finding]) -> Iterator[Finding]:
        unsure = {node for finding in others if finding.status == "error" for node in finding.nodes}
        for check, summary in _SOUND.items():
            hosts = {host for (own, _), some in self.compared.items() if own == check for host in some}
            if sound := hosts - self._faulted.get(check, set()) - unsure:
                yield passed(summary, sound - {CLUSTER}).of(check)


def _summary(one: Difference) -> str:
    if not one.sides:
        return one.headline
    values = list(one.sides)
    shown = [
        f"{fold(one.sides[value])} {'has' if len(one.sides[value]) == 1 else 'have'} "
        + contrast(value, values[position - 1])[0]
        for position, value in enumerate(values[:4])
    ]
    more = f", and there are {len(values) - 4:,} more values" if values[4:] else ""
    return f"{one.key} is split, with no majority: {'; '.join(shown)}{more}"


def _finding(report: _Report, hosts: list[str]) -> Finding:
    one = report.difference
    nodes = [] if one.sides else [host for host in hosts if host != CLUSTER]
    evidence = [one.where] * bool(one.where)
    evidence += [
        line if one.sides or set(some) >= set(hosts) else f"{fold(some)}: {line}" for line, some in report.also.items()
    ]
    data: Json = {"key": one.key, "comparisons": sorted({report.check, *report.checks})}
    if one.sides:
        data["sides"] = [{"value": value, "nodes": some} for value, some in one.sides.items()]
    else:
        data |= {"value": one.value, "expected": one.expected, "source": one.source}
    fix = one.fix if nodes else one.fix.replace(f" on {NODES}", "")
    return replace(failed(_summary(one), nodes, evidence=evidence, fix=fix), check=report.check, data=data)

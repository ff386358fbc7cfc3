"""The provisioning cases, sized from the nodes at hand. Each job says what should become of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .....module_utils.contracts.job import SubmitTarget
from .....module_utils.contracts.provisioning import Case, CaseExpectation, JobExpectation


class _Job(NamedTuple):
    options: list[str]
    expect: JobExpectation


def _job(target: SubmitTarget, expect: JobExpectation, *resources: str, hold: bool = False) -> _Job:
    options = ["-q", target.partition]
    if target.account:
        options += ["-A", target.account]
    if hold:
        options.append("-h")
    for resource in resources:
        options += ["-l", resource]
    return _Job(options, expect)


def _case(name: str, jobs: Sequence[_Job], expect: CaseExpectation) -> Case:
    return {
        "name": name,
        "jobs": [{"until": job.expect["until"], "options": job.options} for job in jobs],
        "nodes": [],
        "before": [],
        "after": [],
        "seconds": 30,
        "minutes": 5,
        "expect": {**expect, "jobs": [job.expect for job in jobs]},
    }


SHORT = "Insufficient amount of resource"
MIXED = "Invalid provisioning request"


def refusals(node: str, aoe: str, target: SubmitTarget, tag: str) -> list[Case]:
    """These provision nothing: two are held, and the third asks for an AOE that no node has."""
    two = _job(target, {"until": "submitted", "refused": MIXED}, f"select=1:aoe={aoe}+1:aoe={tag}", hold=True)
    twice = _job(target, {"until": "submitted"}, f"select=1:aoe={aoe}+1:aoe={aoe}", hold=True)
    unknown = _job(target, {"until": "queued", "comment": "aoe"}, f"select=1:aoe={tag}:vnode={node}")
    return [
        _case("two AOEs in one job", [two], {"refusal": True}),
        _case("one AOE twice in one job", [twice], {"refusal": True}),
        _case("an AOE that no node has", [unknown], {"refusal": True}),
    ]


@dataclass(frozen=True)
class Setup:
    """The queue, the nodes and the hooks that the cases run with."""

    target: SubmitTarget
    cpus: dict[str, int]  # of each node, the one to provision first
    able: list[str]  # the nodes that offer the application AOE
    aoes: dict[str, str]
    alarm: int
    reject_hook: str
    stand_in: bool

    def runs(self, *resources: str, on: Sequence[tuple[str | None, str]]) -> _Job:
        """`on` has each chunk's node and AOE. None stands for any other node than the first chunk's."""
        return _job(self.target, {"until": "running", "on": on}, *resources)

    def waits(self, *resources: str, comment: str = SHORT) -> _Job:
        return _job(self.target, {"until": "queued", "comment": comment}, *resources)

    def case(
        self,
        name: str,
        *jobs: _Job,
        before: Sequence[str] = (),
        after: Sequence[str] = (),
        expect: CaseExpectation | None = None,
    ) -> Case:
        case = _case(name, jobs, expect or {})
        case["expect"]["stand_in"] = self.stand_in
        case["nodes"] = list(self.cpus)
        case["seconds"] = self.alarm * len(self.cpus) + 30
        # A node that already has the AOE is not provisioned, so each case starts with none.
        case["before"] = [f"unset node {','.join(self.able)} current_aoe", *before]
        case["after"] = list(after)
        return case

    def way_back(self, had: dict[str, str | None]) -> list[Case]:
        """The site's hook has really changed the nodes, so it must also change them back."""
        jobs = [self.runs(f"select=1:aoe={aoe}:vnode={node}", on=[(node, aoe)]) for node, aoe in had.items() if aoe]
        return [self.case("back to the AOE that each node had", *jobs)] if jobs else []


def ten_cases(setup: Setup, usual_limit: str) -> list[Case]:
    (first, small), (second, large) = list(setup.cpus.items())[:2]
    app, system = setup.aoes["app"], setup.aoes["os"]
    case, runs, waits = setup.case, setup.runs, setup.waits

    def chunk(aoe: str, cpus: int = 1) -> str:
        return f"1:aoe={aoe}:ncpus={cpus}:vnode={first}"

    def beside(aoe: str) -> _Job:
        return runs(f"select={chunk(aoe)}+1:ncpus={large}:vnode={second}", on=[(first, aoe), (second, "")])

    rejected = waits(
        f"select={chunk(system)}+1:ncpus=1:vnode={second}",
        comment=rf"solution \({first}:aoe={system}:.*\+\({second}:ncpus",
    )
    reject = f"set hook {setup.reject_hook} enabled="
    limit = "set server max_concurrent_provision="
    together = "+".join(f"1:aoe={app}:vnode={node}" for node in setup.able)
    return [
        case("application", runs(f"select={chunk(app)}", on=[(first, app)])),
        case("operating system", runs(f"select={chunk(system)}", on=[(first, system)]), expect={"reboots": True}),
        case("application in a subchunk", beside(app)),
        case("operating system in a subchunk", beside(system), expect={"reboots": True}),
        case(
            "job-wide AOE",
            waits(f"aoe={app}", f"vnode={first}", f"ncpus={small + 1}"),
            runs(f"aoe={app}", f"vnode={first}", "ncpus=1", on=[(first, app)]),
        ),
        case(
            "several AOEs in one job",
            _job(setup.target, {"until": "submitted", "refused": MIXED}, f"select={chunk(app)}+{chunk(system)}"),
            waits(f"select={chunk(app, small)}+{chunk(app, small)}"),
        ),
        case(
            "pack placement",
            waits(f"select={chunk(app)}+1:ncpus={large}", "place=pack"),
            runs(f"select={chunk(app)}+1:ncpus=1", "place=pack", on=[(first, app), (first, "")]),
        ),
        case(
            "scatter placement", runs(f"select={chunk(app)}+1:ncpus=1", "place=scatter", on=[(first, app), (None, "")])
        ),
        case(
            "the solution after a runjob hook rejects",
            rejected,
            rejected,
            before=[f"{reject}true"],
            after=[f"{reject}false"],
        ),
        case(
            "the solution for a second job when the first cannot run",
            runs(f"select=1:ncpus={large - 1}:vnode={second}", on=[(second, "")]),
            waits(f"select={chunk(app, small)}+1:ncpus=2:vnode={second}"),
            runs(f"select={chunk(app, small)}+1:ncpus=1:vnode={second}", on=[(first, app), (second, "")]),
        ),
        case(
            "max_concurrent_provision",
            runs(f"select={together}", on=[(node, app) for node in setup.able]),
            before=[f"{limit}1"],
            after=[f"{limit}{usual_limit}"],
            expect={"at_once": 1},
        ),
    ]


def failures(setup: Setup, hook: str) -> list[Case]:
    """Only the stand-in can be made to fail."""
    first = next(iter(setup.cpus))
    fails = _job(setup.target, {"until": "requeued"}, f"select=1:aoe={setup.aoes['fail']}:vnode={first}")
    hangs = _job(setup.target, {"until": "requeued"}, f"select=1:aoe={setup.aoes['hang']}:vnode={first}")
    return [
        setup.case("a provisioning that fails", fails, expect={"offline": first}),
        setup.case(
            "a provisioning that times out", hangs, before=[f"set hook {hook} alarm=1"], expect={"offline": first}
        ),
    ]

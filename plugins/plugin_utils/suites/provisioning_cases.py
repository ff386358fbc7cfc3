"""The provisioning cases, sized from the nodes at hand. Each job says what should become of it."""

from dataclasses import dataclass

from ...module_utils.command import Json


def _job(until: str, queue: str, *resources: str, hold: bool = False, **expect: object) -> Json:
    """`until` is submitted, queued, running or requeued.

    `on` has each chunk's node and AOE, or None for any other node. `comment` is a pattern, and `refused` qsub's words.
    """
    options = ["-q", queue, *["-h"] * hold, *(word for resource in resources for word in ("-l", resource))]
    return {"until": until, "options": options, "expect": {"until": until, **expect}}


def _case(
    name: str,
    *jobs: Json,
    seconds: int = 30,
    nodes: list[str] | None = None,
    before: list[str] | None = None,
    after: list[str] | None = None,
    **expect: object,
) -> Json:
    planned = {"name": name, "jobs": list(jobs), "nodes": nodes or [], "before": before or [], "after": after or []}
    return {**planned, "seconds": seconds, "minutes": 5, "expect": {**expect, "jobs": [job["expect"] for job in jobs]}}


SHORT = "Insufficient amount of resource"
MIXED = "Invalid provisioning request"


def refusals(node: str, aoe: str, queue: str, tag: str) -> list[Json]:
    """These provision nothing: two are held, and the third asks for an AOE that no node has."""
    return [
        _case(
            "two AOEs in one job",
            _job("submitted", queue, f"select=1:aoe={aoe}+1:aoe={tag}", hold=True, refused=MIXED),
            refusal=True,
        ),
        _case(
            "one AOE twice in one job",
            _job("submitted", queue, f"select=1:aoe={aoe}+1:aoe={aoe}", hold=True),
            refusal=True,
        ),
        _case(
            "an AOE that no node has",
            _job("queued", queue, f"select=1:aoe={tag}:vnode={node}", comment="aoe"),
            refusal=True,
        ),
    ]


@dataclass(frozen=True)
class Stage:
    queue: str
    cpus: dict[str, int]  # of each node, the one to provision first
    able: list[str]  # the nodes that offer the application AOE
    aoes: dict[str, str]
    alarm: int
    reject_hook: str
    stand_in: bool

    def job(self, until: str, *resources: str, **expect: object) -> Json:
        return _job(until, self.queue, *resources, **expect)  # type: ignore[arg-type]

    def case(
        self, name: str, *jobs: Json, before: tuple[str, ...] = (), after: tuple[str, ...] = (), **expect: object
    ) -> Json:
        """A node that already has the AOE is not provisioned, so each case starts with none."""
        nodes = list(self.cpus)
        fresh = [f"unset node {','.join(self.able)} current_aoe", *before]
        seconds = self.alarm * len(nodes) + 30
        return _case(
            name, *jobs, seconds=seconds, nodes=nodes, before=fresh, after=list(after), stand_in=self.stand_in, **expect
        )

    def way_back(self, had: dict[str, str | None]) -> list[Json]:
        """The site's hook has really changed the nodes, so it must also change them back."""
        jobs = [
            self.job("running", f"select=1:aoe={aoe}:vnode={node}", on=[(node, aoe)])
            for node, aoe in had.items()
            if aoe
        ]
        return [self.case("back to the AOE that each node had", *jobs)] if jobs else []


def ten_cases(stage: Stage, usual_limit: str) -> list[Json]:
    (first, small), (second, large) = list(stage.cpus.items())[:2]
    app, system, job, case = stage.aoes["app"], stage.aoes["os"], stage.job, stage.case

    def chunk(aoe: str, cpus: int = 1) -> str:
        return f"1:aoe={aoe}:ncpus={cpus}:vnode={first}"

    def beside(aoe: str) -> Json:
        return job("running", f"select={chunk(aoe)}+1:ncpus={large}:vnode={second}", on=[(first, aoe), (second, "")])

    rejected = job(
        "queued",
        f"select={chunk(system)}+1:ncpus=1:vnode={second}",
        comment=rf"solution \({first}:aoe={system}:.*\+\({second}:ncpus",
    )
    reject, limit = f"set hook {stage.reject_hook} enabled=", "set server max_concurrent_provision="
    together = "+".join(f"1:aoe={app}:vnode={node}" for node in stage.able)
    return [
        case("application", job("running", f"select={chunk(app)}", on=[(first, app)])),
        case("operating system", job("running", f"select={chunk(system)}", on=[(first, system)]), reboots=True),
        case("application in a subchunk", beside(app)),
        case("operating system in a subchunk", beside(system), reboots=True),
        case(
            "job-wide AOE",
            job("queued", f"aoe={app}", f"vnode={first}", f"ncpus={small + 1}", comment=SHORT),
            job("running", f"aoe={app}", f"vnode={first}", "ncpus=1", on=[(first, app)]),
        ),
        case(
            "several AOEs in one job",
            job("submitted", f"select={chunk(app)}+{chunk(system)}", refused=MIXED),
            job("queued", f"select={chunk(app, small)}+{chunk(app, small)}", comment=SHORT),
        ),
        case(
            "pack placement",
            job("queued", f"select={chunk(app)}+1:ncpus={large}", "place=pack", comment=SHORT),
            job("running", f"select={chunk(app)}+1:ncpus=1", "place=pack", on=[(first, app), (first, "")]),
        ),
        case(
            "scatter placement",
            job("running", f"select={chunk(app)}+1:ncpus=1", "place=scatter", on=[(first, app), (None, "")]),
        ),
        case(
            "the solution after a runjob hook rejects",
            rejected,
            rejected,
            before=(f"{reject}true",),
            after=(f"{reject}false",),
        ),
        case(
            "the solution for a second job when the first cannot run",
            job("running", f"select=1:ncpus={large - 1}:vnode={second}", on=[(second, "")]),
            job("queued", f"select={chunk(app, small)}+1:ncpus=2:vnode={second}", comment=SHORT),
            job("running", f"select={chunk(app, small)}+1:ncpus=1:vnode={second}", on=[(first, app), (second, "")]),
        ),
        case(
            "max_concurrent_provision",
            job("running", f"select={together}", on=[(node, app) for node in stage.able]),
            before=(f"{limit}1",),
            after=(f"{limit}{usual_limit}",),
            at_once=1,
        ),
    ]


def failures(stage: Stage, hook: str) -> list[Json]:
    """Only the stand-in can be made to fail."""
    first = next(iter(stage.cpus))
    fails, hangs = (
        stage.job("requeued", f"select=1:aoe={stage.aoes[kind]}:vnode={first}") for kind in ("fail", "hang")
    )
    return [
        stage.case("a provisioning that fails", fails, offline=first),
        stage.case("a provisioning that times out", hangs, before=(f"set hook {hook} alarm=1",), offline=first),
    ]

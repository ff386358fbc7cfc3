"""Suites `gpu`, `load` and `site` as PBS jobs. The checks that judge them are the ones for Slurm."""

from ...module_utils.command import Json
from ...module_utils.job import BLOCKED
from ..finding import untested
from ..model.node import Node
from ..model.run import holding
from .load import USUAL_GPUS, USUAL_NODES, sizes
from .plan import Phase, Plan, names, step
from .site import probe_options

HOLD_SECONDS = 2  # jobs that start in one cycle call back up to a second and a half apart


def _gpus(number: int) -> list[str]:
    return [f":ngpus={number}" if number else ""]


def gpu(into: Plan) -> None:
    for nodes in into.run.classes(into.run.reached("free", "busy")):
        every = nodes[0].gpus
        for phase, together in into.spread(nodes, every):
            probes: dict[str, tuple[int, Json]] = {
                "one": (1, {}),
                "none": (0, {}),
                "sweep": (every, {"cuda": "computed"}),
            }
            jobs = [
                into.job("gpu", name, together, _gpus(gpus), steps=[step(**probe)], expect={"gpus": gpus})
                for name, (gpus, probe) in probes.items()
            ]
            into.add(phase, jobs)
        # On an idle node only: if the scheduler does not count GPUs, this job runs.
        for node in into.idle(nodes)[:1]:
            into.add(
                Phase.QUEUED,
                [
                    into.job(
                        "gpu",
                        "extra",
                        [node],
                        _gpus(every + 1),
                        steps=[step()],
                        mode=BLOCKED,
                        expect={"gpus": every + 1},
                    )
                ],
            )


def survey(into: Plan, nodes: list[Node]) -> None:
    for group in into.run.classes(node for node in nodes if not node.snapshot):
        for phase, together in into.spread(group, 0):
            into.add(
                phase,
                [into.job("survey", "survey", together, _gpus(0), steps=[step(snapshot=True)])],
                "reading the nodes",
            )


def load(into: Plan) -> None:
    reachable = into.run.reached("free", "busy")
    idle = max(
        map(into.idle, into.run.classes(reachable)), key=lambda nodes: sum(node.gpus for node in nodes), default=[]
    )
    if not idle:
        if reachable:
            into.note("load.contention", untested("there is no idle node to put under load", names(reachable)))
        return
    each = idle[0].gpus
    gpus = min(into.run.settings.load_gpus or min(USUAL_NODES * each, USUAL_GPUS), len(idle) * each)
    pool = idle[: -(-gpus // each)]
    rounds = max(into.run.settings.load_rounds, len(pool) * each // sum(sizes(gpus)) + 1)
    expect = {"can_overlap": gpus > 1 and (len(pool) > 1 or pool[0].usable_cores > 1)}
    for number, size in enumerate(sizes(gpus) * rounds):
        # The two jobs of a pair fill the pool from its two ends.
        chunks = [min(each, size - taken) for taken in range(0, size, each)]
        nodes = (pool[::-1] if number % 2 else pool)[: len(chunks)]
        flags, steps = [_gpus(chunk)[0] for chunk in chunks], [{**step(), "hold": HOLD_SECONDS}]
        into.add(
            Phase.LOAD,
            [into.job("load", "load", nodes, flags, steps=steps, whole=True, expect={**expect, "gpus": size})],
        )


def site(into: Plan) -> None:
    for check, holders in into.run.site_checks:
        for nodes in into.run.classes(holding(holders, into.run.reached("free", "busy"))):
            gpus, minutes = (
                nodes[0].gpus if check.get("gpus", "all") == "all" else check["gpus"],
                check.get("minutes", 5),
            )
            steps = [step(**probe_options(check))]
            for phase, together in into.spread(nodes, gpus):
                into.add(
                    phase,
                    [into.job("site", check["name"], together, _gpus(gpus), steps=steps, minutes=minutes + 1)],
                    f"site: {check['name']}",
                )

"""What a job on several nodes needs."""

from collections import Counter
from collections.abc import Iterator

from .....module_utils.base.hostlist import fold
from .....module_utils.node.measurements import peers
from .....module_utils.node.measurements.peers import Launch, MpiPlugin, Peers, is_loopback
from ....core.finding import NODES, Finding, failed, passed, skipped
from ...check import BOTH, check
from ...run import Run
from . import jobs
from .readings import Reading, from_jobs, severity

_NAMES = f"Check /etc/hosts, /etc/nsswitch.conf and the name servers of {NODES}."


@check("runtime.peers", fault="node", on=BOTH, jobs=True)
@from_jobs(peers.reach)
def reach(run: Run, by_node: dict[str, Reading[Peers]]) -> Iterator[Finding]:
    """Each node can look up the others of a job and launch a step on one, and their tasks can reach one another.

    A batch job launches its steps from its first node, so that the submit host can reach all nodes proves little. Each
    node launches a task on the next. That task calls back by the node's host name, and by the address which the node
    takes that name to mean: those are what a rank advertises.
    """
    nameless = _nameless(by_node)
    launches = [reading.value["launch"] for reading in by_node.values() if reading.value["launch"]]
    names_work = any(launch["name"] in launch["reached_by"] for launch in launches)
    for node, reading in by_node.items():
        launch = reading.value["launch"]
        if node in nameless:
            evidence = reading.evidence("no other node of the job can look it up")
            fix = f"Add {NODES} to the name servers, or to /etc/hosts on every node."
            yield failed("other nodes cannot resolve the node's name", [node], evidence=evidence, fix=fix)
        elif unresolved := [other for other in reading.value["unresolved"] if other not in nameless]:
            yield failed(
                f"the node cannot resolve {fold(unresolved)}, so a job that starts here and spans them fails",
                [node],
                evidence=reading.evidence(f"it finds no address for {fold(unresolved)}"),
                fix=_NAMES,
                reproduce=reading.job.reproduce(node, f"getent hosts {unresolved[0]}"),
            )
        elif reading.value["nodes"] < 2:
            yield skipped("no job had the node together with another", [node])
        elif not launch:
            yield skipped("the node has no command to launch with, or its peer has no name", [node])
        elif not reading.job.tasks(launch["peer"], jobs.STEP):
            yield skipped("the node's peer ran no task for the submit host either", [node])
        else:
            peer = by_node.get(launch["peer"])
            yield from _judge_launch(reading, launch, bool(peer and node in peer.value["unresolved"]), names_work)


def _nameless(by_node: dict[str, Reading[Peers]]) -> set[str]:
    """The nodes that all others of their job fail to look up, although those can look up other names."""
    failures: Counter[str] = Counter()
    for reading in by_node.values():
        if len(reading.value["unresolved"]) < reading.value["nodes"] - 1:
            failures.update(reading.value["unresolved"])
    return {node for node, count in failures.items() if node in by_node and count == by_node[node].value["nodes"] - 1}


def _judge_launch(reading: Reading[Peers], launch: Launch, peer_is_named: bool, names_work: bool) -> Iterator[Finding]:
    """`peer_is_named` says that the peer has a finding already, because it cannot resolve this node."""
    node, peer, name, address = reading.node, launch["peer"], launch["name"], launch["address"]
    firewall = f"Let the nodes connect to one another on any port: check the firewall and the routes of {NODES}."
    if launch["error"] and not launch["reached_by"]:
        evidence = reading.evidence(f"on {peer}: {launch['error']}")
        yield failed("the node cannot launch a step on its peer", [node], evidence=evidence, fix=firewall)
    elif name in launch["reached_by"] and is_loopback(address):
        yield failed(
            "the node takes its own name for a loopback address, which ranks may then advertise",
            [node],
            evidence=reading.evidence(f"{name} resolves to {address}"),
            fix=f"In /etc/hosts on {NODES}, give the host name its real address.",
            status="warn",
        )
    elif name in launch["reached_by"] and address and address not in launch["reached_by"]:
        evidence = reading.evidence(f"it takes {name} for {address}, where {peer} does not reach it")
        yield failed("the node has a wrong address for its own name", [node], evidence=evidence, fix=_NAMES)
    elif name in launch["reached_by"] or peer_is_named:
        yield passed("the node launches steps on its peers", [node])
    elif launch["reached_by"]:
        yield passed("the node launches steps on its peers", [node])
        yield failed(
            "the node reaches its peer by address, and not by host name",
            [peer],
            evidence=[f"job {reading.job.id} on {peer}: {address} answers, and {name} does not"],
            fix=_NAMES,
            status=severity(names_work),
        )
    else:
        evidence = [f"job {reading.job.id} on {peer}: no connection to {name} ({address or 'no address'})"]
        yield failed("ranks on other nodes cannot connect to the node", [node], evidence=evidence, fix=firewall)


@check("runtime.mpi", fault="node", jobs=True)
@from_jobs(peers.mpi_plugins)
def mpi(run: Run, by_node: dict[str, Reading[list[MpiPlugin] | None]]) -> Iterator[Finding]:
    """Each node has the MPI plugins that any node has, and the PMIx plugin can load its library.

    `srun --mpi=list` shows a plugin whose library is missing. One that loads on no node is a warning, unless it is
    MpiDefault.
    """
    plugins = {node: reading.value for node, reading in by_node.items() if reading.value is not None}
    working = {plugin["name"] for found in plugins.values() for plugin in found if not plugin["error"]}
    default = run.slurm.config.get("MpiDefault", "")
    for node, reading in by_node.items():
        if node not in plugins:
            yield skipped("the node has no srun to load MPI plugins with", [node])
            continue
        yield passed("the MPI plugins load", [node])
        for name in sorted(working - {plugin["name"] for plugin in plugins[node]}):
            evidence = reading.evidence(f"`srun --mpi=list` lacks {name}")
            fix = f"Install the same Slurm packages on {NODES} as on the other nodes."
            yield failed(f"mpi/{name} is on other nodes, and not on this one", [node], evidence=evidence, fix=fix)
        for plugin in plugins[node]:
            if plugin["error"]:
                yield failed(
                    f"mpi/{plugin['name']} is installed but cannot be loaded",
                    [node],
                    evidence=reading.evidence(plugin["error"]),
                    fix=f"Install the PMIx library that Slurm was built with on {NODES}, and restart slurmd.",
                    reproduce=reading.job.reproduce(node, f"srun --mpi={plugin['name']} --test-only true"),
                    status=severity(plugin["name"] in working or plugin["name"] in default),
                )

"""What a job on several nodes needs: names that resolve, steps from node to node, and MPI's plugins."""

import os
import re
import socket
import sys
from contextlib import suppress
from typing import Dict, List, Optional

from ...base import command
from ...base.masking import masked_output
from ...contracts.typed import TypedDict
from ...pbs import locate as pbs
from ...slurm import locate as slurm
from .. import this_job

LAUNCH_SECONDS = 45
# Run on the peer: connect to each name or address in turn, and say which it was. PBS passes on only one line.
_CALL_BACK = (
    "import socket,sys,threading;"
    "[threading.Thread(target=lambda to=to:socket.create_connection((to,int(sys.argv[1])),10).sendall(to.encode()))"
    ".start() for to in sys.argv[2:]]"
)


class Launch(TypedDict):
    """A step that this node started on the next one of the job, which then called back."""

    peer: str
    error: str
    name: str  # this node's host name, by which its ranks would ask to be called
    address: str  # what that name means on this node
    reached_by: List[str]  # those of the two by which the peer got through


class Peers(TypedDict):
    nodes: int  # in the job
    unresolved: List[str]  # the other nodes whose address this one cannot look up
    launch: Optional[Launch]  # None if there was no peer to try, or no command to launch with


class MpiPlugin(TypedDict):
    name: str
    error: str  # why it cannot be loaded


def reach(address_of_node: Dict[str, str]) -> Peers:
    """`address_of_node` has the name that the scheduler looks up for each node."""
    nodes, own = this_job.nodes(), this_job.node()
    others = [node for node in nodes if node != own and node in address_of_node]
    unresolved = [node for node in others if not _address(address_of_node[node])]
    # Each node takes the next, so that each launches once and is launched on once.
    peer = nodes[(nodes.index(own) + 1) % len(nodes)]
    launcher = _launcher(peer, nodes) if peer != own and peer not in unresolved else []
    return {"nodes": len(nodes), "unresolved": unresolved, "launch": _launch(launcher, peer) if launcher else None}


def _address(name: str) -> str:
    """An IPv4 address if there is one, since that is what most MPI libraries take."""
    for family in (socket.AF_INET, socket.AF_INET6):
        with suppress(OSError, UnicodeError):
            return str(socket.getaddrinfo(name, None, family, socket.SOCK_STREAM)[0][4][0])
    return ""


def _srun() -> List[str]:
    """With the option that keeps it inside this job."""
    folder = slurm.bin_folder("", []) or slurm.bin_folder("", slurm.daemons())
    return [f"{folder}/srun", f"--jobid={os.environ['SLURM_JOB_ID']}"] if folder else []


def _launcher(peer: str, nodes: List[str]) -> List[str]:
    if "SLURM_JOB_ID" not in os.environ:
        return [f"{pbs.settings()['PBS_EXEC']}/bin/pbsdsh", "-n", str(nodes.index(peer)), "--"]
    srun = _srun()
    one_task = ["--overlap", "--nodes=1", "--ntasks=1", f"--nodelist={peer}", "--mpi=none", "--chdir=/"]
    return [*srun, *one_task] if srun else []


def _launch(launcher: List[str], peer: str) -> Launch:
    name = socket.gethostname()
    address = _address(name)
    family, anywhere = (socket.AF_INET6, "::") if ":" in address else (socket.AF_INET, "")
    # srun would take the outer step's variables for its own options. pbsdsh finds its job by PBS's.
    env = {**command.environment(), **{key: value for key, value in os.environ.items() if key.startswith("PBS_")}}
    targets = [name, address] if address and not is_loopback(address) else [name]
    with socket.socket(family) as listener:
        listener.bind((anywhere, 0))
        listener.listen(8)
        call_back = [sys.executable, "-IS", "-c", _CALL_BACK, str(listener.getsockname()[1]), *targets]
        done = command.run([*launcher, *call_back], LAUNCH_SECONDS, env=env)
        called = _calls(listener)
    error = "" if done.rc == 0 else _last_words(done)
    reached_by = [target for target in targets if target in called]
    return {"peer": peer, "error": error, "name": name, "address": address, "reached_by": reached_by}


def is_loopback(address: str) -> bool:
    return address.startswith("127.") or address == "::1"


def _calls(listener: socket.socket) -> List[str]:
    """What each caller sent. The kernel has kept their connections."""
    said = []
    listener.setblocking(False)
    with suppress(OSError):
        for __ in range(8):
            with listener.accept()[0] as connection:
                connection.settimeout(2)
                said.append(connection.recv(300).decode("ascii", "replace"))
    return said


def _last_words(done: command.Result) -> str:
    lines = masked_output(done.argv, done.err).splitlines()
    return "; ".join(" ".join(line.split()) for line in lines[:3])[:400] or f"it exited {done.rc}"


def mpi_plugins() -> Optional[List[MpiPlugin]]:
    """Slurm's plugins for PMI and PMIx. None on a node without srun.

    A real step with a plugin that cannot be loaded kills slurmstepd, and its job then does not end. srun loads the same
    plugin before it looks at the request, so it is given one that no job can satisfy.
    """
    srun = _srun()
    if not srun:
        return None
    listing = command.run([srun[0], "--mpi=list"], LAUNCH_SECONDS)
    listing.checked()
    found: List[MpiPlugin] = []
    for name in sorted(set(re.findall(r"\bpmi(?:2|x)\b", listing.out + listing.err))):
        # pmi2 needs no library.
        argv = [*srun, f"--mpi={name}", "--nodes=60000", "true"]
        done = command.run(argv, LAUNCH_SECONDS) if name == "pmix" else None
        found.append({"name": name, "error": _last_words(done) if done and "Invalid MPI type" in done.err else ""})
    return found

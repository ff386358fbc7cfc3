"""Collect snapshots through Slurm's own tree. `srun -Z` makes no job, so it also reaches busy and drained nodes."""

import os

from ..command import ClusterError, Json
from ..node import bundle
from .client import Client


def collect(client: Client, nodes: str, count: int, options: Json, seconds: int) -> Json:
    if os.geteuid() != 0:
        raise ClusterError("only root may run a command on nodes without a job; add --become")
    layout = [f"--nodelist={nodes}", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1"]
    # Otherwise a slow node would be stopped once the first has ended, or has failed.
    patient = ["--wait=0", "--kill-on-bad-exit=0"]
    # Not on standard input, which srun holds back from every node for as long as one does not answer.
    script = bundle.script({"only_snapshot": options, "seconds": seconds})
    argv = ["srun", "--no-allocate", "--mpi=none", "--chdir=/", "--input=none", *layout, *patient]
    done = client.run(*argv, "/bin/sh", "-c", script, timeout=seconds)._replace(argv=["srun", "--no-allocate"])
    return {"output": done.out, "error": done.problem}

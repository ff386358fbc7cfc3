"""Collect snapshots through Slurm's own tree. `srun -Z` makes no job, so it also reaches busy and drained nodes."""

import os

from ..base.errors import ClusterError
from ..contracts.snapshot import Output, Watch
from ..node import bundle, fan_out_task
from .client import Client


def collect(client: Client, nodes: str, count: int, watch: Watch, seconds: int) -> Output:
    if os.geteuid() != 0:
        raise ClusterError("only root may run a command on nodes without a job; add --become")
    layout = [f"--nodelist={nodes}", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1"]
    # Otherwise a slow node would be stopped once the first has ended, or has failed.
    patient = ["--wait=0", "--kill-on-bad-exit=0"]
    # Not on standard input, which srun holds back from every node for as long as one does not answer.
    options: fan_out_task.Options = {"watch": watch, "seconds": seconds}
    script = bundle.script(bundle.pack(fan_out_task.MODULE), fan_out_task.MODULE, options)
    argv = ["srun", "--no-allocate", "--mpi=none", "--chdir=/", "--input=none", *layout, *patient]
    done = client.run(*argv, "/bin/sh", "-c", script, timeout=seconds)._replace(argv=["srun", "--no-allocate"])
    return done.recorded()

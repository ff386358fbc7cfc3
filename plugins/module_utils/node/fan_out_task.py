"""Runs on each node under `srun --no-allocate`, and prints the node's snapshot."""

import os
import signal
import sys

from ..contracts.snapshot import HostSnapshot, Watch
from ..contracts.typed import TypedDict
from . import collector, framing

MODULE = "node.fan_out_task"


class Options(TypedDict):
    watch: Watch
    seconds: int


class Report(TypedDict):
    node: str
    snapshot: HostSnapshot


def main(options: Options) -> None:
    # Outside a job, no time limit would end a read that hangs, and no GPU can be opened.
    signal.alarm(options["seconds"])
    snapshot = collector.collect(ask_driver=False, watch=options["watch"])
    report: Report = {"node": os.environ["SLURMD_NODENAME"], "snapshot": snapshot}
    sys.stdout.write(framing.encode(os.environ.get("SLURM_PROCID", "0"), report))

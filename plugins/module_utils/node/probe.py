"""Runs inside a job and reports what the task can really touch, with the measurements that its step asks for."""

import importlib
import os
import sys
from typing import Any, Dict, Sequence, Tuple

from ..base.errors import raised_at, unexpected
from ..contracts.results import Task
from ..contracts.typed import TypedDict
from . import framing, hardware, this_job

MODULE = "node.probe"
NO_GPU = 70  # a batch job has no shared file system to write to, so its exit code is its report
VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")


class CallBack(TypedDict):
    """Where to send the report, under a scheduler that does not return a job's output."""

    host: str
    port: int
    token: str
    stay: bool  # the task then keeps its GPUs until the submit host hangs up


class Options(TypedDict, total=False):
    measurements: Sequence[Tuple[str, Dict[str, Any]]]  # each is a job.Measurement
    node: str
    nodes: Sequence[str]  # all of the job's
    batch: bool
    call_back: CallBack


def observe(options: Options) -> Task:
    found = hardware.collect_gpus()
    gpus = hardware.gpus(found)
    simulated = hardware.simulated(found, gpus)
    task: Task = {
        "node": options.get("node") or os.environ.get("SLURMD_NODENAME", ""),
        "devices": {gpu.device: hardware.try_open(gpu.device, simulated) for gpu in gpus},
        "env": {name: os.environ[name] for name in VARIABLES if name in os.environ},
        "affinity": sorted(os.sched_getaffinity(0)),
    }
    this_job.enter(task["node"], options.get("nodes", ()))
    for name, arguments in options.get("measurements", ()):
        _measure(task, name, arguments)
    return task


def _measure(task: Task, name: str, arguments: Dict[str, Any]) -> None:
    """One measurement that raises does not cost the task its other results."""
    file, function = name.split(".")
    try:
        module = importlib.import_module(f".measurements.{file}", __package__)
        task.setdefault("measured", {})[name] = getattr(module, function)(**arguments)
    except Exception as error:
        task.setdefault("raised", {})[name] = f"{unexpected(error)}, at {raised_at(error)}"


def main(options: Options) -> None:
    task = observe(options)
    if options.get("batch"):
        sys.exit(0 if "open" in task["devices"].values() else NO_GPU)  # pylint: disable=ansible-bad-function
    if "call_back" in options:
        _send(framing.encode("0", task), options["call_back"])
    else:
        sys.stdout.write(framing.encode(os.environ.get("SLURM_PROCID", "0"), task))


def _send(report: str, to: CallBack) -> None:
    import socket  # here, because most tasks do not need it, and a job may start hundreds of them

    with socket.create_connection((to["host"], to["port"]), 30) as connection:
        connection.sendall(f"{to['token']}\n{report}".encode())
        connection.shutdown(socket.SHUT_WR)
        if to["stay"]:
            connection.settimeout(None)
            connection.recv(1)

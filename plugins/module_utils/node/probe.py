"""Runs inside a job and reports what the task can really touch."""

import base64
import json
import os
import re
import signal
import sys
import time
import zlib
from contextlib import suppress
from typing import Dict, Iterator, List

from ..command import Json, run
from ..masking import masked_output
from . import hardware

MARK = "@clusterproof"
NO_GPU = 70  # a batch job has no shared file system to write to, so its exit code is its report
VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")
KEPT_OUTPUT = 64 * 1024


def observe(options: Json) -> Json:
    found = hardware.collect_gpus()
    gpus = hardware.gpus(found)
    simulated = hardware.simulated(found, gpus)
    seen: Json = {
        "node": options.get("node") or os.environ.get("SLURMD_NODENAME", ""),
        "devices": {gpu.device: hardware.try_open(gpu.device, simulated) for gpu in gpus},
        "env": {name: os.environ[name] for name in VARIABLES if name in os.environ},
        "affinity": sorted(os.sched_getaffinity(0)),
    }
    # Imported late: most tasks need neither, and a job may start hundreds of them.
    if options.get("cuda") and not simulated and any(gpu.vendor == "nvidia" for gpu in gpus):
        from . import cuda

        seen[options["cuda"]] = cuda.measure() if options["cuda"] == "computed" else cuda.multiprocessors()
    if options.get("snapshot"):
        from .snapshot import collect

        seen["snapshot"] = collect()
    if options.get("command"):
        seen["command"] = _site_command(options["command"], options["seconds"], options["pattern"])
    time.sleep(options.get("sleep", 0))
    return seen


def _site_command(argv: List[str], seconds: int, pattern: str) -> Json:
    """The pattern is looked for here, since what it matches may not leave the node."""
    done = run(argv, timeout=seconds, env=dict(os.environ))
    output = done.out + done.err
    # Twice as much is masked as is kept, so that the cut parts no secret from its name.
    found: Json = {"rc": done.rc, "output": masked_output(argv, output[-2 * KEPT_OUTPUT :])[-KEPT_OUTPUT:]}
    with suppress(re.error):  # the node's Python may be too old for it; the controller then searches the masked text
        found["matched"] = bool(re.search(pattern, output[-KEPT_OUTPUT:], re.MULTILINE))
    return found


def _snapshot(options: Json) -> Json:
    """Outside a job no time limit would end a read that hangs, and no GPU can be opened."""
    from .snapshot import collect

    signal.alarm(options["seconds"])
    return {"node": os.environ["SLURMD_NODENAME"], "snapshot": collect(ask_driver=False, **options["only_snapshot"])}


def main(options: Json) -> None:
    seen = _snapshot(options) if "only_snapshot" in options else observe(options)
    if options.get("batch"):
        sys.exit(0 if "open" in seen["devices"].values() else NO_GPU)
    if options.get("call"):
        _call(encode("0", seen), *options["call"])
    else:
        sys.stdout.write(encode(os.environ.get("SLURM_PROCID", "0"), seen))


def _call(report: str, host: str, port: int, token: str) -> None:
    """The task then stays, holding its GPUs, until the submit host hangs up."""
    import socket

    with socket.create_connection((host, port), 30) as call:
        call.sendall(f"{token}\n{report}".encode())
        call.shutdown(socket.SHUT_WR)
        call.settimeout(None)
        call.recv(1)


def encode(task: str, seen: Json) -> str:
    """Short marked lines: srun interleaves long ones, and a site's prolog may print its own."""
    text = base64.b64encode(zlib.compress(json.dumps(seen).encode())).decode()
    return "".join(f"\n{MARK} {task} {text[at : at + 900]}\n" for at in range(0, len(text), 900))


def decode(output: str) -> List[Json]:
    return list(each_decoded(output))


def each_decoded(output: str) -> Iterator[Json]:
    pieces: Dict[str, List[str]] = {}
    for words in map(str.split, output.splitlines()):
        if words[-3:-2] == [MARK]:
            pieces.setdefault(words[-2], []).append(words[-1])
    for _, parts in sorted(pieces.items()):
        # A task that was killed halfway counts as one that did not answer.
        with suppress(ValueError, zlib.error):
            yield json.loads(zlib.decompress(base64.b64decode("".join(parts))).decode())

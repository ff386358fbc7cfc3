"""Keep a session's answer on the submit host until the controller has it, since the connection may be lost."""

import glob
import json
import os
import time
from contextlib import suppress

from ..base.errors import ClusterError
from ..base.text_file import read
from ..base.waiting import until
from ..contracts.results import Results, cut_short

PREFIX = "/tmp/clusterproof-progress-"
INTERRUPTED = "the run was interrupted"
UNCLAIMED_AFTER = 3600  # seconds


def _ours(path: str) -> bool:
    return os.path.lexists(path) and os.lstat(path).st_uid == os.geteuid()


def answer_path(progress: str) -> str:
    return f"{progress}.json"


def called_off(progress: str) -> bool:
    return _ours(f"{progress}.stop")


def keep(answer: Results, progress: str, wait: bool) -> None:
    """The controller removes the file. One that is known to have gone is waited for, in case it connects again."""
    for old in glob.glob(answer_path(f"{PREFIX}*")):
        with suppress(OSError):
            if _ours(old) and time.time() - os.lstat(old).st_mtime > UNCLAIMED_AFTER:
                os.unlink(old)
    path = answer_path(progress)
    with suppress(OSError), open(path, "x", opener=lambda at, flags: os.open(at, flags, 0o600)) as file:
        try:
            file.write(json.dumps(answer) + "\n")
            file.flush()
            until(lambda: not wait or not os.path.exists(path), 60)
        finally:
            if wait:
                os.unlink(path)


def recover(progress: str) -> Results:
    """What a session that lost its connection had seen. On a silent network it has yet to be told."""
    path, stop = answer_path(progress), f"{progress}.stop"
    with suppress(OSError):
        open(stop, "x").close()
    try:
        until(lambda: not os.path.exists(progress), 100)
        if not until(lambda: _ours(path) and (read(path) or "").endswith("\n"), 2):
            raise ClusterError("the connection was lost, and the results so far with it")
    finally:
        with suppress(OSError):
            os.unlink(stop)
    answer: Results = json.loads(read(path) or "")
    os.unlink(path)
    others = [problem for problem in answer["problems"] if problem["error"] != INTERRUPTED]
    return {**answer, "problems": [*others, cut_short("the connection was lost")]}

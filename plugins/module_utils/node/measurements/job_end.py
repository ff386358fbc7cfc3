"""What the end of a job does to its own processes, and to another job's.

Jobs on one node find one another by the name of a process, since they may share no folder.
"""

import glob
import os
import signal
import sys
import time
from contextlib import suppress
from typing import List

from ...base.text_file import read
from ...base.waiting import until
from ...contracts.typed import TypedDict

STRAY_SECONDS = 120  # a stray process then ends by itself
DYING_SECONDS = 5  # the scheduler may still be killing it when the next job starts
MEETING_SECONDS = 15  # for two jobs to find each other
WITNESS_SECONDS = 90
_SCRATCH = ("/tmp", "/dev/shm")


class Strays(TypedDict):
    found: int
    time: float


class Witnessed(TypedDict):
    released: bool  # a job came and went, and the next one said so
    lost_files: List[str]


def _take_name(name: str) -> None:
    with open("/proc/self/comm", "w", encoding="ascii") as file:
        file.write(name)


def _processes(name: str) -> List[int]:
    """This user's living processes of that name."""
    found = []
    for path in glob.glob("/proc/[0-9]*"):
        with suppress(OSError):
            if os.stat(path).st_uid == os.getuid():
                status = read(f"{path}/stat") or ""
                if f"({name}) " in status and f"({name}) Z" not in status:
                    found.append(int(os.path.basename(path)))
    return found


def _signal(name: str, number: int) -> int:
    """Returns how many processes got it."""
    processes = _processes(name)
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)
    return len(processes)


def leave_stray(run: str) -> float:
    """Start a sleeping process that has left its parent and its session, as a daemon does. Returns the time."""
    child = os.fork()
    if child:
        if os.waitpid(child, 0)[1]:
            raise OSError("the process could not be started")
        return time.time()
    code = 1
    try:
        os.setsid()
        os.closerange(0, 256)
        _take_name(f"cp-s-{run}")
        if not os.fork():
            time.sleep(STRAY_SECONDS)
        code = 0
    finally:
        os._exit(code)


def end_strays(run: str) -> Strays:
    now = time.time()
    until(lambda: not _processes(f"cp-s-{run}"), DYING_SECONDS)
    return {"found": _signal(f"cp-s-{run}", signal.SIGKILL), "time": now}


def _witness_files(run: str) -> List[str]:
    return [f"{folder}/clusterproof-{run}-witness" for folder in _SCRATCH]


def _remove(paths: List[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


def witness(run: str) -> Witnessed:
    """Keep a process and two empty files while another job ends. `greet_witness` runs in that one."""
    signal.signal(signal.SIGTERM, lambda *__: sys.exit(1))  # pylint: disable=ansible-bad-function
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
    made = []
    try:
        for path in _witness_files(run):
            with suppress(OSError), open(path, "x", encoding="ascii"):
                made.append(path)
        _take_name(f"cp-w-{run}")
        greeted = signal.sigtimedwait([signal.SIGUSR1], MEETING_SECONDS)
        released = greeted and signal.sigtimedwait([signal.SIGUSR2], WITNESS_SECONDS)
        return {"released": bool(released), "lost_files": [path for path in made if not os.path.exists(path)]}
    finally:
        _remove(made)


def greet_witness(run: str) -> bool:
    """Whether the witness runs beside this job."""
    return until(lambda: bool(_signal(f"cp-w-{run}", signal.SIGUSR1)), MEETING_SECONDS)


def release_witness(run: str) -> bool:
    """Whether the witness is still alive. One that was killed could not remove its files."""
    if _signal(f"cp-w-{run}", signal.SIGUSR2):
        return True
    _remove(_witness_files(run))
    return False

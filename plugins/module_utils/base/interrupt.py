"""Notice that nobody waits for the result any more, so that cleanup can run.

Ansible runs no `always:` block after Ctrl-C, and with pipelining no signal reaches the module either.
"""

import select
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import TimeoutError as StillWorking
from threading import Event
from typing import Callable, TypeVar

T = TypeVar("T")


class Abandoned(BaseException):
    """The run was interrupted."""


def hung_up() -> bool:
    output = select.poll()
    output.register(sys.stdout, select.POLLHUP)
    return bool(output.poll(0))


def supervise(work: Callable[[], T], stop: Event, tick: Callable[[], None]) -> T:
    """Run `work` in a thread, setting `stop` on a signal or a closed stdout. `work` always gets to finish."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        while True:
            try:
                return future.result(0.1)
            except StillWorking:
                if hung_up():
                    stop.set()
                tick()

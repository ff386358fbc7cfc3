"""Wait for something to come true, asking ever less often."""

import time
from typing import Callable


def until(done: Callable[[], bool], seconds: float) -> bool:
    end = time.monotonic() + seconds
    interval = 0.05
    while not done():
        if time.monotonic() > end:
            return False
        time.sleep(interval)
        interval = min(interval * 2, 2)
    return True

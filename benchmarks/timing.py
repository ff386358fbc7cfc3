import statistics
import time
from collections.abc import Callable


def timed(label: str, work: Callable[[], object], runs: int = 3, before: Callable[[], object] = lambda: None) -> float:
    """Print and return the median wall time."""
    seconds = []
    for _ in range(runs):
        before()
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    median = statistics.median(seconds)
    print(f"  {label:58} {median:7.2f} s  ({min(seconds):.2f} to {max(seconds):.2f}, {runs} runs)", flush=True)
    return median


def ratio(label: str, value: float, target: str) -> None:
    print(f"  {label:58} {value:7.2f} x  (target: {target})", flush=True)


def figure(label: str, value: float, unit: str) -> None:
    print(f"  {label:58} {value:7.1f} {unit}", flush=True)

"""Something wrong with a line, together with the line as it should be."""

from typing import NamedTuple

from ...module_utils.slurm_files.conf import Line
from ..core.finding import Finding, Status, failed


class Problem(NamedTuple):
    summary: str
    evidence: tuple[str, ...]
    fix: str
    status: Status = "fail"
    fatal: bool = False  # the daemon would not start; tests/lab/test_like_slurm.py holds this against slurmd

    def finding(self, nodes: list[str]) -> Finding:
        return failed(self.summary, nodes, evidence=self.evidence, fix=self.fix, status=self.status)


def shown(line: Line) -> str:
    return f"{line.where} {line.text[:300]}"


def fatal(summary: str, fix: str, *lines: Line) -> Problem:
    """A failure that stops the daemon from starting."""
    return Problem(summary, tuple(map(shown, lines)), fix, fatal=True)


def error(summary: str, fix: str, *lines: Line) -> Problem:
    """Any other failure. Its status is `fail`: the status `error` is for what could not be tested."""
    return Problem(summary, tuple(map(shown, lines)), fix)


def warning(summary: str, fix: str, *lines: Line) -> Problem:
    return Problem(summary, tuple(map(shown, lines)), fix, "warn")


def write(line: Line, **changes: str | int | None) -> str:
    """The fix that gives the line with some keys set, or dropped with None."""
    pairs = {pair.key.lower(): (pair.key, pair.value) for pair in line.pairs + line.pairs[:1]}
    pairs |= {key.lower(): (key, str(value)) for key, value in changes.items()}
    dropped = {key.lower() for key, value in changes.items() if value is None}
    words = [
        f'{key}="{value}"' if " " in value else f"{key}={value}"
        for low, (key, value) in pairs.items()
        if low not in dropped
    ]
    return f"Write: {' '.join(words)}"[:400] if words else f"Remove {line.where}."

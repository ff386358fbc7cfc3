"""The comparisons that both `validate` and `drift` make. Each of the two words its own findings."""

from collections.abc import Mapping

from ...module_utils.slurm.versions import RELOAD_RESTARTS, version_of
from ...module_utils.slurm_files import gres
from ..slurm_files.normalized import NormalizedSettings


def differing_names(first: NormalizedSettings, *others: NormalizedSettings) -> list[str]:
    """The settings on which copies of a file disagree. A copy that lacks a setting disagrees with one that has it."""
    differing: set[str] = set()
    for other in others:
        if other.values != first.values:
            differing.update(name for name, __ in first.values.items() ^ other.values.items())
    if not differing:
        return []
    return list(dict.fromkeys(name for copy in (first, *others) for name in copy.values if name in differing))


def runs_other_version(installed: str, running: str) -> bool:
    """Whether a daemon is known to be another version than the program on disk."""
    return bool(installed and running) and version_of(installed) != version_of(running)


def files_loaded_at_start(slurm_version: tuple[int, ...]) -> tuple[str, ...]:
    """The files that a daemon last read when it started. Before 23.11, a reload reads the others and starts nothing."""
    return gres.NAMES if slurm_version >= RELOAD_RESTARTS else ("gres.conf",)


def newer_files(written: Mapping[str, float], started: float, margin: float = 0) -> dict[str, float]:
    """Of files with the time of their last change, those that changed after a daemon started, by `margin` or more."""
    return {file: time for file, time in written.items() if time > started and time >= started + margin}

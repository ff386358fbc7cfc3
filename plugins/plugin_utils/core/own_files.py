"""Tell a run's files from anybody else's, and move or remove only those."""

import json
import re
from contextlib import suppress
from pathlib import Path

from ...module_utils.base.errors import UsageError

_JSON_NAMES = ("cluster", "observations", "drift-baseline", "drift-declared", "drift-earlier", "drift-nodes", "run")
REPORTS = tuple(f"report.{ending}" for ending in ("json", "html", "xml", "md", "prom"))
# run.json comes last, so that a move which was cut short can be finished.
_NAMES = (*REPORTS, ".reserve", *(f"{name}.json" for name in _JSON_NAMES))
MEMORY = "drift-memory.json"

_BEGINNINGS = {
    ".json": rb'{\s*"format": ?\d',
    ".html": rb"(?is)<!doctype html>.*<title>(PASS|FAIL|INCOMPLETE): ",
    ".xml": rb'<\?xml [^>]*>\s*<testsuites name="clusterproof ',
    ".md": rb"# (PASS|FAIL|INCOMPLETE): ",
    ".prom": rb"# HELP clusterproof_",
    ".yml": rb"---\n# Cluster .* as it is now\.",
}
_NEEDED_KEYS = {"run.json": {"id", "started", "settings"}, "report.json": {"verdict", "run", "findings"}}


def is_ours(path: Path, kind: str = "") -> bool:
    """Whether nothing of anybody else's would be lost by writing there. `kind` stands for the ending of the name."""
    if not path.exists():
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        beginning = file.read(2048)
    if not beginning or path.name == ".reserve":
        return True
    if not re.match(_BEGINNINGS[kind or path.suffix], beginning):
        return False
    if path.name in _NEEDED_KEYS:
        with suppress(ValueError):  # A file that begins like ours and is not JSON was cut short.
            return _NEEDED_KEYS[path.name].issubset(json.loads(path.read_bytes()))
    return True


def refuse_others(path: Path, kind: str = "") -> None:
    if not is_ours(path, kind):
        raise UsageError(f"{path} was not written by clusterproof, and would be lost. Move it, or name another place.")


def in_folder(folder: Path) -> list[Path]:
    """The files that have a name which a run uses."""
    paths = [*folder.glob("snapshots/*.json"), *(folder / name for name in _NAMES)]
    return [path for path in paths if path.exists()]


def move(folder: Path, destination: Path) -> None:
    for path in in_folder(folder):
        moved = destination / path.relative_to(folder)
        for parent in (destination, moved.parent):
            parent.mkdir(mode=0o700, exist_ok=True)
        path.rename(moved)


def remove(folder: Path) -> None:
    """A folder stays if somebody has put a file of their own in it."""
    for path in (folder / MEMORY, *in_folder(folder)):
        with suppress(OSError):
            if is_ours(path):
                path.unlink()
    for emptied in (folder / "snapshots", folder):
        with suppress(OSError):
            emptied.rmdir()

"""The journal of a rollout, beside slurm.conf on the controller's host. While it exists, no other rollout begins.

It is one JSON object a line, only ever appended to, and later lines update earlier ones. No process of a rollout lasts
from one step to the next, so it cannot hold a lock as a validation does. Instead the journal names its `writer`.
"""

import fcntl
import json
import os
import time
from contextlib import contextmanager
from typing import IO, Iterator, List, Optional

from ...base.errors import ClusterError
from ...contracts.rollout import JournalReading
from ...contracts.typed import Json
from ...jobs.journal import FORMAT, append


def path_beside(slurm_conf: str) -> str:
    return os.path.join(os.path.dirname(slurm_conf), ".clusterproof-rollout.jsonl")


def find(slurm_conf: str) -> str:
    return path_beside(slurm_conf) if slurm_conf and os.path.exists(path_beside(slurm_conf)) else ""


@contextmanager
def _opened(path: str, flags: int = 0) -> Iterator[IO[str]]:
    try:
        handle = os.open(path, os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW | flags, 0o600)
    except FileNotFoundError:
        raise ClusterError("another run has ended this one's journal") from None
    with open(handle, "r+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not os.fstat(handle).st_nlink:
            raise ClusterError("another run has just ended its journal; run again")
        yield file


def _content(file: IO[str], path: str) -> Json:
    """A line cut short by a crash describes a step that was never started, and is removed."""
    text = file.read()
    whole = text[: text.rfind("\n") + 1]
    if whole != text:
        file.truncate(len(whole))
    content: Json = {}
    try:
        for line in whole.splitlines():
            content.update(json.loads(line))
        is_newer = content and content["format"] > FORMAT
    except (ValueError, LookupError, TypeError):
        raise ClusterError(f"{path} is damaged; put back the files that it lists by hand, then remove it") from None
    if is_newer:
        raise ClusterError(f"{path} was written by a newer clusterproof; clean up with that one")
    return content


def read(path: str) -> JournalReading:
    """An empty journal is removed, because its run has done nothing yet."""
    with _opened(path) as file:
        content = _content(file, path)
        if not content:
            os.unlink(path)
        return {"content": content, "age": time.time() - os.fstat(file.fileno()).st_mtime}


def record(path: str, writer: Optional[str], entries: Json, reasons: List[str]) -> None:
    """Add to the journal if it is still `writer`'s. None begins a new one.

    `reasons` are the drain reasons that the entries hold only masked.
    """
    with _opened(path, os.O_CREAT if writer is None else 0) as file:
        content = _content(file, path)
        if content.get("writer") != writer:
            raise ClusterError(
                "another run of configure is under way" if writer is None else "another run has taken over"
            )
        append(file, {"format": FORMAT, **entries, "reasons": sorted({*content.get("reasons", []), *reasons})})


def remove(path: str, writer: str) -> None:
    with _opened(path) as file:
        if _content(file, path).get("writer") == writer:
            os.unlink(path)

"""The earlier runs beside this one: find the last, and remove the oldest."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...module_utils.base.errors import UsageError
from ...module_utils.contracts.typed import Json
from ..core import own_files
from ..core.store import EARLIER, Store
from .fleet import Fleet

_OWN_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")
SLICES_KEPT = 12 * 3600  # seconds


def _own_runs(parent: Path) -> Iterator[Store]:
    """Newest first. Another user's folder must not be able to silence a finding."""
    found = []
    with suppress(OSError):
        for folder in parent.iterdir():
            with suppress(OSError):
                memory = Store(folder).path("drift-memory").stat()
                found += [(memory.st_mtime_ns, folder)] * (memory.st_uid == os.geteuid() and not folder.is_symlink())
    return (Store(folder) for _, folder in sorted(found, reverse=True))


def last(store: Store, fleet: Fleet) -> Json:
    """The memory of the latest run on this cluster, in this folder or beside it."""
    before: float = fleet.header.get("first_slice") or fleet.header["time"]
    for other in _own_runs(store.folder.parent):
        with suppress(UsageError):
            memory = other.read("drift-memory")
            if memory.get("time", before) < before and fleet.cluster.name in ("", memory["cluster"]):
                return memory
    return {}


def prune(parent: Path, cluster: str, keep: int) -> None:
    """Only drift runs in folders that were named by the product. A validation is a record, and stays."""
    own = []
    for folder in (one for one in parent.iterdir() if _OWN_NAME.fullmatch(one.name) and not one.is_symlink()):
        with suppress(UsageError):
            header = Store(folder).header()
            if header.get("kind") != "drift" or header["settings"].get("out"):
                continue
            waits_to_be_merged = header["limited"] and header["time"] > time.time() - SLICES_KEPT
            if not waits_to_be_merged and Store(folder).read("drift-memory").get("cluster", "") in ("", cluster):
                own.append((header["time"], folder))
    _keep_newest(own, keep)


def prune_earlier(folder: Path, keep: int) -> None:
    """The drift runs that a folder named with --out keeps in its subfolders."""
    own = []
    for subfolder in folder.glob(f"{EARLIER}*"):
        with suppress(UsageError):
            header = Store(subfolder).header()
            if header.get("kind") == "drift" and not subfolder.is_symlink():
                own.append((header["time"], subfolder))
    _keep_newest(own, keep)


def _keep_newest(runs: list[tuple[float, Path]], keep: int) -> None:
    for _, folder in sorted(runs, reverse=True)[keep:]:
        own_files.remove(folder)

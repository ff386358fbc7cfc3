"""The earlier runs beside this one: find the last, and remove the oldest."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

from ...module_utils.base.errors import UsageError
from ..core import own_files
from ..core.saved import DriftHeader
from ..core.store import EARLIER, Store
from .fleet import Fleet
from .saved import Memory

_OWN_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")
SLICES_KEPT = 12 * 3600  # seconds


def _own_runs(parent: Path) -> Iterator[Store]:
    """Newest first. Another user's folder must not be able to silence a finding."""
    own_runs = []
    with suppress(OSError):
        for folder in parent.iterdir():
            with suppress(OSError):
                status = Store(folder).path("drift-memory").stat()
                if status.st_uid == os.geteuid() and not folder.is_symlink():
                    own_runs.append((status.st_mtime_ns, folder))
    return (Store(folder) for __, folder in sorted(own_runs, reverse=True))


def last(store: Store, fleet: Fleet) -> Memory:
    """The memory of the latest run on this cluster, in this folder or beside it."""
    before = fleet.header.get("first_slice") or fleet.header["time"]
    for other in _own_runs(store.folder.parent):
        with suppress(UsageError):
            memory = cast(Memory, other.read("drift-memory"))
            if memory.get("time", before) < before and fleet.cluster.name in ("", memory["cluster"]):
                return memory
    return {}


def prune(parent: Path, cluster: str, keep: int) -> None:
    """Only drift runs in folders that were named by the product. A validation is a record, and stays."""
    runs = []
    for store, header in _drift_runs(folder for folder in parent.iterdir() if _OWN_NAME.fullmatch(folder.name)):
        waits_to_be_merged = header["limited"] and header["time"] > time.time() - SLICES_KEPT
        if not header["settings"].get("out") and not waits_to_be_merged:
            with suppress(UsageError):
                if store.read("drift-memory").get("cluster", "") in ("", cluster):
                    runs.append((header["time"], store.folder))
    _keep_newest(runs, keep)


def prune_earlier(folder: Path, keep: int) -> None:
    """The drift runs that a folder named with --out keeps in its subfolders."""
    _keep_newest([(header["time"], store.folder) for store, header in _drift_runs(folder.glob(f"{EARLIER}*"))], keep)


def _drift_runs(folders: Iterable[Path]) -> list[tuple[Store, DriftHeader]]:
    """Those of the folders that hold a sound drift run, and are not links."""
    runs = []
    for store in map(Store, folders):
        with suppress(UsageError):
            if not store.folder.is_symlink():
                runs.append((store, store.drift_header()))
    return runs


def _keep_newest(runs: list[tuple[float, Path]], keep: int) -> None:
    for __, folder in sorted(runs, reverse=True)[keep:]:
        own_files.remove(folder)

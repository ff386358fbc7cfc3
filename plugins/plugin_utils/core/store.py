"""A run's folder. Snapshots and observations are plain files, so a run can be judged again later."""

import errno
import json
import os
import re
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast
from urllib.parse import quote

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.contracts.typed import Json
from . import own_files, playbook_process, saved
from .damage import damage
from .saved import DriftHeader, Header, Snapshot

FORMAT = 1
RESERVE = 2 << 20  # bytes that are held back for the report, in case the disk fills up
EARLIER = "earlier-"  # how the name begins of a subfolder that keeps an earlier run


def default_folder(parent: str = "clusterproof-runs") -> Path:
    return Path(parent, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}").expanduser().absolute()


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._reserve = self.folder / ".reserve"

    @classmethod
    def begin(cls, folder: Path, header: Mapping[str, object]) -> "Store":
        """`header` has the run's settings, the `hosts` of the play and those of the `inventory`."""
        store = cls.made(folder.expanduser().absolute())
        try:
            (store.folder / "snapshots").mkdir(mode=0o700, exist_ok=True)
            store._reserve.write_bytes(os.urandom(RESERVE))
        except OSError as error:
            with suppress(OSError):
                store._reserve.unlink()
            raise UsageError(f"Cannot use {store.folder} for the results: {error.strerror}.") from error
        identity = {"id": secrets.token_hex(4), "started": time.strftime("%Y-%m-%dT%H:%M:%S%z")}
        store.write("run", {**identity, **header, "process": playbook_process.current()})
        return store

    @classmethod
    def made(cls, folder: Path) -> "Store":
        """A folder with no results in it. Those of an earlier run go into a subfolder."""
        store = cls(folder)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            store._keep_earlier_run()
        except OSError as error:
            raise UsageError(f"Cannot use {folder} for the results: {error.strerror}.") from error
        return store

    def _keep_earlier_run(self) -> None:
        paths = own_files.in_folder(self.folder)
        for path in (*paths, self.folder / own_files.MEMORY):
            own_files.refuse_others(path)
        if not paths:
            return
        header: Json = {}
        with suppress(UsageError):
            header = self.read("run")
        process = header.get("process")
        unfinished = process and not self.path("report").exists() and process != playbook_process.current()
        if process and unfinished and playbook_process.is_running(process):
            raise UsageError(f"A run that is still going uses {self.folder}. Wait for it, or name another folder.")
        written = time.strftime("%Y%m%d-%H%M%S", time.localtime(paths[-1].stat().st_mtime))
        name = re.sub(r"[^\w-]", "", f"{EARLIER}{written}-{header.get('id') or secrets.token_hex(4)}")
        own_files.move(self.folder, self.folder / name)

    @property
    def filled_up(self) -> bool:
        return self._reserve.exists() and not self._reserve.stat().st_size

    def end(self) -> None:
        """Free the disk space that was set aside for the report. An empty reserve stays, as the sign of a full disk."""
        if not self.filled_up:
            self._reserve.unlink(missing_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def write(self, name: str, content: Mapping[str, object]) -> None:
        self.put(f"{name}.json", json.dumps({"format": FORMAT, **content}) + "\n")

    def copy(self, name: str, source: "Store") -> None:
        if content := source.read(name):
            self.write(name, content)

    def put(self, name: str, text: str) -> None:
        path = self.folder / name
        partial = path.with_name(f"{path.name}.part")
        try:
            own_files.refuse_others(path)
            with open(partial, "w", encoding="utf-8", opener=lambda at, flags: os.open(at, flags, 0o600)) as file:
                file.write(text)
            partial.replace(path)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or self.filled_up or not self._reserve.exists():
                raise ClusterError(f"Cannot write {path}: {error.strerror}.") from error
            os.truncate(self._reserve, 0)
            self.put(name, text)

    def read(self, name: str) -> Json:
        """Empty for what the run did not get to write."""
        try:
            content: Json = json.loads(self.path(name).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, RecursionError) as error:
            raise UsageError(f"Cannot read {self.path(name)}: {error}.") from error
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise UsageError(f"{self.path(name)} is not in a format that this version of clusterproof reads.")
        return content

    def header(self) -> Header:
        """run.json, checked."""
        header = self.read("run")
        if not header:
            raise UsageError(f"{self.folder} does not hold a run.")
        if problem := damage(header, DriftHeader if header.get("kind") == "drift" else Header):
            raise UsageError(f"{self.path('run')} is damaged: {problem}.")
        return cast(Header, header)

    def drift_header(self) -> DriftHeader:
        header = self.header()
        if header.get("kind") != "drift":
            raise UsageError(f"{self.folder} does not hold a drift run.")
        return cast(DriftHeader, header)

    def snapshot(self, host: str) -> Snapshot:
        try:
            return cast(Snapshot, self.read(snapshot_name(host))) or {"error": "the run saved no snapshot of it"}
        except UsageError as error:
            return saved.damaged_snapshot(str(error))

    def each_snapshot(self, hosts: Iterable[str]) -> Iterator[tuple[str, Snapshot]]:
        """One at a time, since a fleet's do not all fit in memory."""
        return ((host, self.snapshot(host)) for host in hosts)

    def snapshots(self, hosts: list[str]) -> dict[str, Snapshot]:
        return dict(self.each_snapshot(hosts))


def snapshot_name(host: str) -> str:
    return f"snapshots/{quote(host, safe='')}"

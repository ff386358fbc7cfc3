"""A run's folder. Snapshots and observations are plain files, so a run can be judged again later."""

import json
import os
import secrets
import time
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from ..module_utils.command import ClusterError, Json
from .settings import Settings, UsageError

FORMAT = 1
FILES = ("run", "cluster", "observations", "report", "refused")


def default_folder() -> Path:
    return Path("clusterproof-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}").absolute()


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    @classmethod
    def begin(cls, settings: Settings, hosts: list[str], inventory: list[str], limited: bool) -> "Store":
        store = cls(Path(settings.out).expanduser().absolute() if settings.out else default_folder())
        try:
            store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (store.folder / "snapshots").mkdir(mode=0o700, exist_ok=True)
            # A folder that is used again must not lend this run an earlier one's results.
            for name in (*FILES, *map(snapshot_name, hosts)):
                store.path(name).unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot use {store.folder} for the results: {error.strerror}.") from error
        run = {
            "id": secrets.token_hex(4),
            "started": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "settings": asdict(settings),
        }
        store.write("run", {**run, "hosts": hosts, "inventory": inventory, "limited": limited})
        return store

    def refuse(self) -> None:
        """Mark the run as stopped by bad usage, which the command tells apart from other ways of ending early."""
        self.path("refused").touch()

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def write(self, name: str, content: Json) -> None:
        path = self.path(name)
        partial = path.with_suffix(".part")
        try:
            with open(partial, "w", opener=lambda at, flags: os.open(at, flags, 0o600)) as file:
                file.write(json.dumps({"format": FORMAT, **content}, indent=1 if name == "report" else None) + "\n")
            partial.replace(path)
        except OSError as error:
            raise ClusterError(f"Cannot write {path}: {error.strerror}.") from error

    def read(self, name: str) -> Json:
        """Empty for what the run did not get to write."""
        try:
            content: Json = json.loads(self.path(name).read_text())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read {self.path(name)}: {error}.") from error
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise UsageError(f"{self.path(name)} is not in a format that this version of clusterproof reads.")
        return content

    def snapshots(self, hosts: list[str]) -> dict[str, Json]:
        return {host: self.read(snapshot_name(host)) or {"error": "it was not asked"} for host in hosts}


def snapshot_name(host: str) -> str:
    return f"snapshots/{quote(host, safe='')}"

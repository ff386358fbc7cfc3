"""What the modules that edit Slurm's files share."""

import json
import os
import time
from typing import cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.contracts.rollout import FilesAnswer, FilesRequest
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm_files.gres import Files, aliases
from ..configure.change import Change, files_on
from ..core.saved import Snapshot
from ..schedulers.node import node_among
from .action import Action


def with_off(arguments: Json) -> Json:
    """YAML reads the bare word in `autodetect: off` as false."""
    return {**arguments, "autodetect": "off"} if arguments.get("autodetect") is False else arguments


class FilesAction(Action):
    def read(self, slurm_conf: str | None, gres_conf: str | None = None, **more: object) -> tuple[Snapshot, Files, str]:
        """The host's snapshot, its files, and which of their nodes it is."""
        host = self.delegate or self.variables["inventory_hostname"]
        options = {"slurm_conf": slurm_conf or "", "gres_conf": gres_conf or "", **more}
        snapshot: Snapshot = json.loads(self.module("_snapshot", options=options)["snapshot"])
        files = files_on(host, snapshot)
        return snapshot, files, node_among(aliases(files.slurm), host, snapshot)

    def node(self, name: str, files: Files) -> str:
        if name not in files.nodes:
            who = f"no node {name}" if name else "no node with this host's name; say which it is with `node`"
            raise ClusterError(f"{files.slurm.path} has {who}.")
        return name

    def write(self, change: Change, request: FilesRequest, backup: bool) -> Json:
        if change.snapshot["slurm"]["configless"] and not any(map(self.arguments.get, ("path", "slurm_conf"))):
            raise ClusterError("This host is configless: its files are a cache of the controller's. Change those.")
        suffix = time.strftime(f".%Y%m%d-%H%M%S.{os.getpid()}~") if backup else ""
        action = "try" if self.check_mode else "write"
        done = cast(FilesAnswer, self.ask("_files", action, {**request, "backup": suffix}))
        result: Json = {
            "changed": bool(done["diff"]),
            "diff": done["diff"],
            "reload": change.reload if done["diff"] else "none",
        }
        for warning in done["warnings"]:
            self.warn(f"{warning}.")
        if done["backups"]:
            result["backup_file"] = done["backups"][0]
        return result

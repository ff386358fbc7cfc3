"""Slurm's commands."""

from typing import Dict

from ..client import Commands
from ..command import ClusterError
from . import locate, records


class Client(Commands):
    def __init__(self, slurm_bin: str = "", user: str = "") -> None:
        daemons = locate.daemons()
        folder = locate.bin_folder(slurm_bin, daemons)
        if not folder:
            raise ClusterError(f"Slurm's commands were not found{' in ' + slurm_bin if slurm_bin else ''}")
        named = [daemon["conf"] for daemon in daemons if daemon["conf"]]
        env = {"SLURM_CONF": named[-1]} if named else {}
        # Times as numbers, so that they mean the same in every time zone.
        super().__init__(folder, user, {**env, "SLURM_TIME_FORMAT": "%s"})

    def nodes(self, names: str) -> Dict[str, records.Record]:
        return records.nodes(self.run("scontrol", "--all", "show", "node", names).checked())

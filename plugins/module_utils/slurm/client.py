"""Slurm's commands."""

from typing import Dict, Sequence

from ..base.client import Commands
from ..base.command import Result
from ..base.errors import ClusterError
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

    def worth_repeating(self, argv: Sequence[str], done: Result) -> bool:
        """A busy controller misses a reply now and then. Only a question is safe to ask again."""
        return "Socket timed out" in done.err + done.out[:200] and (argv[0] in ("squeue", "sinfo") or "show" in argv)

    def nodes(self, names: str) -> Dict[str, records.Record]:
        """Those of a host list, or all of them for an empty one."""
        return records.nodes(self.run("scontrol", "--all", "show", "node", *filter(None, [names])).checked())

    def partitions(self) -> str:
        return self.run("scontrol", "--all", "--oneliner", "show", "partition").checked()

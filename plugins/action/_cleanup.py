"""Undo what killed runs left, on a host that one of them submitted from."""

from typing import cast

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.results import CleanedRun
from ..module_utils.contracts.typed import Json
from ..modules._slurm import Journals
from ..plugin_utils.ansible_glue.action import Action, HostError


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        if "results" in arguments:
            self.refuse_unknown_runs(arguments["results"])
            return {}
        host = self.variables["inventory_hostname"]
        slurm_bin = self.variable("validate_slurm_bin", "")
        try:
            journals = cast(Journals, self.ask("_slurm", "journals", {}, slurm_bin=slurm_bin))
            runs = self.clean(journals, slurm_bin)
        except HostError as error:
            raise ClusterError(f"{host} was not checked for leftovers: {error}. {error.detail}") from error
        self.report(runs, host)
        return {
            "changed": bool(runs),
            "known": journals["known"],
            "has_slurm": journals["has_slurm"],
            "rollout": journals["rollout"],
        }

    def clean(self, journals: Journals, slurm_bin: str) -> list[CleanedRun]:
        """Most hosts have never submitted a run, and a host may have both schedulers."""
        runs: list[CleanedRun] = []
        if journals["known"] and journals["has_slurm"]:
            runs += self.ask("_slurm", "clean", {}, slurm_bin=slurm_bin)["runs"]
        if journals["known"] and journals["has_pbs"]:
            runs += self.ask("_pbs", "clean", {})["runs"]
        return runs

    def report(self, runs: list[CleanedRun], host: str) -> None:
        """Name every run that was undone, and then fail for the first that was not."""
        done = "Would undo" if self.check_mode else "Undid"
        for run in runs:
            if not run["problems"]:
                self.say(f"{done} what {run['run']} left, from {host}: {'; '.join(run['steps']) or 'nothing'}.")
        if stuck := next((run for run in runs if run["problems"]), None):
            raise ClusterError(f"Could not clean up after {stuck['run']} on {host}: {'; '.join(stuck['problems'])}.")

    def refuse_unknown_runs(self, results: list[Json]) -> None:
        """A journal is in the home of whoever ran the validation, so this login may not see them all."""
        with_traces = self.ask("_slurm", "traces", {}, slurm_bin=self.arguments["slurm_bin"])["runs"]
        if unknown := sorted(set(with_traces) - {run for result in results for run in result["known"]}):
            raise ClusterError(
                f"Slurm still has reservations or QOS of {', '.join(unknown)}, whose journal this login cannot see. "
                "Unless that run is still going, clean up as it was started: the same inventory, user and --become."
            )

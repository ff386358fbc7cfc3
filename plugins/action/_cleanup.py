"""Undo what killed runs left, on a host that one of them submitted from."""

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.action import Action, HostError


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        if "results" in arguments:
            return self.look_for_others(arguments["results"])
        host = self.variables["inventory_hostname"]
        try:
            slurm_bin = self.variable("validate_slurm_bin", "")
            answer = self.ask("_slurm", "journals", {}, slurm_bin=slurm_bin)
            # Most hosts have never submitted a run, and one may have both schedulers.
            runs = (
                self.ask("_slurm", "clean", {}, slurm_bin=slurm_bin)["runs"]
                if answer["known"] and answer["has_slurm"]
                else []
            )
            runs += self.ask("_pbs", "clean", {})["runs"] if answer["known"] and answer["has_pbs"] else []
        except HostError as error:
            raise ClusterError(f"{host} was not checked for leftovers: {error}. {error.detail}") from error
        # Those that were undone are told of first.
        for run in sorted(runs, key=lambda run: bool(run["problems"])):
            done = "Would undo" if self.check_mode else "Undid"
            if run["problems"]:
                raise ClusterError(f"Could not clean up after {run['run']} on {host}: {'; '.join(run['problems'])}.")
            self.say(f"{done} what {run['run']} left, from {host}: {'; '.join(run['steps']) or 'nothing'}.")
        return {
            "changed": bool(runs),
            "known": answer["known"],
            "has_slurm": answer["has_slurm"],
            "rollout": answer["rollout"],
        }

    def look_for_others(self, results: list[Json]) -> Json:
        """A journal is in the home of whoever ran the validation, so this login may not see them all."""
        found = self.ask("_slurm", "traces", {}, slurm_bin=self.arguments["slurm_bin"])["runs"]
        if unknown := sorted(set(found) - {run for result in results for run in result["known"]}):
            raise ClusterError(
                f"Slurm still has reservations or QOS of {', '.join(unknown)}, whose journal this login cannot see. "
                "Unless that run is still going, clean up as it was started: the same inventory, user and --become."
            )
        return {}

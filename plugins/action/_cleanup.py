"""Undo what killed runs left, on a host that one of them submitted from."""

from ..module_utils.command import ClusterError, Json
from ._base import Action, HostError


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        host = self.variables["inventory_hostname"]
        try:
            runs = self.ask("_slurm", "clean", {}, slurm_bin=self.variable("validate_slurm_bin", ""))["runs"]
        except HostError as error:
            raise ClusterError(f"{host} was not checked for leftovers: {error}. {error.detail}") from error
        for run in runs:
            done = "Would undo" if self._task.check_mode else "Undid"
            if run["problems"]:
                raise ClusterError(f"Could not clean up after {run['run']} on {host}: {'; '.join(run['problems'])}.")
            self.say(f"{done} what {run['run']} left, from {host}: {'; '.join(run['steps']) or 'nothing'}.")
        return {"changed": bool(runs)}

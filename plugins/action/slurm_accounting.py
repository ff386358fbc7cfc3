"""Module slurm_accounting does the work. This adds the warnings, from the logic of suite `limits`."""

import json

from ..module_utils.command import Json
from ..plugin_utils.model import dead_limits
from ..plugin_utils.model.cluster import Cluster
from ._base import Action


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        result: Json = self._execute_module("clusterproof.hpc.slurm_accounting", arguments, task_vars=self.variables)
        if seen := json.loads(result.pop("cluster", "{}")):
            result["unenforced"] = dead_limits.warnings(Cluster(seen), {tuple(key) for key in seen["declared"]})
            for warning in result["unenforced"]:
                self._display.warning(warning)
        return result

"""Module slurm_accounting does the work. This adds the warnings, from the logic of suite `limits`."""

import json

from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.schedulers.slurm.cluster import SlurmCluster
from ..plugin_utils.validate.suites.limits import dead_limits


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        result = self.module_result("slurm_accounting", arguments)
        if seen := json.loads(result.pop("cluster", "{}")):
            result["unenforced"] = dead_limits.warnings(SlurmCluster(seen), {tuple(key) for key in seen["declared"]})
            for warning in result["unenforced"]:
                self.warn(warning)
        return result

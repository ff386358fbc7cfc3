"""Save one host's snapshot to a file. A host that fails is saved as such, and stays in the play."""

import json

from ..module_utils.command import Json
from ..plugin_utils import settings
from ..plugin_utils.store import Store, snapshot_name
from ._base import Action, HostError


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        expect = settings.converted("validate_expect", settings.expectation, self.variable("validate_expect"))
        return self.collect(Store(arguments["folder"]), {"expect": expect}, {})

    def collect(self, store: Store, declared: Json, options: Json) -> Json:
        names = {"address": self.variable("ansible_host", ""), "node": self.variable("validate_node_name", "")}
        result: Json = {}
        try:
            result = self.module("_snapshot", slurm_bin=self.variable("validate_slurm_bin", ""), options=options)
            snapshot = json.loads(result["snapshot"])
        except HostError as error:
            snapshot = {"error": str(error), "detail": error.detail, "fix": error.fix}
        store.write(snapshot_name(self.variables["inventory_hostname"]), {**snapshot, **names, **declared})
        # The facts are the interpreter that Ansible discovered, which saves it doing so again.
        return {"ansible_facts": result.get("ansible_facts", {})}

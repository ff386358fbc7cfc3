"""Save one host's snapshot to a file. A host that fails is saved as such, and stays in the play."""

import json

from ..module_utils.command import Json
from ..modules.slurm_gres import DOCUMENTATION
from ..plugin_utils import settings
from ..plugin_utils.configure import rollout
from ..plugin_utils.configure.change import settings_change
from ..plugin_utils.convert import UsageError, converted
from ..plugin_utils.store import Store, snapshot_name
from ._base import PATIENCE, Action, HostError, within
from .slurm_gres import with_off

GRES_OPTIONS = ("gres", "discover", "autodetect", "allow_fewer_gpus", "ignore_checks")


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        expect = converted("validate_expect", settings.expectation, self.variable("validate_expect"))
        return self.collect(Store(arguments["folder"]), {"expect": expect}, {"ask_controller": True})

    def collect(self, store: Store, declared: Json, options: Json, seconds: int = PATIENCE) -> Json:
        names = {"address": self.variable("ansible_host", ""), "node": self.variable("validate_node_name", "")}
        result: Json = {}
        try:
            with within(seconds):
                result = self.module(
                    "_snapshot", slurm_bin=self.variable("validate_slurm_bin", ""), options=options, seconds=seconds
                )
            snapshot = json.loads(result["snapshot"])
        except HostError as error:
            snapshot = {"error": str(error), "detail": error.detail, "fix": error.fix}
            if error.lost:
                self._connection._shell.tmpdir = None  # removing it would be a second wait
        store.write(snapshot_name(self.variables["inventory_hostname"]), {**snapshot, **names, **declared})
        # The facts are the interpreter that Ansible discovered, which saves it doing so again.
        return {"ansible_facts": result.get("ansible_facts", {})}

    def configure_options(self) -> Json:
        """What the variables of role `configure` declare for this host, checked."""
        given = {name: self.variable(f"configure_{name}") for name in GRES_OPTIONS}
        options = self._gres_options(given)
        by_nodes = self.variable("configure_nodes") or {}
        if not isinstance(by_nodes, dict) or not all(isinstance(own, dict) for own in by_nodes.values()):
            raise UsageError("configure_nodes must map host lists to mappings such as {gres: [...]}.")
        options["by_nodes"] = {nodes: self._gres_options(given | own) for nodes, own in by_nodes.items()}
        options |= {name: self.variable(f"configure_{name}") or {} for name in rollout.FILE_OPTIONS}
        for name in rollout.FILE_OPTIONS:
            if not isinstance(options[name], dict):
                raise UsageError(f"configure_{name} must be a mapping of keys to values.")
            settings_change(options[name])
        return options

    def _gres_options(self, given: Json) -> Json:
        known = {name: value for name, value in given.items() if value not in (None, "")}
        return self.options(DOCUMENTATION, with_off(known))

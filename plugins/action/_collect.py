"""Save one host's snapshot to a file. A host that fails is saved as such, and stays in the play."""

import json
from dataclasses import asdict

from ..module_utils.base.digests import digest
from ..module_utils.base.errors import UsageError
from ..module_utils.contracts.typed import Json
from ..modules.slurm_gres import DOCUMENTATION
from ..plugin_utils.ansible_glue.action import PATIENCE, HostError, within
from ..plugin_utils.configure.change import settings_change
from ..plugin_utils.configure.plan import FILE_OPTIONS
from ..plugin_utils.core.convert import converted
from ..plugin_utils.core.store import Store, snapshot_name
from ..plugin_utils.validate import settings
from ._begin import ValidateAction
from .slurm_gres import with_off

GRES_OPTIONS = ("gres", "discover", "autodetect", "allow_fewer_gpus", "ignore_checks")
_HOST_VARIABLES = ("inventory_hostname", "ansible_host", "validate_node_name", "validate_slurm_bin")


class ActionModule(ValidateAction):
    def act(self, arguments: Json) -> Json:
        store, host = Store(arguments["folder"]), self.variables["inventory_hostname"]
        expect = converted("validate_expect", settings.expectation, self.variable("validate_expect"))
        own = self.own_settings(store, "validate", asdict(self.settings()), settings.PER_HOST)
        if own != settings.public(own):
            self.private_store(store).write(snapshot_name(host), own)
        return self.collect(store, {"expect": expect, **settings.public(own)}, {"ask_controller": True})

    def collect(self, store: Store, declared: Json, options: Json, seconds: int = PATIENCE) -> Json:
        """A task that is delegated to a host outside the play brings that host's variables as `of_host`."""
        own = self.arguments.get("of_host") or {name: self.variable(name, "") for name in _HOST_VARIABLES}
        names = {"address": own["ansible_host"], "node": own["validate_node_name"]}
        result: Json = {}
        try:
            with within(seconds):
                result = self.module("_snapshot", slurm_bin=own["validate_slurm_bin"], options=options, seconds=seconds)
            snapshot = json.loads(result["snapshot"])
        except HostError as error:
            snapshot = {"error": str(error), "detail": error.detail, "fix": error.fix}
            if error.lost:
                self._connection._shell.tmpdir = None  # removing it would be a second wait
        store.write(snapshot_name(own["inventory_hostname"]), {**snapshot, **names, **declared})
        # The facts are the interpreter that Ansible discovered, which saves it doing so again.
        return {"ansible_facts": result.get("ansible_facts", {})}

    def fingerprints(self) -> dict[str, str]:
        """Of what this host's variables declare for the cluster as a whole. An empty variable declares nothing."""
        declared = {name: self.variable(name) for name in ("configure_accounting", "configure_pbs")}
        return {name: digest(json.dumps(value, sort_keys=True).encode()) for name, value in declared.items() if value}

    def begin_declarations(self, store: Store) -> None:
        first = {"host": self.variables["inventory_hostname"], "fingerprints": self.fingerprints()}
        self.private_store(store).write("declarations", first)

    def refuse_other_declarations(self, store: Store) -> None:
        """Only those of the play's first host are used."""
        first = self.private_store(store).read("declarations")
        for name, fingerprint in self.fingerprints().items():
            if first["fingerprints"].get(name) != fingerprint:
                raise self.differs(name, first["host"])

    def configure_options(self) -> Json:
        """What the variables of role `configure` declare for this host, checked."""
        given = {name: self.variable(f"configure_{name}") for name in GRES_OPTIONS}
        options = self._gres_options(given)
        by_nodes = self.variable("configure_nodes") or {}
        if not isinstance(by_nodes, dict) or not all(isinstance(own, dict) for own in by_nodes.values()):
            raise UsageError("configure_nodes must map host lists to mappings such as {gres: [...]}.")
        options["by_nodes"] = {nodes: self._gres_options(given | own) for nodes, own in by_nodes.items()}
        options |= {name: self.variable(f"configure_{name}") or {} for name in FILE_OPTIONS}
        for name in FILE_OPTIONS:
            if not isinstance(options[name], dict):
                raise UsageError(f"configure_{name} must be a mapping of keys to values.")
            settings_change(options[name])
        return options

    def _gres_options(self, given: Json) -> Json:
        known = {name: value for name, value in given.items() if value not in (None, "")}
        return self.options(DOCUMENTATION, with_off(known))

"""What the roles share when they read a host: its snapshot, and what the variables of role `configure` declare."""

import json
from collections.abc import Mapping

from ...module_utils.base.digests import digest
from ...module_utils.contracts.typed import Json
from ...modules.slurm_gres import DOCUMENTATION
from ..configure import settings
from ..configure.plan import FILE_OPTIONS
from ..core.store import Store, snapshot_name
from .action import PATIENCE, Action, HostError, within
from .editing import with_off

_HOST_VARIABLES = ("inventory_hostname", "ansible_host", "validate_node_name", "validate_slurm_bin")


class CollectAction(Action):
    def collect(self, store: Store, declared: Mapping[str, object], options: Json, seconds: int = PATIENCE) -> Json:
        """Save the host's snapshot with what is `declared` for it. A host that fails is saved as such.

        A task that is delegated to a host outside the play brings that host's variables as `of_host`.
        """
        host = self.arguments.get("of_host") or {name: self.variable(name, "") for name in _HOST_VARIABLES}
        names = {"address": host["ansible_host"], "node": host["validate_node_name"]}
        result: Json = {}
        try:
            with within(seconds):
                result = self.module(
                    "_snapshot", slurm_bin=host["validate_slurm_bin"], options=options, seconds=seconds
                )
            snapshot = json.loads(result["snapshot"])
        except HostError as error:
            snapshot = {"error": str(error), "detail": error.detail, "fix": error.fix}
            if error.lost:
                self.abandon_connection()
        store.write(snapshot_name(host["inventory_hostname"]), {**snapshot, **names, **declared})
        # The facts are the interpreter that Ansible discovered, which saves it doing so again.
        return {"ansible_facts": result.get("ansible_facts", {})}

    def begin_declarations(self, store: Store) -> None:
        first = {"host": self.variables["inventory_hostname"], "fingerprints": self._fingerprints()}
        self.private_store(store).write("declarations", first)

    def refuse_other_declarations(self, store: Store) -> None:
        """Only the play's first host declares for the cluster as a whole, so no other host may say otherwise."""
        first = self.private_store(store).read("declarations")
        for name, fingerprint in self._fingerprints().items():
            if first["fingerprints"].get(name) != fingerprint:
                raise self.differs(name, first["host"])

    def _fingerprints(self) -> dict[str, str]:
        """A digest of each variable that declares something for the cluster as a whole."""
        declared = {name: self.variable(name) for name in ("configure_accounting", "configure_pbs")}
        return {name: digest(json.dumps(value, sort_keys=True).encode()) for name, value in declared.items() if value}

    def configure_options(self) -> Json:
        """What this host's variables declare for Slurm's files, checked, and with the keys of HostOptions."""
        given = {name: self.variable(f"configure_{name}") for name in settings.GRES_OPTIONS}
        options = self._gres_options(given)
        # Role `drift` calls this too, and has no use for the variables of a rollout.
        variables = [f"configure_{name}" for name in ("nodes", *FILE_OPTIONS)]
        chosen = settings.from_variables({name: self.variable(name) for name in variables})
        options["by_nodes"] = {nodes: self._gres_options(given | entry) for nodes, entry in chosen.nodes.items()}
        return options | {name: getattr(chosen, name) for name in FILE_OPTIONS}

    def _gres_options(self, given: Json) -> Json:
        known = {name: value for name, value in given.items() if value not in (None, "")}
        return self.options(DOCUMENTATION, with_off(known))

"""Save one host's snapshot to a file. A host that fails is saved as such, and stays in the play."""

from dataclasses import asdict

from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.collecting import CollectAction
from ..plugin_utils.ansible_glue.validating import ValidateAction
from ..plugin_utils.core.convert import converted
from ..plugin_utils.core.store import Store, snapshot_name
from ..plugin_utils.validate import settings


class ActionModule(ValidateAction, CollectAction):
    def act(self, arguments: Json) -> Json:
        store = Store(arguments["folder"])
        expect = converted("validate_expect", settings.expectation, self.variable("validate_expect"))
        per_host = self.own_settings(store, "validate", asdict(self.settings()), settings.PER_HOST)
        public = settings.public(per_host)
        if per_host != public:
            self.private_store(store).write(snapshot_name(self.variables["inventory_hostname"]), per_host)
        return self.collect(store, {"expect": expect, **public}, {"ask_controller": True, "needs": True})

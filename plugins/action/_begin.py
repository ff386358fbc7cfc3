"""Check the role's variables, and make the run's folder."""

from ..module_utils.command import Json
from ..plugin_utils import settings
from ..plugin_utils.store import Store
from ._base import Action


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        values = {name: self.variable(name) for name in settings.VARIABLES if name in self.variables}
        settings.from_variables(values)
        if self._task.check_mode:
            values |= {"validate_level": "read-only", "validate_drained": []}
            values |= {"validate_drain_failed": False, "validate_release_passed": False}
        hosts, inventory = self.variables["ansible_play_hosts_all"], self.variables["groups"]["all"]
        limited = bool(self.variables.get("ansible_limit"))
        return {
            "folder": str(Store.begin(settings.from_variables(values), list(hosts), list(inventory), limited).folder)
        }

"""Check the role's variables, and make the run's folder."""

from dataclasses import asdict
from pathlib import Path

from ..module_utils.command import Json
from ..plugin_utils import settings
from ..plugin_utils.store import Store, default_folder
from ._base import Action


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        self.refuse_slips("validate")
        values = {name: self.variable(name) for name in settings.VARIABLES if name in self.variables}
        settings.from_variables(values)
        if self._task.check_mode:
            values |= {"validate_level": "read-only", "validate_drained": []}
            values |= {"validate_drain_failed": False, "validate_release_passed": False}
        chosen = settings.from_variables(values)
        folder = Path(chosen.out) if chosen.out else default_folder()
        store = Store.begin(folder, {"settings": asdict(chosen), **self.play()})
        self.leave_outcome("incomplete")
        return {"folder": str(store.folder)}

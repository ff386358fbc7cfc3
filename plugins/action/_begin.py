"""Check the role's variables, and make the run's folder."""

from dataclasses import asdict
from pathlib import Path

from ..module_utils.command import Json
from ..plugin_utils import own_files, settings
from ..plugin_utils.store import Store, default_folder
from ._base import Action


class ValidateAction(Action):
    def settings(self) -> settings.Settings:
        values = {name: self.variable(name) for name in settings.VARIABLES if name in self.variables}
        chosen = settings.from_variables(values)
        if not self._task.check_mode:
            return chosen
        values |= {"validate_level": "read-only", "validate_drained": []}
        return settings.from_variables(values | {"validate_drain_failed": False, "validate_release_passed": False})


class ActionModule(ValidateAction):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        self.refuse_slips("validate")
        chosen = self.settings()
        if chosen.textfile:
            own_files.refuse_others(Path(chosen.textfile).expanduser(), ".prom")
        folder = Path(chosen.out) if chosen.out else default_folder()
        store = Store.begin(folder, {"settings": settings.public(asdict(chosen)), **self.play()})
        self.begin_settings(store, "validate", asdict(chosen))
        self.leave_outcome("incomplete")
        return {"folder": str(store.folder)}

"""Check the role's variables, and make the run's folder."""

from dataclasses import asdict
from pathlib import Path

from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.validating import ValidateAction
from ..plugin_utils.core import own_files
from ..plugin_utils.core.store import Store, default_folder
from ..plugin_utils.validate import check_files, settings


class ActionModule(ValidateAction):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        self.refuse_slips("validate")
        chosen = self.settings()
        if check_files.SUITE in chosen.suites:
            check_files.load(chosen.check_files)  # to find a mistake in those files before any host is read
        if chosen.textfile:
            own_files.refuse_others(Path(chosen.textfile).expanduser(), ".prom")
        folder = Path(chosen.out) if chosen.out else default_folder()
        store = Store.begin(folder, {"settings": settings.public(asdict(chosen)), **self.play()})
        self.begin_settings(store, "validate", asdict(chosen))
        self.leave_outcome("incomplete")
        return {"folder": str(store.folder)}

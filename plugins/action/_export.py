"""Write the cluster's accounting and GRES as the variables of role `configure`."""

from pathlib import Path

from ..module_utils.command import Json
from ..plugin_utils import own_files, validation
from ..plugin_utils.configure import export
from ..plugin_utils.store import Store
from ._base import Action


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        text = export.variables(validation.load(Store(arguments["folder"])), arguments["users"])
        path = Path(arguments["to"]).expanduser()
        own_files.refuse_others(path, ".yml")
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
        return {"changed": True}

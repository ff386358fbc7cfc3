"""Write the cluster's accounting and GRES as the variables of role `configure`."""

from pathlib import Path

from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.configure import export
from ..plugin_utils.core import own_files
from ..plugin_utils.core.store import Store
from ..plugin_utils.validate import workflow


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        text = export.variables(workflow.load(Store(arguments["folder"])), arguments["users"])
        path = Path(arguments["to"]).expanduser()
        own_files.refuse_others(path, ".yml")
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
        return {"changed": True}

"""List the hosts to try as the submit host."""

from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.core.store import Store
from ..plugin_utils.schedulers import submit_host


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        return {"hosts": submit_host.candidates(Store(arguments["folder"]))}

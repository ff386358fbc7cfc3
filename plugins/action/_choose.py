"""List the hosts to try as the submit host."""

from ..module_utils.command import Json
from ..plugin_utils import submit_host
from ..plugin_utils.store import Store
from ._base import Action


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        return {"hosts": submit_host.candidates(Store(arguments["folder"]))}

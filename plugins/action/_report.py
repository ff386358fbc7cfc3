"""Judge the run, write its report, show it, and fail the play for anything but a pass."""

from ansible.utils.color import ANSIBLE_COLOR

from ..module_utils.command import Json
from ..plugin_utils import validation
from ..plugin_utils.report import document, terminal
from ..plugin_utils.store import Store
from ._base import Action


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        store = Store(arguments["folder"])
        report = document.build(validation.load(store))
        store.write("report", report)
        path, verdict = str(store.path("report")), report["verdict"]
        self._display.display(f"{terminal.render(report, ANSIBLE_COLOR)}. Report: {path}")
        return {"failed": verdict != "pass", "msg": f"The verdict is {verdict}.", "verdict": verdict, "report": path}

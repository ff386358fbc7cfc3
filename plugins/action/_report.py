"""Judge the run, write its reports, show it, and fail the play for anything but a pass."""

from ansible.utils.color import ANSIBLE_COLOR

from ..module_utils.command import Json
from ..plugin_utils import results
from ..plugin_utils.report import terminal
from ..plugin_utils.store import Store
from ._base import Action


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        store = Store(arguments["folder"])
        report, settings = results.finish(store, self.say), store.read("run")["settings"]
        if settings.get("quiet"):
            text = terminal.changes(report, ANSIBLE_COLOR)
        else:
            text = terminal.render(report, ANSIBLE_COLOR)
        if text:
            self._display.display(f"{text}. Report: {store.folder / 'report.html'}")
        verdict = report["verdict"]
        self.leave_outcome(verdict)
        outcome = {"verdict": verdict, "report": str(store.path("report"))}
        return {"failed": verdict != "pass", "msg": f"The verdict is {verdict}.", **outcome}

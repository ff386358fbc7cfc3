"""Judge the run, write its reports, show it, and fail the play for anything but a pass."""

from ansible.utils.color import ANSIBLE_COLOR

from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.action import Action
from ..plugin_utils.commands import results
from ..plugin_utils.core.store import Store
from ..plugin_utils.report import terminal


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: Json) -> Json:
        store = Store(arguments["folder"])
        report = results.finish(store, self.say)
        if store.header()["settings"].get("quiet"):
            text = terminal.changes(report, ANSIBLE_COLOR)
        else:
            text = terminal.render(report, ANSIBLE_COLOR)
        if text:
            self.show(f"{text}. Report: {store.folder / 'report.html'}")
        verdict = report["verdict"]
        self.leave_outcome(verdict)
        outcome = {"verdict": verdict, "report": str(store.path("report"))}
        return {"failed": verdict != "pass", "msg": f"The verdict is {verdict}.", **outcome}

"""The steps of role `drift`."""

from ..module_utils.command import ClusterError, Json
from ..plugin_utils import convert, submit_host
from ..plugin_utils.configure.rollout import FILE_OPTIONS
from ..plugin_utils.convert import UsageError
from ..plugin_utils.drift import declared, fan_out, runs, settings
from ..plugin_utils.store import Store, snapshot_name
from . import _collect


class ActionModule(_collect.ActionModule):
    def act(self, arguments: Json) -> Json:
        if arguments["step"] == "begin":
            return self.begin()
        self.store = Store(arguments["folder"])
        return self.read(arguments) if arguments["step"] == "read" else self.look(arguments)

    def begin(self) -> Json:
        self.refuse_slips("drift")
        given = {name: self.variable(name) for name in settings.VARIABLES if name in self.variables}
        if self._task.check_mode:
            given |= {"drift_accept": False, "drift_keep": settings.KEEP_ALL}
        chosen, play = settings.from_variables(given), self.play()
        try:
            wanted = declared.stored(self.variable("configure_accounting") or {}, self.variable("configure_pbs") or {})
        except ClusterError as error:
            raise UsageError(str(error)) from error
        first = [chosen.submit_host] if chosen.submit_host else play["hosts"][: submit_host.MAX_TRIED]
        store = runs.begin(chosen, play, wanted)
        self.leave_outcome("incomplete")
        return {
            "folder": str(store.folder),
            "seconds": chosen.timeout,
            "fan_out_from": first if chosen.via == "slurm" else [],
        }

    def watch(self) -> Json:
        return settings.watch(self.variable("drift_files"), self.variable("drift_commands"))

    def declared(self) -> Json:
        found = {"class": convert.converted("drift_class", convert.text, self.variable("drift_class"))}
        names = ("gres", "discover", "autodetect", "nodes", *FILE_OPTIONS)
        if all(self.variable(f"configure_{name}") in (None, "", [], {}) for name in names):
            return found
        try:
            return {**found, "options": self.configure_options()}
        except ClusterError as error:
            raise UsageError(str(error)) from error

    def read(self, arguments: Json) -> Json:
        name = snapshot_name(self.variables["inventory_hostname"])
        if not (snapshot := self.store.read(name)):
            return self.collect(self.store, self.declared(), {"watch": self.watch()}, int(arguments["seconds"]))
        snapshot.pop("options", None)
        self.store.write(name, snapshot | self.declared())
        return {}

    def look(self, arguments: Json) -> Json:
        fans_out = arguments["step"] == "fan_out"
        module = "_slurm" if fans_out else submit_host.module_for(self.store)
        given = {"slurm_bin": arguments["slurm_bin"]} if module == "_slurm" else {}

        def call(action: str, request: Json) -> Json:
            return self.ask(module, action, request, **given)

        if submit_host.look(self.store, self._task.delegate_to, call) and fans_out:
            # A node that is not in the inventory has no variables of its own, but configure_nodes can name it.
            own = {"gres": [], "discover": False, "autodetect": None, "cgroup_conf": {}}
            options = self.declared().get("options")
            fan_out.collect(self.store, call, self.watch(), {"options": options | own} if options else {})
        return {}

"""The steps of role `drift`."""

from dataclasses import asdict
from pathlib import Path

from ..module_utils.base.errors import ClusterError, UsageError
from ..module_utils.contracts.snapshot import Watch
from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.collecting import CollectAction
from ..plugin_utils.configure.plan import FILE_OPTIONS
from ..plugin_utils.core import convert, own_files
from ..plugin_utils.core.saved import Snapshot
from ..plugin_utils.core.store import Store, snapshot_name
from ..plugin_utils.drift import declared, fan_out, runs, settings
from ..plugin_utils.schedulers import submit_host
from ..plugin_utils.schedulers.choice import scheduler_of_hosts
from ..plugin_utils.schedulers.slurm.cluster import SlurmCluster


class ActionModule(CollectAction):
    def act(self, arguments: Json) -> Json:
        if arguments["step"] == "begin":
            return self.begin()
        self.store = Store(arguments["folder"])
        return self.read_host(arguments) if arguments["step"] == "read" else self.read_cluster(arguments)

    def drift_settings(self) -> settings.Settings:
        given = {name: self.variable(name) for name in settings.VARIABLES if name in self.variables}
        if self.check_mode:
            given |= {"drift_accept": False, "drift_keep": settings.KEEP_ALL}
        return settings.from_variables(given)

    def begin(self) -> Json:
        self.refuse_slips("drift")
        chosen = self.drift_settings()
        play = self.play()
        if chosen.textfile:
            own_files.refuse_others(Path(chosen.textfile).expanduser(), ".prom")
        try:
            wanted = declared.stored(self.variable("configure_accounting") or {}, self.variable("configure_pbs") or {})
        except ClusterError as error:
            raise UsageError(str(error)) from error
        first = [chosen.submit_host] if chosen.submit_host else play["hosts"][: submit_host.MAX_TRIED]
        store = runs.begin(chosen, play, wanted)
        self.begin_settings(store, "drift", asdict(chosen))
        self.begin_declarations(store)
        self.private_store(store).write("watch", self.watch())
        self.leave_outcome("incomplete")
        return {
            "folder": str(store.folder),
            "seconds": chosen.timeout,
            "fan_out_from": first if chosen.via == "slurm" else [],
        }

    def watch(self) -> Watch:
        return settings.watch(self.variable("drift_files"), self.variable("drift_commands"))

    def declared(self) -> Json:
        """What this host's variables add to its snapshot."""
        chosen_class = {"class": convert.converted("drift_class", convert.text, self.variable("drift_class"))}
        names = ("gres", "discover", "autodetect", "nodes", *FILE_OPTIONS)
        if all(self.variable(f"configure_{name}") in (None, "", [], {}) for name in names):
            return chosen_class
        try:
            return {**chosen_class, "options": self.configure_options()}
        except ClusterError as error:
            raise UsageError(str(error)) from error

    def read_host(self, arguments: Json) -> Json:
        name = snapshot_name(self.variables["inventory_hostname"])
        own_settings = self.own_settings(self.store, "drift", asdict(self.drift_settings()), settings.PER_HOST)
        self.refuse_other_declarations(self.store)
        snapshot = self.store.read(name)
        watch = self.watch()
        if not snapshot:
            return self.collect(self.store, self.declared() | own_settings, {"watch": watch}, int(arguments["seconds"]))
        # Slurm has read the node already, and asked every node the same.
        private = self.private_store(self.store)
        for part, entries in watch.items():
            if entries and entries != private.read("watch")[part]:
                raise self.differs(f"With drift_via=slurm, drift_{part}", private.read("settings")["host"])
        snapshot.pop("options", None)
        self.store.write(name, snapshot | self.declared() | own_settings)
        return {}

    def read_cluster(self, arguments: Json) -> Json:
        fans_out = arguments["step"] == "fan_out"
        scheduler = SlurmCluster if fans_out else scheduler_of_hosts(self.store)

        def call(action: str, request: Json) -> Json:
            return self.ask(scheduler.module, action, request, **scheduler.module_options(arguments["slurm_bin"]))

        if submit_host.read_cluster(self.store, self.delegate, call) and fans_out:
            # A node that is not in the inventory has no variables of its own, but configure_nodes can name it.
            declared_for_all: Snapshot = {}
            if options := self.declared().get("options"):
                not_inherited = {"gres": [], "discover": False, "autodetect": None, "cgroup_conf": {}}
                declared_for_all["options"] = options | not_inherited
            fan_out.collect(self.store, call, self.watch(), declared_for_all)
        return {}

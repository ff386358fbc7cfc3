"""Role `configure` up to its rollout: read the hosts, plan the change, and see that a reload is safe."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from ansible import constants

from ..module_utils.base.errors import ClusterError
from ..module_utils.base.hostlist import fold
from ..module_utils.contracts.typed import Json
from ..module_utils.slurm.accounting import declaration
from ..plugin_utils.ansible_glue.collecting import CollectAction
from ..plugin_utils.configure import journal, pbs, plan, reload, rollout, settings
from ..plugin_utils.configure.wanted import devices_named
from ..plugin_utils.core.saved import Snapshot
from ..plugin_utils.core.store import Store, snapshot_name
from ..plugin_utils.schedulers import submit_host
from ..plugin_utils.schedulers.choice import scheduler_of_hosts
from ..plugin_utils.schedulers.pbs.cluster import PbsCluster
from ..plugin_utils.schedulers.slurm.cluster import SlurmCluster
from ..plugin_utils.validate import settings as validate_settings
from ..plugin_utils.validate import workflow
from ..plugin_utils.validate.run import Run

# Export needs the text of PBS's hooks, which a reading of the cluster otherwise leaves out.
_READ_OPTIONS = {PbsCluster.module: {"content": True}}


class ActionModule(CollectAction):
    def act(self, arguments: Json) -> Json:
        if arguments["step"] == "begin":
            return self.begin()
        self.store = Store(arguments["folder"])
        steps: dict[str, Callable[[], Json]] = {
            "read_host": self.read_host,
            "find_journal": self.find_journal,
            "read_cluster": self.read_cluster,
            "plan": self.plan_change,
            "read_left_out": partial(self.collect, self.store, {}, {"ask_driver": False}),
            "find_controller": self.find_controller,
            "check_reload": self.check_reload,
        }
        return steps[arguments["step"]]()

    def begin(self) -> Json:
        # Ansible removes its own temporary folder when it ends.
        folder = Path(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP))
        store = Store.begin(folder, {"settings": asdict(validate_settings.Settings()), **self.play(), "limited": False})
        self.begin_declarations(store)
        return {"folder": str(folder)}

    def read_host(self) -> Json:
        self.refuse_slips("configure")
        self.refuse_other_declarations(self.store)
        options = self.configure_options()
        chosen = settings.from_variables({name: self.variable(name) for name in settings.VARIABLES})
        for_rollout = settings.RolloutSettings(
            timeout=chosen.timeout, may_restart=chosen.restart, restart_command=chosen.restart_command
        )
        declarations = [options, *options["by_nodes"].values()]
        devices = {path for declared in declarations for path in devices_named(declared["gres"])}
        needs = {"wanted": sorted(devices), "detects": any(declared["autodetect"] for declared in declarations)}
        return self.collect(self.store, {"options": options, "rollout": for_rollout}, needs)

    def find_journal(self) -> Json:
        """The journal of a rollout that has not ended, and the host that has it."""
        for host, snapshot in self.store.each_snapshot(self.store.read("run")["hosts"]):
            if "slurm" in snapshot and (path := snapshot["slurm"].get("journal")):
                return {"host": host, "journal": path}
        return {"host": "", "journal": ""}

    def read_cluster(self) -> Json:
        scheduler = scheduler_of_hosts(self.store)

        def call(action: str, request: Json) -> Json:
            return self.ask(scheduler.module, action, request, **scheduler.module_options(self.arguments["slurm_bin"]))

        submit_host.read_cluster(self.store, self.delegate, call, **_READ_OPTIONS.get(scheduler.module, {}))
        return {}

    def plan_change(self) -> Json:
        """Which of the role's remaining tasks are to run. PBS's modules plan their changes themselves."""
        run = workflow.load(self.store)
        accounting = self.variable("configure_accounting") or {}
        declared = declaration.parse(plan.accounting_options(accounting))
        for_pbs = pbs.checked(self.variable("configure_pbs") or {})
        if isinstance(run.cluster, PbsCluster):
            return {"reload": "none", "submit": run.cluster.submit_host, "accounting": False, "pbs": True}
        if for_pbs:
            raise ClusterError(f"configure_pbs is set, but {run.cluster.error or 'the cluster does not run PBS'}.")
        return self.plan_for_slurm(run, declared if accounting else None)

    def plan_for_slurm(self, run: Run, accounting: declaration.Declaration | None) -> Json:
        planned = plan.plan(run)
        left_out = []
        if planned.reload != "none":
            if accounting is not None:
                tres = {name for change in set(planned.changes.values()) for name in change.tracked_tres}
                plan.check_accounting(run.slurm, accounting, sorted(tres))
            self.refuse_unallowed_restart(planned, run.slurm)
            left_out = reload.hosts_to_read(planned, run.slurm, self.left_out())
        elif planned.declares:
            self.say("Slurm's files are as declared.")
        else:
            self.say("No variable declares anything for Slurm's files.")
        return {
            "reload": planned.reload,
            "left_out": left_out,
            "submit": run.cluster.submit_host,
            "accounting": accounting is not None,
            "pbs": False,
        }

    def refuse_unallowed_restart(self, planned: plan.FilesPlan, cluster: SlurmCluster) -> None:
        daemon_hosts = [*planned.nodes.values(), *planned.controllers]
        unwilling = [host for host in daemon_hosts if not planned.hosts[host]["rollout"]["may_restart"]]
        if planned.reload == "restart" and unwilling and not self.check_mode:
            raise ClusterError(
                f"Nothing was written: Slurm {cluster.release} takes this change only with a restart of slurmctld and "
                f"slurmd. Allow that for {fold(unwilling)} with configure_restart=true."
            )

    def left_out(self) -> list[str]:
        header = self.store.read("run")
        in_play = set(header["hosts"])
        return [host for host in header["inventory"] if host not in in_play]

    def others(self) -> dict[str, Snapshot]:
        """The snapshots of the hosts outside the play that were read."""
        return {
            host: snapshot for host, snapshot in self.store.each_snapshot(self.left_out()) if "error" not in snapshot
        }

    def find_controller(self) -> Json:
        in_play = self.store.each_snapshot(self.store.read("run")["hosts"])
        return {"host": reload.controller_host(dict(in_play), self.others())}

    def check_reload(self) -> Json:
        """This runs on the controller's host: only there does scontrol say whether slurm.conf is the one in use."""
        run = workflow.load(self.store)
        controller = partial(self.ask, "_controller", slurm_bin=self.arguments["slurm_bin"])
        cluster = rollout.read_cluster(controller)
        planned_reload = reload.Reload(plan.plan(run), self.others(), cluster, self.delegate)
        path = planned_reload.controller.snapshot["slurm"]["journal"]
        if path and rollout.stopped_run(path, controller):
            raise ClusterError("Nothing was written: an earlier run was stopped. Run `clusterproof cleanup` first.")
        planned_reload.refuse_if_unsafe()
        if planned_reload.with_old_files and planned_reload.controller.change.changed_settings:
            self.warn(f"The play lacks {fold(planned_reload.with_old_files)}, which keeps its old slurm.conf.")
        private = self.private_store(self.store)
        for host in planned_reload.plan.hosts:
            private.write(snapshot_name(host), planned_reload.request_for(host))
        begun = journal.begin(planned_reload, run.tag)
        self.store.write("rollout", {"journal": asdict(begun)})
        return {"hosts": rollout.hosts_of_step(begun)}

"""Role `configure` up to its rollout: read the hosts, plan the change, and see that a reload is safe."""

import shlex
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
from ..plugin_utils.configure import journal, pbs, plan, reload, rollout
from ..plugin_utils.configure.wanted import devices_named
from ..plugin_utils.core import convert
from ..plugin_utils.core.store import Store, snapshot_name
from ..plugin_utils.schedulers import submit_host
from ..plugin_utils.schedulers.choice import scheduler_of_hosts
from ..plugin_utils.schedulers.slurm.cluster import SlurmCluster
from ..plugin_utils.validate import workflow
from ..plugin_utils.validate.settings import Settings
from . import _collect


def _seconds(value: object) -> int:
    if not str(value).isdigit():
        raise ValueError("must be a whole number of seconds")
    return int(str(value))


class ActionModule(_collect.ActionModule):
    def act(self, arguments: Json) -> Json:
        if arguments["step"] == "begin":
            return self.begin()
        self.store = Store(arguments["folder"])
        steps: dict[str, Callable[[], Json]] = {
            "read": self.read,
            "find_journal": self.find_journal,
            "look": self.look,
            "plan": self.plan_change,
            "read_left_out": partial(self.collect, self.store, {}, {"ask_driver": False}),
            "find_controller": self.find_controller,
            "check_reload": self.check_reload,
        }
        return steps[arguments["step"]]()

    def begin(self) -> Json:
        # Ansible removes its own temporary folder when it ends.
        folder = Path(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP))
        store = Store.begin(folder, {"settings": asdict(Settings()), **self.play(), "limited": False})
        self.begin_declarations(store)
        return {"folder": str(folder)}

    def read(self) -> Json:
        self.refuse_slips("configure")
        self.refuse_other_declarations(self.store)
        options = self.configure_options()
        own = {
            "timeout": convert.converted("configure_timeout", _seconds, self.variable("configure_timeout")),
            "may_restart": convert.converted("configure_restart", convert.switch, self.variable("configure_restart")),
            "restart_command": convert.converted(
                "configure_restart_command", shlex.split, str(self.variable("configure_restart_command"))
            ),
        }
        every = [options, *options["by_nodes"].values()]
        wanted = [path for one in every for path in devices_named(one["gres"])]
        needs = {"wanted": sorted(set(wanted)), "detects": any(one["autodetect"] for one in every)}
        return self.collect(self.store, {"options": options, "rollout": own}, needs)

    def find_journal(self) -> Json:
        """Of a rollout that has not ended."""
        for host, snapshot in self.store.each_snapshot(self.store.read("run")["hosts"]):
            if path := snapshot.get("slurm", {}).get("journal"):
                return {"host": host, "journal": path}
        return {"host": "", "journal": ""}

    def look(self) -> Json:
        host = self.delegate
        if scheduler_of_hosts(self.store).module == "_pbs":
            submit_host.read_cluster(self.store, host, partial(self.ask, "_pbs"), content=True)
        else:
            submit_host.read_cluster(
                self.store, host, partial(self.ask, "_slurm", slurm_bin=self.arguments["slurm_bin"])
            )
        return {}

    def plan_change(self) -> Json:
        run, accounting = workflow.load(self.store), self.variable("configure_accounting") or {}
        declared = declaration.parse(plan.accounting_options(accounting))
        if pbs.declared(self.variable("configure_pbs") or {}, run):
            return {"reload": "none", "submit": run.cluster.submit_host, "accounting": False, "pbs": True}
        found = plan.plan(run)
        left_out = []
        if found.reload == "none":
            self.say(
                "Slurm's files are as declared."
                if found.declares
                else "No variable declares anything for Slurm's files."
            )
        else:
            if accounting:
                tres = {name for change in set(found.changes.values()) for name in change.tracked}
                plan.check_accounting(run.slurm, declared, sorted(tres))
            self.refuse_unallowed_restart(found, run.slurm)
            left_out = reload.hosts_to_read(found, run.slurm, self.left_out())
        submit = run.cluster.submit_host
        return {
            "reload": found.reload,
            "left_out": left_out,
            "submit": submit,
            "accounting": bool(accounting),
            "pbs": False,
        }

    def refuse_unallowed_restart(self, found: plan.Plan, cluster: SlurmCluster) -> None:
        daemon_hosts = [*found.nodes.values(), *found.controllers]
        unwilling = [host for host in daemon_hosts if not found.hosts[host]["rollout"]["may_restart"]]
        if found.reload == "restart" and unwilling and not self.check_mode:
            raise ClusterError(
                f"Nothing was written: Slurm {cluster.release} takes this change only with a restart of slurmctld and "
                f"slurmd. Allow that for {fold(unwilling)} with configure_restart=true."
            )

    def left_out(self) -> list[str]:
        header = self.store.read("run")
        in_play = set(header["hosts"])
        return [host for host in header["inventory"] if host not in in_play]

    def others(self) -> dict[str, Json]:
        """The snapshots of the hosts outside the play that were read."""
        return {
            host: snapshot for host, snapshot in self.store.each_snapshot(self.left_out()) if "error" not in snapshot
        }

    def find_controller(self) -> Json:
        in_play = self.store.each_snapshot(self.store.read("run")["hosts"])
        return {"host": reload.controller_host(dict(in_play), self.others())}

    def check_reload(self) -> Json:
        """On the controller's host, where alone `scontrol show config` says whether slurm.conf is the one in use."""
        run = workflow.load(self.store)
        controller = partial(self.ask, "_controller", slurm_bin=self.arguments["slurm_bin"])
        cluster = SlurmCluster(controller("look", {"with_files": False})["cluster_state"])
        found = reload.Reload(plan.plan(run), self.others(), cluster, self.delegate)
        path = found.controller.snapshot["slurm"]["journal"]
        if path and rollout.stopped_run(path, controller):
            raise ClusterError("Nothing was written: an earlier run was stopped. Run `clusterproof cleanup` first.")
        found.refuse_if_unsafe()
        if found.with_old_files and found.controller.change.changed_settings:
            self.warn(f"The play lacks {fold(found.with_old_files)}, which keeps its old slurm.conf.")
        private = self.private_store(self.store)
        for host in found.plan.hosts:
            private.write(snapshot_name(host), found.request_for(host))
        begun = journal.begin(found, run.tag)
        self.store.write("rollout", {"journal": asdict(begun)})
        return {"hosts": rollout.hosts_of_step(begun)}

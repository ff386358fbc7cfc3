"""The steps of role `configure`. They share their state through files, and only the last one fails a rollout."""

import shlex
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from ansible import constants

from ..module_utils.accounting import declaration
from ..module_utils.command import ClusterError, Json
from ..module_utils.hostlist import fold
from ..plugin_utils import submit_host, validation
from ..plugin_utils.configure import pbs, rollout
from ..plugin_utils.configure.wanted import devices_named
from ..plugin_utils.convert import converted
from ..plugin_utils.model.cluster import Cluster
from ..plugin_utils.settings import Settings
from ..plugin_utils.store import Store, snapshot_name
from . import _collect
from ._base import HostError


def _seconds(value: object) -> int:
    if not str(value).isdigit():
        raise ValueError("must be a whole number of seconds")
    return int(str(value))


class ActionModule(_collect.ActionModule):
    def act(self, arguments: Json) -> Json:
        if arguments["step"] == "begin":
            return self.begin()
        self.store = Store(arguments["folder"])
        self.host = self._task.delegate_to or self.variables["inventory_hostname"]
        self.undoing = arguments.get("undoing", False)
        step: Callable[[], Json] = getattr(self, f"step_{arguments['step']}")
        return step()

    def begin(self) -> Json:
        self.refuse_slips("configure")
        # Ansible removes its own temporary folder when it ends.
        folder = Path(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP))
        header = {"settings": asdict(Settings()), **self.play(), "limited": False}
        return {"folder": str(Store.begin(folder, header).folder)}

    def slurm(self, action: str, arguments: Json) -> Json:
        return self.ask("_slurm", action, arguments, slurm_bin=self.variable("validate_slurm_bin", ""))

    def note(self, **found: object) -> None:
        name = snapshot_name(f"{self.host}.done")
        self.store.write(name, self.store.read(name) | found)

    def noted(self, host: str) -> Json:
        return self.store.read(snapshot_name(f"{host}.done"))

    def errors(self) -> list[str]:
        found = ((host, self.noted(host)) for host in self.store.read("run")["hosts"])
        return [f"{host}: {one[key]}" for host, one in found for key in ("error", "undo_error") if key in one]

    def attempt(self, work: Callable[[], object]) -> None:
        """A failure on one host must reach the steps of all the others, so it is noted and not raised."""
        try:
            work()
        except ClusterError as error:
            detail = f" ({error.detail})" if isinstance(error, HostError) and error.detail else ""
            self.note(**{"undo_error" if self.undoing else "error": f"{error}{detail}"})

    def step_read(self) -> Json:
        options = self.configure_options()
        every = [options, *options["by_nodes"].values()]
        wanted = [path for one in every for path in devices_named(one["gres"])]
        needs = {"wanted": sorted(set(wanted)), "detects": any(one["autodetect"] for one in every)}
        return self.collect(self.store, {"options": options}, needs)

    def step_look(self) -> Json:
        if submit_host.module_for(self.store) == "_pbs":
            submit_host.look(self.store, self.host, partial(self.ask, "_pbs"), content=True)
        else:
            submit_host.look(self.store, self.host, self.slurm)
        return {}

    def step_plan(self) -> Json:
        run, accounting = validation.load(self.store), self.variable("configure_accounting") or {}
        declared = declaration.parse(rollout.accounting_options(accounting))
        # Both are used only after the files are written.
        converted("configure_timeout", _seconds, self.variable("configure_timeout"))
        converted("configure_restart_command", shlex.split, str(self.variable("configure_restart_command")))
        if pbs.declared(self.variable("configure_pbs") or {}, run):
            return {"reload": "none", "submit": run.cluster.submit_host, "accounting": False, "pbs": True}
        plan = rollout.plan(run)
        self.store.write("plan", plan)
        if accounting and plan["reload"] != "none":
            rollout.check_accounting(run.cluster, declared, plan["tres"])
        if plan["unreached"]:
            self._display.warning(
                f"The play lacks {fold(plan['unreached'])}, whose own files were neither read nor changed."
            )
        nodes, allowed = list(plan["nodes"].values()), self.variable("configure_restart")
        files = f"the files of {fold(plan['writers'])}" if plan["writers"] else "no file"
        if (
            plan["reload"] == "restart"
            and str(allowed).lower() not in ("true", "yes", "on", "1")
            and not self._task.check_mode
        ):
            raise ClusterError(
                f"Nothing was written: Slurm {run.cluster.release} takes this change only "
                "with a restart "
                "of slurmctld and slurmd. Allow that with configure_restart=true."
            )
        verb = "Would change" if self._task.check_mode else "Changing"
        self.say(
            (
                "Slurm's files are as declared."
                if plan["declares"]
                else "No variable declares anything for Slurm's files."
            )
            if plan["reload"] == "none"
            else f"{verb} {files}, and then {plan['reload']}."
        )
        # One node first: if it does not come back, the others are left running.
        waves = [nodes[:1], nodes[1:], plan["controllers"]] if plan["reload"] == "restart" else []
        return {
            "reload": plan["reload"],
            "writers": list(plan["writers"]),
            "waves": waves,
            "submit": run.cluster.submit_host,
            "accounting": bool(accounting),
            "pbs": False,
        }

    def step_try(self) -> Json:
        try:
            done = self.ask("_files", "try", self.store.read("plan")["writers"][self.host])
        except ClusterError as error:
            raise ClusterError(f"Nothing was written. {self.host}: {error}.") from error
        if done["untried"]:
            self._display.warning(f"slurmd -G was not asked on {self.host}, because {done['untried']}.")
        return {"changed": self._task.check_mode, "diff": done["diff"] if self._task.check_mode else []}

    def step_write(self) -> Json:
        request, done = self.store.read("plan")["writers"][self.host], {}
        if self.undoing:
            self.attempt(lambda: self.ask("_files", "put_back", self.noted(self.host).get("saved", {})))
            return {"changed": True}
        self.attempt(lambda: done.update(self.ask("_files", "write", {**request, "try_as": ""})))
        self.note(saved=done.get("saved", {}))
        return {"changed": bool(done.get("diff")), "diff": done.get("diff", [])}

    def step_gate(self) -> Json:
        """Whether to go on. Before the first reload it also looks again for jobs, which may have started meanwhile."""
        if not self.undoing and not self.errors() and not self.store.read("touched"):
            self.attempt(
                lambda: rollout.refuse_under_jobs(Cluster(self.slurm("view", {})), self.store.read("plan")["regres"])
            )
        go = bool(self.store.read("touched")) if self.undoing else not self.errors()
        if go:
            self.store.write("touched", {})
        return {"go": go}

    def step_restart(self) -> Json:
        daemon = self._task.args["daemon"]
        if self.undoing and daemon not in self.noted(self.host).get("restarted", []):
            return {}
        self.note(restarted=[*self.noted(self.host).get("restarted", []), daemon])
        argv = [*shlex.split(self.variable("configure_restart_command")), daemon]

        def restart() -> None:
            self.module("ansible.builtin.command", argv=argv)
            self.slurm("alive", {"daemon": daemon})

        self.attempt(restart)
        return {"changed": True}

    def step_confirm(self) -> Json:
        self.attempt(self.confirm)
        return {"changed": True, "undo": bool(self.errors())}

    def confirm(self) -> None:
        plan, before = self.store.read("plan"), Cluster(self.store.read("cluster"))
        self.slurm("reload", {"reconfigure": plan["reload"] == "reconfigure", "reasons": {}})
        end, problems = time.monotonic() + int(self.variable("configure_timeout")), []
        while True:
            try:
                now = Cluster(self.slurm("view", {"accounting": False}))
                # Between restarts a node can register against the wrong files. Once valid again, it may go on.
                if reasons := rollout.to_restore(before, now):
                    self.slurm("reload", {"reconfigure": False, "reasons": reasons})
                problems = rollout.outstanding(before, now, plan, self.undoing)
            except ClusterError as error:
                problems = [str(error)]
            if not problems:
                return
            if time.monotonic() > end:
                raise ClusterError("; ".join(problems))
            time.sleep(0.5)

    def step_discard(self) -> Json:
        if saved := self.noted(self.host).get("saved"):
            self.ask("_files", "discard", saved)
        return {}

    def step_finish(self) -> Json:
        errors = self.errors()
        if any("undo_error" in self.noted(host) for host in self.store.read("run")["hosts"]):
            raise ClusterError(
                "The change failed, and so did putting the old files back in use.\n" + "\n".join(errors[:10])
            )
        if errors:
            raise ClusterError("The change failed, so the old files are back in use.\n" + "\n".join(errors[:10]))
        self.say("The daemons have taken the change, and no node went invalid.")
        return {}

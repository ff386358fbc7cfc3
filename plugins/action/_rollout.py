"""Carry out the steps of a rollout. What they are, and in which order, is in plugin_utils/configure/rollout.py."""

import multiprocessing
import os
from dataclasses import asdict
from typing import cast

from ..module_utils.base.errors import ClusterError
from ..module_utils.base.hostlist import fold
from ..module_utils.contracts.job import TAG
from ..module_utils.contracts.rollout import FilesAnswer, FilesRequest
from ..module_utils.contracts.typed import Json
from ..plugin_utils.ansible_glue.action import Action, described, within
from ..plugin_utils.configure import rollout
from ..plugin_utils.configure.journal import Journal
from ..plugin_utils.core.store import Store, snapshot_name

LONGEST_CALL = 700  # seconds; a restart may take 600


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        self.store = Store(arguments["folder"])
        if arguments["step"] == "resume":
            return self.resume(arguments["journal"])
        journal = Journal(**self.store.read("rollout")["journal"])
        return self.on_host(journal) if arguments["step"] == "on_host" else self.advance(journal)

    def call(self, module: str, action: str, arguments: Json, **options: str) -> Json:
        # Ansible's workers outlive a playbook that is killed, and must not go on beside the clean-up.
        playbook = multiprocessing.parent_process()
        if playbook and playbook.pid != os.getppid():
            os._exit(1)
        with within(LONGEST_CALL):
            return self.ask(module, action, arguments, **options)

    def controller(self, action: str, arguments: Json) -> Json:
        try:
            return self.call("_controller", action, arguments, slurm_bin=self.arguments["slurm_bin"])
        except ClusterError as error:
            raise ClusterError(described(error)) from error

    def answer_name(self, host: str) -> str:
        return snapshot_name(f"{host}.answer")

    def request_for(self, host: str) -> FilesRequest:
        return cast(FilesRequest, self.private_store(self.store).read(snapshot_name(host)))

    def on_host(self, journal: Journal) -> Json:
        """A failure on one host must reach the next step of all the others, so it is saved and not raised."""
        host = self.variables["inventory_hostname"]
        task = rollout.task_for(journal, host, lambda: self.request_for(host))
        try:
            answer = cast(FilesAnswer, self.call("_files", journal.step, task))
        except ClusterError as error:
            answer = {"error": described(error)}
        diff = answer.pop("diff", [])
        self.store.write(self.answer_name(host), answer)
        if journal.step == "try" and not self.check_mode:
            return {}
        return {"changed": bool(diff) or journal.step in ("put_back", "restart"), "diff": diff}

    def advance(self, journal: Journal) -> Json:
        answers: rollout.Answers = {}
        for host in rollout.hosts_of_step(journal):
            if answer := self.store.read(self.answer_name(host)):
                answers[host] = cast(FilesAnswer, answer)
                self.store.path(self.answer_name(host)).unlink()
        for warning in rollout.warnings(answers):
            self.warn(f"{warning}.")
        if self.check_mode:
            rollout.refuse_failed_try(journal, answers)
            self.say(f"Would change {rollout.intent(journal)}.")
            return {"hosts": [], "changed": True}
        self.rollout(journal).advance(answers)
        return self.saved(journal)

    def resume(self, path: str) -> Json:
        try:
            journal = rollout.stopped_run(path, self.controller)
        except rollout.StillGoing as error:
            if not self.arguments["leave_alone"]:
                raise ClusterError(f"Nothing was written. {error}") from error
            self.say(f"{error} It is left alone.")
            return {"hosts": []}
        if not journal:
            return {"hosts": []}
        if missing := journal.hosts.keys() - set(self.play()["hosts"]):
            raise ClusterError(
                f"The stopped run {journal.tag} of configure also has {fold(missing)}. "
                "Run `clusterproof cleanup` with its inventory, and without --limit."
            )
        if self.check_mode:
            self.say(f"Would undo what the stopped run {journal.tag} of configure left.")
            return {"hosts": [], "changed": True}
        self.rollout(journal).resume()
        return self.saved(journal)

    def rollout(self, journal: Journal) -> rollout.Rollout:
        return rollout.Rollout(journal, self.controller, self.say, TAG + self.store.read("run")["id"])

    def saved(self, journal: Journal) -> Json:
        self.store.write("rollout", {"journal": asdict(journal)})
        return {"hosts": rollout.hosts_of_step(journal), "changed": True}

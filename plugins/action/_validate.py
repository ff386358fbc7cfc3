"""Run the validation through the host that the task is delegated to, showing its progress."""

import secrets
import time

from ..module_utils.contracts.typed import Json
from ..module_utils.jobs import result_spool
from ..plugin_utils.ansible_glue.action import PATIENCE, Action, HostError, within
from ..plugin_utils.core.store import Store
from ..plugin_utils.schedulers.choice import scheduler_of_hosts
from ..plugin_utils.validate import workflow

LONGEST_CALL = 1800  # seconds, for any but the one that runs the jobs
LONGEST_RECOVERY = 50  # seconds


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        store = Store(arguments["folder"])
        scheduler = scheduler_of_hosts(store)
        self.scheduler_module = scheduler.module
        self.module_options = {
            "user": store.read("run")["settings"]["user"],
            **scheduler.module_options(arguments.get("slurm_bin", "")),
        }
        if arguments["step"] == "read_cluster":
            workflow.read_cluster(store, self.delegate, self.call, self.say)
            cluster = store.read("cluster")
            return {"submit": "" if "error" in cluster else cluster["host"], "stand_by": workflow.stand_by(store)}
        if arguments["step"] == "stand_by":
            self.ask(self.scheduler_module, "stand_by", arguments["wanted"])
        else:
            workflow.validate(store, self.private_store(store), self.call, self.say)
        return {}

    def ask_scheduler(self, action: str, arguments: Json) -> Json:
        return self.ask(self.scheduler_module, action, arguments, **self.module_options)

    def call(self, action: str, arguments: Json) -> Json:
        if action == "run":
            return self.run_jobs(arguments)
        with within(LONGEST_CALL):
            return self.ask_scheduler(action, arguments)

    def run_jobs(self, arguments: Json) -> Json:
        # A module cannot stream, so it keeps its status in a file, which a second connection reads.
        status_file = result_spool.PREFIX + secrets.token_hex(8)
        self.shown_status = ""
        self.forbid_retries()  # a retry would run every job again
        try:
            with self.watching(status_file, self.show_status):
                answer = self.ask_scheduler("run", {**arguments, "progress": status_file})
        except HostError as error:
            if error.lost:
                return self.recover(status_file, error)
            raise
        self.try_to_remove(result_spool.answer_path(status_file))
        return answer

    def show_status(self, output: str) -> None:
        # The status is the last line, because a login shell may print a banner first.
        status = output.rpartition("\n")[2].strip()
        if status and status != self.shown_status:
            self.say(f"  {status}")
            self.shown_status = status

    def recover(self, status_file: str, error: HostError) -> Json:
        """Fetch the results that the module saves on the host when it has lost its connection and cleaned up."""
        self.say("The connection was lost. Asking for the results so far.")
        end = time.monotonic() + LONGEST_RECOVERY
        while time.monotonic() < end:
            time.sleep(2)
            try:
                with within(PATIENCE):
                    if self.reconnect():
                        return self.ask_scheduler("recover", {"progress": status_file})
            except HostError as again:
                if not again.lost:
                    raise
        raise error

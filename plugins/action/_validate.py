"""Run the validation through the host that the task is delegated to, showing its progress."""

import copy
import re
import secrets
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ansible.errors import AnsibleError

from ..module_utils.contracts.typed import Json
from ..module_utils.jobs import result_spool
from ..plugin_utils.ansible_glue.action import PATIENCE, Action, HostError, within
from ..plugin_utils.core.store import Store
from ..plugin_utils.schedulers.choice import scheduler_of_hosts
from ..plugin_utils.validate import workflow

LONGEST_CALL = 1800  # seconds, for any but the one that runs the jobs


class ActionModule(Action):
    def act(self, arguments: Json) -> Json:
        store, step = Store(arguments["folder"]), arguments["step"]
        scheduler = scheduler_of_hosts(store)
        self.scheduler = scheduler.module
        self.given = {
            "user": store.read("run")["settings"]["user"],
            **scheduler.module_options(arguments.get("slurm_bin", "")),
        }
        if step == "read_cluster":
            workflow.read_cluster(store, self.delegate, self.call, self.say)
            cluster = store.read("cluster")
            return {"submit": "" if "error" in cluster else cluster["host"], "stand_by": workflow.stand_by(store)}
        if step == "stand_by":
            self.ask(self.scheduler, "stand_by", arguments["wanted"])
        else:
            workflow.validate(store, self.private_store(store), self.call, self.say)
        return {}

    def call(self, action: str, arguments: Json) -> Json:
        if action != "run":
            with within(LONGEST_CALL):
                return self.ask(self.scheduler, action, arguments, **self.given)
        # A module cannot stream, so it keeps its status in a file, which a second connection reads.
        path = result_spool.PREFIX + secrets.token_hex(8)
        # A retry by Ansible would run every job again.
        with suppress(KeyError):
            self._connection.set_option("reconnection_retries", 0)
        try:
            # The time limit starts with the first sign of life on that connection.
            with within(0), self.progress(path):
                answer = self.ask(self.scheduler, action, {**arguments, "progress": path}, **self.given)
        except HostError as error:
            if error.lost:
                return self.recover(path, error)
            raise
        with suppress(AnsibleError, HostError), within(PATIENCE):
            self._low_level_execute_command(f"rm -f {result_spool.answer_path(path)}")
        return answer

    def recover(self, path: str, error: HostError) -> Json:
        """A run that has lost its connection cleans up, and keeps what it has seen."""
        self.say("The connection was lost. Asking for the results so far.")
        end = time.monotonic() + 50
        while time.monotonic() < end:
            time.sleep(2)
            try:
                with within(PATIENCE), suppress(AnsibleError):
                    self._connection.reset()
                    return self.ask(self.scheduler, "recover", {"progress": path}, **self.given)
            except HostError as again:
                if not again.lost:
                    raise
        raise error

    @contextmanager
    def progress(self, path: str) -> Iterator[None]:
        done, connection = threading.Event(), copy.copy(self._connection)

        def poll() -> None:
            shown, interval = "", 1.0
            while not done.wait(interval):
                interval = min(interval * 1.2, 10)
                try:
                    output = connection.exec_command(f"cat {path}", sudoable=False)[1]
                except Exception as error:
                    # A refusal, as of a ticket that has expired, still shows that the host is there.
                    if re.search(r"(?i)timed out|no route|unreachable", str(error)):
                        continue
                    output = b""
                if done.is_set():
                    return
                # A network that goes silent would otherwise be waited on for ever.
                signal.alarm(PATIENCE)
                # The last line, because a login shell may print a banner first.
                status = output.decode(errors="replace").rpartition("\n")[2].strip()
                if status and status != shown:
                    self.say(f"  {status}")
                    shown = status

        threading.Thread(target=poll, daemon=True).start()
        try:
            yield
        finally:
            done.set()

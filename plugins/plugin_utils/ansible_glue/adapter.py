"""The one file that depends on Ansible's private interfaces, and on how its workers and its ssh client behave.

Look here first when a new ansible-core breaks the collection. All of it works from ansible-core 2.16 on.
"""

import copy
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils.base import command
from ...module_utils.base.errors import ClusterError
from ...module_utils.base.masking import mask
from ...module_utils.contracts.typed import Json

PATIENCE = 120  # seconds that a host may stay silent
_OLD_PYTHON = re.compile(r"SyntaxError|requires (a minimum of )?Python|No module named '?typing")
_NO_ANSWER = re.compile(r"(?i)timed out|no route|unreachable")
_COMMAND_NOT_FOUND = 127  # the shell's exit code
_CONNECTION_ENDED = 255  # ssh's exit code


class HostError(ClusterError):
    def __init__(self, message: str, detail: str = "", fix: str = "", lost: bool = False) -> None:
        super().__init__(message)
        self.lost = lost  # the connection failed, rather than the module
        self.detail = " ".join(mask(detail).split())[-300:]
        self.fix = fix


class _TimeIsUp(BaseException):
    """Not an Exception, which Ansible would catch and try again."""


@contextmanager
def within(seconds: int) -> Iterator[None]:
    """Give up on a host that takes the connection and then hangs. With 0, only `signal.alarm` starts the clock."""

    def interrupt(*_: object) -> None:
        raise _TimeIsUp

    earlier_handler = signal.signal(signal.SIGALRM, interrupt)
    earlier_seconds = signal.alarm(seconds)
    try:
        yield
    except _TimeIsUp:
        # The ssh client, a child of this worker, would wait for as long as the host hangs.
        command.run(["pkill", "-KILL", "-P", str(os.getpid())])
        fix = "Look for a hung mount, driver or network."
        raise HostError(f"the host gave no answer in {seconds or PATIENCE} s", fix=fix, lost=True) from None
    finally:
        signal.signal(signal.SIGALRM, earlier_handler)
        signal.alarm(earlier_seconds)


def _failure(result: Json) -> HostError:
    """Say in a sentence why a module has failed."""
    output = " ".join(str(result.get(key, "")) for key in ("module_stdout", "module_stderr")).strip()
    fix = "Install a newer Python there and name it in ansible_python_interpreter. Python 3.6 needs ansible-core 2.16."
    if _OLD_PYTHON.search(f"{output} {result.get('msg')}"):
        return HostError("the host's Python is too old for this version of Ansible", fix=fix)
    if result.get("rc") == _COMMAND_NOT_FOUND:
        return HostError("the host's Python was not found", output, fix)
    if result.get("rc") == _CONNECTION_ENDED:
        return HostError("the connection to the host was lost", output, lost=True)
    # From ansible-core 2.19, a module that raises has its message in the exception alone.
    raised = getattr(getattr(result.get("exception"), "event", None), "msg", "no reason given")
    return HostError(str(result.get("msg") or f"the module failed: {raised}").splitlines()[0], output)


class Adapter(ActionBase):
    """Ansible's base class of action plugins, with public names for what the collection needs of it."""

    _supports_check_mode = True
    _supports_async = False

    def run_task(self) -> Json:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        try:
            return self.run_task()
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @property
    def arguments(self) -> Json:
        return dict(self._task.args)

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def wants_diff(self) -> bool:
        return bool(self._task.diff)

    @property
    def delegate(self) -> str:
        """The host that the task is delegated to."""
        return str(self._task.delegate_to)

    def show(self, text: str) -> None:
        """Print text that is already safe for a terminal."""
        self._display.display(text)

    def warn(self, text: str) -> None:
        self._display.warning(text)

    def fill_in_templates(self, value: object) -> object:
        return self._templar.template(value)

    def module_result(self, name: str, arguments: Json) -> Json:
        """Run a module on the host, and leave its failures and the connection's as Ansible reports them."""
        full_name = name if "." in name else f"clusterproof.hpc.{name}"
        result: Json = self._execute_module(full_name, arguments, task_vars=self.variables)
        return result

    def module(self, name: str, **arguments: object) -> Json:
        """Run a module on the host. Every failure is a HostError."""
        try:
            result = self.module_result(name, arguments)
        except AnsibleConnectionFailure as error:
            self.abandon_connection()
            fix = "Check the host, or leave it out with --limit."
            raise HostError("the host cannot be reached", str(error), fix, lost=True) from error
        except AnsibleError as error:
            raise HostError("Ansible cannot run a module on the host", str(error)) from error
        if result.get("failed"):
            raise _failure(result)
        return result

    def abandon_connection(self) -> None:
        """Leave Ansible's temporary folder on a host that is lost, because removing it would be a second wait."""
        self._connection._shell.tmpdir = None

    def forbid_retries(self) -> None:
        """Keep Ansible from running a module again after the connection has failed."""
        # A local connection has no such option, and ansible-core 2.22 refuses to set one that does not exist.
        with suppress(KeyError, AnsibleError):
            self._connection.set_option("reconnection_retries", 0)

    def reconnect(self) -> bool:
        """Close the connection, so that the next call opens a new one. Returns whether that worked."""
        try:
            self._connection.reset()
        except AnsibleError:
            return False
        return True

    def try_to_remove(self, path: str) -> None:
        with suppress(AnsibleError, HostError), within(PATIENCE):
            self._low_level_execute_command(f"rm -f {path}")

    @contextmanager
    def watching(self, path: str, on_read: Callable[[str], None]) -> Iterator[None]:
        """Keep reading a file on the host through a second connection, while the first is busy with a module.

        A host that has answered there once, and then stays silent for PATIENCE seconds, gives a HostError.
        """
        done = threading.Event()
        connection = copy.copy(self._connection)

        def poll() -> None:
            interval = 1.0
            while not done.wait(interval):
                interval = min(interval * 1.2, 10)
                try:
                    output = connection.exec_command(f"cat {path}", sudoable=False)[1]
                except Exception as error:
                    if _NO_ANSWER.search(str(error)):
                        continue
                    # A refusal, as of a ticket that has expired, still shows that the host is there.
                    output = b""
                if done.is_set():
                    return
                signal.alarm(PATIENCE)
                on_read(output.decode(errors="replace"))

        with within(0):
            threading.Thread(target=poll, daemon=True).start()
            try:
                yield
            finally:
                done.set()


class TaskResult(NamedTuple):
    """What a callback plugin is told of one task on one host."""

    host: str
    task: str
    action: str
    run_once: bool
    wants_diff: bool
    returned: Json


def task_result(result: Any) -> TaskResult:
    """Ansible's own class has public names for these only from ansible-core 2.19."""
    task = result._task
    return TaskResult(result._host.get_name(), task.name, task.action, task.run_once, task.diff, result._result)

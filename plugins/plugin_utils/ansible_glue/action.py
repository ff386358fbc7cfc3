"""What the collection's action plugins share: one error boundary, and module calls that fail in a sentence."""

import difflib
import json
import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ...module_utils.base import command
from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.masking import mask
from ...module_utils.contracts.typed import Json
from ..core.store import Store
from ..report.report_text import plain

_OLD_PYTHON = re.compile(r"SyntaxError|requires (a minimum of )?Python|No module named '?typing")
PATIENCE = 120  # seconds
_PATHS = ("out", "textfile", "runs")  # the settings that say where results go
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _specification(options: Json) -> Json:
    return {
        name: {key: value for key, value in option.items() if key not in ("description", "suboptions")}
        | ({"options": _specification(option["suboptions"])} if "suboptions" in option else {})
        for name, option in options.items()
    }


class HostError(ClusterError):
    def __init__(self, message: str, detail: str = "", fix: str = "", lost: bool = False) -> None:
        super().__init__(message)
        self.lost = lost  # the connection, rather than the module
        self.detail = " ".join(mask(detail).split())[-300:]
        self.fix = fix


def described(error: ClusterError) -> str:
    return f"{error} ({error.detail})" if isinstance(error, HostError) and error.detail else str(error)


class _Late(BaseException):
    """Not an Exception, which Ansible would catch and try again."""


@contextmanager
def within(seconds: int) -> Iterator[None]:
    """Give up on a host that takes the connection and then hangs. `signal.alarm` renews the time."""

    def late(*_: object) -> None:
        raise _Late

    earlier = signal.signal(signal.SIGALRM, late)
    left = signal.alarm(seconds)
    try:
        yield
    except _Late:
        # The ssh client would wait for as long as the host hangs.
        command.run(["pkill", "-KILL", "-P", str(os.getpid())])
        fix = "Look for a hung mount, driver or network."
        raise HostError(f"the host gave no answer in {seconds or PATIENCE} s", fix=fix, lost=True) from None
    finally:
        signal.signal(signal.SIGALRM, earlier)
        signal.alarm(left)


class Action(ActionBase):
    _supports_check_mode = True
    _supports_async = False

    def act(self, arguments: Json) -> Json:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        try:
            return {"changed": False, **self.act(self._task.args)}
        except ClusterError as error:
            if isinstance(error, UsageError):
                self.leave_outcome("refused")
                if "folder" in self._task.args:
                    Store(self._task.args["folder"]).end()
            return {"failed": True, "msg": "\n".join(map(plain, described(error).split("\n")))}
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

    def variable(self, name: str, default: Any = None) -> Any:
        """A variable's value as plain data, with its templates filled in."""
        text = self.written(name, default)
        # Filling in a large value is slow, and most have no template.
        if name in self.variables and re.search(r"{[{%#]", text):
            text = json.dumps(self._templar.template(self.variables[name]), default=str)
        return json.loads(text)

    def written(self, name: str, default: Any = None) -> str:
        """A variable's value as JSON, with its templates left as they are."""
        return json.dumps(self.variables.get(name, default), default=str)

    def private_store(self, store: Store) -> Store:
        """For what a run's tasks share and its folder must not hold. Ansible removes it when the playbook ends."""
        folder = Path(constants.DEFAULT_LOCAL_TMP, f"clusterproof-{store.read('run')['id']}")
        (folder / "snapshots").mkdir(parents=True, exist_ok=True)
        return Store(folder)

    def begin_settings(self, store: Store, role: str, settings: Json) -> None:
        """Keep the settings of the play's first host, to hold the other hosts' to them."""
        host, written = self.variables["inventory_hostname"], {name: self.written(f"{role}_{name}") for name in _PATHS}
        self.private_store(store).write("settings", {"settings": settings, "host": host, "written": written})

    def own_settings(self, store: Store, role: str, settings: Json, per_host: tuple[str, ...]) -> Json:
        """Those of this host's settings that are its own. One that holds for the whole run must be the same for all."""
        self.refuse_slips(role)
        first = self.private_store(store).read("settings")
        for name, value in settings.items():
            # A template for a path often has the time in it, and gives another path each time.
            same_template = name in _PATHS and self.written(f"{role}_{name}") == first["written"][name]
            if name not in per_host and value != first["settings"][name] and not same_template:
                raise self.differs(f"{role}_{name}", first["host"])
        return {name: settings[name] for name in per_host}

    def differs(self, variable: str, first_host: str) -> UsageError:
        """It does not name this host, so that a group's hosts give one message."""
        groups = [group for group in self.variables.get("group_names", ()) if group != "ungrouped"]
        who = f"a host of group {', '.join(groups)}" if groups else "another host"
        return UsageError(
            f"{variable} is not the same for {who} as for {first_host}. It holds for the whole run, "
            "so set it for all hosts, in group_vars/all or with -e."
        )

    def leave_outcome(self, outcome: str) -> None:
        """For the command, which makes its exit code of it."""
        if path := self.variable("__clusterproof_outcome"):
            # Never shorter than before, so that a full disk cannot refuse it.
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(outcome.ljust(16))

    def refuse_slips(self, role: str) -> None:
        """Ansible passes over an unknown variable, and `validate_levl=read-only` must not submit jobs."""
        defaults = Path(__file__).parents[3] / "roles" / role / "defaults/main.yml"
        known = [name.partition("_")[2] for name in yaml.load(defaults.read_bytes(), _LOADER)]
        for name in (name for name in self.variables if name.startswith(f"{role}_")):
            close = difflib.get_close_matches(name.partition("_")[2], known, 1, 0.85)
            if close and name != f"{role}_{close[0]}":
                raise UsageError(f"There is no variable {name}. Did you mean {role}_{close[0]}?")

    def play(self) -> Json:
        """Which of the inventory's hosts the play has."""
        hosts, inventory = self.variables["ansible_play_hosts_all"], self.variables["groups"]["all"]
        return {
            "hosts": list(hosts),
            "inventory": list(inventory),
            "limited": bool(self.variables.get("ansible_limit")),
        }

    def say(self, text: str) -> None:
        self._display.display("\n".join(map(plain, text.split("\n"))))

    def ask(self, name: str, action: str, arguments: Json, **options: str) -> Json:
        """Call one of the internal modules. JSON text keeps Ansible from looking into large values, or at templates."""
        return dict(json.loads(self.module(name, action=action, arguments=json.dumps(arguments), **options)["answer"]))

    def options(self, documentation: str, given: Json) -> Json:
        """Check arguments against a module's documentation, which is thus the only copy of its argument spec."""
        checked = ArgumentSpecValidator(_specification(yaml.load(documentation, _LOADER)["options"])).validate(given)
        if checked.error_messages:
            raise UsageError(mask("; ".join(checked.error_messages)))
        return dict(json.loads(json.dumps(checked.validated_parameters, default=str)))

    def module(self, name: str, **arguments: Any) -> Json:
        try:
            result: Json = self._execute_module(
                name if "." in name else f"clusterproof.hpc.{name}", arguments, task_vars=self.variables
            )
        except AnsibleConnectionFailure as error:
            self._connection._shell.tmpdir = None  # removing it would fail the same way
            fix = "Check the host, or leave it out with --limit."
            raise HostError("the host cannot be reached", str(error), fix, lost=True) from error
        except AnsibleError as error:
            raise HostError("Ansible cannot run a module on the host", str(error)) from error
        if not result.get("failed"):
            return result
        said = " ".join(str(result.get(key, "")) for key in ("module_stdout", "module_stderr")).strip()
        fix = (
            "Install a newer Python there and name it in ansible_python_interpreter. "
            "Python 3.6 needs ansible-core 2.16."
        )
        if _OLD_PYTHON.search(f"{said} {result.get('msg')}"):
            raise HostError("the host's Python is too old for this version of Ansible", fix=fix)
        if result.get("rc") == 127:
            raise HostError("the host's Python was not found", said, fix)
        # ssh exits with 255 when the connection ends in the middle of a module.
        if result.get("rc") == 255:
            raise HostError("the connection to the host was lost", said, lost=True)
        # From ansible-core 2.19, a module that raises has its message in the exception alone.
        raised = getattr(getattr(result.get("exception"), "event", None), "msg", "no reason given")
        raise HostError(str(result.get("msg") or f"the module failed: {raised}").splitlines()[0], said)

"""What the collection's action plugins share: one error boundary, and module calls that fail in a sentence."""

import json
import re
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils.command import ClusterError, Json
from ..plugin_utils.report.terminal import plain
from ..plugin_utils.settings import UsageError
from ..plugin_utils.store import Store

_OLD_PYTHON = re.compile(r"SyntaxError|requires (a minimum of )?Python|No module named '?typing")


class HostError(ClusterError):
    def __init__(self, message: str, detail: str = "", fix: str = "") -> None:
        super().__init__(message)
        self.detail = " ".join(detail.split())[-300:]
        self.fix = fix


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
            if isinstance(error, UsageError) and "folder" in self._task.args:
                Store(self._task.args["folder"]).refuse()
            return {"failed": True, "msg": plain(str(error))}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def variable(self, name: str, default: Any = None) -> Any:
        """A variable's value as plain data, with its templates filled in."""
        value = self._templar.template(self.variables[name]) if name in self.variables else default
        return json.loads(json.dumps(value, default=str))

    def say(self, text: str) -> None:
        self._display.display("\n".join(map(plain, text.split("\n"))))

    def module(self, name: str, **arguments: Any) -> Json:
        try:
            result: Json = self._execute_module(f"clusterproof.hpc.{name}", arguments, task_vars=self.variables)
        except AnsibleConnectionFailure as error:
            fix = "Check the host, or leave it out with --limit."
            raise HostError("the host cannot be reached", str(error), fix) from error
        except AnsibleError as error:
            raise HostError("Ansible cannot run a module on the host", str(error)) from error
        if not result.get("failed"):
            return result
        said = " ".join(str(result.get(key, "")) for key in ("module_stdout", "module_stderr")).strip()
        fix = "Install a newer Python there and name it in ansible_python_interpreter. Python 3.6 needs ansible-core 2.16."
        if _OLD_PYTHON.search(f"{said} {result.get('msg')}"):
            raise HostError("the host's Python is too old for this version of Ansible", fix=fix)
        if result.get("rc") == 127:
            raise HostError("the host's Python was not found", said, fix)
        raise HostError(str(result.get("msg", "the module failed")).splitlines()[0], said)

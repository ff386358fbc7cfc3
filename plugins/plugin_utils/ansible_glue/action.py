"""What the collection's action plugins share: one error boundary, and the reading of variables and settings."""

import difflib
import json
import os
import re
from pathlib import Path
from typing import Any, TypedDict

import yaml
from ansible import constants
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils.base.errors import ClusterError, UsageError
from ...module_utils.base.masking import mask
from ...module_utils.contracts.typed import Json
from ..core.store import Store
from ..report.report_text import plain
from .adapter import PATIENCE, Adapter, HostError, within

__all__ = ["PATIENCE", "Action", "HostError", "described", "within"]

_PATHS = ("out", "textfile", "runs")  # the settings that say where results go
_ONLY_FOR_READERS = ("description", "version_added", "suboptions")  # an argument spec has no such keys
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Play(TypedDict):
    """Which of the inventory's hosts the play has."""

    hosts: list[str]
    inventory: list[str]
    limited: bool  # by --limit


def _argument_spec(documented: Json) -> Json:
    spec = {}
    for name, option in documented.items():
        spec[name] = {key: value for key, value in option.items() if key not in _ONLY_FOR_READERS}
        if "suboptions" in option:
            spec[name]["options"] = _argument_spec(option["suboptions"])
    return spec


def _plain_lines(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def described(error: ClusterError) -> str:
    return f"{error} ({error.detail})" if isinstance(error, HostError) and error.detail else str(error)


class Action(Adapter):
    def act(self, arguments: Json) -> Json:
        """Do the task, and return its result. A ClusterError fails it with that message."""
        raise NotImplementedError

    def run_task(self) -> Json:
        try:
            return {"changed": False, **self.act(self.arguments)}
        except ClusterError as error:
            if isinstance(error, UsageError):
                self.leave_outcome("refused")
                if "folder" in self.arguments:
                    Store(self.arguments["folder"]).end()
            return {"failed": True, "msg": _plain_lines(described(error))}

    def variable(self, name: str, default: Any = None) -> Any:
        """A variable's value as plain data, with its templates filled in."""
        text = self.written(name, default)
        # Filling in a large value is slow, and most have no template.
        if name in self.variables and re.search(r"{[{%#]", text):
            text = json.dumps(self.fill_in_templates(self.variables[name]), default=str)
        return json.loads(text)

    def written(self, name: str, default: Any = None) -> str:
        """A variable's value as JSON, with its templates left as they are."""
        return json.dumps(self.variables.get(name, default), default=str)

    def private_store(self, store: Store) -> Store:
        """A store for what the tasks share but the run's folder must not hold. Ansible removes it at the end."""
        folder = Path(constants.DEFAULT_LOCAL_TMP, f"clusterproof-{store.read('run')['id']}")
        (folder / "snapshots").mkdir(parents=True, exist_ok=True)
        return Store(folder)

    def begin_settings(self, store: Store, role: str, settings: Json) -> None:
        """Save the settings of the play's first host, with which `own_settings` compares those of the others."""
        host = self.variables["inventory_hostname"]
        written = {name: self.written(f"{role}_{name}") for name in _PATHS}
        self.private_store(store).write("settings", {"settings": settings, "host": host, "written": written})

    def own_settings(self, store: Store, role: str, settings: Json, per_host: tuple[str, ...]) -> Json:
        """This host's values of the `per_host` settings. Every other setting must be the same as the first host's."""
        self.refuse_slips(role)
        first = self.private_store(store).read("settings")
        for name, value in settings.items():
            # A template for a path often has the time in it, and gives another path each time.
            same_template = name in _PATHS and self.written(f"{role}_{name}") == first["written"][name]
            if name not in per_host and value != first["settings"][name] and not same_template:
                raise self.differs(f"{role}_{name}", first["host"])
        return {name: settings[name] for name in per_host}

    def differs(self, variable: str, first_host: str) -> UsageError:
        """The error does not name this host, so that all hosts of a group give the same message."""
        groups = [group for group in self.variables.get("group_names", ()) if group != "ungrouped"]
        who = f"a host of group {', '.join(groups)}" if groups else "another host"
        return UsageError(
            f"{variable} is not the same for {who} as for {first_host}. It holds for the whole run, "
            "so set it for all hosts, in group_vars/all or with -e."
        )

    def leave_outcome(self, outcome: str) -> None:
        """Write the outcome to the file from which the `clusterproof` command takes its exit code."""
        if path := self.variable("__clusterproof_outcome"):
            # The file is overwritten in place at a fixed length, so that a full disk cannot refuse the write.
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(outcome.ljust(16))

    def refuse_slips(self, role: str) -> None:
        """Ansible passes over an unknown variable, and `validate_levl=read-only` must not submit jobs."""
        defaults = Path(__file__).parents[3] / "roles" / role / "defaults/main.yml"
        known = [name.partition("_")[2] for name in yaml.load(defaults.read_bytes(), _LOADER)]
        for name in self.variables:
            if not name.startswith(f"{role}_"):
                continue
            close = difflib.get_close_matches(name.partition("_")[2], known, 1, 0.85)
            if close and name != f"{role}_{close[0]}":
                raise UsageError(f"There is no variable {name}. Did you mean {role}_{close[0]}?")

    def play(self) -> Play:
        return {
            "hosts": list(self.variables["ansible_play_hosts_all"]),
            "inventory": list(self.variables["groups"]["all"]),
            "limited": bool(self.variables.get("ansible_limit")),
        }

    def say(self, text: str) -> None:
        """Print text that may come from a cluster, and so may hold control characters."""
        self.show(_plain_lines(text))

    def ask(self, name: str, action: str, arguments: Json, **options: str) -> Json:
        """Call one of the internal modules. JSON text keeps Ansible from looking into large values, or at templates."""
        return dict(json.loads(self.module(name, action=action, arguments=json.dumps(arguments), **options)["answer"]))

    def options(self, documentation: str, given: Json) -> Json:
        """Check arguments against a module's documentation, which is thus the only copy of its argument spec."""
        checked = ArgumentSpecValidator(_argument_spec(yaml.load(documentation, _LOADER)["options"])).validate(given)
        if checked.error_messages:
            raise UsageError(mask("; ".join(checked.error_messages)))
        return dict(json.loads(json.dumps(checked.validated_parameters, default=str)))

"""The variables of role `drift`, checked whole before anything is run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.base.errors import UsageError
from ...module_utils.contracts.snapshot import Watch
from ...module_utils.contracts.typed import Json
from ..core import convert
from ..core.convert import setting
from ..core.saved import WaiverEntry

KEEP_ALL = 100_000
PER_HOST = ("waivers",)  # the settings that each host may have differently


def _waiver(value: Any) -> Json:
    keys = {"key": convert.text, "nodes": convert.names, "reason": convert.text, "expires": convert.date}
    waiver = convert.mapping(value, ("key", "reason", "expires"), **keys)
    return {"check": waiver.pop("key"), **waiver}


def _patterns(value: Any) -> list[str]:
    items = value if isinstance(value, list) else convert.text(value).split(",")
    return list(filter(None, map(convert.text, items)))


def _path(value: Any) -> str:
    if not os.path.isabs(convert.text(value)):
        raise ValueError("it must start with /")
    return os.path.normpath(convert.text(value))


def _file(value: Any) -> Json:
    entry = value if isinstance(value, Mapping) else {"path": value}
    return convert.mapping(entry, ("path",), path=_path, show=convert.switch, peers=convert.switch)


def _command(value: Any) -> Json:
    keys = {"name": convert.label, "command": convert.words, "seconds": convert.whole(1, 3600)}
    return convert.mapping(value, ("name", "command"), **keys, secret=convert.switch, peers=convert.switch)


def watch(files: Any, commands: Any) -> Watch:
    """The variables drift_files and drift_commands, which may differ from host to host."""
    checked_files = convert.converted("drift_files", convert.each(_file), files)
    checked_commands = convert.converted("drift_commands", convert.each(_command), commands)
    if len({command["name"] for command in checked_commands}) < len(checked_commands):
        raise UsageError("drift_commands has two commands of the same name.")
    return {"files": checked_files, "commands": checked_commands}


@dataclass(frozen=True)
class Settings:
    """Each field is the variable drift_FIELD, described in the role's argument specs."""

    out: str = setting(convert.text, "")
    runs: str = setting(convert.text, "clusterproof-runs")
    keep: int = setting(convert.whole(1, KEEP_ALL), 30)
    textfile: str = setting(convert.text, "")
    quiet: bool = setting(convert.switch, False)
    baseline: str = setting(convert.text, "")
    accept: bool = setting(convert.switch, False)
    via: str = setting(lambda value: convert.one_of("way", ("ssh", "slurm"), value), "ssh")
    run_prolog: bool = setting(convert.switch, False)
    nodes: list[str] = setting(convert.names, [])
    submit_host: str = setting(convert.text, "")
    timeout: int = setting(convert.whole(1, 86400), 120)
    min_coverage: float = setting(convert.percent, 100)
    ignore: list[str] = setting(_patterns, [])
    waivers: list[WaiverEntry] = setting(convert.each(_waiver), [])

    def __post_init__(self) -> None:
        if self.accept and not self.baseline:
            raise UsageError("To accept the present state, name the file for it with --baseline or drift_baseline.")
        if self.nodes and self.via != "slurm":
            raise UsageError("drift_nodes is for drift_via=slurm. Over ssh, choose hosts with --limit.")


VARIABLES = convert.variables_of(Settings, "drift")


def from_variables(variables: Mapping[str, Any]) -> Settings:
    return convert.settings_from(Settings, "drift", variables)

"""The variables of role `configure`, checked whole before anything is written.

Those that stand for a module's options are left to that module: the ones in GRES_OPTIONS, and what
configure_accounting and configure_pbs hold.
"""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, cast

from ...module_utils.contracts.typed import Json
from ..core import convert
from ..core.convert import setting
from ..core.saved import Snapshot
from .change import settings_change
from .wanted import GresOptions

GRES_OPTIONS = ("gres", "discover", "autodetect", "allow_fewer_gpus", "ignore_checks")


def _by_host_list(value: Any) -> dict[str, Json]:
    entries = value or {}
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise ValueError("must map host lists to mappings such as {gres: [...]}")
    return entries


def _file_settings(value: Any) -> Json:
    settings = value or {}
    if not isinstance(settings, dict):
        raise ValueError("must be a mapping of keys to values")
    settings_change(settings)  # refuses what cannot be written to the file
    return settings


def _seconds(value: Any) -> int:
    if not str(value).isdecimal():
        raise ValueError("must be a whole number of seconds")
    return int(value)


@dataclass(frozen=True)
class Settings:
    """Each field is the variable configure_FIELD, described in the role's argument specs."""

    nodes: dict[str, Json] = setting(_by_host_list, {})
    slurm_conf: Json = setting(_file_settings, {})
    slurm_conf_include: Json = setting(_file_settings, {})
    cgroup_conf: Json = setting(_file_settings, {})
    timeout: int = setting(_seconds, 60)
    restart: bool = setting(convert.switch, False)
    restart_command: list[str] = setting(lambda value: shlex.split(str(value)), "systemctl restart")


VARIABLES = convert.variables_of(Settings, "configure")


def from_variables(variables: Mapping[str, Any]) -> Settings:
    return convert.settings_from(Settings, "configure", variables)


class HostOptions(GresOptions):
    """What a host's variables declare for Slurm's files."""

    by_nodes: dict[str, GresOptions]  # configure_nodes
    slurm_conf: Json
    slurm_conf_include: Json
    cgroup_conf: Json


def options_of(snapshot: Snapshot) -> HostOptions:
    return cast(HostOptions, snapshot["options"])


class RolloutSettings(TypedDict):
    timeout: int
    may_restart: bool
    restart_command: list[str]


class HostInPlay(Snapshot):
    """The snapshot of a host that role `configure` may change."""

    rollout: RolloutSettings

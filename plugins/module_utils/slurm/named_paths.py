"""The programs, folders and plugins that slurm.conf names, and who needs each."""

import os
import re
from typing import Dict, Iterator, List, NamedTuple, Set, Tuple

from ..contracts.rollout import NamedPath
from ..slurm_files.conf import REPEATED, Config
from .usable_paths import ANY_USER, FILE, FOLDER, PLUGIN, PROGRAM, USER, WRITABLE_FOLDER
from .versions import RELATIVE_PROLOG, version_of

CHECK = "reload.paths"
NODE, CONTROLLER, SUBMITTER = "node", "controller", "submitter"  # every host with Slurm's files can submit


class _Use(NamedTuple):
    role: str
    kind: str
    keys: str
    user: str = ""  # the role's daemon's, unless given


_PARENT = "parent"  # the daemon makes the file or folder itself, in a folder that must be there
_USES = (
    _Use(NODE, PROGRAM, "Prolog Epilog HealthCheckProgram UnkillableStepProgram RebootProgram"),
    _Use(NODE, PROGRAM, "TaskProlog TaskEpilog", ANY_USER),
    _Use(NODE, FOLDER, "TmpFS"),
    _Use(NODE, _PARENT, "SlurmdSpoolDir SlurmdLogFile SlurmdPidFile"),
    _Use(NODE, USER, "SlurmUser SlurmdUser"),
    # A node loads these only when a job starts, so a reload would not show that one is missing.
    _Use(NODE, PLUGIN, "TaskPlugin ProctrackType JobAcctGatherType MpiDefault JobContainerType AcctGatherEnergyType"),
    _Use(NODE, PLUGIN, "AcctGatherProfileType AcctGatherInterconnectType AcctGatherFilesystemType"),
    _Use(CONTROLLER, PROGRAM, "PrologSlurmctld EpilogSlurmctld ResvProlog ResvEpilog MailProg ResumeProgram"),
    _Use(CONTROLLER, PROGRAM, "SuspendProgram ResumeFailProgram SlurmctldPrimaryOnProg SlurmctldPrimaryOffProg"),
    _Use(CONTROLLER, WRITABLE_FOLDER, "StateSaveLocation"),
    _Use(CONTROLLER, _PARENT, "SlurmctldLogFile SlurmctldPidFile SlurmSchedLogFile"),
    _Use(CONTROLLER, USER, "SlurmUser"),
    _Use(SUBMITTER, PROGRAM, "SrunProlog SrunEpilog", ANY_USER),
    _Use(SUBMITTER, FILE, "PlugStackConfig"),
    _Use(SUBMITTER, PLUGIN, "CliFilterPlugins"),
)
_PLUGIN_KINDS = {"TaskPlugin": "task", "MpiDefault": "mpi", "CliFilterPlugins": "cli_filter"}


def roles(is_node: bool, is_controller: bool) -> Set[str]:
    return {role for role, has_it in ((SUBMITTER, True), (NODE, is_node), (CONTROLLER, is_controller)) if has_it}


def needed(slurm: Config, roles: Set[str], node: str, running: Dict[str, str], declared: Set[str]) -> List[NamedPath]:
    """What a host with these roles needs. `running` has the settings in use, by lower-case key, to tell what is new."""
    found: List[NamedPath] = []
    for key, value, kind, path, user in _named(slurm, roles, running):
        in_use = [
            text.partition("(")[0].lower() for name, text in running.items() if name.partition("[")[0] == key.lower()
        ]
        is_new = key.lower() in declared or not set(value.lower().split(",")) <= set(",".join(in_use).split(","))
        if is_new or kind != PLUGIN:
            path = path.replace("%n", node).replace("%h", node) if node else path
            found.append({"setting": f"{key}={value}", "kind": kind, "path": path, "user": user, "is_new": is_new})
    return found


def _named(slurm: Config, roles: Set[str], running: Dict[str, str]) -> Iterator[Tuple[str, str, str, str, str]]:
    """Each key and its value, with the kind, the path and the user of what it names."""
    users = {CONTROLLER: slurm.value("slurmuser") or "root", NODE: slurm.value("slurmduser") or "root"}
    plugin_folders = (slurm.value("plugindir") or running.get("plugindir", "")).split(":")
    for use in _USES:
        if use.role not in roles:
            continue
        for key in use.keys.split():
            if key == "RebootProgram" and "reboot_from_controller" in slurm.words("slurmctldparameters"):
                continue
            for value in _values(slurm, key):
                if _is_beside_slurm_conf(key, value, running):
                    continue
                for kind, path in _paths(key, use.kind, value, plugin_folders):
                    yield key, value, kind, path, use.user or users.get(use.role, "root")
    folder = os.path.dirname(slurm.path)
    if NODE in roles or (CONTROLLER in roles and "enable_configless" in slurm.words("slurmctldparameters")):
        for key in ("Prolog", "Epilog"):
            for value in _values(slurm, key):
                if _is_beside_slurm_conf(key, value, running):
                    yield key, value, PROGRAM, f"{folder}/{value}", users[NODE]
    if SUBMITTER in roles and slurm.value("plugindir"):
        yield "PluginDir", slurm.value("plugindir"), FOLDER, plugin_folders[0], "root"
    if CONTROLLER in roles:
        if "lua" in _plugin_names(slurm, "jobsubmitplugins"):
            yield "JobSubmitPlugins", "lua", FILE, f"{folder}/job_submit.lua", users[CONTROLLER]
        if _plugin_names(slurm, "jobcomptype") == ["script"] and slurm.value("jobcomploc"):
            yield "JobCompLoc", slurm.value("jobcomploc"), PROGRAM, slurm.value("jobcomploc"), users[CONTROLLER]
        if _plugin_names(slurm, "jobcomptype") == ["filetxt"] and slurm.value("jobcomploc"):
            yield "JobCompLoc", slurm.value("jobcomploc"), FOLDER, os.path.dirname(slurm.value("jobcomploc")), "root"
        key_file = re.search(r"(?:jwt_key|jwks)=(/[^,]+)", slurm.value("authaltparameters"))
        if key_file:
            yield "AuthAltParameters", key_file[0], FILE, key_file[1], users[CONTROLLER]
    if (
        SUBMITTER in roles
        and "lua" in _plugin_names(slurm, "clifilterplugins")
        and not slurm.value("clifilterparameters")
    ):
        yield "CliFilterPlugins", "lua", FILE, f"{folder}/cli_filter.lua", "root"


def _is_beside_slurm_conf(key: str, value: str, running: Dict[str, str]) -> bool:
    if key not in ("Prolog", "Epilog") or os.path.isabs(value):
        return False
    return version_of(running.get("slurm_version", "")) >= RELATIVE_PROLOG


def _plugin_names(slurm: Config, key: str) -> List[str]:
    return [word.rpartition("/")[2] for word in slurm.words(key)]


def _values(slurm: Config, key: str) -> List[str]:
    values = [line.pairs[0].value for line in slurm.lines if line.key == key.lower()]
    if key.lower() not in REPEATED:
        values = values[-1:]
    return [value for value in values if value.strip()]


def _paths(key: str, kind: str, value: str, plugin_folders: List[str]) -> Iterator[Tuple[str, str]]:
    if kind == _PARENT:
        yield FOLDER, os.path.dirname(value.rstrip("/").partition("%")[0])
    elif kind == PLUGIN:
        for plugin in value.split(","):
            prefix, __, name = plugin.rpartition("/")
            if name.lower() != "none" and (prefix or key in _PLUGIN_KINDS) and all(plugin_folders):
                file = f"{prefix or _PLUGIN_KINDS[key]}_{name}.so"
                yield PLUGIN, ":".join(f"{folder}/{file}" for folder in plugin_folders)
    elif kind == PROGRAM:
        yield PROGRAM, value.split()[0]  # RebootProgram can have arguments
    elif os.path.isabs(value) or kind != FILE:
        yield kind, value

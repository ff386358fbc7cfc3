"""What a rollout writes in its journal: all that it takes to finish or undo it from any step, on any machine."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, TypedDict

from ...module_utils.slurm.rollout import rollout_journal
from ...module_utils.slurm.versions import RELOAD_RESTARTS
from ...module_utils.slurm_files import conf
from ..core.playbook_process import Process
from ..schedulers.slurm.running import totals
from ..slurm_files.parsed import parsed_files
from . import live_state, node_states
from .change import ReloadKind
from .node_states import NodeStates
from .reload import Reload

Step = Literal["try", "write", "put_back", "restart", "reconfigure", "confirm", "discard", "done"]


class HostFiles(TypedDict):
    paths: dict[str, str]  # of slurm.conf, gres.conf and cgroup.conf
    writes: list[str]
    fingerprints: dict[str, str]  # of each file as it was judged
    restart_command: list[str]
    logs: dict[str, str]  # by daemon


class Wave(TypedDict):
    daemon: str
    hosts: list[str]


@dataclass
class Journal:
    tag: str
    path: str
    reload: ReloadKind
    timeout: int
    hosts: dict[str, HostFiles]
    host_of: dict[str, str]  # the host of each of the play's nodes
    waves: list[Wave]
    controller_log: str
    expected_gres: dict[str, dict[str, int]]
    new_gres: list[str]
    declared: list[str]  # the lower-case keys that it sets in slurm.conf
    may_reset: bool  # the admin lets a reload reset what was set with scontrol
    starts_anew: bool  # whether the reload gives each slurmd a new start time
    logging: dict[str, str]
    boot_time: str
    nodes: NodeStates

    step: Step = "try"
    undoing: bool = False
    waves_left: list[Wave] = field(default_factory=list)  # the first is the one under way
    restarted: list[Wave] = field(default_factory=list)
    loaded: bool = False  # whether a daemon may have read the new files
    errors: list[str] = field(default_factory=list)  # why it is being undone
    unreached: list[str] = field(default_factory=list)  # what could not be undone yet

    writer: str | None = None  # the run that keeps the journal now; None until it is on the cluster
    process: Process | None = None
    lease: int = 0  # seconds after the last entry for which the writer counts as alive, where it cannot be seen


def begin(reload: Reload, tag: str) -> Journal:
    plan = reload.plan
    cluster = reload.cluster
    node_hosts = list(plan.nodes.values())
    # One slurmd restarts first, so that the others keep running if it does not come back.
    waves: list[Wave] = [
        {"daemon": "slurmd", "hosts": node_hosts[:1]},
        {"daemon": "slurmd", "hosts": node_hosts[1:]},
        {"daemon": "slurmctld", "hosts": plan.controllers},
    ]
    return Journal(
        tag=tag,
        path=rollout_journal.path_beside(reload.controller.snapshot["slurm"]["paths"]["slurm.conf"]),
        reload=plan.reload,
        timeout=max(snapshot["rollout"]["timeout"] for snapshot in plan.hosts.values()),
        hosts={host: _files_of(reload, host) for host in plan.hosts},
        host_of=plan.nodes,
        waves=[wave for wave in waves if wave["hosts"] and plan.reload == "restart"],
        controller_log=cluster.config.get("SlurmctldLogFile", ""),
        expected_gres={name: totals(wanted.declared) for name, wanted in plan.goal.items()},
        new_gres=list(plan.new_gres),
        declared=sorted(reload.declared),
        may_reset=live_state.CHECK in plan.ignored,
        starts_anew=plan.reload == "restart" or cluster.version >= RELOAD_RESTARTS,
        logging={
            key: cluster.config[key]
            for key in live_state.LOGGING
            if key in cluster.config and key.lower() not in reload.declared
        },
        boot_time=cluster.config.get("BOOT_TIME", ""),
        nodes=node_states.of(cluster),
    )


def _files_of(reload: Reload, host: str) -> HostFiles:
    snapshot = reload.plan.hosts[host]
    change = reload.plan.changes.get(host)
    # A configless host has only a cache, which the reload itself renews.
    texts = {path: text for file in parsed_files(snapshot) for path, text in file.texts.items()} if change else {}
    config = reload.cluster.config
    slurmd_log = config.get("SlurmdLogFile", "").replace("%n", reload.node_on.get(host, ""))
    slurmd_log = slurmd_log.replace("%h", snapshot["hostname"].partition(".")[0])
    return {
        "paths": snapshot["slurm"]["paths"],
        "writes": sorted(change.texts) if change else [],
        "fingerprints": {path: _fingerprint(text or "") for path, text in texts.items()},
        "restart_command": snapshot["rollout"]["restart_command"],
        "logs": {"slurmd": slurmd_log, "slurmctld": config.get("SlurmctldLogFile", "")},
    }


_fingerprint = lru_cache(maxsize=256)(conf.fingerprint)  # thousands of hosts have the same slurm.conf

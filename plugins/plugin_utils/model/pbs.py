"""A PBS cluster, put in the terms that the checks shared with Slurm use."""

import json
import re
from functools import cached_property

from ...module_utils.command import Json
from ...module_utils.hostlist import natural
from ...module_utils.pbs.changes import provisionable
from ...module_utils.pbs.client import Objects
from ..settings import Settings
from .access import Access
from .cluster import Cluster
from .lanes import Lane
from .node import Node

_CLOSED = {
    "down": "DOWN",
    "state-unknown": "UNKNOWN",
    "Stale": "DOWN",
    "unresolvable": "DOWN",
    "offline": "DRAIN",
    "maintenance": "DRAIN",
    "sleep": "POWERED_DOWN",
}
# What the daemons keep for themselves. The last line comes from the moms, which would lose to a value that was set.
_STATE = re.compile(
    r"state|state_count|total_jobs|hasnodes|jobs|resv|license.*|pbs_version|ntype|pcpus|sharing|last_\w+_time|type"
    r"|server_(state|host)|default_chunk\.ncpus|resources_assigned\..*|FLicenses|current_(aoe|eoe)|Mom|Port|comment"
    r"|maintenance_jobs|in_multivnode_host"
    r"|resources_available\.(arch|host|v?mem|hpmem|ncpus|vnode|cgswap)"
)


def settings_of(attributes: dict[str, str]) -> dict[str, str]:
    """Those that an admin sets. The server works out its own power_provisioning."""
    own = ("power_provisioning",) if "server_state" in attributes else ()
    return {key: value for key, value in attributes.items() if value and key not in own and not _STATE.fullmatch(key)}


class PbsCluster(Cluster):
    scheduler = "PBS"
    where_gpus_are_set = "resources_available.ngpus"

    def __init__(self, view: Json) -> None:
        super().__init__(view)
        self.server: dict[str, str] = next(iter(view["server"].values()))
        self.config = {"ClusterName": next(iter(view["server"]))}
        self.release = self.server.get("pbs_version", "")
        self.vnodes: Objects = view["node"]
        # Each reservation has a queue, which comes and goes with it.
        self.queues: Objects = {name: one for name, one in view["queue"].items() if not re.fullmatch(r"[RSM]\d+", name)}
        self.resources: Objects = view["resource"]
        self.denied: str = view.get("denied", "")  # why hooks and the scheduler's file could not be read
        self.hooks: Objects = view.get("hook", {})
        self.counted: list[str] = view.get("counted", [])
        self.view = view
        hosts: dict[str, list[str]] = {}
        for name in sorted(self.vnodes, key=natural):
            hosts.setdefault(self.vnodes[name].get("resources_available.host", name), []).append(name)
        # The vnode that has the host's own name stands for them all.
        self.vnodes_of = {host if host in names else min(names, key=len): names for host, names in hosts.items()}
        self.nodes = {name: Node(name, self._record(name)) for name in self.vnodes_of}
        for name, queue in self.queues.items():
            running = all(queue.get(key) == "True" for key in ("enabled", "started"))
            nodes = [node.name for node in self.nodes.values() if name in node.partitions]
            self.partitions[name] = {
                "State": "UP" if running else "stopped",
                "MaxNodes": "UNLIMITED",
                "Nodes": ",".join(nodes),
            }

    def _record(self, node: str) -> dict[str, str]:
        vnode = self.vnodes[node]
        states = [_CLOSED[state] for state in vnode["state"].split(",") if state in _CLOSED]
        idle = not vnode.get("jobs") and not vnode.get("resv") and (bool(states) or vnode["state"] == "free")
        cpus = vnode.get("resources_available.ncpus", "1")
        # A queue that has nodes of its own uses no others.
        shared = [name for name, queue in self.queues.items() if queue.get("hasnodes") != "True"]
        default = self.server.get("default_queue")
        counts = (self.vnodes[name].get("resources_available.ngpus", "") for name in self.vnodes_of[node])
        gpus = sum(map(int, filter(str.isdigit, counts)))
        return {
            "Sockets": "1",
            "CoresPerSocket": cpus,
            "ThreadsPerCore": "1",
            "CPUTot": cpus,
            "Gres": f"gpu:{gpus}" if gpus else "",
            "State": "+".join(["IDLE" if idle else "MIXED", *states]),
            "Reason": vnode.get("comment", ""),
            "Partitions": vnode.get("queue") or ",".join(sorted(shared, key=lambda name: name != default)),
            "NodeHostName": vnode.get("resources_available.host", ""),
            "NodeAddr": vnode.get("Mom", ""),
        }

    def aoes(self, node: str) -> list[str]:
        return list(filter(None, self.vnodes[node].get("resources_available.aoe", "").split(",")))

    def provisionable(self, node: str) -> bool:
        return provisionable(self.vnodes[node])

    @cached_property
    def provision_hook(self) -> str:
        return next((name for name, hook in self.hooks.items() if "provision" in hook.get("event", "").split(",")), "")

    @cached_property
    def mom_hooks(self) -> dict[str, str]:
        """The digest of each file that the server sends to the moms."""
        names = [name for name, hook in self.hooks.items() if "exec" in hook.get("event", "")]
        return {file: digest for file, digest in self.view.get("digests", {}).items() if file[:-3] in names}

    @cached_property
    def cgroups(self) -> Json | None:
        """The configuration of hook pbs_cgroups. None if it is not JSON."""
        try:
            found = json.loads(self.view.get("cgroups") or "{}")
        except ValueError:
            return None
        return found if isinstance(found, dict) else None

    @property
    def cgroups_vary(self) -> bool:
        config = self.cgroups or {}
        parts = (config, config.get("cgroup", {}).get("devices", {}))
        # As shipped, it excludes a vntype that no node has.
        types = {name for part in parts for name in part.get("exclude_vntypes", ())} - {"no_cgroups"}
        return bool(types) or any(isinstance(part.get("enabled"), str) for part in parts)

    def why_open(self, node: str) -> tuple[str, str] | None:
        """What in hook pbs_cgroups leaves the node's devices open to every job, and the fix."""
        config = self.cgroups or {}
        devices = config.get("cgroup", {}).get("devices", {})
        if self.denied:
            return None
        if self.hooks.get("pbs_cgroups", {}).get("enabled") != "true":
            return "hook pbs_cgroups is not enabled", "Enable hook pbs_cgroups, with its devices controller."
        if not devices.get("enabled") or config.get("enabled") is False:
            return (
                "pbs_cgroups has its devices controller off",
                "Set cgroup.devices.enabled in the hook's configuration.",
            )
        host, only = node.partition(".")[0], config.get("run_only_on_hosts")
        if host in (*config.get("exclude_hosts", ()), *devices.get("exclude_hosts", ())) or (only and host not in only):
            return (
                "pbs_cgroups excludes the node",
                "See exclude_hosts and run_only_on_hosts in the hook's configuration.",
            )
        if any(
            isinstance(rule, str) and rule.split()[:2] in (["c", "*:*"], ["c", "195:*"])
            for rule in devices.get("allow", ())
        ):
            return "pbs_cgroups allows every character device", 'Take "c *:* rwm" out of cgroup.devices.allow.'
        return None

    def access(self, settings: Settings, node: Node) -> Access:
        if node.states & set(_CLOSED.values()):
            comment = f" ({node.record['Reason']})" if node.record["Reason"] else ""
            return Access(
                "closed", why=f"the node is {self.vnodes[node.name]['state']}{comment}", fix="See its mom's log."
            )
        if len(self.vnodes_of[node.name]) > 1:
            return Access(
                "barred", why="jobs are not yet run on a host with several vnodes", fix="Use validate_level=read-only."
            )
        if self.user == "root" and "root" not in self.server.get("acl_roots", ""):
            return Access("barred", why="PBS takes no jobs from root", fix="Name an ordinary user in validate_user.")
        queues = [
            name
            for name in node.partitions
            if self.partitions[name]["State"] == "UP" and settings.partition in ("", name)
        ]
        if not queues:
            return Access("barred", why="no queue can run jobs on the node", fix="Name one in validate_partition.")
        return Access("free" if "IDLE" in node.states else "busy", Lane(queues[0], "", ""))


def cluster_from(view: Json) -> Cluster:
    return PbsCluster(view) if view.get("scheduler") == "PBS" else Cluster(view)

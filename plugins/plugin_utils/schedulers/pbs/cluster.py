"""PBS behind the interface that planners and checks use."""

import json
import re
from functools import cached_property
from typing import Any

from ....module_utils.base.hostlist import natural
from ....module_utils.contracts.cluster_state import Objects, PbsState
from ....module_utils.contracts.job import BATCH, EACH, HELD, Job, SubmitTarget
from ....module_utils.contracts.results import JobResult
from ....module_utils.contracts.typed import Json
from ...core.finding import NODES
from ..access import Access, SubmitSettings
from ..cluster import Cluster, Features, Leak, Wording
from ..node import Node
from .node import PbsNode
from .observation import PbsObservation

_BY_HOOK = re.compile(r"offlined by hook .* due to hook error")  # PBS does not say who set a comment


class PbsCluster(Cluster):
    scheduler = "PBS"
    module = "_pbs"
    features = Features(
        step_resources=False,
        held_and_batch_jobs=False,
        gpu_types=False,
        node_files=False,
        qos=False,
        draining=False,
        provisioning=True,
        mpi_plugins=False,
        gpu_only_partitions=False,
    )
    wording = Wording(
        partition="queue",
        gpu_settings="resources_available.ngpus",
        read_node_log=f"See the mom's log on {NODES}.",
        no_gpu_node="Check --limit, validate_nodes and the nodes' resources_available.ngpus.",
        remake_device_file=(
            f"Run `nvidia-smi` as root on {NODES} to make it again, and have nvidia-persistenced start before the mom."
        ),
        check_device_files=(
            f"Check the device files on {NODES}: that they exist, their mode, and that hook pbs_cgroups finds them."
        ),
        check_gpu_variable=f"Check that hook pbs_cgroups runs on {NODES}, and any other hook that sets {{}}.",
        check_gpu_sharing=f"Check resources_available.ngpus on {NODES}, and that hook pbs_cgroups confines devices.",
        check_request=f"Compare `pbsnodes {NODES}` with the queue's limits.",
        satisfy_site_rules=(
            "Give it what it wants with validate_account, validate_partition or validate_submit_options."
        ),
        get_past_queue=(
            "Other jobs wait ahead. Run again later, or name a queue of higher priority in validate_partition."
        ),
        spool_setting="the mom's jobs folder",
        raise_limit=f"Raise {{0}} for the mom on {NODES}, in its unit or in lib/init.d/limits.pbs_mom, and restart it.",
        declare_memory=f"Check resources_available.mem of {NODES}, and what hook pbs_cgroups reserves.",
        confine_memory=f"Set cgroup.memory.enabled for hook pbs_cgroups, and see that it runs on {NODES}.",
        confine_cpus=f"Set cgroup.cpuset.enabled for hook pbs_cgroups, and see that it runs on {NODES}.",
        track_processes=f"Enable hook pbs_cgroups on {NODES}: without it, the mom loses what leaves the job's session.",
    )
    nodes: dict[str, PbsNode]

    def __init__(self, state: PbsState) -> None:
        super().__init__(state)
        self.state = state
        self.name, self.server = next(iter(state["server"].items()))
        self.release = self.server.get("pbs_version", "")
        self.vnodes = state["node"]
        # Each reservation has a queue, which comes and goes with it.
        self.queues = {name: queue for name, queue in state["queue"].items() if not re.fullmatch(r"[RSM]\d+", name)}
        self.resources = state["resource"]
        self.denied = state.get("denied", "")  # why hooks and the scheduler's file could not be read
        self.hooks = state.get("hook", {})
        self.counted = state.get("counted", [])
        self.nodes = self._nodes()

    def _nodes(self) -> dict[str, PbsNode]:
        by_host: dict[str, Objects] = {}
        for name in sorted(self.vnodes, key=natural):
            by_host.setdefault(self.vnodes[name].get("resources_available.host", name), {})[name] = self.vnodes[name]
        # A queue that has nodes of its own uses no others.
        shared = [name for name, queue in self.queues.items() if queue.get("hasnodes") != "True"]
        shared.sort(key=lambda name: name != self.server.get("default_queue"))
        nodes = {}
        for host, vnodes in by_host.items():
            # The vnode that has the host's own name stands for them all.
            name = host if host in vnodes else min(vnodes, key=len)
            own_queue = vnodes[name].get("queue")
            nodes[name] = PbsNode(name, vnodes, (own_queue,) if own_queue else tuple(shared))
        return nodes

    @cached_property
    def members(self) -> dict[str, set[str]]:
        return {queue: {name for name, node in self.nodes.items() if queue in node.partitions} for queue in self.queues}

    @property
    def refuses_user(self) -> bool:
        return self.user == "root" and "root" not in self.server.get("acl_roots", "")

    def access(self, node: Node, settings: SubmitSettings) -> Access:
        host = self.nodes[node.name]
        if host.unavailable:
            comment = f" ({host.reason})" if host.reason else ""
            return Access(
                "unavailable", why=f"the node is {host.attributes['state']}{comment}", fix="See its mom's log."
            )
        if len(host.vnodes) > 1:
            return Access(
                "no_permission",
                why="jobs are not yet run on a host with several vnodes",
                fix="Use validate_level=read-only.",
            )
        if self.refuses_user:
            return Access(
                "no_permission", why="PBS takes no jobs from root", fix="Name an ordinary user in validate_user."
            )
        queues = [name for name in node.partitions if self._runs_jobs(name) and settings.partition in ("", name)]
        if not queues:
            return Access(
                "no_permission", why="no queue can run jobs on the node", fix="Name one in validate_partition."
            )
        return Access("free" if node.idle else "busy", SubmitTarget(queues[0], settings.account))

    def _runs_jobs(self, queue: str) -> bool:
        return all(self.queues.get(queue, {}).get(key) == "True" for key in ("enabled", "started"))

    def time_limit(self, partition: str) -> str:
        return self.queues[partition].get("resources_max.walltime") or self.server.get("resources_max.walltime", "")

    def schedules_memory(self, target: SubmitTarget) -> bool:
        return "mem" in self.counted

    def fit(self, job: Job, position: int) -> Job:
        """A request cannot say "any of these nodes", so the nodes are chosen here."""
        if job.mode in (HELD, BATCH) or any(step.tasks > 1 or step.gpus_per_task is not None for step in job.steps):
            raise ValueError(f"job {job.name} of suite {job.suite} needs a feature that PBS lacks")
        if job.place == EACH:
            return job
        if not job.resources.total_gpus:
            return job._replace(nodes=job.nodes[: job.take], place=EACH, whole=True)
        # Jobs take turns to begin at the two ends of the list, so that two neighbours can fill the nodes together.
        in_order = job.nodes[::-1] if position % 2 else job.nodes
        missing = job.resources.total_gpus
        gpus_on = {}
        for name in in_order:
            if missing:
                gpus_on[name] = min(missing, self.nodes[name].gpus)
                missing -= gpus_on[name]
        return job._replace(
            nodes=list(gpus_on), resources=job.resources._replace(gpus_on=gpus_on), place=EACH, whole=True
        )

    def observation(self, result: JobResult) -> PbsObservation[Any]:
        return PbsObservation(**result)

    def blames_script(self, reason: str, set_by: str | None) -> bool:
        return bool(_BY_HOOK.match(reason))

    @cached_property
    def provision_hook(self) -> str:
        return next((name for name, hook in self.hooks.items() if "provision" in hook.get("event", "").split(",")), "")

    @cached_property
    def mom_hooks(self) -> dict[str, str]:
        """The digest of each file that the server sends to the moms."""
        names = [name for name, hook in self.hooks.items() if "exec" in hook.get("event", "")]
        return {file: digest for file, digest in self.state.get("digests", {}).items() if file[:-3] in names}

    def stale_hook_files(self, on_mom: dict[str, str]) -> list[str]:
        """Given the digests of a mom's hook files, those that it lacks or that are not the server's."""
        return sorted(file for file, digest in self.mom_hooks.items() if on_mom.get(file) != digest)

    @cached_property
    def cgroups(self) -> Json | None:
        """The configuration of hook pbs_cgroups. None if it is not JSON."""
        try:
            found = json.loads(self.state.get("cgroups") or "{}")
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

    def leak(self, node: Node) -> Leak:
        config = self.cgroups or {}
        devices = config.get("cgroup", {}).get("devices", {})
        host, only = node.name.partition(".")[0], config.get("run_only_on_hosts")
        excluded = (*config.get("exclude_hosts", ()), *devices.get("exclude_hosts", ()))
        rules = [rule.split()[:2] for rule in devices.get("allow", ()) if isinstance(rule, str)]
        unknown = Leak("", [], f"See what hook pbs_cgroups logs on {NODES}.")
        if self.denied:
            return unknown
        if self.hooks.get("pbs_cgroups", {}).get("enabled") != "true":
            return Leak("hook pbs_cgroups is not enabled", [], "Enable hook pbs_cgroups, with its devices controller.")
        if not devices.get("enabled") or config.get("enabled") is False:
            return Leak(
                "pbs_cgroups has its devices controller off",
                [],
                "Set cgroup.devices.enabled in the hook's configuration.",
            )
        if host in excluded or (only and host not in only):
            return Leak(
                "pbs_cgroups excludes the node",
                [],
                "See exclude_hosts and run_only_on_hosts in the hook's configuration.",
            )
        if ["c", "*:*"] in rules or ["c", "195:*"] in rules:
            return Leak(
                "pbs_cgroups allows every character device", [], 'Take "c *:* rwm" out of cgroup.devices.allow.'
            )
        return unknown

"""One command for each host gives its snapshot. The first also gives the cluster's state, which all hosts share."""

import os
from dataclasses import asdict, replace
from datetime import date
from typing import Any, cast

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.contracts.cluster_state import ClusterState
from ansible_collections.clusterproof.hpc.plugins.module_utils.node import bundle, framing, hardware, standalone_collect
from ansible_collections.clusterproof.hpc.plugins.module_utils.node.standalone_collect import Answer
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.finding import Finding
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.core.saved import Header, Snapshot
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.choice import cluster_from
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.cluster import Cluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.pbs.cluster import PbsCluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm import node as slurm_node
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm.cluster import SlurmCluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.judge import judge
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.run import Run
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.settings import from_variables

from .state import Gpu, Pbs, PbsNode, Slurm, SlurmNode


class Reader:
    def __init__(self) -> None:
        self._answers: dict[Any, Answer] = {}  # by testinfra's host
        self._clusters: dict[str, tuple[ClusterState, Cluster]] = {}  # by the cluster that a host says it belongs to
        self._findings: dict[Any, list[Finding]] = {}

    def forget(self) -> None:
        """The next fixture reads its host again."""
        for known in (self._answers, self._clusters, self._findings):
            known.clear()

    def _answer(self, host: Any) -> Answer:
        if host not in self._answers:
            known = [name for name, (state, _) in self._clusters.items() if "error" not in state]
            options = standalone_collect.Options(known=known, slurm_bin=os.environ.get("CLUSTERPROOF_SLURM_BIN", ""))
            script = bundle.script(bundle.pack(standalone_collect.MODULE), standalone_collect.MODULE, options)
            self._answers[host] = {"error": "it could not be reached"}
            done = host.run("/bin/sh -c %s", script)
            answer = self._answers[host] = next(framing.decode(done.stdout), Answer(error=done.stderr[-300:]))
            if state := answer.get("cluster_state"):
                self._clusters[answer["cluster"]] = (state, cluster_from(state))
        if "error" in self._answers[host]:
            pytest.fail(f"No snapshot of {_name(host)}: {self._answers[host]['error']}", pytrace=False)
        return self._answers[host]

    def _snapshot(self, host: Any) -> Snapshot:
        return cast(Snapshot, self._answer(host)["snapshot"])

    def _cluster[Kind: Cluster](self, host: Any, kind: type[Kind]) -> Kind:
        cluster = self._clusters[self._answer(host)["cluster"]][1]
        if cluster.error or not isinstance(cluster, kind):
            problem = cluster.error or f"it runs {cluster.scheduler}"
            wanted = getattr(kind, "scheduler", "The scheduler")
            pytest.fail(f"{wanted} cannot be read from {_name(host)}: {problem}.", pytrace=False)
        return cluster

    def _node_name(self, host: Any, cluster: Cluster) -> str:
        if name := cluster.node_on(_name(host), self._snapshot(host)):
            return name
        # A node that the scheduler has lost must not pass as a host that never was one.
        if self._answer(host)["computes"]:
            pytest.fail(f"{_name(host)} runs a node's daemon, and {cluster.scheduler} does not know it.", pytrace=False)
        pytest.skip(f"{_name(host)} is not a node of {cluster.scheduler}")

    def gpus(self, host: Any) -> list[Gpu]:
        found = self._answer(host)["snapshot"]["hardware"]
        driver = hardware.driver_version(found)
        return [
            Gpu(one.device, one.model, one.uuid, one.address, one.vbios, driver, list(one.local_cpus), one.mig)
            for one in hardware.gpus(found)
        ]

    def slurm(self, host: Any) -> Slurm:
        return Slurm(self._cluster(host, SlurmCluster))

    def slurm_node(self, host: Any) -> SlurmNode:
        cluster = self._cluster(host, SlurmCluster)
        name = self._node_name(host, cluster)
        return SlurmNode.of(
            slurm_node.SlurmNode(name, cluster.nodes[name].record, self._snapshot(host)), self.gpus(host)
        )

    def pbs(self, host: Any) -> Pbs:
        return Pbs(self._cluster(host, PbsCluster))

    def pbs_node(self, host: Any) -> PbsNode:
        cluster = self._cluster(host, PbsCluster)
        return PbsNode.of(cluster.nodes[self._node_name(host, cluster)], self.gpus(host))

    def findings(self, host: Any) -> list[Finding]:
        """What a read-only validation of this node alone finds."""
        if host not in self._findings:
            name = self._node_name(host, self._cluster(host, Cluster))  # type: ignore[type-abstract]
            inventory = host.ansible.get_variables() if host.backend.HAS_RUN_ANSIBLE else {}
            given = {"validate_level": "read-only", "validate_suites": "config,gpu,binding,sharing"}
            settings = asdict(from_variables({**given, "validate_waivers": inventory.get("validate_waivers", [])}))
            today = date.today().isoformat()
            header = Header(id="pytest", started=today, settings=settings, hosts=[name], inventory=[name], limited=True)
            state = dict(self._clusters[self._answer(host)["cluster"]][0])
            found = judge(Run(header, {name: self._snapshot(host)}, state, {})).findings
            # No mom can ask for the server's hooks, so that is not the node's fault.
            self._findings[host] = [
                replace(one, status="skip", fix="") if one.summary == state.get("denied") else one for one in found
            ]
        return self._findings[host]


def _name(host: Any) -> str:
    return str(host.backend.get_hostname())

"""One command for each host gives its snapshot. The first also gives the scheduler's view, which all hosts share."""

import os
from dataclasses import asdict, replace
from datetime import date
from typing import Any

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils import inquiry
from ansible_collections.clusterproof.hpc.plugins.module_utils.command import Json
from ansible_collections.clusterproof.hpc.plugins.module_utils.node import hardware, probe
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.finding import Finding
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.judge import judge
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.model.cluster import Cluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.model.node import Node
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.model.pbs import PbsCluster, cluster_from
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.model.run import Run
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.settings import from_variables

from .state import Gpu, Pbs, PbsNode, Slurm, SlurmNode


class Reader:
    def __init__(self) -> None:
        self._answers: dict[Any, Json] = {}  # by testinfra's host
        self._views: dict[str, tuple[Json, Cluster]] = {}  # by the cluster that a host says it belongs to
        self._findings: dict[Any, list[Finding]] = {}

    def forget(self) -> None:
        """The next fixture reads its host again."""
        for known in (self._answers, self._views, self._findings):
            known.clear()

    def _answer(self, host: Any) -> Json:
        if host not in self._answers:
            known = [name for name, (view, _) in self._views.items() if "error" not in view]
            self._answers[host] = {"error": "it could not be reached"}
            done = host.run("/bin/sh -c %s", inquiry.script(known, os.environ.get("CLUSTERPROOF_SLURM_BIN", "")))
            answer = self._answers[host] = next(probe.each_decoded(done.stdout), {"error": done.stderr[-300:]})
            if view := answer.get("view"):
                self._views[answer["cluster"]] = (view, cluster_from(view))
        if "error" in self._answers[host]:
            pytest.fail(f"No snapshot of {_name(host)}: {self._answers[host]['error']}", pytrace=False)
        return self._answers[host]

    def _cluster(self, host: Any, scheduler: str = "") -> Cluster:
        cluster = self._views[self._answer(host)["cluster"]][1]
        if cluster.error or scheduler not in ("", cluster.scheduler):
            problem = cluster.error or f"it runs {cluster.scheduler}"
            pytest.fail(f"{scheduler or 'The scheduler'} cannot be read from {_name(host)}: {problem}.", pytrace=False)
        return cluster

    def _node(self, host: Any, scheduler: str = "") -> Node:
        cluster, snapshot = self._cluster(host, scheduler), self._answer(host)["snapshot"]
        if name := cluster.node_on(_name(host), snapshot):
            return Node(name, cluster.nodes[name].record, snapshot)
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
        return Slurm(self._cluster(host, "Slurm"))

    def slurm_node(self, host: Any) -> SlurmNode:
        return SlurmNode.of(self._node(host, "Slurm"), self.gpus(host))

    def _pbs(self, host: Any) -> PbsCluster:
        cluster = self._cluster(host, "PBS")
        assert isinstance(cluster, PbsCluster)
        return cluster

    def pbs(self, host: Any) -> Pbs:
        return Pbs(self._pbs(host))

    def pbs_node(self, host: Any) -> PbsNode:
        return PbsNode.of(self._pbs(host), self._node(host, "PBS"), self.gpus(host))

    def findings(self, host: Any) -> list[Finding]:
        """What a read-only validation of this node alone finds."""
        if host not in self._findings:
            name, answer = self._node(host).name, self._answer(host)
            inventory = host.ansible.get_variables() if host.backend.HAS_RUN_ANSIBLE else {}
            given = {"validate_level": "read-only", "validate_suites": "config,gpu,binding,sharing"}
            settings = asdict(from_variables({**given, "validate_waivers": inventory.get("validate_waivers", [])}))
            today = date.today().isoformat()
            header = {"id": "pytest", "started": today, "settings": settings, "inventory": [name], "limited": True}
            view = self._views[answer["cluster"]][0]
            found = judge(Run(header, {name: answer["snapshot"]}, view, {})).findings
            # No mom can ask for the server's hooks, so that is not the node's fault.
            self._findings[host] = [
                replace(one, status="skip", fix="") if one.summary == view.get("denied") else one for one in found
            ]
        return self._findings[host]


def _name(host: Any) -> str:
    return str(host.backend.get_hostname())

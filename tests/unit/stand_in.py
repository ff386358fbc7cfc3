"""A cluster for `configure` with no daemons: real files in folders, and a controller that replays the recorded lab's.

tests/lab/test_configure_stopped.py stops the same rollouts on real daemons.
"""

import copy
import json
import os
import re
import time
from dataclasses import asdict

from ansible_collections.clusterproof.hpc.plugins.module_utils.base.errors import ClusterError
from ansible_collections.clusterproof.hpc.plugins.module_utils.base.masking import masked
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm.rollout import deploy, rollout_journal
from ansible_collections.clusterproof.hpc.plugins.module_utils.slurm_files import conf
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.configure import journal, plan, reload, rollout
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.schedulers.slurm.cluster import SlurmCluster
from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.run import Run

NODES = ("node1", "node2")
OPTIONS = {
    "gres": [],
    "discover": False,
    "autodetect": None,
    "allow_fewer_gpus": False,
    "ignore_checks": [],
    "by_nodes": {},
    "slurm_conf": {},
    "slurm_conf_include": {},
    "cgroup_conf": {},
}
MORE_MPS = {"gres": [{"name": "mps", "per_gpu": 200, "state": "present"}]}
TOO_LOW = "gres/mps count reported lower than configured (600 < 1200)"


class Killed(BaseException):
    pass


class StandIn:
    def __init__(self, recording, folder, version="24.11.5"):
        self.recording = recording
        self.folder = folder
        self.version = version
        self.hosts = list(recording.snapshots)
        self.cluster_state = {key: value for key, value in recording.cluster_state.items() if key != "accounting"}
        self.cluster_state["config"] = self.cluster_state["config"].replace("24.11.5", version)
        self.started = dict.fromkeys(self.hosts, int(time.time()) + 5)
        self.edited = {}  # the time of each file that somebody has edited since
        self.kept_times = set()  # the edited files that were copied in with their old time
        self.drains = {}  # of each node: the reason, and who set it
        self.invalid = set()
        self.unreachable = set()
        self.said = []
        self.calls_left = None  # until the run is killed
        self.before_call = lambda action: None
        self.reloads = 0
        self.runs = 0
        for host, snapshot in recording.snapshots.items():
            (folder / host).mkdir()
            for path, text in snapshot["slurm"]["files"].items():
                (folder / host / os.path.basename(path)).write_text(f"{text}# the site's own\n")
        self.running = {host: self.mps_in_file(host) for host in self.hosts}

    def files(self):
        return {str(path.relative_to(self.folder)): path.read_text() for path in self.folder.glob("*/*")}

    def edit(self, host, name, old, new):
        path = self.folder / host / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        self.edited[str(path)] = self.started[host] + 10

    def scontrol(self, part, old, new):
        assert old in self.cluster_state[part]
        self.cluster_state[part] = self.cluster_state[part].replace(old, new, 1)

    # The daemons. A node is invalid while it has less MPS than the controller expects.

    def mps_in_file(self, host):
        name, pattern = ("slurm.conf", r"mps:(\d+)") if host == "ctl" else ("gres.conf", r"mps Count=(\d+)")
        return int(re.search(pattern, (self.folder / host / name).read_text())[1])

    def load(self, *hosts):
        self.reloads += 1
        for host in hosts:
            self.running[host] = self.mps_in_file(host)
            self.started[host] += 100
        self.invalid = {node for node in NODES if self.running[node] < self.running["ctl"]}
        self.drains |= dict.fromkeys(self.invalid, (TOO_LOW, "slurm"))

    def shown(self):
        blocks = []
        for node, block in zip(NODES, re.split(r"(?m)^(?=NodeName=)", self.cluster_state["nodes"])[1:], strict=True):
            block = re.sub(r"SlurmdStartTime=\d+", f"SlurmdStartTime={self.started[node]}", block)
            block = block.replace("mps:sim:600", f"mps:sim:{min(self.running[node], self.running['ctl'])}")
            if node in self.drains:
                state = "IDLE+DRAIN+INVALID_REG" if node in self.invalid else "IDLE+DRAIN"
                reason = "Reason={} [{}@1798882846]".format(*self.drains[node])
                block = block.replace("State=IDLE", f"State={state}").replace(
                    "CurrentWatts", f"{reason}\n   CurrentWatts"
                )
            blocks.append(block)
        config = re.sub(r"(BOOT_TIME *= )\d+", rf"\g<1>{self.started['ctl']}", self.cluster_state["config"])
        if str(self.folder / "ctl/slurm.conf") in self.edited:
            config = config.replace("= Match", "= Different Ours=0x1 Slurmctld=0x2")
        return {**self.cluster_state, "nodes": "".join(blocks), "config": config}

    def snapshot(self, host):
        snapshot = copy.deepcopy(self.recording.snapshots[host])
        paths = {name: str(self.folder / host / name) for name in snapshot["slurm"]["paths"]}
        times = {path: self.edited.get(path, 0) for path in paths.values()}
        snapshot["slurm"] |= {
            "paths": paths,
            "files": {
                path: conf.without_secrets(conf.read_file(path)) for path in paths.values() if os.path.exists(path)
            },
            "modified": times | dict.fromkeys(self.kept_times & times.keys(), 0),
            "changed": times,
            "others_modified": {},
            "version": self.version,
            "slurmd": "",
        }
        for daemon in snapshot["slurm"]["daemons"]:
            daemon["started"] = self.started[host]
        return snapshot

    # The modules.

    def call(self, action, work):
        """A kill can fall just before a call takes effect, or just after."""
        self.before_call(action)
        self.count_down()
        answer = masked(work())
        self.count_down()
        return json.loads(json.dumps(answer))

    def count_down(self):
        if self.calls_left is not None:
            self.calls_left -= 1
            if self.calls_left < 0:
                raise Killed

    def controller(self, action, arguments):
        def work():
            if action == "read_cluster":
                return {"snapshot": self.snapshot("ctl"), "cluster_state": self.shown()}
            if action == "read_journal":
                return rollout_journal.read(**arguments)
            if action == "record":
                rollout_journal.record(**arguments, reasons=[])
            elif action == "end_journal":
                rollout_journal.remove(**arguments)
            elif action == "reconfigure":
                self.load(*self.hosts)
            elif action == "give_back":
                self.drains |= {node: (reason, "root") for node, reason in arguments["earlier"].items()}
                self.drains = {node: drain for node, drain in self.drains.items() if drain[0]}
            return {"reloaded": True}

        return self.call(action, work)

    def on_host(self, host, step, task):
        if host in self.unreachable:
            raise ClusterError("the host cannot be reached")
        if step == "restart":
            self.load(host)
            return {}
        if step in ("try", "write"):
            return deploy.apply({**task, "named": [need for need in task["named"] if need["is_new"]]}, step == "write")
        return getattr(deploy, step)(**task)

    # What the role's tasks do.

    def planned(self, limit=None, read_left_out=True, **options):
        self.runs += 1
        declared = {"options": OPTIONS | options, "rollout": {"timeout": 0, "restart_command": ["restart"]}}
        snapshots = {host: self.snapshot(host) | declared for host in limit or self.hosts}
        run = Run(self.recording.header | {"id": f"{self.runs:08}"}, snapshots, self.shown(), {})
        others = {host: self.snapshot(host) for host in self.hosts if host not in snapshots and read_left_out}
        planned_reload = reload.Reload(plan.plan(run), others, SlurmCluster(self.shown()), "ctl")
        planned_reload.refuse_if_unsafe()
        return journal.begin(planned_reload, run.tag), {host: planned_reload.request_for(host) for host in snapshots}

    def configure(self, **options):
        state, requests = self.planned(**options)
        self.carry_out(state, state.tag, requests)

    def carry_out(self, state, run_id, requests):
        while hosts := rollout.hosts_of_step(state):
            answers = {}
            for host in hosts:
                task = rollout.task_for(state, host, lambda host=host: requests[host])
                try:
                    answers[host] = self.call(state.step, lambda: self.on_host(host, state.step, task))  # noqa: B023
                except ClusterError as error:
                    answers[host] = {"error": str(error)}
            rollout.Rollout(state, self.controller, self.said.append, run_id).advance(answers)
            # Each step is a task, in a process of its own.
            state = journal.Journal(**json.loads(json.dumps(asdict(state))))

    def cleanup(self):
        self.runs += 1
        path = rollout_journal.find(str(self.folder / "ctl/slurm.conf"))
        if path and (state := rollout.stopped_run(path, self.controller)):
            rollout.Rollout(state, self.controller, self.said.append, f"cleanup{self.runs}").resume()
            self.carry_out(state, f"cleanup{self.runs}", {})

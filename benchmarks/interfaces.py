"""Each feature through each interface, beside one trivial Ansible module or plain testinfra on the same hosts."""

import json

from tests.harness import Bench, Outcome, command, finish

from .timing import ratio, timed

# The same ten facts of each node.
OURS = """
import pytest
@pytest.mark.parametrize("minor", range(6))
def test_gpu(gpus, minor): assert gpus[minor].model == "Simulated GPU"
def test_gres(slurm_node): assert slurm_node.gres["gpu"].count == 6
def test_state(slurm_node): assert "IDLE" in slurm_node.states
def test_cgroup(slurm_node): assert slurm_node.cgroup_conf["ConstrainDevices"] == "yes"
def test_limits(slurm): assert slurm.enforces_limits
"""
PLAIN = """
import pytest
@pytest.mark.parametrize("minor", range(6))
def test_gpu(host, minor): assert "Simulated GPU" in host.check_output(f"nvidia-smi -L | grep 'GPU {minor}:'")
def test_gres(host): assert "gpu:sim:6" in host.check_output("scontrol show node $(hostname)")
def test_state(host): assert "State=IDLE" in host.check_output("scontrol show node $(hostname)")
def test_cgroup(host): assert host.file("/etc/slurm/cgroup.conf").contains("ConstrainDevices=yes")
def test_limits(host): assert "limits" in host.check_output("scontrol show config | grep StorageEnforce")
"""
READY_MADE = "from clusterproof.testing.node_checks import test_node_check"


def _passed(outcome: Outcome) -> None:
    assert outcome.code == 0, outcome.text


def _size(bench: Bench, nodes: int) -> None:
    inventory, names, out = bench.up(nodes=nodes).lab.inventory, bench.lab.shape().node_names, bench.folder / "out"

    def time(label: str, work: object, *arguments: object, runs: int = 3) -> float:
        return timed(f"{nodes} nodes, {label}", lambda: _passed(work(*arguments)), runs)

    def run(*arguments: object) -> Outcome:
        return finish(command(*arguments, "-i", inventory))

    bench.ping()
    floor = time("module ping", bench.ping)
    results = {"validate_out": str(out), "drift_out": str(out), "export_to": str(bench.folder / "export.yml")}
    given = ("-e", json.dumps({**results, "validate_level": "read-only", "configure_discover": True}))
    for name in ("validate", "drift", "configure", "export", "cleanup"):
        label = {"validate": "validate, read-only", "configure": "configure, no change"}.get(name, name)
        time(f"{label}, playbook", bench.playbook, f"playbooks/{name}.yml", *given)
        ratio(
            f"{nodes} nodes, {label}, command over ping", time(f"{label}, command", run, name, *given) / floor, "none"
        )
    plain = time("ten assertions each, plain testinfra", bench.pytest, PLAIN, *names, runs=1)
    ours = time("ten assertions each, the fixtures", bench.pytest, OURS, *names)
    ratio(f"{nodes} nodes, plain testinfra over the fixtures", plain / ours, "at least 2")
    time("the ready-made tests", bench.pytest, READY_MADE, *names)


def interfaces(bench: Bench) -> None:
    """playbook, command and pytest, on 2 nodes and on 20"""
    for nodes in (2, 20):
        _size(bench, nodes)

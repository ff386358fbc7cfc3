"""The node through the collection's own fixtures, and again through testinfra's as an independent witness."""

import json
import os
from pathlib import Path

from clusterproof.testing.node_checks import test_node_check  # noqa: F401


def test_the_node_offers_what_its_driver_has(slurm_node, slurm):
    assert slurm_node.gres["gpu"].count == len(slurm_node.gpus) == 6
    assert slurm.enforces_limits


def test_the_report_covers_this_node(host):
    report = json.loads(Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"], "results/report.json").read_text())
    (isolation,) = (finding for finding in report["findings"] if finding["check"] == "gpu.isolation")

    assert (report["verdict"], isolation["status"]) == ("pass", "pass")
    assert host.check_output("hostname") in isolation["nodes"]


def test_the_node_has_its_gpus_and_is_idle_again(host):
    assert all(host.file(f"/dev/nvidia{minor}").exists for minor in range(6))
    assert host.file("/etc/slurm/cgroup.conf").contains("^ConstrainDevices=yes")
    # Asked about one node, sinfo shows the CPUs that were in use at the last full listing.
    assert f"{host.check_output('hostname')} 0/32/0/32 gpu:sim:6(S:0-1)" in host.check_output("sinfo -hN -o '%N %C %G'")


def test_a_job_is_kept_from_the_other_gpus(host):
    said = host.run("srun -w $(hostname) --gres=gpu:2 sh -c 'cat /dev/nvidia[0-5]'").stderr

    assert said.count("Operation not permitted") == 4


def test_the_run_left_nothing(host):
    assert host.check_output("squeue -h -o %j | grep clusterproof || true") == ""
    assert host.check_output("find /tmp ~ -name '*clusterproof*'") == ""

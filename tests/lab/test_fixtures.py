"""The pytest plugin, as a site would use it."""

SITE = """
def test_gpus(slurm_node, gpus):
    assert slurm_node.gres["gpu"].count == len(gpus) == 6
    assert slurm_node.gres["gpu"].types == {"sim": 6}
    assert {gpu.driver for gpu in slurm_node.gpus} == {"580.178.04"}

def test_files(slurm_node):
    assert slurm_node.cgroup_conf["ConstrainDevices"] == "yes"

def test_limits(slurm):
    assert slurm.enforces_limits
    assert slurm.account("staff")["max_tres"] == {"gres/gpu": 4}
    assert slurm.limits("alice") == {"max_tres": {"gres/gpu": 4}}
"""
READY_MADE = "from clusterproof.testing.node_checks import test_node_check"


def test_plain_assertions_take_one_command_for_each_host(bench):
    bench.up().sh("sacctmgr -i modify account staff set MaxTRES=gres/gpu=4")
    bench.sh("sed -i s/Devices=yes/Devices=no/ /etc/slurm/cgroup.conf", "node2")

    outcome = bench.pytest(SITE, "ctl", "node1", "node2", options=["--log-file=log", "--log-file-level=DEBUG"])

    assert "1 failed, 6 passed, 2 skipped" in outcome.text, outcome.text
    assert "FAILED test_site.py::test_files[ssh://node2] - AssertionError" in outcome.text
    assert (bench.folder / "log").read_text().count(" RUN ") == 3


def test_the_ready_made_tests_name_the_fault_and_its_fix(bench):
    bench.up().plant("device-removed")

    outcome = bench.pytest(READY_MADE, "node1", "node2")

    failed = [line.split()[1] for line in outcome.text.splitlines() if line.startswith("FAILED")]
    assert {name.partition("[ssh://")[2] for name in failed} == {"node2-gpu.devices]", "node2-config.devices]"}, (
        outcome.text
    )
    assert "Fix: Run `nvidia-smi` as root on node2" in outcome.text


def test_the_ready_made_tests_honour_the_waivers_of_an_ansible_inventory(bench):
    bench.up().plant("driver-mismatch")
    (bench.folder / "site").mkdir()
    (bench.folder / "site/hosts.yml").write_text(bench.lab.inventory.read_text())

    def run(expires):
        waivers = f"[{{check: gpu.driver, nodes: node2, reason: awaits a reboot, expires: {expires}}}]"
        (bench.folder / "site/waivers.yml").write_text(f"all: {{vars: {{validate_waivers: {waivers}}}}}")
        return bench.pytest(READY_MADE, options=["--hosts=ansible://node2", "--ansible-inventory=site"])

    assert (run("2099-01-01").code, run("2020-01-01").code) == (0, 1)

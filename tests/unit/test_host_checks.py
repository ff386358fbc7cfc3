"""Suite `config` on a recorded cluster, with one thing changed on one node."""

import pytest

from ansible_collections.clusterproof.hpc.plugins.module_utils.node import hardware


def slurm(lab, host="node2"):
    return lab.snapshots[host]["slurm"]


def test_a_file_newer_than_slurmd(lab):
    slurm(lab)["modified"]["/etc/slurm/gres.conf"] += 3600

    assert lab.alarms() == {("warn", "config.reloaded", "node2")}


def test_a_slurm_conf_of_its_own(lab):
    lab.edit_file("node2", "slurm.conf", "MpiDefault=none", "# a comment\nmpidefault = none")
    assert lab.alarms() == set()

    lab.edit_file("node2", "slurm.conf", "ReturnToService=2", "ReturnToService=0")
    assert lab.alarms() == {("warn", "config.copies", "node2")}


def test_a_leftover_file_on_a_configless_node(lab):
    slurm(lab)["shadow"] = "/etc/slurm/slurm.conf"

    assert lab.alarms() == {("warn", "config.copies", "node2")}


def test_an_upgrade_without_a_restart(lab):
    slurm(lab)["version"] = "24.11.7"

    assert lab.alarms() == {("warn", "config.versions", "node2")}


def test_nodes_newer_than_the_controller(lab):
    lab.edit_cluster_state("nodes", "Version=24.11.5", "Version=25.05.1")

    assert lab.alarms() == {("fail", "config.versions", "node1", "node2")}


def test_threads_that_slurm_conf_does_not_know_of(lab):
    lab.edit_cluster_state("nodes", "ThreadsPerCore=2", "ThreadsPerCore=1")

    assert "ThreadsPerCore=2" in lab.findings("config.topology", "warn")[0].fix


def test_a_file_that_is_not_a_device(lab):
    slurm(lab)["devices"]["/dev/nvidia2"]["device"] = False

    assert lab.alarms() == {("fail", "config.devices", "node2")}


def test_unreadable_files_are_never_a_pass(lab):
    slurm(lab)["unreadable"] = {"/etc/slurm/gres.conf": "Permission denied"}

    assert lab.verdict == "incomplete"
    assert ("error", "node.readable", "node2") in lab.alarms()


@pytest.mark.parametrize(
    ("libraries", "kind", "summary"),
    [
        ([], "h100", "cannot load libnvidia-ml.so"),
        (["libnvidia-ml.so.1"], "h100_80g_hbm", "not part of any"),
        (["libnvidia-ml.so.1"], "H100", None),
    ],
)
def test_autodetect(h100, libraries, kind, summary):
    h100.edit_file("here", "gres.conf", "Name=mps", "AutoDetect=nvml\nName=mps")
    h100.edit_cluster_state("nodes", "gpu:h100", f"gpu:{kind}")
    slurm(h100, "here")["detection"] = {"plugins": ["gpu_nvml.so"], "libraries": libraries}

    found = [one.summary for one in h100.findings("config.autodetect", "fail")]

    assert summary in found[0] if summary else not found


def test_mig_instances_count_as_gpus_and_need_a_boot_unit(h100):
    """No MIG card was at hand: the paths are those of NVIDIA's MIG guide, added to a recording."""
    found = h100.snapshots["here"]["hardware"]
    minor = hardware.gpus(found)[0].device.removeprefix("/dev/nvidia")
    for instance, cap in ((1, 13), (2, 22)):
        found["files"][f"/proc/driver/nvidia/capabilities/gpu{minor}/mig/gi{instance}/ci0/access"] = (
            f"DeviceFileMinor: {cap}\n"
        )

    assert [card.device for card in hardware.gpus(found)] == [
        "/dev/nvidia-caps/nvidia-cap13",
        "/dev/nvidia-caps/nvidia-cap22",
    ]
    assert h100.findings("config.mig", "warn")
    assert (
        h100.findings("gpu.count", "fail")[0].summary
        == "the driver sees 2 GPUs and Slurm has 1, counting 2 MIG instances"
    )


def test_an_amd_card_is_known_by_its_render_node(h100):
    """No AMD card was at hand: this is a recording with the vendor and the driver's files exchanged."""
    found = h100.snapshots["here"]["hardware"]
    address = hardware.gpus(found)[0].address
    found["files"] = {f"{hardware.PCI}/{address}/vendor": "0x1002\n"}
    found["render_nodes"] = {address: "/dev/dri/renderD128"}
    assert hardware.gpus(found) == []

    found["devices"]["/dev/kfd"] = {"device": True, "major": 240}
    assert [(card.vendor, card.device) for card in hardware.gpus(found)] == [("amd", "/dev/dri/renderD128")]

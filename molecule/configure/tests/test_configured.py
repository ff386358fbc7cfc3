def test_the_node_offers_its_gpus(host):
    offered = "gpu:simulated:6(S:0-1),mps:simulated:600(S:0-1),shard:simulated:24(S:0-1)"

    assert f"{host.check_output('hostname')} 0/32/0/32 {offered}" in host.check_output("sinfo -hN -o '%N %C %G'")


def test_only_slurms_own_files_are_there(host):
    assert sorted(host.file("/etc/slurm").listdir()) == ["cgroup.conf", "gres.conf", "slurm.conf"]
    assert host.file("/etc/slurm/gres.conf").contains(r"File=/dev/nvidia\[3-5\] Cores=8-15")


def test_the_fixtures_see_the_same(slurm_node):
    assert {name: gres.count for name, gres in slurm_node.gres.items()} == {"gpu": 6, "mps": 600, "shard": 24}
    assert slurm_node.gres_conf["gpu.Cores"] == "0-7 for /dev/nvidia[0-2]\n8-15 for /dev/nvidia[3-5]"

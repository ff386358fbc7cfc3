def test_the_node_offers_its_gpus(host):
    offered = "gpu:simulated:6(S:0-1),mps:simulated:600(S:0-1),shard:simulated:24(S:0-1)"

    assert f"{host.check_output('hostname')} 0/32/0/32 {offered}" in host.check_output("sinfo -hN -o '%N %C %G'")


def test_only_slurms_own_files_are_there(host):
    assert sorted(host.file("/etc/slurm").listdir()) == ["cgroup.conf", "gres.conf", "slurm.conf"]
    assert host.file("/etc/slurm/gres.conf").contains(r"File=/dev/nvidia\[3-5\] Cores=8-15")

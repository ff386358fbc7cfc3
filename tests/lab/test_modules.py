"""slurm_gres, slurm_gres_info and slurm_conf, against a real node."""

import importlib

import pytest
import yaml

from tests.harness import ROOT, sampled

GRES, INFO, CONF = (f"clusterproof.hpc.{name}" for name in ("slurm_gres", "slurm_gres_info", "slurm_conf"))


def gpus(**first):
    return [
        {"name": "gpu", "type": "sim", "file": "/dev/nvidia[0-2]", "cores": "0-7", "flags": "nvidia_gpu_env", **first},
        {"name": "gpu", "type": "sim", "file": "/dev/nvidia[3-5]", "cores": "8-15", "flags": "nvidia_gpu_env"},
    ]


@pytest.mark.parametrize("slurm", sampled("26.05"))
def test_a_bad_candidate_changes_nothing(bench, slurm):
    bench.up(slurm=slurm)
    before = bench.files(), bench.sh("scontrol show node | grep -i 'start\\|state\\|gres'")
    bad = {
        "/dev/nvidia9 does not exist": gpus(file="/dev/nvidia[0-1,9]"),
        "not CPU ids": gpus(cores="0-7,16-23"),
        "Count=4 disagrees": gpus(count=4),
        "the driver sees 6 GPUs and Slurm has 5": gpus(file="/dev/nvidia[0-1]"),
        "wrong socket": gpus(cores="8-15"),
        "need Gres=gpu:sim:6,mps:300": [{"name": "mps", "count": 300}],
        "nvidia[0-": gpus(file="/dev/nvidia[0-"),
        "cannot hold a double quote": gpus(type='a"\nInclude /etc/passwd'),
    }

    results = bench.tasks([{GRES: {"gres": entries}} for entries in bad.values()])

    for reason, result in zip(bad, results, strict=True):
        assert result["failed"]
        assert reason in result["msg"]
    assert (bench.files(), bench.sh("scontrol show node | grep -i 'start\\|state\\|gres'")) == before


def test_slurmd_has_the_last_word(bench):
    ignored = ["config.cores", "binding.cores"]

    (result,) = bench.up().tasks([{GRES: {"gres": gpus(cores="40-47"), "ignore_checks": ignored}}])

    assert "slurmd -G refuses" in result["msg"]


def test_a_file_that_means_the_same_is_not_rewritten(bench):
    bench.up().sh(
        r"printf 'name=gpu TYPE=sim File=/dev/nvidia0,/dev/nvidia1 \\\r\n CPUs=[0-7] flags=NVIDIA_GPU_ENV # two\r\n"
        r"Name=gpu Type=sim File=/dev/nvidia2 Cores=0-3,4-7\r\nName = gpu Type=sim File=/dev/nvidia[3-5] "
        r"Count=3 Cores=8-15' >/etc/slurm/gres.conf",
        "node2",
    )
    before = bench.files()

    declared, discovered, info = bench.tasks([{GRES: {"gres": gpus()}}, {GRES: {"discover": True}}, {INFO: {}}])

    assert (declared["changed"], discovered["changed"], discovered["reload"]) == (False, False, "none")
    assert discovered["gres"] == info["declared"] == "gpu:sim:6,mps:600,shard:24"
    assert info["counts"] == {"gpu": 6, "mps": 600, "shard": 24}
    assert (info["gpus"][4]["local_cpus"], info["gpus"][4]["cores"]) == ("8-15,24-31", "8-15")
    assert bench.files() == before


def test_discovery_repairs_a_file_through_its_link(bench):
    bench.up().plant("cores-swapped")
    bench.sh(
        "cd /etc/slurm; sed -i '1i # ours' gres.conf; mv gres.conf /srv/; ln -s /srv/gres.conf; "
        "chown slurm:admin /srv/gres.conf; chmod 664 /srv/gres.conf",
        "node2",
    )
    old = bench.sh("cat /srv/gres.conf", "node2")
    task = {GRES: {"discover": True, "backup": True}}

    dry, real, again, others = bench.tasks(
        [{**task, "check_mode": True}, task, task, {INFO: {"node": "node1"}}], "--diff"
    )

    assert (dry["changed"], real["changed"], again["changed"], real["reload"]) == (True, True, False, "reconfigure")
    assert dry["diff"] == real["diff"]
    assert bench.sh(f"cat {real['backup_file']}", "node2") == old
    assert bench.sh(
        "readlink /etc/slurm/gres.conf; stat -c '%U %G %a' /srv/gres.conf; head -1 /srv/gres.conf; ls -A /srv | wc -l",
        "node2",
    ).splitlines() == ["/srv/gres.conf", "slurm admin 664", "# ours", "2"]
    assert "NodeName=node2 Name=gpu Type=sim File=/dev/nvidia[0-2] Cores=0-7" in real["diff"][0]["after"]
    assert others["gres"][0]["cores"] == "8-15"


def test_a_dead_card_does_not_become_the_configuration(bench):
    bench.up().plant("gpu-off-bus")
    allowed = {"discover": True, "allow_fewer_gpus": True, "slurm_conf_follows": True}

    refused, done = bench.tasks([{GRES: {"discover": True}}, {GRES: allowed}])

    assert "shows 5 GPUs, and the configuration has 6" in refused["msg"]
    assert done["gres"].startswith("gpu:sim:5,")


def test_numa_nodes_counted_as_sockets(bench):
    """Two packages of two NUMA nodes each, which slurm.conf calls four sockets."""
    bench.up(sockets=4, cores=4, gpus=4, bare=True).sh(
        "for id in /sys/devices/system/cpu/cpu*/topology/physical_package_id; do echo $(($(cat $id) / 2)) >$id; done",
        "node2",
    )

    (result,) = bench.tasks([{GRES: {"discover": True, "shared": False}}], "--diff")

    assert [line.split()[3] for line in result["diff"][0]["after"].splitlines()] == [
        "Cores=0-3",
        "Cores=4-7",
        "Cores=8-11",
        "Cores=12-15",
    ]


def test_many_hosts_write_one_shared_file_at_once(bench):
    hosts = ",".join(bench.up(nodes=8, bare=True).lab.shape().node_names)
    for host in hosts.split(","):
        bench.sh("ln -s /shared/gres.conf /etc/slurm/gres.conf", host)
    bench.sh("echo 'NodeName=elsewhere Name=gpu File=/dev/nvidia0 # not ours' >/shared/gres.conf")

    bench.tasks([{GRES: {"discover": True, "gres": [{"name": "mps", "per_gpu": 100}]}}], "--forks=8", hosts=hosts)

    assert bench.sh("cat /shared/gres.conf; ls -A /shared").splitlines() == [
        "NodeName=elsewhere Name=gpu File=/dev/nvidia0 # not ours",
        "NodeName=node[1-8] Name=gpu Type=simulated File=/dev/nvidia[0-2] Cores=0-7 Flags=nvidia_gpu_env",
        "NodeName=node[1-8] Name=gpu Type=simulated File=/dev/nvidia[3-5] Cores=8-15 Flags=nvidia_gpu_env",
        "NodeName=node[1-8] Name=mps Count=600",
        "gres.conf",
    ]


def test_slurm_conf(bench):
    bench.up(settings={"JobCompPass": "hunter2"})
    old = bench.sh("cat /etc/slurm/slurm.conf")
    change = {
        "settings": {"returntoservice": 1, "MailProg": None},
        "include": {"GresTypes": "nic,gpu"},
        "gres": {"node2": "gpu:sim:6"},
    }
    typo = {"settings": {"TaskPlugn": "task/cgroup"}}
    cgroup = {"path": "/etc/slurm/cgroup.conf", "settings": {"ConstrainDevices": True}}

    refused, first, second, same = bench.tasks(
        [{CONF: typo}, *[{CONF: {**change, "ignore_checks": "config.counts"}}] * 2, {CONF: cgroup}],
        "--diff",
        hosts="ctl",
    )

    assert "Write: TaskPlugin=task/cgroup" in refused["msg"]
    assert (first["changed"], second["changed"], same["changed"]) == (True, False, False)
    assert "hunter2" not in str(first)
    new = bench.sh("cat /etc/slurm/slurm.conf")
    assert set(new.splitlines()) - set(old.splitlines()) == {
        "ReturnToService=1",
        "GresTypes=gpu,mps,shard,nic",
        "NodeName=node1 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=1000 Gres=gpu:sim:6,mps:600,shard:24",
        "NodeName=node2 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=1000 Gres=gpu:sim:6",
    }
    assert "MailProg" not in new


@pytest.mark.parametrize("module", ["slurm_gres", "slurm_gres_info", "slurm_conf"])
def test_the_documented_examples_work(bench, module):
    examples = importlib.import_module(f"ansible_collections.clusterproof.hpc.plugins.modules.{module}").EXAMPLES
    play = {"hosts": "node1", "become": True, "gather_facts": False, "tasks": yaml.safe_load(examples)}
    (bench.folder / "examples.yml").write_text(yaml.safe_dump([play]))

    outcome = bench.up().playbook(bench.folder / "examples.yml")

    assert outcome.code == 0, outcome.text


def test_the_roles_examples_work(bench):
    specs = (ROOT / f"roles/{role}/meta/argument_specs.yml" for role in ("configure", "validate", "drift"))
    plays = [yaml.safe_load(path.read_text())["argument_specs"]["main"]["examples"] for path in specs]
    (bench.folder / "examples.yml").write_text("".join(plays))
    results = ("-e", f"validate_out={bench.folder}/a", "-e", f"drift_out={bench.folder}/b")

    outcome = bench.up(bare=True).playbook(bench.folder / "examples.yml", *results)

    assert (outcome.code, outcome.text.count("PASS  cluster lab")) == (0, 2), outcome.text

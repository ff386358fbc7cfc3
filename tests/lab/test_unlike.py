"""Clusters unlike the lab, all healthy. Each must pass with every GPU tested, and show no drift."""

import pytest

from tests import recordings
from tests.harness import QUICK, THOROUGH, matrix

SUITES = () if THOROUGH else (QUICK,)
ANEW = "; rm -rf /var/spool/slurmctld/*"
HOLD_MEMORY = "sed -i /ConstrainRAMSpace/s/no/yes/ cgroup.conf"
NO_SHARES = "sed -i '/Name=mps/d; /Name=shard/d' gres.conf; sed -i 's/,mps[^ ]*//; s|,gres/mps.*||' slurm.conf"


def everywhere(bench, script):
    for host in bench.lab.shape().hosts:
        bench.sh(script, host)


def configless(bench):
    bench.up().configless()


def under_opt_and_not_on_the_path(bench):
    move = "mv /usr/bin/s{control,info,queue,run,alloc,batch,cancel,acct,acctmgr} bin/; mv /usr/sbin/slurmd sbin/"
    everywhere(bench.up(), f"mkdir -p /opt/slurm/24.11/{{bin,sbin}}; cd /opt/slurm/24.11; {move}")


def no_slurmdbd(bench):
    bench.up().edit(f"sed -i /^AccountingStorage/d slurm.conf; /lab/labctl stop slurmdbd{ANEW}")


def no_mps(bench):
    bench.up().edit(NO_SHARES)


def cr_cpu_with_cpus_for_each_gpu(bench):
    bench.up(settings={"SelectTypeParameters": "CR_CPU", "DefCpuPerGPU": "4"})


def cr_core_memory_with_memory_for_each_gpu(bench):
    bench.up(settings={"SelectTypeParameters": "CR_Core_Memory", "DefMemPerGPU": "100"}).edit(HOLD_MEMORY)


def cr_core_memory_with_cpus_for_each_gpu(bench):
    bench.up(settings={"SelectTypeParameters": "CR_Core_Memory", "DefCpuPerGPU": "2", "DefMemPerCPU": "50"})
    bench.edit(HOLD_MEMORY)


def whole_node_partition(bench):
    bench.up().edit("sed -i '/^PartitionName/s/$/ OverSubscribe=EXCLUSIVE/' slurm.conf")


def partitions_with_allowed_accounts(bench):
    bench.up().sh("sacctmgr -i add account vip,lab2; sacctmgr -i add user admin account=lab2")
    bench.edit(
        "sed -i '/^PartitionName/s/$/ AllowAccounts=vip/' slurm.conf; printf '%s\n' >>slurm.conf"
        " 'PartitionName=one Nodes=node1 AllowAccounts=staff' 'PartitionName=two Nodes=node2 AllowAccounts=lab2'"
    )


def filter_that_demands_an_account_and_a_time(bench):
    bench.up().filter("if job.account == nil or job.time_limit == slurm.NO_VAL then return slurm.ERROR end")


def two_gpu_types_in_a_node(bench):
    for node in bench.up().lab.shape().node_names:
        bench.sh("sed -i s/Simulated/Other/ /proc/driver/nvidia/gpus/0000:{28,30,38}*/information", node)
    bench.edit(
        f"{NO_SHARES}; sed -i '/3-5/s/=sim/=other/' gres.conf;"
        f"sed -i 's/gpu:sim:6/gpu:sim:3,gpu:other:3/; s|gres/gpu:sim|&,gres/gpu:other|' slurm.conf{ANEW}"
    )


def gpus_on_one_socket_only(bench):
    for node in bench.up().lab.shape().node_names:
        bench.sh("for at in /sys/bus/pci/devices/*; do echo 8-15,24-31 >$at/local_cpulist; done", node)
    bench.edit("sed -i s/Cores=0-7/Cores=8-15/ gres.conf")


def cpu_only_nodes(bench):
    bench.up(nodes=3).sh(
        "rm -r /proc/driver/nvidia /dev/nvidia* /sys/bus/pci/devices/* /usr/local/bin/nvidia-smi", "node3"
    )
    bench.edit(
        f"sed -i s/1-3/1-2/ gres.conf; sed -i '/^NodeName/{{s/1-3/1-2/p; s/.1-2./3/; s/ Gres.*//}}' slurm.conf{ANEW}"
    )


def core_specialisation(bench):
    bench.up().edit("sed -i '/^NodeName/s/$/ CoreSpecCount=2/' slurm.conf")


def autodetect(bench):
    bench.up().edit("sed -i '/Name=gpu/d; s/AutoDetect=off/AutoDetect=nvidia/' gres.conf")


def node_names_that_are_not_host_names(bench):
    rename = "sed -i 's/NodeName=node/NodeName=gpu/' gres.conf slurm.conf"
    bench.up().edit(f"{rename}; sed -i '/^NodeName/s/$/ NodeHostname=node[1-2]/' slurm.conf{ANEW}")


def an_ordinary_user_with_no_sudo(bench):
    bench.up()
    return "--user=alice", "-e", "ansible_user=alice"


def no_shared_file_system(bench):
    for node in bench.up().lab.shape().node_names:
        bench.sh("umount /shared; rm -r /home/*", node)
    return "-e", "ansible_remote_tmp=/tmp"


def a_login_shell_that_prints_a_banner(bench):
    banner = """echo 'echo "Welcome {to} the cluster"; echo Quota: 80% >&2'"""
    everywhere(bench.up(), f"{banner} | cat - ~admin/.bashrc >/tmp/rc; cp /tmp/rc ~admin/.bashrc")


def a_german_locale(bench):
    settings = "LANG=de_DE.UTF-8 LC_ALL=de_DE.UTF-8 LANGUAGE=de"
    everywhere(bench.up(), f"localedef -i de_DE -f UTF-8 de_DE.UTF-8; printf '%s\n' {settings} >>/etc/environment")
    assert "Keine Berechtigung" in bench.sh(f"env {settings} cat /etc/shadow 2>&1 || true", user="admin")


def slurm_variables_in_the_environment(bench):
    settings = (
        "SBATCH_PARTITION=none SBATCH_ACCOUNT=none SALLOC_GRES=gpu:99 SLURM_PARTITION=none SLURM_JOB_ID=9999"
        " SQUEUE_FORMAT=%u SQUEUE_USERS=bob SINFO_PARTITION=none SLURM_TIME_FORMAT=relative SCANCEL_STATE=PENDING"
        " SLURM_CLUSTERS=other SCONTROL_JSON=1 SLURM_JSON=compact CUDA_VISIBLE_DEVICES=5"
    )
    everywhere(bench.up(), f"printf '%s\n' {settings} >>/etc/environment")


SET_UPS = [
    *(configless, under_opt_and_not_on_the_path, no_slurmdbd, no_mps, cr_cpu_with_cpus_for_each_gpu),
    *(cr_core_memory_with_memory_for_each_gpu, cr_core_memory_with_cpus_for_each_gpu, whole_node_partition),
    *(partitions_with_allowed_accounts, filter_that_demands_an_account_and_a_time, two_gpu_types_in_a_node),
    *(gpus_on_one_socket_only, cpu_only_nodes, core_specialisation, autodetect),
    *(node_names_that_are_not_host_names, an_ordinary_user_with_no_sudo, no_shared_file_system),
    *(a_login_shell_that_prints_a_banner, a_german_locale, slurm_variables_in_the_environment),
]
# A recording cannot show how the commands are found and run, so CI tries three such set-ups on real daemons.
ALWAYS = [under_opt_and_not_on_the_path, an_ordinary_user_with_no_sudo, slurm_variables_in_the_environment]


@pytest.mark.parametrize("set_up", matrix(SET_UPS, ALWAYS))
def test_it_passes(bench, set_up):
    arguments = set_up(bench) or ()

    outcome = bench.validate(*SUITES, *arguments, deadline=60)

    outcome.assert_clean()
    assert outcome.report["coverage"]["gpus_tested"] == 12
    bench.drift(*arguments).assert_clean()
    recordings.save(outcome.folder, "unlike", set_up.__name__)

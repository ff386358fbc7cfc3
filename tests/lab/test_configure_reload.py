"""A reload by `configure` changes what was declared, and nothing else."""

import pytest

from tests.harness import sampled, thorough, until

CHANGE = {"cgroup_conf": {"AllowedRAMSpace": 101}, "restart": True}
SITE = """
NodeSet=fast Feature=fast
PartitionName=DEFAULT MaxTime=2-0 DefaultTime=90 PriorityTier=3
PartitionName=a Nodes=ALL MaxTime=1:30:20 DefaultTime=10 MaxNodes=2 MinNodes=1 OverSubscribe=FORCE:2 Hidden=yes
PartitionName=b Nodes=fast State=drain AllowGroups=root,users DenyAccounts=x,y DefMemPerCPU=100 MaxMemPerNode=900
partitionname=c nodes=node2,node1 oversubscribe=exclusive LLN=YES RootOnly=yes ReqResv=no GraceTime=30 Alternate=a
PartitionName=d Nodes="" TRESBillingWeights="CPU=1.0,Mem=0.25G" PriorityJobFactor=7 MaxCPUsPerNode=4 State=INACTIVE
PartitionName=e Nodes=node[1-2] DefCpuPerGPU=1 DefMemPerGPU=64 MaxTime=INFINITE OverTimeLimit=5 ExclusiveUser=YES
PartitionName=f Nodes=node1 Priority=9 Shared=YES AllowQos=normal DisableRootJobs=YES AllocNodes=ctl PreemptMode=off
"""
LIVE = "scontrol -a show partition; scontrol show config | grep -E 'SlurmctldDebug|DebugFlags'"


@pytest.mark.parametrize("slurm", sampled("24.11"))
def test_partitions_that_an_admin_made_or_closed_are_not_reset(bench, slurm):
    bench.up(slurm=slurm).sh("scontrol update PartitionName=gpu State=DOWN")
    bench.sh("scontrol create PartitionName=urgent Nodes=node1")
    job = bench.submit("alice", "-p urgent -t 10")
    until(lambda: bench.state(job) == "RUNNING")
    before = bench.files(), bench.sh(LIVE)

    outcome = bench.configure(**CHANGE)

    assert outcome.code == 1
    assert "urgent" in outcome.text
    assert "DOWN" in outcome.text
    assert (bench.files(), bench.sh(LIVE), bench.state(job)) == (*before, "RUNNING")


@pytest.mark.parametrize("slurm", sampled("26.05"))
@thorough
def test_a_sites_own_partitions_are_no_reason_to_refuse_and_log_settings_stay(bench, slurm):
    bench.up(slurm=slurm).edit(
        f"sed -i 's/RealMemory=1000/& Features=fast,x Weight=5/' slurm.conf; cat >>slurm.conf <<'END'{SITE}END"
    )
    bench.sh("scontrol setdebug debug; scontrol setdebugflags +Gres")
    before = bench.sh(LIVE)

    outcome = bench.configure(**CHANGE)

    assert (outcome.code, bench.sh(LIVE)) == (0, before), outcome.text


@thorough
def test_an_edit_that_nobody_loaded_does_not_become_live(bench):
    bench.up().sh("sleep 1; sed -i s/ConstrainDevices=yes/ConstrainDevices=no/ /etc/slurm/cgroup.conf", "node2")
    before = bench.files(), bench.sh("pgrep slurmd", "node2")

    for variables in ({"slurm_conf": {"KillWait": 20}}, {"discover": True}):
        outcome = bench.configure(**variables)

        assert outcome.code == 1, outcome.text
        assert "node2: every job can open every GPU" in outcome.text
        assert (bench.files(), bench.sh("pgrep slurmd", "node2")) == before


@thorough
def test_a_prolog_must_be_there_on_every_node(bench):
    bench.up().sh("install -m 755 /bin/true /opt/prolog", "node1")
    before = bench.files()

    outcome = bench.configure(slurm_conf={"Prolog": "/opt/prolog"})

    assert (outcome.code, bench.files()) == (1, before)
    assert "node2" in outcome.text
    assert "node1" not in outcome.text
    bench.sh("install -m 755 /bin/true /opt/prolog", "node2")
    assert bench.configure(slurm_conf={"Prolog": "/opt/prolog"}).code == 0

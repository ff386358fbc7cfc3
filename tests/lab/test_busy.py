"""On a cluster that others are using, their jobs come first."""

import pytest

from tests.harness import QUICK, matrix, sampled, until


def fill_node2(bench):
    running = bench.submit("alice", "-w node2 --exclusive --gres=gpu:2 -t 60")
    until(lambda: bench.state(running) == "RUNNING")
    return [running, *(bench.submit("alice", "-w node2 --gres=gpu:1 -t 60") for _ in range(3))]


@pytest.mark.parametrize("parameters", matrix(["", "defer"], always=[""]))
def test_the_free_node_is_validated_past_a_queue(bench, parameters):
    # Every job must queue here, and waits for a scheduling pass. These settings only make the passes come sooner.
    bench.up(gpus=2, settings={"SchedulerParameters": f"{parameters},batch_sched_delay=0,sched_interval=1".strip(",")})
    theirs = fill_node2(bench)

    outcome = bench.validate(deadline=10, min_coverage=50)

    assert outcome.code == 0, outcome.text
    assert {node for one in outcome.findings("error", "fail", "warn") for node in one["nodes"] or ["all"]} == {"node2"}
    assert "2 of 4 GPUs tested" in outcome.text
    assert all(job.queued for job in outcome.run.jobs if job.granted)
    assert bench.sh("squeue -h -S i -o '%i %T'").splitlines() == [
        f"{theirs[0]} RUNNING",
        *(f"{job} PENDING" for job in theirs[1:]),
    ]


def test_a_busy_node_makes_the_verdict_incomplete_and_waiting_jobs_expire(bench):
    fill_node2(bench.up(gpus=2))
    process, out = bench.start("--suite=gpu", nodes="node2", deadline=5)

    ours = until(lambda: bench.sh("squeue -h -u admin -o %i | head -1 | xargs -r scontrol show job"))
    text = process.communicate()[0]

    assert "JobName=clusterproof-" in ours
    assert "TimeLimit=00:02:00" in ours
    assert "Deadline=2" in ours
    assert process.returncode == 3
    assert "node2: the node was busy" in text
    assert "waiting (" in text
    assert (out / "report.json").exists()


def test_a_node_that_frees_up_in_time_is_tested(bench):
    bench.up(gpus=2)
    short = bench.submit("alice", "-w node2 --exclusive --gres=gpu:2 -t 5", seconds=15)
    until(lambda: bench.state(short) == "RUNNING")

    bench.validate("--suite=gpu").assert_clean()


def block_the_queue(bench):
    running = bench.submit("alice", "-w node2 --exclusive --gres=gpu:2 -t 60")
    until(lambda: bench.state(running) == "RUNNING")
    return bench.submit("alice", "-N2 --gres=gpu:1 -t 60")


def test_priority_proves_nothing_about_a_limit(bench):
    bench.up(gpus=2, settings={"SchedulerType": "sched/builtin"})
    bench.sh("sacctmgr -i modify user admin set MaxTRES=gres/gpu=1,gres/mps=100,gres/shard=4")
    block_the_queue(bench)

    outcome = bench.validate("--suite=limits", deadline=5)

    assert outcome.code == 3
    assert "proves nothing" in outcome.findings("error", check="limits.own")[0]["summary"]


def test_a_reservation_gets_past_a_blocked_queue(bench):
    waiting = block_the_queue(bench.up(gpus=2, settings={"SchedulerType": "sched/builtin"}))
    before = bench.everything()

    outcome = bench.validate("--level=changes", nodes="node1", deadline=20)

    outcome.assert_clean()
    assert bench.state(waiting) == "PENDING"
    assert bench.everything() == before


def preemptible_by_partition(bench, slurm):
    bench.up(slurm=slurm, gpus=2, settings={"PreemptType": "preempt/partition_prio", "PreemptMode": "CANCEL"})
    bench.edit(
        "sed -i '/^PartitionName/s/$/ PriorityTier=10/' slurm.conf; "
        "echo PartitionName=low Nodes=ALL PriorityTier=1 >>slurm.conf"
    )
    return "-p low", {"partition": "gpu"}


def preemptible_by_qos(bench, slurm):
    bench.up(slurm=slurm, gpus=2, settings={"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"})
    bench.sh(
        "sacctmgr -i add qos low; sacctmgr -i modify qos normal set Preempt=low; "
        "sacctmgr -i modify account staff set QOS+=low"
    )
    return "-q low", {"qos": "normal"}


@pytest.mark.parametrize("slurm", sampled("26.05"))
@pytest.mark.parametrize("set_up", [preemptible_by_partition, preemptible_by_qos])
def test_preemptible_jobs_are_never_preempted(bench, set_up, slurm):
    low, high = set_up(bench, slurm)
    theirs = bench.submit("alice", f"{low} -w node2 --exclusive --gres=gpu:2 -t 60")
    until(lambda: bench.state(theirs) == "RUNNING")

    chosen = bench.validate(deadline=8)
    forced = bench.validate(deadline=8, **high)

    assert chosen.report["coverage"]["untested_nodes"] == ["node2"], chosen.text
    assert (forced.code, forced.report["run"]["jobs"]) == (3, 0)
    assert "no job was submitted, because" in forced.text
    assert bench.state(theirs) == "RUNNING"
    # The job really was within reach of such a request.
    bench.sh("salloc --no-shell -w node2 --gres=gpu:1 -t 1", user="admin")
    assert bench.state(theirs) != "RUNNING"


def test_a_filter_cannot_move_a_job_to_where_it_preempts(bench):
    preemptible_by_partition(bench, "24.11")
    bench.filter("if job.user_id == 1000 then job.partition = 'gpu' end")
    theirs = bench.submit("alice", "-p low -N2 --exclusive --gres=gpu:2 -t 60")
    until(lambda: bench.state(theirs) == "RUNNING")

    outcome = bench.validate("--suite=gpu", deadline=5)

    assert "the submit filter sets Partition=gpu" in outcome.text
    assert bench.state(theirs) == "RUNNING"


def test_what_a_site_demands_of_jobs_is_honoured(bench):
    bench.up(gpus=2).filter("if job.comment ~= 'ticket 7' then slurm.log_user('give a ticket') return slurm.ERROR end")
    bench.sh(
        "sacctmgr -i add qos short; sacctmgr -i add account ops; sacctmgr -i add user bob account=ops QOS=normal,short;"
        "scontrol create reservation ReservationName=accept StartTime=now Duration=60 Users=bob Nodes=node[1-2]"
    )
    site = {"user": "bob", "account": "ops", "qos": "short", "reservation": "accept", "partition": "gpu"}

    refused = bench.validate("--suite=gpu", "--become", **site)
    outcome = bench.validate(QUICK, "--become", submit_options="--comment='ticket 7'", **site)

    assert refused.code == 3
    assert "give a ticket" in refused.text
    outcome.assert_clean()
    assert set(bench.sh("squeue -h --states=all -o '%u %a %q %v'").splitlines()) == {"bob ops short accept"}


@pytest.mark.parametrize("slurm", sampled("22.05"))
def test_the_limits_that_bind_the_user_are_proved(bench, slurm):
    bench.up(slurm=slurm).sh(
        "sacctmgr -i modify user alice set MaxTRES=gres/gpu=4; "
        "sacctmgr -i modify account staff set GrpTRES=gres/shard=6;"
        "sacctmgr -i modify qos normal set MaxTRESPU=gres/mps=120"
    )

    outcome = bench.validate("--suite=gpu,limits", "-e", "ansible_user=alice")

    outcome.assert_clean()
    assert {one["summary"].split()[-1] for one in outcome.findings("pass", check="limits.own")} == {
        "AssocMaxGRESPerJob",
        "AssocGrpGRES",
        "QOSMaxGRESPerUser",
    }
    assert outcome.report["coverage"]["gpus_tested"] == 12


def test_neither_a_filter_for_allocations_nor_a_site_checks_option_preempts(bench):
    preemptible_by_partition(bench, "24.11")
    bench.filter("if job.script == nil and job.comment == 'move' then job.partition = 'gpu' end")
    theirs = bench.submit("alice", "-p low -N2 --exclusive --gres=gpu:2 -t 60")
    until(lambda: bench.state(theirs) == "RUNNING")
    sneaky = [{"name": "sneaky", "command": "true", "options": ["--par=gpu"]}]

    filtered = bench.validate("--suite=gpu", deadline=3, submit_options="--comment=move")
    bench.validate("--suite=site", deadline=3, site_checks=sneaky)

    assert "the submit filter sets Partition=gpu" in filtered.text
    assert bench.state(theirs) == "RUNNING"


def test_a_reservation_that_others_may_use_does_not_make_a_preempting_partition_safe(bench):
    preemptible_by_partition(bench, "24.11")
    bench.sh("scontrol create reservation Reservation=both StartTime=now Duration=60 Users=admin,alice Nodes=ALL")

    outcome = bench.validate("--suite=gpu", partition="gpu", reservation="both")

    assert "no job was submitted" in outcome.text
    assert bench.sh("squeue -h --states=all") == ""


PARTITION_LIMITS = [
    "DefMemPerCPU=200",
    "PartitionName=cpu Nodes=ALL Default=YES MaxCPUsPerNode=4",
    "PartitionName=debug Nodes=ALL PriorityTier=9 MaxTime=2",
]


@pytest.mark.parametrize("setting", matrix(PARTITION_LIMITS, always=PARTITION_LIMITS[:1]))
def test_a_partitions_limits_raise_no_alarm(bench, setting):
    bench.up().edit(f"echo '{setting}' >>slurm.conf")

    bench.validate("--suite=gpu,binding").assert_clean()


def test_a_user_who_may_run_one_job_at_a_time_gets_a_whole_result(bench):
    bench.up().sh("sacctmgr -i modify user admin set MaxJobs=1")

    bench.validate("--suite=gpu,sharing", deadline=60).assert_clean()

"""What a setting has meant when it is left out, from 22.05 to 26.05."""


def _table(text: str) -> dict[str, str]:
    return dict(setting.split("=") for setting in text.split())


# A finding names these values, because Slurm's own configurator writes most of them out.
SLURM = _table("""
    AuthType=auth/munge CompleteWait=0 HealthCheckInterval=0 InactiveLimit=0 KillWait=30 MessageTimeout=10 MinJobAge=300
    ReturnToService=0 SchedulerType=sched/backfill SlurmctldDebug=info SlurmctldPort=6817 SlurmctldTimeout=120
    SlurmdDebug=info SlurmdPort=6818 SlurmdTimeout=300 SlurmdUser=root SlurmUser=root WaitTime=0
""")
CGROUP = _table("""
    AllowedRAMSpace=100 AllowedSwapSpace=0 CgroupMountpoint=/sys/fs/cgroup ConstrainCores=no ConstrainDevices=no
    ConstrainRAMSpace=no ConstrainSwapSpace=no IgnoreSystemd=no
""")

# These count as left out, which keeps baselines short.
RARE_SLURM = _table("""
    AccountingStoragePort=6819 AcctGatherNodeFreq=0 BatchStartTimeout=10 CredType=cred/munge DisableRootJobs=no
    EioTimeout=60 EpilogMsgTime=2000 FirstJobId=1 GroupUpdateForce=1 GroupUpdateTime=600 HealthCheckNodeState=ANY
    JobAcctGatherFrequency=30 JobFileAppend=0 JobRequeue=1 KillOnBadExit=0 LogTimeFormat=iso8601_ms MaxArraySize=1001
    MaxJobCount=10000 MaxJobId=67043328 MaxStepCount=40000 MaxTasksPerNode=512 OverTimeLimit=0 PreemptMode=OFF
    PrEpPlugins=prep/script PropagatePrioProcess=0 PropagateResourceLimits=ALL ResumeRate=300 ResumeTimeout=60
    ResvOverRun=0 SchedulerTimeSlice=30 SlurmSchedLogLevel=0 SuspendRate=60 SuspendTimeout=30 TCPTimeout=2 TmpFS=/tmp
    TrackWCKey=no UnkillableStepTimeout=60 UsePAM=no VSizeFactor=0
""")
RARE_CGROUP = _table("IgnoreSystemdOnFailure=no MaxRAMPercent=100 MaxSwapPercent=100")
NODE = _table("State=UNKNOWN TmpDisk=0 Weight=1")
# Not those that a partition inherits from the cluster, such as PreemptMode.
PARTITION = _table("""
    AllocNodes=ALL AllowAccounts=ALL AllowGroups=ALL AllowQos=ALL ExclusiveUser=no GraceTime=0 Hidden=no LLN=no
    MaxCPUsPerNode=UNLIMITED MaxNodes=UNLIMITED MaxTime=UNLIMITED OverSubscribe=no PriorityJobFactor=1 PriorityTier=1
    ReqResv=no RootOnly=no State=UP
""")

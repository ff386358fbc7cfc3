"""The keys that Slurm's files may hold, from 22.05 to 26.05.

KEY+23.02 is known from that version on. KEY~23.11 is ignored from then, with an error in the log. KEY-25.11 is fatal.
KEY? takes yes or no, and KEY# a number.
"""

import re
from typing import NamedTuple

from ...module_utils.slurm.versions import Version, version_of

NEWEST = (26, 5)
NEVER = (999,)
# Records whose own keys are not listed, because they have nothing to do with GPUs.
OTHER_RECORDS = ("downnodes", "frontendname", "nodeset", "poweraction")


class KeySpec(NamedTuple):
    name: str
    kind: str = ""
    added: Version = ()
    defunct: Version = NEVER
    removed: Version = NEVER


def _table(text: str) -> dict[str, KeySpec]:
    keys = {}
    for name, kind, changes in re.findall(r"(\w+)([?#]?)(\S*)", text):
        dates = {sign: version_of(version) for sign, version in re.findall(r"([-+~])([\d.]+)", changes)}
        keys[name.lower()] = KeySpec(name, kind, dates.get("+", ()), dates.get("~", NEVER), dates.get("-", NEVER))
    return keys


SLURM = _table("""
    AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost AccountingStorageHost
    AccountingStorageLoc-25.11 AccountingStorageParameters AccountingStoragePass AccountingStoragePort#
    AccountingStorageTRES AccountingStorageType AccountingStorageUser~25.11 AccountingStoreFlags
    AccountingStoreJobComment? AcctGatherEnergyType AcctGatherFilesystemType AcctGatherInfinibandType
    AcctGatherInterconnectType AcctGatherNodeFreq# AcctGatherProfileType AllowSpecResourcesUsage? AuthAltParameters
    AuthAltTypes AuthInfo AuthType BackupAddr BackupController BatchStartTimeout# BcastExclude BcastParameters
    BurstBufferParameters BurstBufferType CertgenParameters+25.05 CertgenType+25.05 CertmgrParameters+24.11
    CertmgrType+24.11 CliFilterParameters+25.11 CliFilterPlugins ClusterName CommunicationParameters CompleteWait#
    ControlAddr ControlMachine CoreSpecPlugin~24.05 CpuFreqDef CpuFreqGovernors CredType CryptoType
    DataParserParameters+24.11 DebugFlags DefCpuPerGPU# DefMemPerCPU# DefMemPerGPU# DefMemPerNode#
    DependencyParameters DisableRootJobs? DownNodes EioTimeout# EnforcePartLimits Epilog EpilogMsgTime#
    EpilogSlurmctld EpilogTimeout#+25.05 ExtSensorsFreq#~23.11 ExtSensorsType~23.11 FairShareDampeningFactor#
    FastSchedule# FederationParameters FirstJobId# FrontendName-25.05 GetEnvTimeout#~25.05 GpuFreqDef GresTypes
    GroupUpdateForce# GroupUpdateTime# HashPlugin+24.05 HealthCheckInterval# HealthCheckNodeState HealthCheckProgram
    HealthCheckTimeout#+26.05 HttpParserType+25.11 InactiveLimit# InteractiveStepOptions JobAcctGatherFrequency
    JobAcctGatherParams JobAcctGatherType JobCompHost JobCompLoc JobCompParams JobCompPass JobCompPassScript+25.11
    JobCompPort# JobCompType JobCompUser JobContainerType JobCredentialPrivateKey~23.11
    JobCredentialPublicCertificate~23.11 JobFileAppend# JobRequeue# JobSubmitPlugins KeepAliveTime# KillOnBadExit#
    KillWait# LaunchParameters LaunchType LicenseParameters+26.05 Licenses LogTimeFormat MailDomain MailProg
    MaxArraySize# MaxBatchRequeue#+23.02 MaxDBDMsgs# MaxJobCount# MaxJobId# MaxMemPerCPU# MaxMemPerNode# MaxNodeCount#
    MaxStepCount# MaxTasksPerNode# MCSParameters MCSPlugin MessageTimeout# MetricsAuthUsers+26.05
    MetricsParameters+26.05 MetricsType+25.11 MinJobAge# MpiDefault MpiParams NamespaceType+25.11 NodeFeaturesPlugins
    NodeName NodeSet OverTimeLimit# PartitionName PluginDir PlugStackConfig PowerAction+26.05 PowerParameters~24.05
    PowerPlugin~24.05 PreemptExemptTime PreemptMode PreemptParameters+23.02 PreemptType PrEpParameters PrEpPlugins
    PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall? PriorityFlags PriorityMaxAge PriorityParameters
    PrioritySiteFactorParameters PrioritySiteFactorPlugin PriorityType PriorityUsageResetPeriod PriorityWeightAge#
    PriorityWeightAssoc# PriorityWeightFairshare# PriorityWeightJobSize# PriorityWeightPartition# PriorityWeightQOS#
    PriorityWeightTRES PrivateData ProctrackType Prolog PrologEpilogTimeout# PrologFlags PrologSlurmctld
    PrologTimeout#+25.05 PropagatePrioProcess# PropagateResourceLimits PropagateResourceLimitsExcept RebootProgram
    ReconfigFlags RequeueExit RequeueExitHold ResumeFailProgram ResumeProgram ResumeRate# ResumeTimeout# ResvEpilog
    ResvOverRun# ResvProlog ReturnToService# RoutePlugin SallocDefaultCommand SbcastParameters
    SchedulerAuth~22.05-24.05 SchedulerParameters SchedulerTimeSlice# SchedulerType ScronParameters SelectType
    SelectTypeParameters SlurmctldAddr SlurmctldDebug SlurmctldHost SlurmctldHttpAuthParameters+26.05 SlurmctldLogFile
    SlurmctldParameters SlurmctldPidFile SlurmctldPlugstack-23.02 SlurmctldPort SlurmctldPrimaryOffProg
    SlurmctldPrimaryOnProg SlurmctldSyslogDebug SlurmctldTimeout# SlurmdDebug SlurmdHttpAuthParameters+26.05
    SlurmdLogFile SlurmdParameters SlurmdPidFile SlurmdPort# SlurmdSpoolDir SlurmdSyslogDebug SlurmdTimeout#
    SlurmdUser SlurmSchedLogFile SlurmSchedLogLevel# SlurmUser SrunEpilog SrunPortRange SrunProlog StateSaveLocation
    SuspendExcNodes SuspendExcParts SuspendExcStates+23.02 SuspendProgram SuspendRate# SuspendTime SuspendTimeout#
    SwitchParameters SwitchType TaskEpilog TaskPlugin TaskPluginParam TaskProlog TCPTimeout# TLSParameters+24.05
    TLSType+24.05 TmpFS TopologyParam TopologyPlugin TrackWCKey? TreeWidth# UnkillableStepProgram
    UnkillableStepTimeout# UrlParserType+25.11 UsePAM? VSizeFactor# WaitTime# X11Parameters
""")

NODE = _table("""
    BcastAddr Boards# CoreSpecCount# CoresPerSocket# CpuBind CPUs# CPUSpecList Feature Features Gres GresConf+25.11
    MemSpecLimit# NodeAddr NodeHostname Parameters+25.11 Port Procs# RealMemory# Reason RestrictedCoresPerGPU#+24.05
    Sockets# SocketsPerBoard# State SuspendTime+26.05 ThreadsPerCore# TmpDisk# Topology+25.05 TRESWeights Weight#
""")

PARTITION = _table("""
    AllocNodes AllowAccounts AllowGroups AllowQos Alternate CpuBind Default? DefaultTime DefCpuPerGPU DefMemPerCPU#
    DefMemPerGPU DefMemPerNode# DenyAccounts DenyQos DisableRootJobs? Exclusive+26.05 ExclusiveTopo?+24.05
    ExclusiveUser? GraceTime# Hidden? LLN? MaxCPUsPerNode# MaxCPUsPerSocket#+23.02 MaxMemPerCPU# MaxMemPerNode#
    MaxNodes# MaxTime MinNodes# Nodes OverSubscribe OverTimeLimit PowerDownOnIdle?+23.02 PreemptMode Priority#
    PriorityJobFactor# PriorityTier# QOS ReqResv? ResumeTimeout# RootOnly? SelectTypeParameters Shared State
    SuspendTime SuspendTimeout# Topology+25.05 TRESBillingWeights
""")

CGROUP = _table("""
    AllowedDevicesFile AllowedKmemSpace-23.11 AllowedRAMSpace AllowedSwapSpace CgroupAutomount?~23.11
    CgroupJobIdPaths?+26.05 CgroupMountpoint CgroupPlugin CgroupReleaseAgentDir-25.11 CgroupSlice+25.11
    ConstrainCores? ConstrainDevices? ConstrainKmemSpace?-23.11 ConstrainRAMSpace? ConstrainSwapSpace?
    EnableControllers?+23.02 EnableExtraControllers+25.05 IgnoreSystemd? IgnoreSystemdOnFailure? MaxKmemPercent-23.11
    MaxRAMPercent MaxSwapPercent MemoryLimitEnforcement? MemoryLimitThreshold MemorySwappiness# MinKmemSpace#-23.11
    MinRAMSpace# RootOwnedCgroups?+23.02-23.11 SignalChildrenProcesses?+23.11 SystemdTimeout#+24.05
""")
GRES = _table("AutoDetect Cores Count CPUs File Files Flags Link Links MultipleFiles Name Type")
GRES_TOP = _table("AutoDetect Name NodeName")

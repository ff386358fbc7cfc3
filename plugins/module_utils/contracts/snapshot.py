"""What the collector reads from one host.

A key that a snapshot may lack is in a class with total=False: older versions did not save it, or only some runs do.
"""

from typing import Dict, List, Optional

from .runtime import Spool, UnusablePath
from .typed import TypedDict


class Output(TypedDict):
    """Of a command."""

    out: str
    error: str  # empty if it succeeded


class DeviceFile(TypedDict):
    device: bool  # false for a plain file or a folder
    major: int


class GpuFiles(TypedDict):
    """What the kernel says of the GPUs."""

    files: Dict[str, str]  # the text of files in /proc and /sys, by path
    render_nodes: Dict[str, str]  # by PCI address
    devices: Dict[str, Optional[DeviceFile]]


class _MoreHardware(TypedDict, total=False):
    denied: List[str]  # the device files that the collector may not open
    opened: Dict[str, str]  # "open" or the error's name, for each card of a host without nvidia-smi
    modes: Optional[Output]  # of `nvidia-smi --query-gpu`


class Hardware(GpuFiles, _MoreHardware):
    cores: Dict[str, int]  # the socket of each core, by the list of the core's CPUs
    numa: List[str]  # the CPUs of each NUMA node
    running_cpus: List[int]
    nvidia_smi: Optional[Output]  # of `nvidia-smi -L`


class System(TypedDict, total=False):
    kernel: str
    pam: Dict[str, str]  # where sshd's stack loads each module that matters
    mig_units: List[str]


class _MoreDaemon(TypedDict, total=False):
    program: str
    conf: str  # its option -f
    started: float


class Daemon(_MoreDaemon):
    name: str
    node: str  # its option -N


class Detection(TypedDict):
    """What AutoDetect has to work with."""

    plugins: Optional[List[str]]  # None if Slurm's plugins were not found at all
    libraries: List[str]


class _MoreSlurm(TypedDict, total=False):
    bin: str  # the folder of scontrol
    slurmd: str
    version: str
    modified: Dict[str, float]  # each file's mtime
    changed: Dict[str, float]  # each file's ctime
    others_modified: Dict[str, float]  # the mtime of the other files that a reload reads
    passwords: Dict[str, str]  # a digest of each setting whose value is hidden
    devices: Dict[str, Optional[DeviceFile]]  # those that gres.conf names
    detection: Optional[Detection]
    configless: bool
    shadow: str  # a local slurm.conf that hides the configless one
    gres_link: str  # where gres.conf leads, if it is a link
    networked: bool  # whether gres.conf is on a shared file system
    journal: str  # of a rollout that has not ended
    refused: str  # what the controller answered, if it refuses this host's credentials
    unusable: List[UnusablePath]
    slurm_uid: Optional[int]  # SlurmUser's on this host, or None if there is no such user


class SlurmHost(_MoreSlurm):
    daemons: List[Daemon]
    paths: Dict[str, str]  # of slurm.conf, gres.conf and cgroup.conf, by those names
    files: Dict[str, str]  # their text and that of their Includes, by path
    unreadable: Dict[str, str]  # the error, by path


class Cgroups(TypedDict):
    v2: bool
    swap: bool  # whether the kernel counts it


class PbsHost(TypedDict, total=False):
    """Empty on a host without PBS."""

    settings: Dict[str, str]  # pbs.conf
    version: str
    hooks: Optional[Dict[str, str]]  # a digest of each of the mom's hook files, or None if they cannot be read
    cgroups: Cgroups


class WatchedValue(TypedDict, total=False):
    """It has either a value or an error."""

    value: str
    error: str
    denied: bool


class SiteWatch(TypedDict, total=False):
    """An entry of drift_files or drift_commands. The collector adds what it `found`."""

    path: str
    show: bool
    name: str
    command: List[str]
    seconds: int
    secret: bool
    peers: bool
    found: Dict[str, WatchedValue]


class Watch(TypedDict):
    """What a site asks `drift` to watch."""

    files: List[SiteWatch]
    commands: List[SiteWatch]


class Watched(TypedDict):
    files: Dict[str, WatchedValue]
    keys: Dict[str, WatchedValue]
    site_files: List[SiteWatch]
    commands: List[SiteWatch]


class HostSnapshot(TypedDict, total=False):
    format: int
    hostname: str
    hardware: Hardware
    system: System
    slurm: SlurmHost
    pbs: PbsHost
    spool: Spool  # only for `validate`, on a node
    watched: Watched  # only for `drift`

"""Find Slurm on a host, whatever its install prefix."""

import glob
import os
import pwd
import re
import shutil
import time
from contextlib import suppress
from typing import List

from ..base.text_file import read
from ..contracts.snapshot import Daemon

_PREFIXES = (
    *("/usr", "/usr/local", "/usr/local/slurm*", "/opt/slurm*", "/opt/slurm*/*"),
    *("/opt/*/slurm*", "/cm/shared/apps/slurm/current", "/cm/local/apps/slurm/current"),
)


def daemons() -> List[Daemon]:
    """The Slurm daemons that run here, with the options that say which node and which file they are for."""
    found: List[Daemon] = []
    for path in glob.glob("/proc/[0-9]*/comm"):
        # Debian's daemons are called slurmd-wlm and so on.
        match = re.fullmatch(r"(slurmd|slurmctld)(-wlm)?\n", read(path) or "")
        if not match:
            continue
        process = os.path.dirname(path)
        status = dict(re.findall(r"(?m)^(Uid|NSpid):\s+(.*)", read(f"{process}/status") or ""))
        # Any user can name a process so, and must not get to choose what root runs. Nor is a container's Slurm ours.
        trusted = _is_trusted(int(status.get("Uid", "-1").split()[0]))
        if len(status.get("NSpid", "").split()) < 2 and (trusted or match[1] == "slurmctld"):
            argv = (read(f"{process}/cmdline") or "").split("\0") if trusted else [""]
            found.append(
                {
                    "name": match[1],
                    "program": argv[0],
                    "node": _option(argv, "-N"),
                    "conf": _option(argv, "-f"),
                    "started": _started(process),
                }
            )
    return found


def _is_trusted(uid: int) -> bool:
    with suppress(KeyError):
        return 0 <= uid < 1000 or uid in (os.geteuid(), pwd.getpwnam("slurm").pw_uid)
    return uid == os.geteuid()


def _started(process: str) -> float:
    """Slurm's own start times are whole seconds, and a reload often comes within the second of an edit."""
    ticks = (read(f"{process}/stat") or "").rpartition(")")[2].split()[19:20] or ["0"]
    uptime = float((read("/proc/uptime") or "0").split()[0])
    return time.time() - uptime + int(ticks[0]) / os.sysconf("SC_CLK_TCK")


def _option(argv: List[str], flag: str) -> str:
    for position, word in enumerate(argv[:-1]):
        if word.startswith(flag):
            return word[len(flag) :] or argv[position + 1]
    return ""


def bin_folder(override: str, running: List[Daemon]) -> str:
    """The folder that holds scontrol, or nothing."""
    beside_daemons = [os.path.dirname(os.path.dirname(daemon["program"])) for daemon in running]
    prefixes = [*filter(os.path.isabs, beside_daemons), *(p for pattern in _PREFIXES for p in glob.glob(pattern))]
    search = os.pathsep.join([os.environ.get("PATH", ""), *(f"{prefix}/bin" for prefix in prefixes)])
    return os.path.dirname(shutil.which("scontrol", path=override or search) or "")


def slurm_conf(folder: str, running: List[Daemon]) -> str:
    """The file that this host's daemons read, or nothing."""
    prefix = os.path.dirname(folder)
    candidates = [
        *(daemon["conf"] for daemon in running),
        os.environ.get("SLURM_CONF", ""),
        # A configless slurmd uses this copy even when an old local file is still there.
        "/run/slurm/conf/slurm.conf" if any(daemon["name"] == "slurmd" for daemon in running) else "",
        f"{prefix}/etc/slurm.conf" if prefix else "",
        *(f"{etc}/slurm.conf" for etc in ("/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc", "/run/slurm/conf")),
    ]
    return next((path for path in candidates if os.path.isfile(path)), "")


def slurmd(folder: str, running: List[Daemon]) -> str:
    """By this very name: Debian's slurmd-wlm, called as that, takes every node's Gres= to be empty."""
    own = [os.path.dirname(daemon["program"]) for daemon in running if os.path.isabs(daemon["program"])]
    search = [f"{os.path.dirname(folder)}/sbin", *own, os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"]
    return shutil.which("slurmd", path=os.pathsep.join(search)) or ""

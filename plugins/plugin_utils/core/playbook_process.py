"""Whether the ansible-playbook that began a run is still there."""

import multiprocessing
import os
import socket
from typing import TypedDict

from ...module_utils.base.text_file import read


class Process(TypedDict):
    host: str
    pid_space: str  # a pid means something only on one machine, and there in one container
    pid: int
    started: str  # tells it from a later process with the same pid


def _pid_space() -> str:
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return f"{(read('/etc/machine-id') or '').strip()[:8]} {namespace}"


def _started(pid: int) -> str:
    """Nothing for a process that has ended."""
    if not os.path.isdir("/proc/self"):
        return _exists(pid)
    fields = (read(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    return fields[19] if fields and fields[0] != "Z" else ""


def _exists(pid: int) -> str:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return ""
    except PermissionError:
        pass
    return "running"


def current() -> Process:
    """Ansible runs each task in a child process."""
    parent = multiprocessing.parent_process()
    pid = parent.pid if parent and parent.pid else os.getpid()
    return {"host": socket.gethostname(), "pid_space": _pid_space(), "pid": pid, "started": _started(pid)}


def is_local(process: Process) -> bool:
    return (process["host"], process["pid_space"]) == (socket.gethostname(), _pid_space())


def is_running(process: Process) -> bool:
    """Only a local process can be seen."""
    return is_local(process) and bool(process["started"]) and _started(process["pid"]) == process["started"]

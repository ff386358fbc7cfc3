"""The `resources:` line of sched_config. The scheduler ignores, in silence, any resource that is not on it."""

import glob
import os
import re
import signal
import time
from typing import Dict, List

from ..base import rewrite
from ..base.errors import ClusterError
from ..base.text_file import read
from ..contracts.typed import Json
from .client import Client

CONFIG = "sched_priv/sched_config"
LOCK = "sched_priv/sched.lock"  # the scheduler writes its process id there when it starts
_READ_AGAIN = re.compile(r"\S+ (\d\d:\d\d:\d\d).*;(restart on signal|Scheduler is reconfiguring)")
_LINE = re.compile(r'(?m)^([ \t]*resources[ \t]*:[ \t]*"?)([^"\r\n#]*)')


def counted(text: str) -> List[str]:
    return [name for found in _LINE.finditer(text) for name in found[2].replace(",", " ").split()]


def declared(resources: List[Json]) -> Dict[str, bool]:
    """Whether each belongs on the line, for those whose declaration says."""
    return {
        name: entry["state"] == "present" and entry["schedulable"] is not False
        for entry in resources
        if entry["state"] == "absent" or entry["schedulable"] is not None or set(entry["flag"] or "") & set("hnfq")
        for name in entry["name"]
    }


def edited(text: str, wanted: Dict[str, bool]) -> str:
    missing = [name for name, on in wanted.items() if on and name not in counted(text)]

    def line(found: "re.Match[str]") -> str:
        old = found[2].replace(",", " ").split()
        new = [name for name in old if wanted.get(name, True)] + missing
        del missing[:]
        return found[0] if new == old else found[1] + ", ".join(new)

    text = _LINE.sub(line, text)
    if missing:
        raise ClusterError("sched_config has no `resources:` line to add to")
    return text


def config(client: Client) -> str:
    text = read(client.home(CONFIG))
    if text is None:
        raise ClusterError(f"{client.home(CONFIG)} cannot be read; that takes root on the scheduler's host")
    return text


def count(client: Client, wanted: Dict[str, bool], check_mode: bool) -> List[str]:
    """Put resources on the line or take them off it, and have the scheduler read it again. Returns the changes."""
    old = config(client) if wanted else ""
    new = edited(old, wanted)
    if new == old:
        return []
    if not check_mode:
        rewrite.replace(client.home(CONFIG), new)
        pid = _pid(client)
        # A scheduler that is not running reads the file when it starts.
        if pid:
            os.kill(pid, signal.SIGHUP)
    return [f"~ scheduler: resources {','.join(counted(old))} -> {','.join(counted(new))}"]


def _pid(client: Client) -> int:
    """Zero if the scheduler is not running."""
    pid = (read(client.home(LOCK)) or "").strip()
    return int(pid) if pid.isdigit() and (read(f"/proc/{pid}/comm") or "").startswith("pbs_sched") else 0


def has_unloaded_edit(client: Client) -> bool:
    """Whether sched_config was edited after the scheduler last read it. Only the scheduler's log can tell."""
    if not _pid(client) or read(client.home(CONFIG)) is None:
        return False
    modified = os.stat(client.home(CONFIG)).st_mtime
    if modified <= os.stat(client.home(LOCK)).st_mtime:
        return False
    edited_at = time.localtime(modified)
    first_log = client.home(time.strftime("sched_logs/%Y%m%d", edited_at))
    if not os.path.exists(first_log):
        return False  # the log has been removed, or goes to syslog
    for path in sorted(glob.glob(client.home("sched_logs/" + "[0-9]" * 8))):
        if path >= first_log:
            since = time.strftime("%H:%M:%S", edited_at) if path == first_log else ""
            with open(path, errors="replace") as log:
                if any(found.group(1) >= since for found in map(_READ_AGAIN.match, log) if found):
                    return False
    return True

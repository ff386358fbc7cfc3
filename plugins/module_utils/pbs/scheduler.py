"""The `resources:` line of sched_config. The scheduler ignores, in silence, any resource that is not on it."""

import os
import re
import signal
from typing import Dict, List

from .. import rewrite
from ..command import ClusterError, Json
from ..text_file import read
from .client import Client

CONFIG = "sched_priv/sched_config"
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
        pid = (read(client.home("sched_priv/sched.lock")) or "").strip()
        # A scheduler that is not running reads the file when it starts.
        if pid.isdigit() and (read(f"/proc/{pid}/comm") or "").startswith("pbs_sched"):
            os.kill(int(pid), signal.SIGHUP)
    return [f"~ scheduler: resources {','.join(counted(old))} -> {','.join(counted(new))}"]

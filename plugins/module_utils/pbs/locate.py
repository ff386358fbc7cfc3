"""Find PBS on a host, and read what only that host can tell."""

import glob
import hashlib
import os
import re
from typing import Dict, List

from ..base.command import run
from ..base.text_file import read
from ..contracts.snapshot import PbsHost


def settings() -> Dict[str, str]:
    """pbs.conf. Empty on a host without PBS."""
    text = read(os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf")) or ""
    return dict(re.findall(r"(?m)^\s*(PBS_(?:EXEC|HOME|MOM_HOME|SERVER|START_\w+))=(\S*)", text))


def mom_home(found: Dict[str, str]) -> str:
    return found.get("PBS_MOM_HOME") or found.get("PBS_HOME", "")


def hook_digests(folder: str) -> Dict[str, str]:
    """By file name. Only root can read them."""
    digests = {}
    for path in glob.glob(f"{glob.escape(folder)}/*.[PCH][YFK]"):
        with open(path, "rb") as file:
            digests[os.path.basename(path)] = hashlib.sha256(file.read()).hexdigest()
    return digests


def collect() -> PbsHost:
    found = settings()
    if "PBS_EXEC" not in found:
        return {}
    hooks = f"{mom_home(found)}/mom_priv/hooks"
    readable = found.get("PBS_START_MOM") == "1" and os.access(hooks, os.R_OK | os.X_OK)
    return {
        "settings": found,
        "version": run([f"{found['PBS_EXEC']}/bin/qstat", "--version"], timeout=10).out.rpartition("=")[2].strip(),
        "hooks": hook_digests(hooks) if readable else None,
        "cgroups": {
            "v2": os.path.exists("/sys/fs/cgroup/cgroup.controllers"),
            "swap": os.path.exists("/sys/fs/cgroup/memory/memory.memsw.limit_in_bytes"),
        },
    }


def own_files() -> List[str]:
    """The files that configure this host's daemons."""
    found = settings()
    files = {
        "MOM": f"{mom_home(found)}/mom_priv/config",
        "SCHED": f"{found.get('PBS_HOME')}/sched_priv/sched_config",
    }
    own = [path for daemon, path in files.items() if found.get(f"PBS_START_{daemon}") == "1"]
    return [os.environ.get("PBS_CONF_FILE", "/etc/pbs.conf"), *own] if found else []

"""What else on a node decides whether Slurm's GPU settings work: its kernel, PAM, boot units and libraries."""

import glob
import os
import re
from typing import Dict, List, Tuple

from ..base.command import run
from ..base.text_file import read
from ..contracts.snapshot import Detection, System


def collect() -> System:
    units = glob.glob("/etc/systemd/system/*.wants/*.service")
    mig = re.compile(r"(?i)\bmig\b")
    return {
        "kernel": (read("/proc/sys/kernel/osrelease") or "").strip(),
        "pam": _pam("sshd", ()),
        "mig_units": [unit for unit in units if mig.search(f"{unit} {read(unit)}")],
    }


def _pam(service: str, parents: Tuple[str, ...]) -> Dict[str, str]:
    """Where the stack loads the two modules that matter here."""
    if service in parents:
        return {}
    path = os.path.join("/etc/pam.d", service)
    found = {}
    for number, line in enumerate((read(path) or "").splitlines(), 1):
        code = line.partition("#")[0].strip()
        included = re.search(r"(?:@include|\sinclude|\ssubstack)\s+(\S+)", code)
        module = re.search(r"(pam_slurm_adopt|pam_systemd)\.so", code)
        if included:
            found.update(_pam(included[1], (*parents, service)))
        elif module:
            found[module[1]] = f"{path}:{number} {module[0]}"
    return found


def detection(folders: List[str]) -> Detection:
    """What AutoDetect would find. `plugins` is None if Slurm's plugins are nowhere to be seen."""
    plugins = [os.path.basename(path) for folder in folders for path in glob.glob(f"{folder}/gpu_*.so")]
    known = run(["/sbin/ldconfig", "-p"]).out + " ".join(glob.glob("/opt/rocm*/lib/librocm_smi64.so*"))
    libraries = re.findall(r"lib(?:nvidia-ml|rocm_smi64)\.so[.\d]*", known)
    return {"plugins": plugins if folders else None, "libraries": sorted(set(libraries))}

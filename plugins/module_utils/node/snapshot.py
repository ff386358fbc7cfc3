"""Everything that is read from one host, in one pass. Nothing is judged here."""

import os
from typing import Dict, Optional, Sequence, Tuple

from ..command import Json, run
from ..masking import HIDDEN, masked
from ..pbs import locate as pbs
from ..slurm import conf, contact, gres, locate, rollout_journal
from ..text_file import read
from . import hardware, system, watched

FORMAT = 1
MAX_DEVICES = 4096
# The other files that the daemons read again at a reload.
_ALSO_RELOADED = (
    *("acct_gather.conf", "burst_buffer.conf", "helpers.conf", "job_container.conf", "mpi.conf", "oci.conf"),
    *("topology.conf", "topology.yaml", "namespace.yaml", "resources.yaml"),
)
_NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "fuse", "weka", "panfs")


def collect(
    slurm_bin: str = "",
    slurm_conf: str = "",
    gres_conf: str = "",
    wanted: Sequence[str] = (),
    detects: bool = False,
    watch: Optional[Json] = None,
    ask_driver: bool = True,
    ask_controller: bool = False,
) -> Json:
    """`wanted` and `detects` are the devices and the AutoDetect that a change is about to bring.

    With `watch`, which holds a site's `files` and `commands`, the snapshot also has what only `drift` needs.
    """
    daemons = locate.daemons()
    folder = locate.bin_folder(slurm_bin, daemons)
    paths = gres.beside(slurm_conf or locate.slurm_conf(folder, daemons) or "/etc/slurm/slurm.conf", gres_conf)
    slurmd = locate.slurmd(folder, daemons)
    files, configuration = _configuration(paths, os.path.dirname(folder), wanted, detects, bool(watch))
    program = slurmd or (f"{folder}/scontrol" if folder else "")
    found: Json = {
        "format": FORMAT,
        "hostname": os.uname().nodename,
        "hardware": hardware.collect(ask_driver, modes=bool(watch)),
        "system": system.collect(),
        "pbs": pbs.collect(),
        "slurm": {
            "bin": folder,
            "daemons": daemons,
            "paths": paths,
            "slurmd": slurmd,
            "version": run([program, "-V"], timeout=10).out.strip().rpartition(" ")[2] if program else "",
            **files,
            **_provenance(paths),
        },
    }
    running = {daemon["name"] for daemon in daemons}
    if ask_controller and folder and "slurmd" in running:
        found["slurm"]["refused"] = contact.refusal(folder, paths["slurm.conf"])
    public: Json = masked(found)
    if watch:
        # It masks its own values, each with a digest.
        public["watched"] = watched.collect(configuration, "slurmctld" in running, pbs.own_files(), **watch)
    return public


def _configuration(
    paths: Dict[str, str], prefix: str, wanted: Sequence[str], detects: bool, digests: bool
) -> Tuple[Json, conf.Config]:
    found: Json = {"files": {}, "modified": {}, "changed": {}, "unreadable": {}, "passwords": {}}

    def keep(path: str) -> str:
        try:
            whole = conf.read_file(path, errors="replace")
            text = found["files"][path] = conf.without_secrets(whole)
            # A copy can keep its source's time, and then only the second tells when it arrived.
            found["modified"][path], found["changed"][path] = os.path.getmtime(path), os.path.getctime(path)
        except FileNotFoundError:
            raise
        except OSError as error:
            found["unreadable"][path] = error.strerror or str(error)
            raise
        if digests and HIDDEN in text:
            found["passwords"].update(watched.passwords(conf.parse(path, whole)))
        return text

    slurm, listed, _ = (conf.load(path, keep) for path in paths.values())
    named = {path for line in listed.lines for device in gres.devices(line) for path in device.files}
    found["devices"] = {path: hardware.describe(path) for path in sorted({*named, *wanted})[:MAX_DEVICES]}
    plugin_dirs = (
        slurm.value("plugindir").split(":")
        if slurm.value("plugindir")
        else [f"{prefix}/lib*/slurm*", f"{prefix}/lib/*-linux-*/slurm*"]
    )
    detects = detects or any(gres.detection(line.value("autodetect")) for line in listed.lines)
    found["detection"] = system.detection(plugin_dirs) if detects else None
    return found, slurm


def _provenance(paths: Dict[str, str]) -> Json:
    """Whether the files are this host's own."""
    real = os.path.realpath(paths["gres.conf"])
    mounts = [line.split() for line in (read("/proc/mounts") or "").splitlines()]
    above = [mount for mount in mounts if real.startswith(mount[1].rstrip("/") + "/")]
    configless, local = paths["slurm.conf"].startswith("/run/slurm/conf/"), "/etc/slurm/slurm.conf"
    others = [os.path.join(os.path.dirname(paths["slurm.conf"]), name) for name in _ALSO_RELOADED]
    return {
        "configless": configless,
        "journal": rollout_journal.find(paths["slurm.conf"]),
        "others_modified": {path: os.path.getmtime(path) for path in others if os.path.exists(path)},
        "shadow": local if configless and read(local) not in (None, read(paths["slurm.conf"])) else "",
        "gres_link": real if os.path.islink(paths["gres.conf"]) else "",
        "networked": bool(above)
        and max(reversed(above), key=lambda mount: len(mount[1]))[2].startswith(_NETWORK_FILE_SYSTEMS),
    }

"""Everything that is read from one host, in one pass. Nothing is judged here."""

import glob
import os
from typing import List, Optional, Sequence

from ..base.command import run
from ..base.masking import HIDDEN, masked
from ..base.text_file import read
from ..contracts.snapshot import HostSnapshot, SlurmHost, Watch
from ..pbs import locate as pbs
from ..slurm import contact, host_needs, locate, named_paths
from ..slurm.rollout import rollout_journal
from ..slurm.usable_paths import uid_of
from ..slurm_files import conf, gres
from . import hardware, spool, system, watched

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
    watch: Optional[Watch] = None,
    ask_driver: bool = True,
    ask_controller: bool = False,
    needs: bool = False,
) -> HostSnapshot:
    """`wanted` and `detects` are the devices and the AutoDetect that a change is about to bring.

    With `watch`, the snapshot also has what only `drift` needs. With `needs`, it says whether the host has what the
    scheduler's files name.
    """
    slurm = _installation(slurm_bin, slurm_conf, gres_conf)
    configuration = _add_files(slurm, wanted, detects, digests=bool(watch))
    _add_provenance(slurm)
    found: HostSnapshot = {
        "format": FORMAT,
        "hostname": os.uname().nodename,
        "hardware": hardware.collect(ask_driver, modes=bool(watch)),
        "system": system.collect(),
        "pbs": pbs.collect(),
        "slurm": slurm,
    }
    running = {daemon["name"] for daemon in slurm["daemons"]}
    if ask_controller and slurm["bin"] and "slurmd" in running:
        slurm["refused"] = contact.refusal(slurm["bin"], slurm["paths"]["slurm.conf"])
    if needs:
        _add_needs(found, configuration)
    public: HostSnapshot = masked(found)
    if watch:
        # It masks its own values, each with a digest.
        public["watched"] = watched.collect(configuration, "slurmctld" in running, pbs.own_files(), watch)
    return public


def _installation(slurm_bin: str, slurm_conf: str, gres_conf: str) -> SlurmHost:
    """Where Slurm is on this host. Its files are not read yet."""
    daemons = locate.daemons()
    folder = locate.bin_folder(slurm_bin, daemons)
    slurmd = locate.slurmd(folder, daemons)
    version = ""
    if slurmd or folder:
        version = run([slurmd or f"{folder}/scontrol", "-V"], timeout=10).out.strip().rpartition(" ")[2]
    return {
        "bin": folder,
        "daemons": daemons,
        "paths": gres.beside(slurm_conf or locate.slurm_conf(folder, daemons) or "/etc/slurm/slurm.conf", gres_conf),
        "slurmd": slurmd,
        "version": version,
        "files": {},
        "modified": {},
        "changed": {},
        "unreadable": {},
        "passwords": {},
    }


def _add_files(host: SlurmHost, wanted: Sequence[str], detects: bool, digests: bool) -> conf.Config:
    """Add the three files, their Includes, and the devices and libraries that they name. Returns slurm.conf."""

    def keep(path: str) -> str:
        try:
            whole = conf.read_file(path, errors="replace")
            text = host["files"][path] = conf.without_secrets(whole)
            host["modified"][path] = os.path.getmtime(path)
            # cp -p keeps the source's mtime, so only ctime shows when a copy arrived.
            host["changed"][path] = os.path.getctime(path)
        except FileNotFoundError:
            raise
        except OSError as error:
            host["unreadable"][path] = error.strerror or str(error)
            raise
        if digests and HIDDEN in text:
            host["passwords"].update(watched.passwords(conf.parse(path, whole)))
        return text

    configs = {name: conf.load(path, keep) for name, path in host["paths"].items()}
    slurm, gres_lines = configs["slurm.conf"], configs["gres.conf"].lines
    named = {path for line in gres_lines for device in gres.devices(line) for path in device.files}
    host["devices"] = {path: hardware.describe(path) for path in sorted({*named, *wanted})[:MAX_DEVICES]}
    detects = detects or any(gres.detection(line.value("autodetect")) for line in gres_lines)
    host["detection"] = system.detection(_plugin_folders(host, slurm)) if detects else None
    return slurm


def _plugin_folders(host: SlurmHost, slurm: conf.Config) -> List[str]:
    """Nothing if Slurm's plugins are nowhere to be seen."""
    prefix = os.path.dirname(host["bin"])
    patterns = [f"{prefix}/lib*/slurm*", f"{prefix}/lib/*-linux-*/slurm*"]
    if slurm.value("plugindir"):
        patterns = slurm.value("plugindir").split(":")
    folders = [folder for pattern in patterns for folder in sorted(glob.glob(pattern))]
    return folders if any(os.path.exists(f"{folder}/gres_gpu.so") for folder in folders) else []


def _add_needs(found: HostSnapshot, slurm: conf.Config) -> None:
    host, pbs_conf = found["slurm"], found["pbs"].get("settings", {})
    if pbs_conf.get("PBS_START_MOM") == "1":
        found["spool"] = spool.examine(f"{pbs.mom_home(pbs_conf)}/mom_priv/jobs")
    if not slurm.exists or not host["bin"]:
        return
    daemons = {daemon["name"]: daemon for daemon in host["daemons"]}
    short_name = found["hostname"].partition(".")[0]
    # Inside a job, /proc may hide slurmd.
    node = os.environ.get("SLURMD_NODENAME", "")
    if "slurmd" in daemons:
        node = daemons["slurmd"]["node"] or node or _node_name(slurm, short_name)
    roles = named_paths.roles(bool(node), "slurmctld" in daemons)
    host["unusable"] = host_needs.unusable(slurm, roles, node, host["version"], _plugin_folders(host, slurm))
    if node:
        host["slurm_uid"] = uid_of(slurm.value("slurmuser") or "root")
        folder = (slurm.value("slurmdspooldir") or "/var/spool/slurmd").replace("%n", node).replace("%h", short_name)
        found["spool"] = spool.examine(folder)


def _node_name(slurm: conf.Config, short_name: str) -> str:
    """The name under which slurm.conf has this host."""
    for line in slurm.lines:
        if line.key == "nodename" and line.value("nodehostname"):
            hosts = [name.partition(".")[0] for name in gres.names(line, "nodehostname")]
            nodes = gres.names(line, "nodename")
            if short_name in hosts[: len(nodes)]:
                return nodes[hosts.index(short_name)]
    return short_name


def _add_provenance(host: SlurmHost) -> None:
    """Add whether the files are this host's own."""
    slurm_conf, gres_conf = host["paths"]["slurm.conf"], host["paths"]["gres.conf"]
    local = "/etc/slurm/slurm.conf"
    others = [os.path.join(os.path.dirname(slurm_conf), name) for name in _ALSO_RELOADED]
    host["configless"] = slurm_conf.startswith("/run/slurm/conf/")
    host["journal"] = rollout_journal.find(slurm_conf)
    host["others_modified"] = {path: os.path.getmtime(path) for path in others if os.path.exists(path)}
    host["shadow"] = local if host["configless"] and read(local) not in (None, read(slurm_conf)) else ""
    host["gres_link"] = os.path.realpath(gres_conf) if os.path.islink(gres_conf) else ""
    host["networked"] = _file_system(os.path.realpath(gres_conf)).startswith(_NETWORK_FILE_SYSTEMS)


def _file_system(path: str) -> str:
    """The type of the one that holds the path."""
    mounts = [line.split() for line in (read("/proc/mounts") or "").splitlines()]
    above = [mount for mount in mounts if path.startswith(mount[1].rstrip("/") + "/")]
    if not above:
        return ""
    # Of two mounts on one folder, the later hides the earlier.
    return max(reversed(above), key=lambda mount: len(mount[1]))[2]

"""Everything that is read from one host, in one pass. Nothing is judged here."""

import os
import socket
from typing import Dict

from ..command import Json
from ..slurm import conf, locate
from . import hardware

FORMAT = 1


def collect(slurm_bin: str) -> Json:
    daemons = locate.daemons()
    folder = locate.bin_folder(slurm_bin, daemons)
    path = locate.slurm_conf(folder, daemons)
    return {
        "format": FORMAT,
        "hostname": socket.gethostname(),
        "hardware": hardware.collect(),
        "slurm": {"bin": folder, "daemons": daemons, "conf": path, **_configuration(path)},
    }


def _configuration(slurm_conf: str) -> Json:
    files: Dict[str, str] = {}
    unreadable: Dict[str, str] = {}

    def read(path: str) -> str:
        try:
            files[path] = conf.without_secrets(conf.read_file(path, errors="replace"))
        except FileNotFoundError:
            raise
        except OSError as error:
            unreadable[path] = error.strerror or str(error)
            raise
        return files[path]

    if slurm_conf:
        for name in (os.path.basename(slurm_conf), "gres.conf", "cgroup.conf"):
            conf.load(os.path.join(os.path.dirname(slurm_conf), name), read)
    return {"files": files, "unreadable": unreadable}

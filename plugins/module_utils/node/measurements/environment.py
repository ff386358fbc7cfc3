"""What a job finds when it starts: its limits, scratch space, file systems, users and clock."""

import errno
import os
import pwd
import re
import resource
import threading
import time
from typing import Dict, List, Optional

from ...contracts.runtime import Identities, Mount, Spool
from ...contracts.typed import TypedDict
from .. import spool, surroundings, this_job

UNLIMITED = resource.RLIM_INFINITY
LIMITS = ("MEMLOCK", "NOFILE", "NPROC", "STACK", "AS", "DATA", "CPU", "FSIZE")
TEST_FILE_BYTES = 16 * 1024
PATIENCE = 15  # seconds for all file systems together to answer

# The state of a folder, where it is not the text of an error.
FILLED, EMPTY, MISSING, HANGS = "filled", "empty", "missing", "hangs"


class Limit(TypedDict):
    soft: int
    hard: int


class Limits(TypedDict):
    by_name: Dict[str, Limit]
    has_rdma: bool


class Scratch(TypedDict):
    folder: str
    error: str  # from writing a small file there
    free: Optional[int]  # bytes


class Folder(TypedDict):
    path: str
    state: str


class FileSystems(TypedDict):
    mounts: List[Mount]
    folders: List[Folder]  # each mount, each folder that was asked for, and the home
    home: str  # nothing if the node does not know the user


def limits() -> Limits:
    found: Dict[str, Limit] = {}
    for name in LIMITS:
        soft, hard = resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))
        found[name] = {"soft": _amount(soft), "hard": _amount(hard)}
    adapters = "/sys/class/infiniband"
    return {"by_name": found, "has_rdma": os.path.isdir(adapters) and bool(os.listdir(adapters))}


def _amount(limit: int) -> int:
    """Pythons differ in the number that they give for no limit."""
    return -1 if limit == UNLIMITED else limit


def scratch(folders: List[str]) -> List[Scratch]:
    """Also of TMPDIR, which a prolog may have set."""
    wanted = dict.fromkeys(filter(None, [*folders, os.environ.get("TMPDIR")]))
    return [_try_to_write(folder) for folder in sorted(wanted)]


def _try_to_write(folder: str) -> Scratch:
    found: Scratch = {"folder": folder, "error": "", "free": None}
    path = os.path.join(folder, f"clusterproof-{os.urandom(8).hex()}")
    try:
        disk = os.statvfs(folder)
        # A tmpfs with no size limit has no blocks at all.
        found["free"] = disk.f_bavail * disk.f_frsize if disk.f_blocks else None
        with open(path, "xb") as file:
            os.unlink(path)  # at once, so that nothing stays if the job is killed
            file.write(bytes(TEST_FILE_BYTES))
    except OSError as error:
        found["error"] = os.strerror(error.errno or errno.EIO)
    return found


def file_systems(folders: List[str]) -> FileSystems:
    # What a prolog mounts for this job alone has its number in the path.
    number = (os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID", "")).partition(".")[0]
    own = re.compile(rf"(?:/|job[-_.]?){number}(?:[/.]|$)")
    mounts = [mount for mount in surroundings.mounts() if not number or not own.search(mount["path"])]
    try:
        home = pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        home = ""
    paths = sorted({*folders, *(mount["path"] for mount in mounts), home} - {""})
    states = dict.fromkeys(paths, HANGS)

    def look(path: str) -> None:
        states[path] = _state(path)

    # A call on a file system whose server has gone never returns, so each has a thread that can be left behind.
    threads = [threading.Thread(target=look, args=(path,), daemon=True) for path in paths]
    end = time.monotonic() + PATIENCE
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, end - time.monotonic()))
    return {"mounts": mounts, "folders": [{"path": path, "state": states[path]} for path in paths], "home": home}


def _state(path: str) -> str:
    try:
        os.statvfs(path)
        with os.scandir(path) as entries:
            return FILLED if any(entries) else EMPTY
    except PermissionError:
        return FILLED  # it answered, and is not for this user to list
    except (FileNotFoundError, NotADirectoryError):
        return MISSING
    except OSError as error:
        return os.strerror(error.errno or errno.EIO)


def identities(users: List[str], groups: List[str]) -> Identities:
    return surroundings.identities(users, groups)


def batch_spool(folder_of_node: Dict[str, str]) -> Optional[Spool]:
    folder = folder_of_node.get(this_job.node())
    return spool.examine(folder) if folder else None


def clock() -> float:
    return time.time()

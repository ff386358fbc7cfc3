"""Whether batch scripts can start. The node's daemon copies each into its spool folder, and runs it as the user."""

import os
import stat

from ..contracts.runtime import Spool
from ..slurm.usable_paths import mode_admits_users

LEAST_FREE = 1024 * 1024  # bytes


def examine(folder: str) -> Spool:
    return {"folder": folder, "problem": _problem(os.path.realpath(folder))}


def _problem(folder: str) -> str:
    path = "/"
    for part in filter(None, folder.split("/")):
        path = os.path.join(path, part)
        if not os.path.isdir(path):
            return f"{path} does not exist"
        if not _users_may_enter(path):
            return f"{path} is mode {stat.S_IMODE(os.stat(path).st_mode):o}, so users cannot enter it"
    disk = os.statvfs(folder)
    if disk.f_flag & os.ST_NOEXEC:
        return f"{folder} is mounted noexec"
    if disk.f_flag & os.ST_RDONLY:
        return f"{folder} is mounted read-only"
    # The daemon is root, and so may also use the blocks that are reserved.
    if (disk.f_blocks and disk.f_bfree * disk.f_frsize < LEAST_FREE) or (disk.f_files and not disk.f_ffree):
        return f"{folder} has no space left"
    return ""


def _users_may_enter(path: str) -> bool:
    """Root and the owner can always enter, so for them the mode must tell."""
    status = os.stat(path)
    if os.geteuid() not in (0, status.st_uid):
        return os.access(path, os.X_OK)
    return mode_admits_users(status)

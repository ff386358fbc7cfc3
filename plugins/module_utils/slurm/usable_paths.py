"""Whether a program, folder or plugin that Slurm's files name can be used on this host."""

import glob
import os
import pwd
import shutil
import stat
from typing import List, Optional

from ..base.command import run
from ..base.errors import ClusterError
from ..contracts.rollout import NamedPath

PROGRAM, FILE, FOLDER, WRITABLE_FOLDER, PLUGIN, USER = "program", "file", "folder", "writable folder", "plugin", "user"
ANY_USER = "*"  # stands for the user of any job
_DAEMONS_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def check(named: List[NamedPath]) -> List[str]:
    """Raises if a new setting cannot be used. A setting that the daemons already run with gets only a warning."""
    errors = []
    warnings = []
    for entry in named:
        problem = problem_with(entry["kind"], entry["path"], entry["user"])
        if not problem:
            continue
        message = f"{entry['setting']} cannot be used: {problem}"
        if entry["is_new"]:
            errors.append(message)
        else:
            warnings.append(message)
    if errors:
        raise ClusterError("; ".join(errors) + " [reload.paths]")
    return warnings


def problem_with(kind: str, path: str, user: str) -> str:
    """Why the user cannot use it, or nothing."""
    if kind == USER:
        return "" if uid_of(path) is not None else f"there is no user {path}"
    if kind == PLUGIN:
        return "" if any(map(os.path.exists, path.split(":"))) else f"there is no {path}"
    if not os.path.isabs(path):
        return f"{path} is not an absolute path"
    if kind == PROGRAM and "*" in path:
        # An empty folder of scripts is no fault.
        problems = [problem_with(FOLDER, os.path.dirname(path.partition("*")[0]), user)]
        problems += [problem_with(PROGRAM, script, user) for script in sorted(glob.glob(path))]
        return next(filter(None, problems), "")
    try:
        os.stat(path)
    except PermissionError:
        # The daemons are root or SlurmUser, and may well see what this user cannot.
        return f"the users may not reach {path}" if user == ANY_USER else ""
    except OSError:
        return f"{path} does not exist"
    if os.path.isdir(path) != (kind in (FOLDER, WRITABLE_FOLDER)):
        return f"{path} is {'' if os.path.isdir(path) else 'not '}a folder"
    action, flag = {PROGRAM: ("run", "-x"), WRITABLE_FOLDER: ("write to", "-w")}.get(kind, ("read", "-r"))
    if not _may(user, flag, path):
        return f"{'the users' if user == ANY_USER else user} may not {action} {path}"
    return _interpreter_problem(path, user) if kind == PROGRAM else ""


def uid_of(user: str) -> Optional[int]:
    """slurm.conf takes a name or a number."""
    try:
        return (pwd.getpwuid(int(user)) if user.isdigit() else pwd.getpwnam(user)).pw_uid
    except KeyError:
        return None


def _may(user: str, flag: str, path: str) -> bool:
    if user == ANY_USER:
        return run(["test", flag, path]).rc == 0 and _open_to_users(os.path.realpath(path))
    become = []
    if os.geteuid() == 0 and not user.isdigit() and uid_of(user) is not None and shutil.which("setpriv"):
        become = ["setpriv", f"--reuid={user}", f"--regid={pwd.getpwnam(user).pw_gid}", "--init-groups"]
    elif os.geteuid() != 0 and user != pwd.getpwuid(os.geteuid()).pw_name:
        # Only root can test another user's access. But not even root can run a file that has no x in its mode.
        return flag != "-x" or bool(os.stat(path).st_mode & 0o111)
    return run([*become, "test", flag, path]).rc == 0


def _open_to_users(path: str) -> bool:
    return mode_admits_users(os.stat(path)) and (path == "/" or _open_to_users(os.path.dirname(path)))


def mode_admits_users(status: os.stat_result) -> bool:
    """Access for a group counts, because all users may be in it. Access for root's group does not."""
    return bool(status.st_mode & stat.S_IXOTH or (status.st_mode & stat.S_IXGRP and status.st_gid))


def _interpreter_problem(path: str, user: str) -> str:
    """Slurm starts a script with no shell, so it needs a first line that the kernel can follow."""
    if not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        first_line = file.readline(256).decode("utf-8", "replace").rstrip("\n")
    if first_line.startswith("\x7fELF"):
        return ""
    words = first_line[2:].split()
    if not first_line.startswith("#!") or not words:
        return f"{path} does not begin with a #! line"
    if first_line.endswith("\r"):
        return f"{path} has Windows line endings"
    if not os.access(words[0], os.X_OK):
        return f"{path} needs {words[0]}, which does not exist"
    # A job's script has the user's PATH, which is not known here.
    if os.path.basename(words[0]) == "env" and user != ANY_USER:
        program = next((word for word in words[1:] if not word.startswith("-") and "=" not in word), "")
        if program and not shutil.which(program, path=_DAEMONS_PATH):
            return f"{path} needs {program}, which is not in {_DAEMONS_PATH}"
    return ""

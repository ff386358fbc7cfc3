"""Run Slurm's commands on the submit host, at a bounded rate and as the right user."""

import os
import pwd
import subprocess
import threading
import time
from typing import Dict, List

from .. import command
from ..command import ClusterError, Result
from . import locate, records

RATE = 50  # commands a second, once the burst is spent
BURST = 250


class Client:
    def __init__(self, slurm_bin: str = "", user: str = "") -> None:
        daemons = locate.daemons()
        self.folder = locate.bin_folder(slurm_bin, daemons)
        if not self.folder:
            raise ClusterError(f"Slurm's commands were not found{' in ' + slurm_bin if slurm_bin else ''}")
        try:
            self.user = pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
        except KeyError:
            raise ClusterError(f"there is no user {user!r}") from None
        if os.geteuid() not in (0, self.user.pw_uid):
            raise ClusterError(f"only root can submit jobs as {user}; add --become")
        # Times as numbers, so that they mean the same in every time zone.
        self._env = {**command.environment(), "SLURM_TIME_FORMAT": "%s"}
        for daemon in daemons:
            if daemon["conf"]:
                self._env.setdefault("SLURM_CONF", daemon["conf"])
        self.requests = 0
        self._lock = threading.Lock()
        self._spent_until = 0.0

    def run(self, *argv: str, timeout: float = 60, stdin: str = "") -> Result:
        """As the user that Ansible logged in as."""
        return command.run(self._argv(argv), timeout, stdin, self._env)

    def submit(self, *argv: str, timeout: float = 60, stdin: str = "") -> Result:
        """As the user whose jobs these are."""
        done = command.run(self._as_user() + self._argv(argv), timeout, stdin, self._user_env())
        return done._replace(argv=argv)

    def start(self, *argv: str) -> "subprocess.Popen[str]":
        return command.start(self._as_user() + self._argv(argv), self._user_env())

    def nodes(self, names: str) -> Dict[str, records.Record]:
        return records.nodes(self.run("scontrol", "--all", "show", "node", names).checked())

    def _as_user(self) -> List[str]:
        if self.user.pw_uid == os.geteuid():
            return []
        return ["setpriv", f"--reuid={self.user.pw_uid}", f"--regid={self.user.pw_gid}", "--init-groups"]

    def _user_env(self) -> Dict[str, str]:
        return {**self._env, "HOME": self.user.pw_dir, "USER": self.user.pw_name, "LOGNAME": self.user.pw_name}

    def _argv(self, argv: "tuple[str, ...]") -> List[str]:
        with self._lock:
            now = time.monotonic()
            self.requests += 1
            self._spent_until = max(self._spent_until, now - BURST / RATE) + 1 / RATE
            wait = self._spent_until - now
        time.sleep(max(wait, 0))
        return [os.path.join(self.folder, argv[0]), *argv[1:]]

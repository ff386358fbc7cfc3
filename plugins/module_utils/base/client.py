"""Run a scheduler's commands on the submit host, at a bounded rate and as the right user."""

import os
import pwd
import subprocess
import threading
import time
from typing import Callable, Dict, List, Optional, Sequence

from . import command
from .command import Result
from .errors import ClusterError


class Commands:
    RATE = 50.0  # commands a second, once the burst is spent
    BURST = 250

    def __init__(self, folder: str, user: str, env: Dict[str, str]) -> None:
        self.folder = folder
        try:
            self.user = pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
        except KeyError:
            raise ClusterError(f"there is no user {user!r}") from None
        if os.geteuid() not in (0, self.user.pw_uid):
            raise ClusterError(f"only root can submit jobs as {user}; add --become")
        self._env = {**command.environment(), **env}
        self.requests = 0
        self._lock = threading.Lock()
        self._spent_until = 0.0

    def run(self, *argv: str, timeout: float = 60, stdin: str = "") -> Result:
        """As the user that Ansible logged in as."""
        return self._patiently(argv, lambda: command.run(self._argv(argv), timeout, stdin, self._env))

    def submit(
        self, *argv: str, timeout: float = 60, stdin: str = "", hopeless: Optional[Callable[[str], bool]] = None
    ) -> Result:
        """As the user whose jobs these are."""
        done = self._patiently(
            argv, lambda: command.run(self._as_user() + self._argv(argv), timeout, stdin, self._user_env(), hopeless)
        )
        return done._replace(argv=argv)

    def worth_repeating(self, argv: Sequence[str], done: Result) -> bool:
        return False

    def _patiently(self, argv: Sequence[str], attempt: Callable[[], Result]) -> Result:
        done = attempt()
        for seconds in (1, 5):
            if not self.worth_repeating(argv, done):
                break
            time.sleep(seconds)
            done = attempt()
        return done

    def start(self, *argv: str) -> "subprocess.Popen[str]":
        return command.start(self._as_user() + self._argv(argv), self._user_env())

    def _as_user(self) -> List[str]:
        if self.user.pw_uid == os.geteuid():
            return []
        return ["setpriv", f"--reuid={self.user.pw_uid}", f"--regid={self.user.pw_gid}", "--init-groups"]

    def _user_env(self) -> Dict[str, str]:
        return {**self._env, "HOME": self.user.pw_dir, "USER": self.user.pw_name, "LOGNAME": self.user.pw_name}

    def _argv(self, argv: Sequence[str]) -> List[str]:
        with self._lock:
            now = time.monotonic()
            self.requests += 1
            self._spent_until = max(self._spent_until, now - self.BURST / self.RATE) + 1 / self.RATE
            wait = self._spent_until - now
        time.sleep(max(wait, 0))
        return [os.path.join(self.folder, argv[0]), *argv[1:]]

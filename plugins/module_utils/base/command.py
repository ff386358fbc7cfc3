"""The one way to run a program: an argument list, a time limit and a clean environment."""

import os
import shlex
import signal
import subprocess
from contextlib import suppress
from typing import Callable, Dict, NamedTuple, Optional, Sequence

from ..contracts.snapshot import Output
from .errors import ClusterError
from .masking import masked_command, masked_output

# Everything else is dropped: SBATCH_*, SLURM_* and the like change what a command does, and jobs inherit the rest.
KEPT_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", "KRB5CCNAME"),
    *("SLURM_CONF", "SLURM_CONF_SERVER", "CUDA_MPS_PIPE_DIRECTORY"),
)


class Result(NamedTuple):
    argv: Sequence[str]
    rc: Optional[int]  # None when it did not start or did not finish
    out: str
    err: str
    started: bool = True

    @property
    def problem(self) -> str:
        if self.rc == 0:
            return ""
        # Masked first, since cutting it short could part a secret from its name.
        detail = " ".join(masked_output(self.argv, self.err.strip() or self.out.strip()).split())[-500:]
        command = quoted(masked_command([os.path.basename(self.argv[0]), *self.argv[1:]]))[:200]
        return f"`{command}` {detail}" if self.rc is None else f"`{command}` exited {self.rc}: {detail}"

    def checked(self) -> str:
        if self.problem:
            raise ClusterError(self.problem)
        return self.out

    def recorded(self) -> Output:
        return {"out": self.out, "error": self.problem}


def quoted(argv: Sequence[str]) -> str:
    return " ".join(shlex.quote(word) for word in argv)


def environment() -> Dict[str, str]:
    return {**{name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}, "LC_ALL": "C"}


def start(argv: Sequence[str], env: Optional[Dict[str, str]] = None) -> "subprocess.Popen[str]":
    """In a session of its own, so that a Ctrl-C meant for us does not also hit the commands that clean up."""
    pipe = subprocess.PIPE
    return subprocess.Popen(  # pylint: disable=ansible-bad-function
        argv,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        encoding="utf-8",
        errors="replace",
        env=env or environment(),
        cwd="/",
        start_new_session=True,
    )


def kill(process: "subprocess.Popen[str]") -> None:
    """Does not wait: a program stuck in a GPU driver never dies."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def run(
    argv: Sequence[str],
    timeout: float = 60,
    stdin: str = "",
    env: Optional[Dict[str, str]] = None,
    hopeless: Optional[Callable[[str], bool]] = None,
) -> Result:
    """`hopeless` is shown the errors so far now and then, and can end the wait. `stdin` must then fit in a pipe."""
    try:
        process = start(argv, env)
    except OSError as error:
        return Result(argv, None, "", f"could not start: {error.strerror}", started=False)
    waited = 0.0
    while True:
        seconds = min(max(2, waited), 10, timeout - waited) if hopeless else timeout
        try:
            out, err = process.communicate(None if waited else stdin, seconds)
            return Result(argv, process.returncode, out, err)
        except subprocess.TimeoutExpired as late:
            waited += seconds
            out, err = ((said or b"").decode("utf-8", "replace") for said in (late.stdout, late.stderr))
            if waited >= timeout or (hopeless and hopeless(err)):
                kill(process)
                return Result(argv, None, out, f"{err if hopeless else ''}gave no answer in {waited:g} s")

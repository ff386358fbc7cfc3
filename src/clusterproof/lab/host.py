"""The machine that the lab runs on: its tools, its cgroup version and a free device number."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

# The kernel sets these majors aside for local use. NVIDIA's own, 195, would expose a host's real GPUs.
LOCAL_MAJORS: tuple[int, ...] = (*range(120, 128), *range(60, 64))


class LabError(Exception):
    """The lab cannot do what was asked; the message says why."""


def as_root(*argv: str) -> list[str]:
    """Device cgroups are root's alone, so the lab cannot use rootless podman."""
    if not shutil.which(argv[0]):
        raise LabError(f"The lab needs {argv[0]}, which is not installed. `make setup` installs it.")
    return list(argv) if os.geteuid() == 0 else ["sudo", *argv]


def run(*argv: str, stdin: str = "") -> str:
    done = subprocess.run(as_root(*argv), input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        output = (done.stdout + done.stderr).strip()[-2000:]
        raise LabError(f"`{shlex.join(argv)[:200]}` exited {done.returncode}: {output}")
    return done.stdout


def podman(*argv: str, stdin: str = "") -> str:
    return run("podman", *argv, stdin=stdin)


def cgroup_version() -> int:
    return 2 if Path("/sys/fs/cgroup/cgroup.controllers").exists() else 1


def unused_major() -> int:
    used = {line.split()[0] for line in Path("/proc/devices").read_text().splitlines() if line.strip()}
    return next(major for major in LOCAL_MAJORS if str(major) not in used)

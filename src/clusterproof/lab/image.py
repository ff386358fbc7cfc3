"""Build the lab's image from Debian's packages, with no image registry."""

import fcntl
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from . import host

RELEASES = {"22.05": "bookworm", "24.11": "trixie", "26.05": "forky"}
PACKAGES = (
    *("slurmctld", "slurmd", "slurmdbd", "slurm-client", "munge", "mariadb-server"),
    *("python3", "procps", "openssh-server", "sudo", "locales"),
)
USERS = ("admin", "alice", "bob")
HOOKS = (
    *(f'chroot "$1" useradd --create-home --shell /bin/bash --password "*" {user}' for user in USERS),
    'echo "admin ALL=(ALL) NOPASSWD: ALL" > "$1/etc/sudoers.d/admin"',
    # Each lab makes its own keys when it starts.
    'rm -f "$1"/etc/ssh/ssh_host_* "$1/etc/munge/munge.key"',
)
APT_SETTINGS = ("Check-Valid-Until", "Check-Date", "Retries", "http::", "https::")


def ensure(slurm: str, state: Path) -> str:
    """Return the name of the image for this Slurm version, building it the first time."""
    packages = PACKAGES if slurm == "22.05" else (*PACKAGES, "slurm-wlm-mysql-plugin")
    recipe = hashlib.sha256(repr((packages, HOOKS)).encode()).hexdigest()[:8]
    name = f"localhost/clusterproof-lab:{slurm}-{recipe}"
    with (state / f"image-{slurm}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not host.podman("images", "--quiet", "--filter", f"reference={name}").strip():
            print(f"Building the Slurm {slurm} image from Debian {RELEASES[slurm]} (once)...", file=sys.stderr)
            _build(name, RELEASES[slurm], packages, state)
    return name


def checked(name: str) -> str:
    """A site's own image of OpenPBS. It is never pulled."""
    if not host.podman("images", "--quiet", name).strip():
        raise host.LabError(f"There is no local image {name}. docs/pbs.md says what it must hold.")
    return name


def _build(name: str, release: str, packages: tuple[str, ...], state: Path) -> None:
    with tempfile.TemporaryDirectory(dir=state) as folder:
        tarball = f"{folder}/root.tar"
        host.run(
            "mmdebstrap",
            "--variant=minbase",
            f"--include={','.join(packages)}",
            *(f"--aptopt={setting}" for setting in _host_apt_settings()),
            *(f"--customize-hook={hook}" for hook in HOOKS),
            release,
            tarball,
        )
        host.podman("import", tarball, name)


def _host_apt_settings() -> list[str]:
    """mmdebstrap does not inherit the host's proxy and mirror settings."""
    if not shutil.which("apt-config"):
        return []
    wanted = tuple(f"Acquire::{setting}" for setting in APT_SETTINGS)
    return [line for line in host.run("apt-config", "dump", "Acquire").splitlines() if line.startswith(wanted)]

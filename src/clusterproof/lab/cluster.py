"""Start, enter and remove a lab."""

import json
import os
import re
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from . import files, host, image
from .host import LabError, podman
from .shape import Shape

LABEL = "clusterproof.lab"


@dataclass(frozen=True)
class Lab:
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,30}", self.name):
            raise LabError(f"A lab's name is lower-case letters, digits and dashes, not {self.name!r}.")

    @property
    def folder(self) -> Path:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        return Path(state, "clusterproof/labs", self.name)

    @property
    def inventory(self) -> Path:
        return self.folder / "inventory.yml"

    @property
    def network(self) -> str:
        return f"clusterproof-{self.name}"

    def shape(self) -> Shape:
        if not self.inventory.exists():
            raise LabError("The lab is not up. Start it with `clusterproof lab up`.")
        return Shape(**json.loads((self.folder / "shape.json").read_text()))

    def up(self, shape: Shape) -> None:
        self.down()
        self.folder.mkdir(mode=0o700, parents=True)
        built = image.checked(shape.pbs) if shape.pbs else image.ensure(shape.slurm, self.folder.parent)
        major = host.unused_major()
        files.write_guest_files(self.folder, shape, major)
        (self.folder / "shape.json").write_text(json.dumps(asdict(shape)))
        podman("network", "create", "--internal", self.network)
        with ThreadPoolExecutor(4) as pool:
            containers = list(pool.map(lambda name: self._start(name, built, shape, major), shape.hosts))
        addresses = self._addresses(containers)
        (self.folder / "guest/hosts").write_text("".join(f"{address} {name}\n" for name, address in addresses.items()))
        (self.folder / "guest/started").touch()
        self._wait_until_idle(containers)
        files.write_inventory(self.folder, shape, addresses)

    def down(self) -> None:
        if containers := podman("ps", "--all", "--quiet", "--filter", f"label={LABEL}={self.name}").split():
            podman("rm", "--force", "--time", "0", *containers)
        if self.network in podman("network", "ls", "--quiet").split():
            podman("network", "rm", "--force", self.network)
        if self.folder.exists():
            # As root, because the containers may have written to the shared folder.
            host.run("rm", "-rf", "--", str(self.folder))

    def restart(self) -> None:
        """Cancel every job, and restart Slurm everywhere."""
        nodes = self.shape().node_names
        self.shell("ctl", "/lab/labctl halt")
        with ThreadPoolExecutor(4) as pool:
            # A repair starts job ids anew, and slurmd runs no prolog for an id that it remembers.
            stop = "/lab/labctl stop slurmd; rm -f /var/spool/slurmd/cred_state*"
            list(pool.map(lambda node: self.shell(node, stop), nodes))
            self.shell("ctl", "/lab/labctl resume")
            list(pool.map(lambda node: self.shell(node, "/lab/labctl restart slurmd || true"), nodes))
        self.shell("ctl", "/lab/labctl settle")

    def repair(self) -> None:
        """Put back the files, the devices and the accounting database that the lab began with."""
        if self.shape().pbs:
            return self.up(self.shape())
        with ThreadPoolExecutor(4) as pool:
            repair = "/lab/labctl undo; /lab/labctl configure"
            list(pool.map(lambda name: self.shell(name, repair), self.shape().hosts))
        self.shell("ctl", "/lab/labctl halt; /lab/labctl stop slurmdbd; /lab/labctl accounts")
        return self.restart()

    def shell(self, name: str, script: str, user: str = "root") -> str:
        """Run a script on one host and return its output."""
        return podman("exec", "--user", user, self._container(name), "bash", "-ec", script)

    def execute(self, name: str, command: list[str], user: str) -> int:
        """Run a command on one host with this process's own input and output."""
        if name not in self.shape().hosts:
            raise LabError(f"The lab has no host {name!r}; it has {', '.join(self.shape().hosts)}.")
        flags = "-it" if os.isatty(0) and os.isatty(1) else "-i"
        argv = host.as_root("podman", "--log-level=error", "exec", flags, "--user", user, self._container(name))
        return subprocess.run([*argv, *command], check=False).returncode

    def _container(self, name: str) -> str:
        return f"{self.network}-{name}"

    def _start(self, name: str, built: str, shape: Shape, major: int) -> str:
        # podman's default limits can exceed the host's hard ones.
        open_files = min(20000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        flags = [f"--ulimit=nofile={open_files}:{open_files}", "--ulimit=nproc=4096:4096"]
        flags.append("--shm-size=2g")  # it takes memory only for what is written to it
        flags.append(f"--env=HWLOC_SYNTHETIC={shape.hwloc}")
        if name != "ctl":
            flags += ["--cap-add=MKNOD,SYS_ADMIN,SYS_NICE", "--cgroupns=private", "--security-opt=apparmor=unconfined"]
            # One rule for each minor: under a wildcard rule every job can open every device.
            flags += [f"--device-cgroup-rule=c {major}:{minor} rwm" for minor in range(shape.gpus)]
        podman(
            *("run", "--detach", "--runtime=runc", f"--name={self._container(name)}", f"--label={LABEL}={self.name}"),
            *(f"--hostname={name}", f"--network={self.network}", f"--network-alias={name}", "--http-proxy=false"),
            f"--volume={self.folder}/shared:/shared",
            *(f"--volume={self.folder}/guest:/lab:ro", "--security-opt=label=disable", "--cap-add=AUDIT_WRITE"),
            *(*flags, "--entrypoint=/lab/labctl", "--user=root", built, "boot"),
        )
        return self._container(name)

    def _wait_until_idle(self, containers: list[str]) -> None:
        try:
            self.shell("ctl", "/lab/labctl ready")
        except LabError as error:
            logs = subprocess.run(host.as_root("podman", "logs", "--tail=10", *containers[:2]), capture_output=True)
            raise LabError(f"The lab did not come up. {error}\n{(logs.stdout + logs.stderr).decode()}") from error

    def _addresses(self, containers: list[str]) -> dict[str, str]:
        return {
            found["Config"]["Hostname"]: found["NetworkSettings"]["Networks"][self.network]["IPAddress"]
            for found in json.loads(podman("inspect", *containers))
        }

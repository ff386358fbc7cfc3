"""Write a lab's state folder: keys, Slurm's files, the simulated hardware and the inventory."""

import io
import secrets
import subprocess
import tarfile
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from . import hardware, host
from .shape import Shape

TEMPLATES = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True)


def write_guest_files(folder: Path, shape: Shape, major: int) -> None:
    """Fill `folder/guest`, which every container sees as /lab."""
    guest = folder / "guest"
    guest.mkdir()
    guest.chmod(0o755)
    (folder / "shared").mkdir()  # /shared: nothing needs it, but a site's shared files can be tried there
    context = {
        "shape": shape,
        "nodes": f"node[1-{shape.nodes}]",
        "cgroup": host.cgroup_version(),
        "major": major,
        "password": secrets.token_hex(12),
    }
    if not shape.pbs:
        for name in ("slurm.conf", "gres.conf", "cgroup.conf", "slurmdbd.conf"):
            _render(guest / name, name, context)
    _render(guest / "labctl", "labctl-pbs" if shape.pbs else "labctl", context)
    (guest / "labctl").chmod(0o755)
    (guest / "munge.key").write_bytes(secrets.token_bytes(128))
    (guest / "id.pub").write_text(_ssh_key(folder / "id"))
    (folder / "known_hosts").write_text(f"lab {_ssh_key(guest / 'host_key')}")
    for node in shape.node_names:
        _write_tar(guest / f"{node}.tar", hardware.simulate(shape, node))


def write_inventory(folder: Path, shape: Shape, addresses: dict[str, str]) -> None:
    context = {"shape": shape, "folder": str(folder), "addresses": addresses, "cgroup": host.cgroup_version()}
    for name in ("ssh_config", "inventory.yml"):
        _render(folder / name, name, context | {"token": secrets.token_hex(4)})


def _render(path: Path, template: str, context: dict[str, object]) -> None:
    path.write_text(TEMPLATES.get_template(f"{template}.j2").render(context).rstrip() + "\n")


def _ssh_key(path: Path) -> str:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def _write_tar(path: Path, files: dict[str, str]) -> None:
    with tarfile.open(path, "w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))

"""A node's GPUs and CPUs: the raw files that describe them, and what those files mean."""

import errno
import glob
import os
import re
import shutil
import stat
from functools import lru_cache
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

from ..base.command import run
from ..base.hostlist import expand_ids, natural
from ..base.text_file import read
from ..contracts.snapshot import DeviceFile, GpuFiles, Hardware

NVIDIA_MAJOR = 195
PCI = "/sys/bus/pci/devices"
_DRIVER_FILES = (
    "/proc/driver/nvidia/version",
    "/proc/driver/nvidia/gpus/*/information",
    "/proc/driver/nvidia/capabilities/gpu*/mig/gi*/ci*/access",
    "/sys/module/amdgpu/version",
)
MODES = {
    "ecc": "ecc.mode.current",
    "persistence": "persistence_mode",
    "compute_mode": "compute_mode",
    "mig_mode": "mig.mode.current",
    "vbios": "vbios_version",
}
_DEVICES = ("/dev/nvidia[0-9]*", "/dev/nvidia-caps/*", "/dev/dri/renderD*", "/dev/kfd")


class Gpu(NamedTuple):
    """What Slurm hands out as one GPU: a card, or a MIG instance."""

    device: str  # the file that a job must be able to open to use it
    vendor: str
    address: str
    model: str
    uuid: str
    local_cpus: List[int]
    mig: bool = False
    vbios: str = ""


def describe(path: str) -> Optional[DeviceFile]:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return {"device": stat.S_ISCHR(found.st_mode) or stat.S_ISBLK(found.st_mode), "major": os.major(found.st_rdev)}


def try_open(path: str, simulated: bool) -> str:
    """Returns "open", or the name of the error."""
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        # A stand-in has no driver behind it, so ENXIO means that the cgroup let the call through.
        return "open" if simulated and error.errno == errno.ENXIO else errno.errorcode.get(error.errno or 0, "error")
    return "open"


def collect_gpus(attributes: Sequence[str] = ()) -> GpuFiles:
    paths = [path for pattern in _DRIVER_FILES for path in glob.glob(pattern)]
    render_nodes = {}
    for folder in glob.glob(f"{PCI}/*"):
        # PCI classes 03 and 12 are display controllers and accelerators.
        if (read(f"{folder}/class") or "").startswith(("0x03", "0x12")):
            names = ("vendor", "local_cpulist", "unique_id", "product_name", *attributes)
            paths += [f"{folder}/{name}" for name in names]
            for node in glob.glob(f"{folder}/drm/renderD*"):
                render_nodes[os.path.basename(folder)] = f"/dev/dri/{os.path.basename(node)}"
    texts = {path: read(path) for path in paths}
    return {
        "files": {path: text for path, text in texts.items() if text is not None},
        "render_nodes": render_nodes,
        "devices": {path: describe(path) for pattern in _DEVICES for path in glob.glob(pattern)},
    }


def collect(ask_driver: bool = True, modes: bool = False) -> Hardware:
    cpus = {}
    for folder in glob.glob("/sys/devices/system/cpu/cpu[0-9]*/topology"):
        package, siblings = read(f"{folder}/physical_package_id"), read(f"{folder}/thread_siblings_list")
        if package and siblings:
            cpus[siblings.strip()] = int(package)
    smi = shutil.which("nvidia-smi") if ask_driver else None
    listed = run([smi, "-L"], timeout=20).recorded() if smi else None
    query = [smi or "", f"--query-gpu=pci.bus_id,{','.join(MODES.values())}", "--format=csv,noheader"]
    found = collect_gpus(("current_link_width", "vbios_version"))
    cards = [gpu for gpu in gpus(found) if gpu.vendor == "nvidia"] if ask_driver and not smi else []
    return {
        **found,
        # With no nvidia-smi, opening a card is the way to see that it starts.
        "opened": {card.device: try_open(card.device, simulated(found, cards)) for card in cards},
        # nvidia-smi does not list a card that a cgroup or the file's mode keeps from this process.
        "denied": sorted(path for path in found["devices"] if not os.access(path, os.R_OK | os.W_OK)),
        "cores": cpus,
        "numa": [(read(path) or "").strip() for path in sorted(glob.glob("/sys/devices/system/node/node*/cpulist"))],
        "running_cpus": [int(cpu) for cpu in re.findall(r"(?m)^cpu(\d+)", read("/proc/stat") or "")],
        "nvidia_smi": listed,
        # A driver that hangs is waited for once.
        "modes": run(query, timeout=20).recorded() if modes and listed and not listed["error"] else None,
    }


def _fields(text: str) -> Dict[str, str]:
    return {key.strip(): value.strip() for key, __, value in (line.partition(":") for line in text.splitlines())}


def _local_cpus(hardware: GpuFiles, address: str) -> List[int]:
    return _cpus(attribute(hardware, address, "local_cpulist"))


_cpus = lru_cache(maxsize=1024)(expand_ids)  # thousands of nodes have the same few lists


def attribute(hardware: GpuFiles, address: str, name: str) -> str:
    return hardware["files"].get(f"{PCI}/{address}/{name}", "").strip()


def gpus(hardware: GpuFiles) -> List[Gpu]:
    """The GPUs that the driver knows, whether or not their device files exist."""
    return sorted(_nvidia_gpus(hardware) or _amd_gpus(hardware), key=lambda gpu: natural(gpu.device))


def _nvidia_gpus(hardware: GpuFiles) -> List[Gpu]:
    found: List[Gpu] = []
    files = hardware["files"]
    capabilities = {path: text for path, text in files.items() if "/capabilities/" in path}
    cards = [_fields(text) for path, text in files.items() if path.endswith("/information")]
    for card in cards:
        if card.get("GPU Excluded") == "Yes" or "Device Minor" not in card:
            continue
        minor, address = card["Device Minor"], card.get("Bus Location", "").lower()
        model, uuid = card.get("Model", ""), card.get("GPU UUID", "")
        near, vbios = _local_cpus(hardware, address), card.get("Video BIOS", "")
        gpu = Gpu(f"/dev/nvidia{minor}", "nvidia", address, model, uuid, near, vbios=vbios)
        # The instances of a card share /dev/nvidiaN. What sets one apart is its compute instance's capability file.
        instances = [_fields(text) for path, text in capabilities.items() if f"/capabilities/gpu{minor}/mig/" in path]
        caps = [f"/dev/nvidia-caps/nvidia-cap{instance['DeviceFileMinor']}" for instance in instances]
        found += [gpu._replace(device=cap, mig=True) for cap in caps] or [gpu]
    return found


def _amd_gpus(hardware: GpuFiles) -> List[Gpu]:
    if "/dev/kfd" not in hardware["devices"]:
        return []

    def card(device: str, at: str) -> Gpu:
        model, uuid, vbios = (attribute(hardware, at, name) for name in ("product_name", "unique_id", "vbios_version"))
        return Gpu(device, "amd", at, model, uuid, _local_cpus(hardware, at), vbios=vbios)

    nodes = hardware["render_nodes"].items()
    return [card(device, at) for at, device in nodes if attribute(hardware, at, "vendor") == "0x1002"]


def driver_version(hardware: GpuFiles) -> str:
    files = hardware["files"]
    match = re.search(r"\s(\d+\.\d+(?:\.\d+)?)\s", files.get("/proc/driver/nvidia/version", ""))
    return match[1] if match else str(files.get("/sys/module/amdgpu/version", "")).strip()


def simulated(hardware: GpuFiles, listed: List[Gpu]) -> bool:
    """NVIDIA's driver always uses major 195. Cards that it seems to list under another one are stand-ins."""
    cards = [found for path, found in hardware["devices"].items() if found and re.fullmatch(r"/dev/nvidia\d+", path)]
    stand_ins = bool(cards) and all(card["device"] and card["major"] != NVIDIA_MAJOR for card in cards)
    return stand_ins and any(gpu.vendor == "nvidia" for gpu in listed)


def cores(hardware: Hardware) -> List[List[int]]:
    """The kernel's CPU ids of each core, in the order in which Slurm numbers cores: by socket, then NUMA node."""
    return _cores(tuple(hardware["numa"]), tuple(hardware["cores"].items()))


@lru_cache(maxsize=64)
def _cores(lists: Tuple[str, ...], packages: Tuple[Tuple[str, int], ...]) -> List[List[int]]:
    numa = {cpu: cpus[0] for cpus in map(expand_ids, lists) for cpu in cpus}
    found = sorted((expand_ids(siblings), package) for siblings, package in packages)
    first_cpu = {package: cpus[0] for cpus, package in reversed(found)}
    return [cpus for cpus, package in sorted(found, key=lambda core: (first_cpu[core[1]], numa.get(core[0][0], 0)))]

"""A node's GPUs and CPUs: the raw files that describe them, and what those files mean."""

import glob
import os
import re
import shutil
import stat
from typing import Dict, List, NamedTuple, Optional

from ..command import Json, run
from ..hostlist import expand_ids, natural

NVIDIA_MAJOR = 195
PCI = "/sys/bus/pci/devices"
_DRIVER_FILES = (
    "/proc/driver/nvidia/version",
    "/proc/driver/nvidia/gpus/*/information",
    "/proc/driver/nvidia/capabilities/gpu*/mig/gi*/ci*/access",
    "/sys/module/amdgpu/version",
)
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


def read(path: str) -> Optional[str]:
    try:
        with open(path, encoding="utf-8", errors="replace", newline="") as file:
            return file.read()
    except OSError:
        return None


def describe(path: str) -> Optional[Json]:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return {"device": stat.S_ISCHR(found.st_mode) or stat.S_ISBLK(found.st_mode), "major": os.major(found.st_rdev)}


def collect_gpus() -> Json:
    paths = [path for pattern in _DRIVER_FILES for path in glob.glob(pattern)]
    render_nodes = {}
    for folder in glob.glob(f"{PCI}/*"):
        # PCI classes 03 and 12 are display controllers and accelerators.
        if (read(f"{folder}/class") or "").startswith(("0x03", "0x12")):
            paths += [f"{folder}/{name}" for name in ("vendor", "local_cpulist", "unique_id", "product_name")]
            for node in glob.glob(f"{folder}/drm/renderD*"):
                render_nodes[os.path.basename(folder)] = f"/dev/dri/{os.path.basename(node)}"
    texts = {path: read(path) for path in paths}
    return {
        "files": {path: text for path, text in texts.items() if text is not None},
        "render_nodes": render_nodes,
        "devices": {path: describe(path) for pattern in _DEVICES for path in glob.glob(pattern)},
    }


def collect() -> Json:
    cpus = {}
    for folder in glob.glob("/sys/devices/system/cpu/cpu[0-9]*/topology"):
        package, siblings = read(f"{folder}/physical_package_id"), read(f"{folder}/thread_siblings_list")
        if package and siblings:
            cpus[siblings.strip()] = int(package)
    smi = shutil.which("nvidia-smi")
    return {
        **collect_gpus(),
        "cores": cpus,
        "numa": [(read(path) or "").strip() for path in sorted(glob.glob("/sys/devices/system/node/node*/cpulist"))],
        "running_cpus": [int(cpu) for cpu in re.findall(r"(?m)^cpu(\d+)", read("/proc/stat") or "")],
        "nvidia_smi": run([smi, "-L"], timeout=20).recorded() if smi else None,
    }


def _fields(text: str) -> Dict[str, str]:
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}


def _local_cpus(hardware: Json, address: str) -> List[int]:
    return expand_ids(hardware["files"].get(f"{PCI}/{address}/local_cpulist", ""))


def gpus(hardware: Json) -> List[Gpu]:
    """The GPUs that the driver knows, whether or not their device files exist."""
    return sorted(_nvidia_gpus(hardware) or _amd_gpus(hardware), key=lambda gpu: natural(gpu.device))


def _nvidia_gpus(hardware: Json) -> List[Gpu]:
    found: List[Gpu] = []
    files = hardware["files"]
    for card in (_fields(text) for path, text in files.items() if path.endswith("/information")):
        if card.get("GPU Excluded") == "Yes" or "Device Minor" not in card:
            continue
        minor, address = card["Device Minor"], card.get("Bus Location", "").lower()
        model, uuid = card.get("Model", ""), card.get("GPU UUID", "")
        gpu = Gpu(f"/dev/nvidia{minor}", "nvidia", address, model, uuid, _local_cpus(hardware, address))
        # The instances of a card share /dev/nvidiaN. What sets one apart is its compute instance's capability file.
        instances = [_fields(text) for path, text in files.items() if f"/capabilities/gpu{minor}/mig/" in path]
        caps = [f"/dev/nvidia-caps/nvidia-cap{instance['DeviceFileMinor']}" for instance in instances]
        found += [gpu._replace(device=cap, mig=True) for cap in caps] or [gpu]
    return found


def _amd_gpus(hardware: Json) -> List[Gpu]:
    if "/dev/kfd" not in hardware["devices"]:
        return []

    def attribute(address: str, name: str) -> str:
        return str(hardware["files"].get(f"{PCI}/{address}/{name}", "")).strip()

    return [
        Gpu(device, "amd", at, attribute(at, "product_name"), attribute(at, "unique_id"), _local_cpus(hardware, at))
        for at, device in hardware["render_nodes"].items()
        if attribute(at, "vendor") == "0x1002"
    ]


def driver_version(hardware: Json) -> str:
    files = hardware["files"]
    match = re.search(r"\s(\d+\.\d+(?:\.\d+)?)\s", files.get("/proc/driver/nvidia/version", ""))
    return match[1] if match else str(files.get("/sys/module/amdgpu/version", "")).strip()


def simulated(hardware: Json) -> bool:
    """NVIDIA's driver always uses major 195. Cards that it seems to list under another one are stand-ins."""
    cards = [found for path, found in hardware["devices"].items() if found and re.fullmatch(r"/dev/nvidia\d+", path)]
    stand_ins = bool(cards) and all(card["device"] and card["major"] != NVIDIA_MAJOR for card in cards)
    return bool(_nvidia_gpus(hardware)) and stand_ins


def cores(hardware: Json) -> List[List[int]]:
    """The kernel's CPU ids of each core, in the order in which Slurm numbers cores: by socket, then NUMA node."""
    numa = {cpu: min(cpus) for cpus in map(expand_ids, hardware["numa"]) for cpu in cpus}
    found = sorted((expand_ids(siblings), package) for siblings, package in hardware["cores"].items())
    first_cpu = {package: cpus[0] for cpus, package in reversed(found)}
    return [cpus for cpus, package in sorted(found, key=lambda core: (first_cpu[core[1]], numa.get(core[0][0], 0)))]

"""The files through which Linux and NVIDIA's driver describe a node, for a node that has no such hardware."""

import uuid
from importlib import resources

from .shape import Shape

DRIVER = "580.178.04"
# ECC, persistence, compute mode, MIG and VBIOS, as nvidia-smi prints them for a real card.
MODES = "Enabled, Enabled, Default, Disabled, 96.00.DA.00.0C"


def simulate(shape: Shape, node: str) -> dict[str, str]:
    files = {
        "proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {DRIVER}  Simulated",
        # PBS reads /proc/cpuinfo as well, so there the CPUs are the host's own.
        **({"usr/local/share/nvidia/all.xml": _xml(shape, node)} if shape.pbs else _cpus(shape)),
        "usr/local/bin/nvidia-smi": resources.files(__package__).joinpath("nvidia-smi").read_text(),
    }
    for gpu in range(shape.gpus):
        files |= _gpu(shape, node, gpu)
    return {path: text + "\n" for path, text in files.items()}


def _socket_cpus(shape: Shape, socket: int) -> str:
    """Linux numbers the first thread of every core before any second thread."""
    firsts = [(thread * shape.sockets + socket) * shape.cores for thread in range(shape.threads)]
    return ",".join(f"{first}-{first + shape.cores - 1}" for first in firsts)


def _cpus(shape: Shape) -> dict[str, str]:
    cores = shape.sockets * shape.cores
    files = {f"sys/devices/system/cpu/{name}": f"0-{shape.cpus - 1}" for name in ("online", "possible", "present")}
    for cpu in range(shape.cpus):
        folder = f"sys/devices/system/cpu/cpu{cpu}/topology"
        files[f"{folder}/physical_package_id"] = str(cpu % cores // shape.cores)
        files[f"{folder}/thread_siblings_list"] = ",".join(map(str, range(cpu % cores, shape.cpus, cores)))
    for socket in range(shape.sockets):
        files[f"sys/devices/system/node/node{socket}/cpulist"] = _socket_cpus(shape, socket)
    return files


def _address(gpu: int) -> str:
    return f"0000:{0x10 + gpu * 8:02x}:00.0"


def _uuid(node: str, gpu: int) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{gpu}.{node}')}"


def _xml(shape: Shape, node: str) -> str:
    """What PBS's cgroups hook reads of `nvidia-smi -q -x`."""
    gpus = (
        f'<gpu id="0000{_address(gpu)}"><uuid>{_uuid(node, gpu)}</uuid><minor_number>{gpu}</minor_number></gpu>'
        for gpu in range(shape.gpus)
    )
    return f"<nvidia_smi_log>{''.join(gpus)}</nvidia_smi_log>"


def _gpu(shape: Shape, node: str, gpu: int) -> dict[str, str]:
    socket = shape.socket_of(gpu)
    address = _address(gpu)
    information = {
        "Model": "Simulated GPU",
        "GPU UUID": _uuid(node, gpu),
        "Video BIOS": "96.00.da.00.0c",
        "Bus Type": "PCIe",
        "Bus Location": address,
        "Device Minor": gpu,
        "GPU Excluded": "No",
    }
    pci = {"vendor": "0x10de", "class": "0x030200", "numa_node": socket, "local_cpulist": _socket_cpus(shape, socket)}
    pci["current_link_width"] = 16
    return {
        f"usr/local/share/nvidia/{address}": f"0000{address.upper()}, {MODES}",
        f"proc/driver/nvidia/gpus/{address}/information": "\n".join(
            f"{k}: {chr(9) * (2 if k == 'Model' else 1)} {v}" for k, v in information.items()
        ),
        **{
            f"sys/bus/pci/{at}/{address}/{name}": str(pci[name]) for at in ("devices", "drivers/nvidia") for name in pci
        },
    }

"""Suite `config`: the files against the node's hardware and software."""

from collections.abc import Iterator

from .....module_utils.base.hostlist import fold
from .....module_utils.node import hardware
from .....module_utils.slurm_files.gres import Device, devices
from ....core.finding import NODES, Finding, failed, passed
from ....schedulers.node import Node
from ....slurm_files.problem import shown
from ...check import check, each_node
from ...due import where
from ...run import Run

# The plugin and the library that each kind of AutoDetect needs.
DETECTORS = {"nvml": "libnvidia-ml.so", "rsmi": "librocm_smi64.so", "nvidia": ""}


def _lists_files(run: Run, node: Node) -> bool:
    return not node.files or any(devices(line) for line in node.files.lines(node.name))


@check("config.devices", fault="node", due=where(_lists_files), follows=("gpu.driver", "gpu.count", "gpu.devices"))
@each_node
def device_files(run: Run, node: Node) -> Iterator[Finding]:
    """Every File in the node's gres.conf is a device that exists, and no Type mixes two models of card.

    slurmd waits 20 seconds for a missing file, and then exits. Minor numbers can change at a reboot, and then a Type
    that was tied to them by hand names the wrong card.
    """
    if not node.files:
        return
    listed = [device for line in node.files.lines(node.name) for device in devices(line)]
    failures = [*_bad_files(node, listed), *_mixed_types(node, listed)]
    yield from failures
    if listed and not failures:
        yield passed("every File is a device")


def _bad_files(node: Node, listed: list[Device]) -> Iterator[Finding]:
    on_node = {**node.snapshot["hardware"]["devices"], **node.snapshot["slurm"]["devices"]}
    paths = [(path, device.line) for device in listed for path in device.files]
    missing = [(path, line) for path, line in paths if not on_node.get(path)]
    not_devices = [(path, line) for path, line in paths if (file := on_node.get(path)) and not file["device"]]
    for what, bad in (("does not exist, so slurmd would not start", missing), ("is not a device", not_devices)):
        if bad:
            fix = f"Correct File= on {NODES}. The driver has {fold(card.device for card in node.cards) or 'no GPU'}."
            evidence = list(dict.fromkeys(shown(line) for __, line in bad))
            yield failed(f"{fold(path for path, __ in bad)} {what}", evidence=evidence, fix=fix)


def _mixed_types(node: Node, listed: list[Device]) -> Iterator[Finding]:
    models = {card.device: card.model for card in node.cards if not card.mig}
    kinds = {device.type for device in listed if device.type}
    for kind in kinds:
        of_kind = [device for device in listed if device.type == kind and device.files[0] in models]
        if len(kinds) > 1 and len({models[device.files[0]] for device in of_kind}) > 1:
            evidence = [f"{device.line.where} {device.files[0]} is {models[device.files[0]]}" for device in of_kind]
            fix = f"Let slurm_gres discover the GPUs of {NODES}."
            yield failed(f"Type={kind} names cards of different models", evidence=evidence, fix=fix)


def _in_slurm_conf(run: Run, node: Node) -> bool:
    """A dynamic node has no line in slurm.conf."""
    return not node.files or node.name in node.files.nodes


@check("config.topology", fault="cluster", due=where(_in_slurm_conf))
@each_node
def topology(run: Run, node: Node) -> Iterator[Finding]:
    """slurm.conf gives the node as many cores and threads as it has. Otherwise tasks' CPU masks come out wrong."""
    cores = hardware.cores(node.snapshot["hardware"]) if node.snapshot else []
    if not cores or not node.files or node.name not in node.files.nodes:
        return
    threads = max(map(len, cores))
    sockets = len(set(node.snapshot["hardware"]["cores"].values()))
    # NUMA nodes or caches may be counted as sockets, so there may be more of those.
    if (node.sockets * node.cores, node.threads) == (len(cores), threads) and node.sockets % sockets == 0:
        yield passed("slurm.conf has the hardware's cores and threads")
        return
    yield failed(
        f"slurm.conf has {node.sockets} x {node.cores} x {node.threads} CPUs, "
        f"and the hardware {sockets} x {len(cores) // sockets} x {threads}",
        evidence=[str(node.files.nodes[node.name]["nodename"])],
        fix=f"Write: Sockets={sockets} CoresPerSocket={len(cores) // sockets} ThreadsPerCore={threads}",
        status="warn",
    )


def _detects(run: Run, node: Node) -> bool:
    return bool(node.files and node.files.autodetect(node.name) in DETECTORS)


@check("config.autodetect", fault="node", due=where(_detects), follows=("gpu.driver",))
@each_node
def autodetect(run: Run, node: Node) -> Iterator[Finding]:
    """AutoDetect has its plugin and its library, and each configured type is part of a detected card's name.

    A running slurmd has loaded them already, so a library that a driver upgrade removed shows only at the next start.
    """
    kind = node.files.autodetect(node.name) if node.files else ""
    if not node.files or kind not in DETECTORS:
        return
    installed = node.snapshot["slurm"]["detection"]
    if not installed:
        raise AssertionError("the collector looks for the plugins whenever gres.conf has AutoDetect")
    evidence = [str(node.files.gres.settings.get("autodetect") or f"AutoDetect={kind}")]
    models = sorted({card.model.lower().replace(" ", "_") for card in node.cards})
    lost = [name for name in node.gpu_types if not any(name.lower() in model for model in models)]
    if installed["plugins"] is not None and f"gpu_{kind}.so" not in installed["plugins"]:
        fix = f"Install Slurm's gpu_{kind} plugin on {NODES}, or list the GPUs with File=."
        yield failed(f"AutoDetect={kind} needs a plugin that this Slurm lacks", evidence=evidence, fix=fix)
    elif DETECTORS[kind] and not any(name.startswith(DETECTORS[kind]) for name in installed["libraries"]):
        fix = f"Reinstall the driver's libraries on {NODES} before slurmd next starts."
        yield failed(f"AutoDetect={kind} cannot load {DETECTORS[kind]}", evidence=evidence, fix=fix)
    elif lost and all(models) and models and not any(card.mig for card in node.cards):
        fix = f"Use a part of {models[0]} as the type in slurm.conf."
        yield failed(
            f"type {lost[0]} is not part of any detected card's name",
            evidence=[f"{node.name} has {', '.join(models)}"],
            fix=fix,
        )
    else:
        yield passed(f"AutoDetect={kind} has what it needs")


def _adopts_logins(run: Run, node: Node) -> bool:
    return "pam_slurm_adopt" in node.snapshot.get("system", {}).get("pam", {})


@check("config.logins", fault="node", due=where(_adopts_logins))
@each_node
def logins(run: Run, node: Node) -> Iterator[Finding]:
    """Where pam_slurm_adopt puts ssh sessions into the user's job, nothing undoes that.

    Adoption needs PrologFlags=contain, and pam_systemd moves the session out again. It then sees every GPU.
    """
    if not _adopts_logins(run, node) or not node.files:
        return
    modules = node.snapshot["system"]["pam"]
    if "pam_systemd" in modules:
        fix = f"Remove pam_systemd from sshd's PAM stack on {NODES}."
        yield failed(
            "pam_systemd takes ssh sessions out of their job, so they see every GPU", evidence=modules.values(), fix=fix
        )
    elif not {"contain", "x11"} & set(node.files.slurm.words("prologflags")):
        yield failed(
            "pam_slurm_adopt has no step to adopt sessions into",
            evidence=modules.values(),
            fix="Write: PrologFlags=contain",
        )
    else:
        yield passed("ssh sessions join their job")


def _has_mig(run: Run, node: Node) -> bool:
    return any(card.mig for card in node.cards)


@check("config.mig", fault="node", due=where(_has_mig))
@each_node
def mig(run: Run, node: Node) -> Iterator[Finding]:
    """Where MIG is in use, a unit makes the instances again at boot. They do not survive one."""
    if not _has_mig(run, node):
        return
    if units := node.snapshot["system"]["mig_units"]:
        yield passed("a unit makes the MIG instances at boot", evidence=units)
    else:
        evidence = [f"no enabled systemd unit of {node.name} mentions MIG"]
        yield failed(
            "nothing seems to make the MIG instances again after a reboot",
            evidence=evidence,
            fix="Enable a unit that makes them, ordered before slurmd.",
            status="warn",
        )

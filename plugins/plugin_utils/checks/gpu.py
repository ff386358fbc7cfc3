"""Suite `gpu`, the part that needs no job: do the inventory, the files, Slurm and the driver agree?"""

from collections import Counter
from collections.abc import Iterable, Iterator

from ...module_utils.hostlist import fold
from ...module_utils.node import hardware
from ...module_utils.slurm.gres import Declared
from ...module_utils.slurm.records import Gres
from ..finding import NODES, Finding, failed, passed, some
from ..model.node import Node
from ..model.run import Run
from .check import BOTH, check, each_node


def _by_type(items: Iterable[Gres | Declared]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for item in items:
        counts[item.type.lower()] += item.number if item.name == "gpu" else 0
    return +counts


def _written(counts: Counter[str]) -> str:
    return ",".join(":".join(filter(None, ["gpu", name, str(n)])) for name, n in sorted(counts.items())) or "no GPU"


@check("gpu.driver", on=BOTH)
@each_node
def driver(run: Run, node: Node) -> Iterator[Finding]:
    """The GPU driver is loaded and answers, and has the version in `validate_expect`, if that names one.

    It reads /proc/driver/nvidia, or sysfs for AMD cards, and runs `nvidia-smi -L` where that is installed.
    An expected version of "580" accepts any 580.x.
    """
    if not node.snapshot:
        return
    found = node.snapshot["hardware"]
    version, expected, smi = hardware.driver_version(found), node.expect.get("driver"), found["nvidia_smi"]
    reload = f"Read `dmesg` on {NODES}. Load or reinstall the driver; after an upgrade, reboot."
    if not node.cards:
        yield failed(
            "no GPU driver reports a GPU", evidence=["/proc/driver/nvidia/gpus and /dev/kfd show no card"], fix=reload
        )
    elif smi and smi["error"] and node.cards[0].vendor == "nvidia" and "No devices" not in smi["out"]:
        yield failed("the driver does not answer nvidia-smi", evidence=[smi["error"]], fix=reload)
    elif expected and not f"{version}.".startswith(f"{expected}."):
        summary = f"the driver is {version or 'of unknown version'}, and validate_expect says {expected}"
        yield failed(
            summary, evidence=[f"{node.name} runs driver {version}"], fix=f"Install driver {expected} on {NODES}."
        )
    else:
        yield passed(f"driver {version} answers")


@check("gpu.count", on=BOTH, also="config", follows=("gpu.driver",))
@each_node
def count(run: Run, node: Node) -> Iterator[Finding]:
    """The driver sees as many GPUs as Slurm has, and gres.conf describes that many.

    Slurm drops surplus GPUs without a word, and then leaves their devices open to every job. Nor does it notice a card
    that falls off the bus. A MIG instance counts as one GPU.
    """
    if not node.snapshot:
        return
    seen = f"the driver sees {some(len(node.cards), 'GPU')} and {run.cluster.scheduler} has {node.gpus}"
    if instances := sum(card.mig for card in node.cards):
        seen += f", counting {some(instances, 'MIG instance')}"
    evidence = [f"{node.name}: the driver has {fold(card.device for card in node.cards) or 'no GPU'}"]
    if node.files and (line := node.files.nodes.get(node.name, {}).get("gres")):
        evidence.append(str(line))
    used, surplus = node.files.gpus(node.name) if node.files and not node.files.autodetect(node.name) else (None, [])
    if surplus and used is not None:
        evidence += sorted(
            {f"{device.line.where} lists {fold(device.files)}, which Slurm ignores" for device in surplus}
        )
        summary = f"gres.conf lists {some(len(used) + len(surplus), 'GPU')}, but slurm.conf lets Slurm use {len(used)}"
        declared = (
            {item.type.lower() for item in node.files.declared(node.name) if item.name == "gpu"}
            if node.files
            else set()
        )
        if declared and not declared & {"", surplus[0].type.lower()}:
            summary += f": it has no type {surplus[0].type or '(none)'}"
        fix = f"Make Gres= in slurm.conf match gres.conf for {NODES}, in count and type, and restart the daemons."
        yield failed(summary, evidence=evidence, fix=fix)
    elif used is not None and len(used) < (wanted := node.gpus_declared) <= len(node.cards):
        evidence += sorted({f"{device.line.where} {device.line.text}" for device in used})
        summary = f"gres.conf lists {some(len(used), 'GPU')}, but Slurm expects {wanted}"
        yield failed(summary, evidence=evidence, fix=f"Give every GPU of {NODES} a File= in gres.conf.")
    elif len(node.cards) > node.gpus:
        yield failed(seen, evidence=evidence, fix=f"Add the other GPUs of {NODES} to {run.cluster.where_gpus_are_set}.")
    elif len(node.cards) < node.gpus:
        yield failed(seen, evidence=evidence, fix=f"Drain {NODES} and look for the lost card with `lspci` and `dmesg`.")
    else:
        yield passed(f"the driver sees as many GPUs as {run.cluster.scheduler} has")


@check("gpu.gres", on=BOTH, follows=("gpu.count", "config.counts", "config.cores", "config.controller"))
@each_node
def gres(run: Run, node: Node) -> Iterator[Finding]:
    """The running controller gives the node the GPU type and count expected of it.

    Expected means `validate_expect` where that is set, and otherwise the node's own slurm.conf.
    """
    live = _by_type(node.gres)
    evidence = [f"{node.name} has {node.record['Gres'] or 'no GRES'}"]
    if "count" in node.expect or "type" in node.expect:
        kind = node.expect.get("type", "").lower() if run.cluster.scheduler == "Slurm" else ""
        number = live[kind] if kind else live.total()
        wrong = number != node.expect["count"] if "count" in node.expect else not number
        source = "validate_expect says " + ":".join(
            str(node.expect[key]) for key in ("type", "count") if key in node.expect
        )
        fix = f"Correct {run.cluster.where_gpus_are_set} for {NODES}, or validate_expect."
    elif node.files and (settings := node.files.nodes.get(node.name)):
        declared = _by_type(node.files.declared(node.name))
        # With no type in slurm.conf, any type will do.
        wrong = live.total() != declared.total() if "" in declared else live != declared
        source = f"slurm.conf says {_written(declared)}"
        evidence.append(str(settings.get("gres", settings["nodename"])))
        fix = f"Give {NODES} the controller's slurm.conf, or restart slurmctld if the file has changed."
    else:
        return
    if wrong:
        yield failed(f"{run.cluster.scheduler} has {_written(live)}, and {source}", evidence=evidence, fix=fix)
    else:
        yield passed(f"{run.cluster.scheduler} has {_written(live)}, as expected")


@check("gpu.devices", on=BOTH, follows=("gpu.driver",))
@each_node
def devices(run: Run, node: Node) -> Iterator[Finding]:
    """Every GPU that the driver lists has its device file.

    A running slurmd does not look again, so it goes on handing out a GPU whose file has gone.
    """
    if not node.cards:
        return
    present = node.snapshot["hardware"]["devices"]
    missing = [card for card in node.cards if not (present.get(card.device) or {}).get("device")]
    if not missing:
        yield passed("every GPU has its device file")
        return
    listed = node.files.gpus(node.name)[0] if node.files else []
    evidence = [f"{node.name}: the driver lists {card.address} as {card.device}" for card in missing]
    evidence += [
        f"{device.line.where} names {card.device}"
        for card in missing
        for device in listed
        if card.device in device.files
    ]
    yield failed(
        f"the device file {fold(card.device for card in missing)} is missing",
        evidence=evidence,
        fix=f"Run `nvidia-smi` as root on {NODES} to make it again, and have nvidia-persistenced start before slurmd.",
    )

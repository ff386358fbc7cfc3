"""The checks that need no job: do the inventory, the files, the scheduler and the driver agree?"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .....module_utils.base.hostlist import fold
from .....module_utils.contracts.resources import Gres
from .....module_utils.node import hardware
from .....module_utils.slurm_files.gres import Declared
from ....core.finding import NODES, Finding, failed, passed, plural, untested
from ....schedulers.node import Node
from ...check import BOTH, check, each_node
from ...due import where
from ...run import Run


def _by_type(items: Iterable[Gres | Declared]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for item in items:
        counts[item.type.lower()] += item.number if item.name == "gpu" else 0
    return +counts


def _written(counts: Counter[str]) -> str:
    return ",".join(":".join(filter(None, ["gpu", name, str(n)])) for name, n in sorted(counts.items())) or "no GPU"


class Answers(NamedTuple):
    """How many of a node's NVIDIA cards answer. A card that fails to start keeps its entry in /proc."""

    cards: int
    denied: int  # a cgroup or the device's mode kept these from whoever asked
    dead: int
    evidence: list[str]


def _answers(node: Node) -> Answers | None:
    """By `nvidia-smi -L`, or else by opening each card. None if nothing asked them."""
    found = node.snapshot["hardware"]
    cards = {card.address: card for card in node.cards if card.vendor == "nvidia"}
    if not cards or not (found["nvidia_smi"] or found.get("opened")):
        return None
    # A job of version 0.2.0 did not note which cards it was denied.
    denied_files = found.get("denied", list(found["devices"]) if node.snapshot.get("from_job") else [])
    denied = {card.address for card in node.cards if card.device in denied_files}
    asked = [card for address, card in cards.items() if address not in denied]
    if not found["nvidia_smi"]:
        # A missing device file is for gpu.devices to name.
        errors = {card.device: found["opened"].get(card.device) for card in asked}
        dead = [
            f"{node.name}: opening {path} gives {error}"
            for path, error in errors.items()
            if error not in ("open", "ENOENT")
        ]
        return Answers(len(cards), len(denied), len(dead), dead)
    output = found["nvidia_smi"]["out"]
    listed = len(re.findall(r"(?<!MIG-)GPU-[0-9a-fA-F]{8}-", output))
    absent = [card for card in asked if not card.uuid or card.uuid not in output]
    evidence = [f"{node.name}: nvidia-smi -L lacks {card.address} ({card.device}, {card.uuid})" for card in absent]
    evidence += [f"{node.name}: {line}" for line in output.splitlines() if line.strip() and "UUID" not in line][:2]
    return Answers(len(cards), len(denied), max(0, len(asked) - listed), evidence)


def _driver_answers(run: Run, node: Node, answers: Answers | None, version: str) -> Finding:
    jobs_ask = run.opens_gpus or node.snapshot.get("from_job")
    if answers and answers.denied and not jobs_ask:
        fix = "Add --become, or run suite gpu at level jobs."
        return untested(f"this login may not open {plural(answers.denied, 'GPU')}, to see that they answer", fix=fix)
    return passed(f"driver {version} {'answers' if answers or jobs_ask else 'is loaded'}")


@check("gpu.driver", fault="node", on=BOTH)
@each_node
def driver(run: Run, node: Node) -> Iterator[Finding]:
    """The GPU driver is loaded and answers, and has the version in `validate_expect`, if that names one.

    It reads /proc/driver/nvidia, or sysfs for AMD cards, and `nvidia-smi -L` must list every NVIDIA card that is
    there. An expected version of "580" accepts any 580.x.
    """
    if not node.snapshot:
        return
    version = hardware.driver_version(node.snapshot["hardware"])
    expected = node.expect.get("driver")
    smi = node.snapshot["hardware"]["nvidia_smi"] or {"out": "", "error": ""}
    answers = _answers(node)
    reload = f"Read `dmesg` on {NODES}. Load or reinstall the driver; after an upgrade, reboot."
    if not node.cards:
        yield failed(
            "no GPU driver reports a GPU", evidence=["/proc/driver/nvidia/gpus and /dev/kfd show no card"], fix=reload
        )
    elif answers and smi["error"] and not re.search(r"(?m)^(No devices|GPU \d+:)", smi["out"]):
        yield failed("the driver does not answer nvidia-smi", evidence=[smi["error"]], fix=reload)
    elif answers and answers.dead:
        summary = f"{answers.dead} of the driver's {plural(answers.cards, 'card')} cannot be started"
        fix = f"Read `dmesg` on {NODES} for RmInitAdapter and Xid errors. Reboot, or else exchange the card."
        yield failed(summary, evidence=answers.evidence, fix=fix, reproduce=f"ssh {node.name} nvidia-smi -L")
    elif answers and smi["error"] and not answers.denied:
        yield failed("the driver does not answer nvidia-smi", evidence=[smi["error"]], fix=reload)
    elif expected and not f"{version}.".startswith(f"{expected}."):
        summary = f"the driver is {version or 'of unknown version'}, and validate_expect says {expected}"
        yield failed(
            summary, evidence=[f"{node.name} runs driver {version}"], fix=f"Install driver {expected} on {NODES}."
        )
    else:
        yield _driver_answers(run, node, answers, version)


@check("gpu.count", fault="node", on=BOTH, also="config", follows=("gpu.driver",))
@each_node
def count(run: Run, node: Node) -> Iterator[Finding]:
    """The driver sees as many GPUs as Slurm has, and gres.conf describes that many.

    Slurm drops surplus GPUs without a word, and then leaves their devices open to every job. Nor does it notice a card
    that falls off the bus. A MIG instance counts as one GPU.
    """
    if not node.snapshot:
        return
    seen = f"the driver sees {plural(len(node.cards), 'GPU')} and {run.cluster.scheduler} has {node.gpus}"
    if instances := sum(card.mig for card in node.cards):
        seen += f", counting {plural(instances, 'MIG instance')}"
    evidence = [f"{node.name}: the driver has {fold(card.device for card in node.cards) or 'no GPU'}"]
    if node.files and (line := node.files.nodes.get(node.name, {}).get("gres")):
        evidence.append(str(line))
    used, surplus = node.files.gpus(node.name) if node.files and not node.files.autodetect(node.name) else (None, [])
    if surplus and used is not None:
        evidence += sorted(
            {f"{device.line.where} lists {fold(device.files)}, which Slurm ignores" for device in surplus}
        )
        summary = (
            f"gres.conf lists {plural(len(used) + len(surplus), 'GPU')}, but slurm.conf lets Slurm use {len(used)}"
        )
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
        summary = f"gres.conf lists {plural(len(used), 'GPU')}, but Slurm expects {wanted}"
        yield failed(summary, evidence=evidence, fix=f"Give every GPU of {NODES} a File= in gres.conf.")
    elif len(node.cards) > node.gpus:
        yield failed(
            seen, evidence=evidence, fix=f"Add the other GPUs of {NODES} to {run.cluster.wording.gpu_settings}."
        )
    elif len(node.cards) < node.gpus:
        yield failed(seen, evidence=evidence, fix=f"Drain {NODES} and look for the lost card with `lspci` and `dmesg`.")
    elif (answers := _answers(node)) and answers.dead:
        summary = f"only {answers.cards - answers.dead} of {plural(answers.cards, 'card')} can be started"
        yield failed(summary, evidence=answers.evidence or evidence, fix=f"Drain {NODES}, and read `dmesg` there.")
    else:
        yield passed(f"the driver sees as many GPUs as {run.cluster.scheduler} has")


def _has_expectation(run: Run, node: Node) -> bool:
    if "count" in node.expect or "type" in node.expect:
        return True
    return node.name in node.files.nodes if node.files else run.cluster.features.node_files


@check(
    "gpu.gres",
    fault="cluster",
    due=where(_has_expectation),
    on=BOTH,
    follows=("gpu.count", "config.counts", "config.cores", "config.controller"),
)
@each_node
def gres(run: Run, node: Node) -> Iterator[Finding]:
    """The running controller gives the node the GPU type and count expected of it.

    Expected means `validate_expect` where that is set, and otherwise the node's own slurm.conf.
    """
    live = _by_type(node.gres)
    evidence = [f"{node.name} has {node.gres_as_shown or 'no GRES'}"]
    if "count" in node.expect or "type" in node.expect:
        kind = node.expect.get("type", "").lower() if run.cluster.features.gpu_types else ""
        number = live[kind] if kind else live.total()
        wrong = number != node.expect["count"] if "count" in node.expect else not number
        source = "validate_expect says " + ":".join(
            str(part) for part in (node.expect.get("type"), node.expect.get("count")) if part is not None
        )
        fix = f"Correct {run.cluster.wording.gpu_settings} for {NODES}, or validate_expect."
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


@check("gpu.devices", fault="node", on=BOTH, follows=("gpu.driver",))
@each_node
def devices(run: Run, node: Node) -> Iterator[Finding]:
    """Every GPU that the driver lists has its device file.

    A running slurmd does not look again, so it goes on handing out a GPU whose file has gone.
    """
    if not node.cards:
        return
    present = node.snapshot["hardware"]["devices"]
    missing = [card for card in node.cards if not ((file := present.get(card.device)) and file["device"])]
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
        fix=run.cluster.wording.remake_device_file,
    )

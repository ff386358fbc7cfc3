"""What one snapshot says, as sections of named values. A fact's key is SECTION:NAME."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...module_utils.base.digests import shown, slow_digest
from ...module_utils.base.masking import HIDDEN, mask
from ...module_utils.contracts.snapshot import Hardware, WatchedValue
from ...module_utils.node import hardware
from ...module_utils.node.hardware import Gpu
from ...module_utils.slurm_files.conf import Line, Pair
from ..core.finding import NODES, Finding, plural, skipped, untested
from ..core.saved import Snapshot
from ..schedulers.node import runs
from ..slurm_files import keys, normalized
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import ParsedFile, combined

# Who is expected to agree: every host, or the nodes of a class. Other sections are a host's own.
FLEET = ("slurm.conf", "key", "scheduler")
CLASS = ("gres.conf", "cgroup.conf", "gpu", "system", "file", "command", "vnode")
# In these a name that is absent was not seen. In all others it is not set.
PARTIAL = ("key", "scheduler", "gpu", "system", "file", "command", "own-file", "own-command")

Sections = dict[str, NormalizedSettings]
Facts = Iterator[tuple[str, NormalizedSettings] | Finding]  # a section, or a finding about what was not seen


@lru_cache(maxsize=4096)
def public_value(section: str, name: str, value: str) -> str:
    """A fact as it may be saved and shown. This changes only what an older version saved, or the inventory declares."""
    if section.removeprefix("own-") in ("file", "command"):
        return shown(value)
    if section == "slurm.conf" and not value.startswith(HIDDEN):
        setting = f"{name.lower()}={value}"
        return value if mask(setting) == setting else f"{HIDDEN} {slow_digest(setting.encode())}"
    return mask(value)


@lru_cache(maxsize=256)
def slurm_conf(file: ParsedFile, passwords: tuple[tuple[str, str], ...] = ()) -> NormalizedSettings:
    facts = normalized.of_slurm(file.config)
    facts.values = {name: public_value("slurm.conf", name, value) for name, value in facts.values.items()}
    for key, digest in passwords:
        facts.values[keys.SLURM[key].name if key in keys.SLURM else key] = f"{HIDDEN} {digest}"
    return facts


@lru_cache(maxsize=256)
def cgroup_conf(file: ParsedFile) -> NormalizedSettings:
    return normalized.of_cgroup(file.config)


class GresResolver:
    """Resolves gres.conf once for all the nodes of a run for which the files say the same."""

    def __init__(self) -> None:
        self._resolved: dict[object, NormalizedSettings] = {}

    def gres_conf(self, parsed: tuple[ParsedFile, ...], node: str) -> NormalizedSettings:
        files = combined(*parsed)
        __, gres_file, __ = parsed
        # NodeName= is left out, because each node may have a file of its own that differs only in that.
        node_lines = tuple(
            tuple((pair.key, pair.value, pair.path, pair.line) for pair in _after_node_name(line))
            for line in files.lines(node)
        )
        general_lines = tuple((line.where, line.text) for line in gres_file.general)
        key = (files.nodes.get(node, {}).get("gres"), node_lines, general_lines, len(files.gres.failed_includes))
        if key not in self._resolved:
            self._resolved[key] = normalized.of_gres(files, node)
        return self._resolved[key]


def _after_node_name(line: Line) -> Sequence[Pair]:
    return line.pairs[1:] if line.key == "nodename" else line.pairs


def of_slurm(snapshot: Snapshot, parsed: tuple[ParsedFile, ...], node: str, resolver: GresResolver) -> Facts:
    slurm = snapshot["slurm"]
    if slurm["version"]:
        yield "scheduler", NormalizedSettings({"version": slurm["version"]})
    elif slurm["slurmd"]:
        yield untested("`slurmd -V` prints no version", fix=f"Run it on {NODES}; a library may be missing.")
    if slurm["unreadable"]:
        evidence = [f"{path}: {error}" for path, error in slurm["unreadable"].items()]
        yield untested("Slurm's files cannot be read", evidence=evidence, fix="Add --become.")
    elif parsed:
        slurm_file, __, cgroup_file = parsed
        yield "slurm.conf", slurm_conf(slurm_file, tuple(slurm.get("passwords", {}).items()))
        if node:
            yield "gres.conf", resolver.gres_conf(parsed, node)
            yield "cgroup.conf", cgroup_conf(cgroup_file)
    elif node and not snapshot["pbs"]:
        yield untested("slurm.conf was not found on the node", fix="Set SLURM_CONF in the play's environment.")


def _on_all(values: dict[str, str]) -> str:
    """Each card's value as one fact: the odd cards, then what the others have. Losing a usual card changes nothing."""
    if len(set(values.values())) < 2:
        return next(iter(values.values()), "")
    counts = Counter(sorted(values.values()))
    usual = counts.most_common(1)[0][0]
    odd = (f"{value or 'none'} on {at}" for at, value in sorted(values.items()) if value != usual)
    return f"{', '.join(odd)}, else {usual or 'none'}"


def _topology(machine: Hardware) -> str:
    cores = hardware.cores(machine)
    counts = len(set(machine["cores"].values())), len(cores), sum(map(len, cores))
    return ", ".join(map(plural, counts, ("socket", "core", "thread"))) if cores else ""


def of_system(snapshot: Snapshot) -> Facts:
    machine = snapshot["hardware"]
    system = NormalizedSettings()
    system.add("kernel", snapshot["system"].get("kernel", ""))
    system.add("cpus", _topology(machine))
    system.add("numa_nodes", str(len(machine["numa"])) if machine["numa"] else "")
    yield "system", system
    if version := snapshot["pbs"].get("version"):
        yield "scheduler", NormalizedSettings({"version": version})


def of_gpus(snapshot: Snapshot, gpus: list[Gpu], numbered: bool) -> Facts:
    """`numbered` says that a file ties GPUs to their minor numbers, so that those must not move."""
    machine = snapshot["hardware"]
    cards = {gpu.address: gpu for gpu in gpus}
    facts = NormalizedSettings({"count": str(len(cards))})
    identities = NormalizedSettings({at: card.uuid for at, card in cards.items() if card.uuid})
    if cards:
        missing = [gpu.device for gpu in gpus if not _is_device(machine, gpu.device)]
        facts.add("driver", hardware.driver_version(machine))
        facts.add("model", _on_all({at: card.model for at, card in cards.items()}))
        # The driver shows question marks for a card that nothing has open.
        facts.add("vbios", _on_all({at: card.vbios for at, card in cards.items() if "?" not in card.vbios}))
        facts.add("pcie_width", _on_all({at: hardware.attribute(machine, at, "current_link_width") for at in cards}))
        facts.add("missing_devices", ",".join(missing) or "none")
        facts.add("mig_instances", str(sum(gpu.mig for gpu in gpus)))
        identities.add("order", " ".join(cards) if numbered else "")
    if any(gpu.vendor == "nvidia" for gpu in gpus):
        yield from _add_modes(facts, snapshot, list(cards))
    yield "gpu", facts
    if any(gpu.vendor == "nvidia" and (not gpu.uuid or "?" in gpu.uuid) for gpu in gpus):
        yield skipped("the driver shows no UUID for a card that was never opened, so an exchange would not be seen")
    else:
        yield "card", identities


def _is_device(machine: Hardware, path: str) -> bool:
    file = machine["devices"].get(path)
    return file is not None and file["device"]


def _address(text: str) -> str:
    """nvidia-smi writes the PCI domain with eight digits, and Linux with at least four."""
    return re.sub(r"^0*(\w{4,}:)", r"\1", text.lower())


def _add_modes(facts: NormalizedSettings, snapshot: Snapshot, addresses: list[str]) -> Iterator[Finding]:
    """Add what only nvidia-smi shows. The findings say what it did not."""
    listing = snapshot["hardware"]["nvidia_smi"]
    query = snapshot["hardware"].get("modes")
    unseen = "ECC, persistence, compute mode and MIG profiles were not seen"
    if (output := query or listing) and output["error"]:
        yield untested(f"{unseen}: nvidia-smi fails", evidence=[output["error"]], fix=f"Read `dmesg` on {NODES}.")
        return
    if not query or not listing:
        why = "Slurm opens no GPU to a command outside a job" if snapshot.get("via") else "there is no nvidia-smi"
        yield skipped(f"{unseen}: {why}")
        return
    table = {_address(row[0]): row[1:] for row in (line.split(", ") for line in query["out"].splitlines())}
    rows = {at: table[at] for at in addresses if len(table.get(at, ())) == len(hardware.MODES)}
    for column, name in enumerate(hardware.MODES):
        values = {at: row[column].lower() if name == "vbios" else row[column] for at, row in rows.items()}
        facts.add(name, _on_all(values))
    profiles = Counter(re.findall(r"(?m)^\s+MIG (\S+)", listing["out"]))
    facts.add("mig_profiles", ", ".join(f"{count} x {name}" for name, count in sorted(profiles.items())) or "none")
    if len(rows) < len(addresses):
        summary = "nvidia-smi leaves out a card that the driver lists"
        yield untested(summary, evidence=sorted(set(addresses) - rows.keys()), fix=f"Read `dmesg` on {NODES}.")


class _Watched(NamedTuple):
    section: str
    values: dict[str, WatchedValue]
    asked_for: bool = False  # by the site, in drift_files or drift_commands


def _watched(snapshot: Snapshot) -> Iterator[_Watched]:
    watched = snapshot["watched"]
    # Of two controllers, often only one has the database, so slurmdbd.conf is not compared with peers.
    own = {path: value for path, value in watched["files"].items() if path.endswith("/slurmdbd.conf")}
    shared = {path: value for path, value in watched["files"].items() if path not in own}
    # A script that replaces a link with a file cuts the host off from the shared gres.conf.
    link = snapshot["slurm"]["gres_link"]
    if runs(snapshot, "slurmd"):
        shared["gres.conf"] = {"value": "a link" if link else "not a link"}
    if link:
        own["gres.conf"] = {"value": f"a link to {link}"}
    yield _Watched("file", shared)
    yield _Watched("own-file", own)
    yield _Watched("key", watched["keys"])
    for section, entries in (("file", watched["site_files"]), ("command", watched["commands"])):
        for entry in entries:
            yield _Watched(section if entry.get("peers", True) else f"own-{section}", entry["found"], asked_for=True)


def of_watched(snapshot: Snapshot) -> Facts:
    sections: Sections = {}
    for section, values, asked_for in _watched(snapshot):
        for name, seen in values.items():
            if "value" in seen:
                # A host that runs no daemon need not have the key.
                if section != "key" or seen["value"] != "missing" or snapshot["slurm"]["daemons"]:
                    value = public_value(section, name, seen["value"]) or "(empty)"
                    sections.setdefault(section, NormalizedSettings()).add(name, value)
            elif not seen.get("denied"):
                yield untested(f"{section}:{name} was not seen: {seen['error']}")
            elif asked_for:
                yield untested(f"only root can read {name}", fix="Add --become.")
            else:
                yield skipped(f"only root can read {name}; add --become")
    yield from sections.items()

"""What one snapshot says, as sections of named values. A fact's key is SECTION:NAME."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from ...module_utils.base.digests import shown, slow_digest
from ...module_utils.base.masking import HIDDEN, mask
from ...module_utils.contracts.typed import Json
from ...module_utils.node import hardware
from ...module_utils.node.hardware import Gpu
from ..core.finding import NODES, Finding, plural, skipped, untested
from ..schedulers.node import runs
from ..slurm_files import keys, normalized
from ..slurm_files.normalized import NormalizedSettings
from ..slurm_files.parsed import ParsedFile, combined

# Who is expected to agree: every host, or the nodes of a class. Other sections are a host's own.
FLEET = ("slurm.conf", "key", "scheduler")
CLASS = ("gres.conf", "cgroup.conf", "gpu", "system", "file", "command", "vnode")
# In these a name that is absent was not seen. In all others it is not set.
PARTIAL = ("key", "scheduler", "gpu", "system", "file", "command", "own-file", "own-command")

Facts = Iterator[tuple[str, NormalizedSettings] | Finding]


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
def slurm_conf(held: ParsedFile, passwords: tuple[tuple[str, str], ...] = ()) -> NormalizedSettings:
    found = normalized.of_slurm(held.config)
    found.values = {name: public_value("slurm.conf", name, value) for name, value in found.values.items()}
    for key, digest in passwords:
        found.values[keys.SLURM[key].name if key in keys.SLURM else key] = f"{HIDDEN} {digest}"
    return found


@lru_cache(maxsize=256)
def cgroup_conf(held: ParsedFile) -> NormalizedSettings:
    return normalized.of_cgroup(held.config)


_RESOLVED: dict[tuple[object, ...], NormalizedSettings] = {}


def gres_conf(held: tuple[ParsedFile, ...], node: str) -> NormalizedSettings:
    files = combined(*held)
    # Each node may have a file of its own, which says the same but for its name.
    said = tuple(tuple(pair[:4] for pair in line.pairs[line.key == "nodename" :]) for line in files.lines(node))
    general = (*((line.where, line.text) for line in held[1].general), len(files.gres.failed_includes))
    key = (files.nodes.get(node, {}).get("gres"), said, general)
    if key not in _RESOLVED:
        if len(_RESOLVED) > 256:
            _RESOLVED.clear()
        _RESOLVED[key] = normalized.of_gres(files, node)
    return _RESOLVED[key]


def of_slurm(snapshot: Json, held: tuple[ParsedFile, ...], node: str) -> Facts:
    slurm = snapshot["slurm"]
    if slurm["version"]:
        yield "scheduler", NormalizedSettings({"version": slurm["version"]})
    elif slurm["slurmd"]:
        yield untested("`slurmd -V` prints no version", fix=f"Run it on {NODES}; a library may be missing.")
    if slurm["unreadable"]:
        evidence = [f"{path}: {error}" for path, error in slurm["unreadable"].items()]
        yield untested("Slurm's files cannot be read", evidence=evidence, fix="Add --become.")
    elif held:
        yield "slurm.conf", slurm_conf(held[0], tuple(slurm.get("passwords", {}).items()))
        if node:
            yield "gres.conf", gres_conf(held, node)
            yield "cgroup.conf", cgroup_conf(held[2])
    elif node and not snapshot["pbs"]:
        yield untested("slurm.conf was not found on the node", fix="Set SLURM_CONF in the play's environment.")


def _on_all(values: dict[str, str]) -> str:
    """What most cards have, and which do not. A card that is lost leaves it as it was."""
    if len(set(values.values())) < 2:
        return next(iter(values.values()), "")
    counts = Counter(sorted(values.values()))
    usual = counts.most_common(1)[0][0]
    odd = (f"{value or 'none'} on {at}" for at, value in sorted(values.items()) if value != usual)
    return f"{', '.join(odd)}, else {usual or 'none'}"


def _topology(found: Json) -> str:
    cores = hardware.cores(found)
    counts = len(set(found["cores"].values())), len(cores), sum(map(len, cores))
    return ", ".join(map(plural, counts, ("socket", "core", "thread"))) if cores else ""


def of_system(snapshot: Json) -> Facts:
    found, system = snapshot["hardware"], NormalizedSettings()
    system.add("kernel", snapshot["system"].get("kernel", ""))
    system.add("cpus", _topology(found))
    system.add("numa_nodes", str(len(found["numa"])) if found["numa"] else "")
    yield "system", system
    if version := snapshot["pbs"].get("version"):
        yield "scheduler", NormalizedSettings({"version": version})


def of_gpus(snapshot: Json, gpus: list[Gpu], numbered: bool) -> Facts:
    """`numbered` says that a file ties GPUs to their minor numbers, so that those must not move."""
    found, cards = snapshot["hardware"], {gpu.address: gpu for gpu in gpus}
    gpu, own = (
        NormalizedSettings({"count": str(len(cards))}),
        NormalizedSettings({at: card.uuid for at, card in cards.items() if card.uuid}),
    )
    if cards:
        present = [one for one in gpus if (found["devices"].get(one.device) or {}).get("device")]
        gpu.add("driver", hardware.driver_version(found))
        gpu.add("model", _on_all({at: card.model for at, card in cards.items()}))
        # The driver shows question marks for a card that nothing has open.
        gpu.add("vbios", _on_all({at: card.vbios for at, card in cards.items() if "?" not in card.vbios}))
        gpu.add("pcie_width", _on_all({at: hardware.attribute(found, at, "current_link_width") for at in cards}))
        gpu.add("missing_devices", ",".join(one.device for one in gpus if one not in present) or "none")
        gpu.add("mig_instances", str(sum(one.mig for one in gpus)))
        own.add("order", " ".join(cards) if numbered else "")
    if any(card.vendor == "nvidia" for card in gpus):
        yield from _modes(snapshot, gpu, list(cards))
    yield "gpu", gpu
    if any(card.vendor == "nvidia" and (not card.uuid or "?" in card.uuid) for card in gpus):
        yield skipped("the driver shows no UUID for a card that was never opened, so an exchange would not be seen")
    else:
        yield "card", own


def _address(text: str) -> str:
    """nvidia-smi writes the PCI domain with eight digits, and Linux with at least four."""
    return re.sub(r"^0*(\w{4,}:)", r"\1", text.lower())


def _modes(snapshot: Json, gpu: NormalizedSettings, addresses: list[str]) -> Iterator[Finding]:
    listed, modes = snapshot["hardware"]["nvidia_smi"], snapshot["hardware"].get("modes")
    unseen = "ECC, persistence, compute mode and MIG profiles were not seen"
    if error := (modes or listed or {}).get("error"):
        yield untested(f"{unseen}: nvidia-smi fails", evidence=[error], fix=f"Read `dmesg` on {NODES}.")
    elif not modes:
        why = "Slurm opens no GPU to a command outside a job" if snapshot.get("via") else "there is no nvidia-smi"
        yield skipped(f"{unseen}: {why}")
    else:
        listing = {_address(row[0]): row[1:] for row in (line.split(", ") for line in modes["out"].splitlines())}
        rows = {at: listing[at] for at in addresses if len(listing.get(at, ())) == len(hardware.MODES)}
        for column, name in enumerate(hardware.MODES):
            gpu.add(
                name, _on_all({at: row[column].lower() if name == "vbios" else row[column] for at, row in rows.items()})
            )
        profiles = Counter(re.findall(r"(?m)^\s+MIG (\S+)", listed["out"]))
        gpu.add("mig_profiles", ", ".join(f"{n} x {name}" for name, n in sorted(profiles.items())) or "none")
        if len(rows) < len(addresses):
            summary = "nvidia-smi leaves out a card that the driver lists"
            yield untested(summary, evidence=sorted(set(addresses) - rows.keys()), fix=f"Read `dmesg` on {NODES}.")


def of_watched(snapshot: Json) -> Facts:
    watched = snapshot["watched"]
    link = snapshot["slurm"]["gres_link"]
    # A generator that writes through the link's name cuts this host off from the shared file.
    linked = {"gres.conf": {"value": "a link" if link else "not a link"}} if runs(snapshot, "slurmd") else {}
    # Of two controllers, often only one has the database.
    own = {path: one for path, one in watched["files"].items() if path.endswith("/slurmdbd.conf")}
    alike = {path: one for path, one in watched["files"].items() if path not in own}
    own |= {"gres.conf": {"value": f"a link to {link}"}} if link else {}
    entries = [("file", alike | linked, False), ("own-file", own, False), ("key", watched["keys"], False)]
    for kind, site in (("file", watched["site_files"]), ("command", watched["commands"])):
        entries += [(kind if one.get("peers", True) else f"own-{kind}", one["found"], True) for one in site]
    sections: dict[str, NormalizedSettings] = {}
    for section, found, asked_for in entries:
        for name, one in found.items():
            if "value" in one:
                # A host that runs no daemon need not have the key.
                if section != "key" or one["value"] != "missing" or snapshot["slurm"]["daemons"]:
                    sections.setdefault(section, NormalizedSettings()).add(
                        name, public_value(section, name, one["value"]) or "(empty)"
                    )
            elif not one.get("denied"):
                yield untested(f"{section}:{name} was not seen: {one['error']}")
            elif asked_for:
                yield untested(f"only root can read {name}", fix="Add --become.")
            else:
                yield skipped(f"only root can read {name}; add --become")
    yield from sections.items()

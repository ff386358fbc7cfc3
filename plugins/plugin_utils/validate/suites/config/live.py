"""Suite `config`: the files against the running daemons, and against each other."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from .....module_utils.slurm.versions import version_of
from ....core.finding import NODES, Finding, failed, passed, skipped, untested
from ....core.saved import Snapshot
from ....schedulers.comparisons import differing_names, files_loaded_at_start, newer_files, runs_other_version
from ....schedulers.node import Node, is_named, runs
from ....schedulers.slurm import running
from ....slurm_files.normalized import NormalizedSettings, of_slurm
from ....slurm_files.parsed import ParsedFile, files_of, parsed_files
from ...check import check, each_node
from ...due import once_if, where
from ...run import Run

# The settings that decide what GPU jobs get. `drift` compares all the others too.
ABOUT_GPUS = (
    *("GresTypes", "AccountingStorageTRES", "AccountingStorageEnforce", "SelectType", "TaskPlugin", "PreemptType"),
    "NodeName",
)
# Slurm gives a daemon's start in whole seconds, so a file must be this much newer to count as newer.
START_MARGIN = 2  # seconds


def _controller_hosts(run: Run) -> list[str]:
    """Where /proc hides other users' processes, only its name shows which host is the controller."""
    seen = [host for host, snapshot in run.snapshots.items() if runs(snapshot, "slurmctld")]
    name = run.slurm.config.get("SlurmctldHost[0]", "").partition("(")[0]
    return seen or [host for host, snapshot in run.snapshots.items() if name and is_named(name, host, snapshot)]


def _controller_host(run: Run) -> str:
    """The first whose files were read, if any."""
    return next((host for host in _controller_hosts(run) if files_of(run.snapshots[host])), "")


def _without_controller(run: Run) -> Finding:
    if hosts := _controller_hosts(run):
        return untested("the controller's slurm.conf was not read", hosts[:1], fix="Add --become.")
    return skipped("this takes the controller's slurm.conf; add its host to the play")


@check(
    "config.controller",
    fault="cluster",
    due=once_if(lambda run: run.cluster.name),
    live=True,
    follows=("config.syntax",),
)
def controller(run: Run) -> Iterator[Finding]:
    """The running controller has the nodes and the GPU settings that its slurm.conf has now."""
    if not run.cluster.name:
        return
    host = _controller_host(run)
    files = files_of(run.snapshots[host]) if host else None
    if not files:
        yield _without_controller(run)
        return
    written = of_slurm(files.slurm)
    evidence = [
        f"{written.where.get(name) or files.slurm.path} has {name}={value}, and the controller has {shown}"
        for name, (value, shown) in running.differences(written, files, run.slurm).items()
        if name in ABOUT_GPUS
    ]
    if evidence:
        yield failed(
            "slurm.conf has changed since the controller read it",
            evidence=evidence,
            fix=running.how_to_reload(run.slurm),
        )
    else:
        yield passed("the controller runs its slurm.conf")


def _has_registered(run: Run, node: Node) -> bool:
    """A node that is powered down has neither a start time nor a version."""
    shown = run.slurm.nodes[node.name]
    return bool(shown.slurmd_started and shown.slurmd_version)


@check("config.reloaded", fault="node", due=where(_has_registered), live=True)
@each_node
def reloaded(run: Run, node: Node) -> Iterator[Finding]:
    """None of the node's files is newer than its slurmd. Until it reloads, jobs follow the old file."""
    started = run.slurm.nodes[node.name].slurmd_started
    if not node.files or not started:
        return
    slurm = node.snapshot["slurm"]
    if "slurm.conf" in files_loaded_at_start(run.slurm.version):
        paths = set(slurm["files"])
    else:
        paths = {line.path for line in node.files.gres.lines}
    written = {path: time for path, time in slurm["modified"].items() if path in paths}
    if newer := newer_files(written, started, START_MARGIN):
        evidence = [f"{path} on {node.name} is {int(time) - started:,} s newer" for path, time in newer.items()]
        names = ", ".join(sorted(map(os.path.basename, newer)))
        yield failed(
            f"{names} was written after slurmd started",
            evidence=evidence,
            fix=f"If it really changed: {running.how_to_reload(run.slurm)}",
            status="warn",
        )
    else:
        yield passed("slurmd started after its files were written")


def _unlike(copy: NormalizedSettings, original: NormalizedSettings) -> list[str]:
    return [
        f"{copy.where.get(name) or 'slurm.conf'} has {name}={copy.values.get(name, 'nothing')[:200]}, "
        f"and the controller's {original.values.get(name, 'nothing')[:200]}"
        for name in differing_names(copy, original)
    ]


def _slurm_conf(snapshot: Snapshot) -> ParsedFile:
    parsed = parsed_files(snapshot)
    if not parsed:
        raise AssertionError("only a host whose files were read is compared")
    return parsed.slurm


def _shared_gres_conf(nodes: list[Node]) -> str:
    """Where gres.conf leads on most nodes, if it is a link there."""
    links = Counter(node.snapshot["slurm"]["gres_link"] for node in nodes)
    return next((link for link, number in links.most_common(1) if number > len(nodes) / 2), "")


@check("config.copies", fault="node", live=True)
def copies(run: Run) -> Iterator[Finding]:
    """Each node has the controller's slurm.conf, and no local file has taken the place of a shared one.

    Slurm only logs that a node's slurm.conf differs. A script that writes gres.conf often replaces a link to the shared
    copy with a file. On a configless node, commands prefer a leftover local slurm.conf to the one that slurmd uses.
    """
    host = _controller_host(run)
    nodes = [node for node in run.scope if node.files]
    shared = _shared_gres_conf(nodes)
    original = of_slurm(_slurm_conf(run.snapshots[host]).config) if host else None

    @cache  # Most nodes share one parsed slurm.conf.
    def differences(copy: ParsedFile) -> list[str]:
        return _unlike(of_slurm(copy.config), original) if original else []

    for node in nodes:
        if not node.files:
            raise AssertionError("only a node whose files were read is compared")
        warning = partial(failed, nodes=[node.name], status="warn")
        if evidence := differences(_slurm_conf(node.snapshot)):
            fix = f"Copy slurm.conf from {host} to {NODES}, and reload."
            yield warning("slurm.conf differs from the controller's", evidence=evidence, fix=fix)
        elif shared and not node.snapshot["slurm"]["gres_link"] and node.files.gres.exists:
            evidence = [f"{node.files.gres.path} is a link to {shared} on most nodes"]
            fix = f"Make it a link again on {NODES}."
            yield warning("gres.conf is a local file, not the shared one", evidence=evidence, fix=fix)
        elif shadow := node.snapshot["slurm"]["shadow"]:
            fix = f"Remove it from {NODES}."
            yield warning("a leftover slurm.conf hides the configless one from commands", evidence=[shadow], fix=fix)
        elif host:
            yield passed("the node has the controller's slurm.conf", [node.name])
    if nodes and not host:
        yield _without_controller(run)


@check("config.versions", fault="node", due=where(_has_registered), live=True)
@each_node
def versions(run: Run, node: Node) -> Iterator[Finding]:
    """The node runs the slurmd that is installed on it, and the controller's release.

    A node that is newer than the controller fails, since Slurm does not support that. An older one is a warning.
    """
    slurmd = run.slurm.nodes[node.name].slurmd_version
    installed = node.snapshot["slurm"].get("version", "") if node.snapshot else ""
    release = run.cluster.release
    if not slurmd:
        return
    evidence = [f"{node.name} runs {slurmd}, and has {installed or 'an unknown version'} installed"]
    if version_of(slurmd)[:2] != run.slurm.version[:2]:
        newer = version_of(slurmd) > run.slurm.version
        yield failed(
            f"slurmd is {slurmd}, and the controller {release}",
            evidence=evidence,
            fix=f"Install Slurm {release} on {NODES}.",
            status="fail" if newer else "warn",
        )
    elif runs_other_version(installed, slurmd):
        yield failed(
            "slurmd was upgraded and not restarted", evidence=evidence, fix=f"Restart slurmd on {NODES}.", status="warn"
        )
    else:
        yield passed("slurmd is the installed one, of the controller's release")

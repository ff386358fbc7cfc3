"""Suite `config`: the files against the running daemons, and against each other."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache

from .....module_utils.slurm_files.gres import Files
from ....core.finding import NODES, Finding, failed, passed, skipped, untested
from ....schedulers.node import Node, is_named, runs
from ....schedulers.slurm import running
from ....slurm_files.normalized import NormalizedSettings, of_slurm
from ....slurm_files.parsed import files_of, parsed_files
from ....slurm_files.versions import RELOAD_RESTARTS, version_of
from ...check import check, each_node
from ...due import once_if, where
from ...run import Run

# The settings that decide what GPU jobs get. `drift` compares all the others too.
ABOUT_GPUS = (
    *("GresTypes", "AccountingStorageTRES", "AccountingStorageEnforce", "SelectType", "TaskPlugin", "PreemptType"),
    "NodeName",
)


def _controller_hosts(run: Run) -> list[str]:
    """Where /proc hides other users' processes, only its name shows which host is the controller."""
    seen = [host for host, snapshot in run.snapshots.items() if runs(snapshot, "slurmctld")]
    name = run.slurm.config.get("SlurmctldHost[0]", "").partition("(")[0]
    return seen or [host for host, snapshot in run.snapshots.items() if name and is_named(name, host, snapshot)]


def _controller(run: Run) -> tuple[str, Files] | None:
    for host in _controller_hosts(run):
        if files := files_of(run.snapshots[host]):
            return host, files
    return None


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
    if not (found := _controller(run)):
        yield _without_controller(run)
        return
    written = of_slurm(found[1].slurm)
    evidence = [
        f"{written.where.get(name) or found[1].slurm.path} has {name}={value}, and the controller has {shown}"
        for name, (value, shown) in running.differences(written, found[1], run.slurm).items()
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


def newer_files(run: Run, node: Node) -> dict[str, int]:
    """The seconds by which each file is newer than the node's slurmd."""
    started = run.slurm.nodes[node.name].slurmd_started
    if not node.files or not started:
        return {}
    # Older versions reload the other files without a new start time.
    watched = (
        {line.path for line in node.files.gres.lines}
        if run.slurm.version < RELOAD_RESTARTS
        else node.snapshot["slurm"]["files"]
    )
    modified = node.snapshot["slurm"]["modified"].items()
    return {path: int(at) - started for path, at in modified if path in watched and at >= started + 2}


def _has_registered(run: Run, node: Node) -> bool:
    """A node that is powered down has neither a start time nor a version."""
    shown = run.slurm.nodes[node.name]
    return bool(shown.slurmd_started and shown.slurmd_version)


@check("config.reloaded", fault="node", due=where(_has_registered), live=True)
@each_node
def reloaded(run: Run, node: Node) -> Iterator[Finding]:
    """None of the node's files is newer than its slurmd. Until it reloads, jobs follow the old file."""
    if not node.files or not run.slurm.nodes[node.name].slurmd_started:
        return
    newer = newer_files(run, node)
    if newer:
        evidence = [f"{path} on {node.name} is {seconds:,} s newer" for path, seconds in newer.items()]
        names = ", ".join(sorted(map(os.path.basename, newer)))
        yield failed(
            f"{names} was written after slurmd started",
            evidence=evidence,
            fix=f"If it really changed: {running.how_to_reload(run.slurm)}",
            status="warn",
        )
    else:
        yield passed("slurmd started after its files were written")


def _unlike(ours: NormalizedSettings, theirs: NormalizedSettings) -> list[str]:
    return [
        f"{ours.where.get(name) or 'slurm.conf'} has {name}={own[:200]}, and the controller's {other[:200]}"
        for name in {**ours.values, **theirs.values}
        if (own := ours.values.get(name, "nothing")) != (other := theirs.values.get(name, "nothing"))
    ]


@check("config.copies", fault="node", live=True)
def copies(run: Run) -> Iterator[Finding]:
    """Each node has the controller's slurm.conf, and no local file has taken the place of a shared one.

    Slurm only logs that a node's slurm.conf differs. A script that writes gres.conf often replaces a link to the shared
    copy with a file. On a configless node, commands prefer a leftover local slurm.conf to the one that slurmd uses.
    """
    found = _controller(run)
    nodes = [node for node in run.scope if node.files]
    links = Counter(node.snapshot["slurm"]["gres_link"] for node in nodes)
    shared = next((link for link, number in links.most_common(1) if link and number > len(nodes) / 2), "")
    meanings = cache(lambda held: of_slurm(held.config))
    unlike = cache(
        lambda held: _unlike(meanings(held), meanings(parsed_files(run.snapshots[found[0]])[0])) if found else []
    )
    for node in nodes:
        assert node.files
        if found and (evidence := unlike(parsed_files(node.snapshot)[0])):
            fix = f"Copy slurm.conf from {found[0]} to {NODES}, and reload."
            yield failed(
                "slurm.conf differs from the controller's",
                [node.name],
                evidence=evidence,
                fix=fix,
                status="warn",
            )
        elif shared and not node.snapshot["slurm"]["gres_link"] and node.files.gres.exists:
            evidence = [f"{node.files.gres.path} is a link to {shared} on most nodes"]
            yield failed(
                "gres.conf is a local file, not the shared one",
                [node.name],
                evidence=evidence,
                fix=f"Make it a link again on {NODES}.",
                status="warn",
            )
        elif shadow := node.snapshot["slurm"]["shadow"]:
            yield failed(
                "a leftover slurm.conf hides the configless one from commands",
                [node.name],
                evidence=[shadow],
                fix=f"Remove it from {NODES}.",
                status="warn",
            )
        elif found:
            yield passed("the node has the controller's slurm.conf", [node.name])
    if nodes and not found:
        yield _without_controller(run)


@check("config.versions", fault="node", due=where(_has_registered), live=True)
@each_node
def versions(run: Run, node: Node) -> Iterator[Finding]:
    """The node runs the slurmd that is installed on it, and the controller's release.

    A node that is newer than the controller fails, since Slurm does not support that. An older one is a warning.
    """
    started = run.slurm.nodes[node.name].slurmd_version
    installed = node.snapshot["slurm"].get("version", "") if node.snapshot else ""
    ours = run.cluster.release
    if not started:
        return
    evidence = [f"{node.name} runs {started}, and has {installed or 'an unknown version'} installed"]
    if version_of(started)[:2] != run.slurm.version[:2]:
        newer = version_of(started) > run.slurm.version
        yield failed(
            f"slurmd is {started}, and the controller {ours}",
            evidence=evidence,
            fix=f"Install Slurm {ours} on {NODES}.",
            status="fail" if newer else "warn",
        )
    elif installed and version_of(installed) != version_of(started):
        yield failed(
            "slurmd was upgraded and not restarted", evidence=evidence, fix=f"Restart slurmd on {NODES}.", status="warn"
        )
    else:
        yield passed("slurmd is the installed one, of the controller's release")

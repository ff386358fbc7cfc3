"""Judge files with no cluster: for `lint`, and for a candidate before it is written."""

import os
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

from ..module_utils.command import Json
from ..module_utils.slurm import conf, gres
from ..module_utils.slurm.gres import Files
from .checks import CHECKS
from .checks.check import guarded
from .config.configuration import Configuration
from .config.held import files_of
from .config.syntax import Version
from .convert import UsageError
from .finding import Finding
from .judge import explained, folded, verdict
from .model.node import Node
from .model.run import Run
from .report.document import entry
from .settings import Settings
from .versions import written

ANY_NODE = "(any node)"
MAX_NAMES_IN_FILE = 1_000_000


def node_from_files(name: str, snapshot: Json) -> Node:
    return Node.declared_in(files_of(snapshot), name, snapshot)


def findings(configuration: Configuration, machines: list[Node]) -> list[Finding]:
    """Suite `config`, less the checks that compare with running daemons."""
    header = {"id": "offline", "settings": asdict(Settings(suites=["config"], level="read-only"))}
    run = Run(header, {}, {}, {})
    run.cluster.version = configuration.version
    run.configurations, run.nodes, run.scope = [configuration], machines, machines
    asked = [check for check in CHECKS.values() if check.in_suite("config") and not check.live and "Slurm" in check.on]
    return folded(
        explained([finding.of(check.id) for check in asked for finding in guarded(partial(check.judge, run))])
    )


def lint(folder: Path, version: Version) -> Json:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the one that holds slurm.conf or gres.conf.")
    slurm, listed, cgroup = (_load(folder, name) for name in gres.NAMES)
    for config in (slurm, listed):
        _refuse_too_many_names(config)
    files = Files(slurm, listed, cgroup)
    if not (files.slurm.exists or files.gres.exists or files.cgroup.exists):
        raise UsageError(f"{folder} holds no slurm.conf, gres.conf or cgroup.conf.")
    nodes = list(files.nodes) if files.slurm.exists else files.named_nodes or [ANY_NODE]
    found = findings(Configuration(files, version, [], nodes), [])
    return {
        "verdict": verdict(found, enough_coverage=True),
        "run": {
            "started": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "folder": str(folder),
            "scheduler": "Slurm",
            "version": written(version),
        },
        "findings": [{**entry(one), "nodes": [node for node in one.nodes if node != ANY_NODE]} for one in found],
    }


def _refuse_too_many_names(config: conf.Config) -> None:
    """Each host list has a limit, but a file can have any number of them."""
    names = 0
    for line in config.lines:
        for key in ("nodename", "nodes", "file", "files", "multiplefiles"):
            names += len(gres.names(line, key)) if "[" in line.value(key) else 0
        if names > MAX_NAMES_IN_FILE:
            raise UsageError(f"Cannot read {config.path}: its lists stand for more than {MAX_NAMES_IN_FILE:,} names.")


def _load(folder: Path, name: str) -> conf.Config:
    def read(path: str) -> str:
        # A checkout of /etc/slurm still includes /etc/slurm/nodes.conf. That means its own copy, not this machine's.
        if os.path.isabs(path) and not Path(path).is_relative_to(folder):
            parts = Path(path).parts
            copies = (folder.joinpath(*parts[start:]) for start in range(1, len(parts)))
            path = str(next((copy for copy in copies if copy.exists()), folder / parts[-1]))
        return conf.without_secrets(conf.read_file(path, errors="replace"))

    if os.path.lexists(folder / name):
        try:
            read(str(folder / name))
        except OSError as error:
            raise UsageError(f"Cannot read {folder / name}: {error.strerror}.") from error
    return conf.load(str(folder / name), read)

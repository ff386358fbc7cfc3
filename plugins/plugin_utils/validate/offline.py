"""Judge files with no cluster: for `lint`, and for a candidate before it is written."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

from ...module_utils.base.errors import UsageError
from ...module_utils.slurm.versions import Version, written
from ...module_utils.slurm_files import conf, gres
from ...module_utils.slurm_files.gres import Files
from ..core.finding import Finding
from ..core.report import Report
from ..core.saved import Header, Snapshot
from ..schedulers.node import Node
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files.configuration import Configuration
from ..slurm_files.parsed import files_of
from .catalogue import CHECKS
from .check import guarded
from .document import entry
from .judge import explained, folded, verdict
from .run import Run
from .settings import Settings

ANY_NODE = "(any node)"
MAX_NAMES_IN_FILE = 1_000_000


def node_from_files(name: str, snapshot: Snapshot) -> SlurmNode:
    return SlurmNode.declared_in(files_of(snapshot), name, snapshot)


class _FilesOnly(Run):
    """A run that has one set of files and no cluster."""

    def __init__(self, configuration: Configuration, machines: Sequence[Node]) -> None:
        settings = asdict(Settings(suites=["config"], level="read-only"))
        header = Header(id="offline", started="", settings=settings, hosts=[], inventory=[], limited=False)
        super().__init__(header, {}, {}, {})
        self._configuration = configuration
        self._machines = list(machines)

    @cached_property
    def configurations(self) -> list[Configuration]:
        return [self._configuration]

    @cached_property
    def scope(self) -> list[Node]:
        return self._machines

    @cached_property
    def nodes(self) -> list[Node]:
        return self._machines


def findings(configuration: Configuration, machines: Sequence[Node]) -> list[Finding]:
    """Suite `config`, less the checks that compare with running daemons."""
    run = _FilesOnly(configuration, machines)
    asked = [
        check
        for check in CHECKS.values()
        if check.in_suite("config") and not check.live and run.cluster.scheduler in check.on
    ]
    results = [finding.of(check.id) for check in asked for finding in guarded(partial(check.judge, run))]
    return folded(explained(results, CHECKS))


def lint(folder: Path, version: Version) -> Report:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the one that holds slurm.conf or gres.conf.")
    slurm_conf, gres_conf, cgroup_conf = (_load(folder, name) for name in gres.NAMES)
    for config in (slurm_conf, gres_conf):
        _refuse_too_many_names(config)
    files = Files(slurm_conf, gres_conf, cgroup_conf)
    if not (files.slurm.exists or files.gres.exists or files.cgroup.exists):
        raise UsageError(f"{folder} holds no slurm.conf, gres.conf or cgroup.conf.")
    nodes = list(files.nodes) if files.slurm.exists else files.named_nodes or [ANY_NODE]
    results = findings(Configuration(files, version, [], nodes), [])
    shown = [replace(finding, nodes=[node for node in finding.nodes if node != ANY_NODE]) for finding in results]
    return {
        "verdict": verdict(results, enough_coverage=True),
        "run": {
            "started": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "folder": str(folder),
            "scheduler": "Slurm",
            "version": written(version),
        },
        "findings": [entry(finding) for finding in shown],
    }


def _refuse_too_many_names(config: conf.Config) -> None:
    """Each host list has a limit, but a file can have any number of them."""
    names = 0
    for line in config.lines:
        for key in ("nodename", "nodes", "file", "files", "multiplefiles"):
            if "[" in line.value(key):
                names += len(gres.names(line, key))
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

"""The files that a snapshot holds, parsed once for all the hosts that have the same."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Concatenate, ParamSpec, TypeVar

from ...module_utils.contracts.snapshot import HostSnapshot
from ...module_utils.slurm_files import conf, gres
from ...module_utils.slurm_files.gres import Files

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(eq=False)
class ParsedFile:
    """One file with its Includes. Many hosts share a slurm.conf while each has a gres.conf of its own."""

    config: conf.Config
    texts: dict[str, str | None]  # each path that was asked for

    @cached_property
    def nodes(self) -> gres.Nodes:
        return gres.nodes_in(self.config)

    @cached_property
    def general(self) -> list[conf.Line]:
        """The lines of a gres.conf that count for every node."""
        return [line for line in self.config.lines if line.key != "nodename" or line.rest]

    @cached_property
    def aliases(self) -> dict[str, str]:
        return gres.aliases(self.config)


@lru_cache(maxsize=256)
def _seen(path: str, text: str | None) -> list[ParsedFile]:
    """The latest that began with this file. Their Includes may differ."""
    return []


def _held(path: str, texts: dict[str, str]) -> ParsedFile:
    seen = _seen(path, texts.get(path))
    for one in seen:
        if all(texts.get(at) == text for at, text in one.texts.items()):
            return one
    asked: dict[str, str | None] = {}

    def read(at: str) -> str:
        asked[at] = texts.get(at)
        return conf.reader(texts)(at)

    seen[:] = [ParsedFile(conf.load(path, read), asked), *seen[:63]]
    return seen[0]


def parsed_files(snapshot: HostSnapshot) -> tuple[ParsedFile, ...]:
    """slurm.conf, gres.conf and cgroup.conf, or nothing if they could not be read."""
    slurm = snapshot.get("slurm")
    if not slurm or slurm["paths"]["slurm.conf"] not in slurm["files"] or slurm["unreadable"]:
        return ()
    return tuple(_held(slurm["paths"][name], slurm["files"]) for name in gres.NAMES)


@lru_cache(maxsize=256)
def combined(slurm: ParsedFile, listed: ParsedFile, cgroup: ParsedFile) -> Files:
    return Files(slurm.config, listed.config, cgroup.config, slurm.nodes)


def once_for_each_file(work: Callable[Concatenate[conf.Config, P], T]) -> Callable[Concatenate[conf.Config, P], T]:
    """Thousands of hosts that differ in gres.conf share one parsed slurm.conf, which cannot be hashed."""
    known: dict[object, tuple[conf.Config, T]] = {}

    def remembered(config: conf.Config, /, *more: P.args, **named: P.kwargs) -> T:
        if (key := (id(config), more)) not in known:
            if len(known) > 64:
                known.clear()
            known[key] = (config, work(config, *more, **named))
        return known[key][1]

    return remembered


def files_of(snapshot: HostSnapshot) -> Files | None:
    return combined(*held) if (held := parsed_files(snapshot)) else None

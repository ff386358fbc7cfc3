"""The files that a snapshot holds, parsed once for all the hosts that have the same."""

from collections import OrderedDict, deque
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...module_utils.contracts.snapshot import HostSnapshot
from ...module_utils.slurm_files import conf, gres
from ...module_utils.slurm_files.gres import Files

_MAX_TEXTS = 256
_MAX_VARIANTS = 64  # of one text, whose Includes differ between hosts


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


class ParsedFiles(NamedTuple):
    slurm: ParsedFile
    gres: ParsedFile
    cgroup: ParsedFile


def _parse(path: str, texts: dict[str, str]) -> ParsedFile:
    asked: dict[str, str | None] = {}

    def read(at: str) -> str:
        asked[at] = texts.get(at)
        return conf.reader(texts)(at)

    return ParsedFile(conf.load(path, read), asked)


class _RecentFiles:
    """The files that were used last. lru_cache cannot do this: only parsing a file shows which others it includes."""

    def __init__(self) -> None:
        self._variants: OrderedDict[tuple[str, str | None], deque[ParsedFile]] = OrderedDict()

    def parsed(self, path: str, texts: dict[str, str]) -> ParsedFile:
        key = (path, texts.get(path))
        variants = self._variants.setdefault(key, deque(maxlen=_MAX_VARIANTS))
        self._variants.move_to_end(key)
        if len(self._variants) > _MAX_TEXTS:
            self._variants.popitem(last=False)
        for variant in variants:
            if all(texts.get(at) == text for at, text in variant.texts.items()):
                return variant
        variants.appendleft(_parse(path, texts))
        return variants[0]


_RECENT = _RecentFiles()


def parsed_files(snapshot: HostSnapshot) -> ParsedFiles | tuple[()]:
    """Empty if the files could not be read."""
    slurm = snapshot.get("slurm")
    if not slurm or slurm["paths"]["slurm.conf"] not in slurm["files"] or slurm["unreadable"]:
        return ()
    return ParsedFiles(*(_RECENT.parsed(slurm["paths"][name], slurm["files"]) for name in gres.NAMES))


@lru_cache(maxsize=256)
def combined(slurm: ParsedFile, gres_conf: ParsedFile, cgroup: ParsedFile) -> Files:
    return Files(slurm.config, gres_conf.config, cgroup.config, slurm.nodes)


def files_of(snapshot: HostSnapshot) -> Files | None:
    parsed = parsed_files(snapshot)
    return combined(parsed.slurm, parsed.gres, parsed.cgroup) if parsed else None

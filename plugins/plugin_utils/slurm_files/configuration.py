"""One set of files, with the nodes that read it."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from ...module_utils.slurm.versions import Version
from ...module_utils.slurm_files.conf import Config, Line, Pair
from ...module_utils.slurm_files.gres import Files, declared_in, with_defaults
from .resolve import Resolution, resolve


@dataclass
class Group:
    """Nodes for which the files say the same, so that they are judged once."""

    nodes: list[str]
    settings: dict[str, Pair]  # of their line in slurm.conf
    lines: list[Line]  # of gres.conf
    resolution: Resolution


@lru_cache(maxsize=64)
def _gres_in_use(slurm: Config) -> set[str]:
    lines = with_defaults(slurm, "nodename")
    return {item.name for __, settings in lines for item in declared_in(settings) if item.number}


@dataclass(eq=False)
class Configuration:
    files: Files
    version: Version
    holders: list[str] = field(default_factory=list)  # the hosts that have these files; none under `lint`
    nodes: list[str] = field(default_factory=list)

    @cached_property
    def groups(self) -> list[Group]:
        groups: dict[tuple[int, ...], Group] = {}
        for node in self.nodes:
            settings = self.files.nodes.get(node)
            lines = self.files.lines(node)
            key = (id(settings), *map(id, lines))
            if key not in groups:
                groups[key] = Group([], settings or {}, lines, resolve(self.files, node, self.version))
            groups[key].nodes.append(node)
        return list(groups.values())

    @property
    def gres_in_use(self) -> set[str]:
        """What any node of slurm.conf has."""
        return _gres_in_use(self.files.slurm)

    @property
    def has_gpus(self) -> bool:
        return "gpu" in self.gres_in_use

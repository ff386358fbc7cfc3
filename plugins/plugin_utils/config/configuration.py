"""One set of files, with the nodes that read it."""

from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils.slurm.conf import Line, Pair
from ...module_utils.slurm.gres import Files
from .resolve import Resolution, resolve
from .syntax import Version


@dataclass
class Group:
    """Nodes for which the files say the same, so that they are judged once."""

    nodes: list[str]
    settings: dict[str, Pair]  # of their line in slurm.conf
    lines: list[Line]  # of gres.conf
    resolution: Resolution


@dataclass(eq=False)
class Configuration:
    files: Files
    version: Version
    holders: list[str] = field(default_factory=list)  # the hosts that have these files; none under `lint`
    nodes: list[str] = field(default_factory=list)

    @cached_property
    def groups(self) -> list[Group]:
        found: dict[tuple[int, ...], Group] = {}
        for node in self.nodes:
            settings, lines = self.files.nodes.get(node), self.files.lines(node)
            key = (id(settings), *map(id, lines))
            if key not in found:
                found[key] = Group([], settings or {}, lines, resolve(self.files, node, self.version))
            found[key].nodes.append(node)
        return list(found.values())

    @cached_property
    def gres_in_use(self) -> set[str]:
        """What any node of slurm.conf has."""
        one_of_each = {id(settings): name for name, settings in self.files.nodes.items()}
        return {item.name for name in one_of_each.values() for item in self.files.declared(name) if item.number}

    @property
    def has_gpus(self) -> bool:
        return "gpu" in self.gres_in_use

"""Which of the programs, folders and plugins that Slurm's files name cannot be used on this host."""

import glob
import os
from typing import Iterator, List, Set

from ..base.text_file import read
from ..contracts.runtime import UnusablePath
from ..slurm_files.conf import Config
from . import named_paths
from .usable_paths import PLUGIN, problem_with

MAX_INCLUDES = 100


def unusable(slurm: Config, roles: Set[str], node: str, version: str, plugin_folders: List[str]) -> List[UnusablePath]:
    """`plugin_folders` is empty if Slurm's plugins were not found, and none of them is then missed."""
    running = {"plugindir": ":".join(plugin_folders), "slurm_version": version}
    found: List[UnusablePath] = []
    for need in named_paths.needed(slurm, roles, node, running, set()):
        # From 25.11 Slurm loads namespace/tmpfs in place of the plugin that this names.
        if need["kind"] == PLUGIN and need["setting"].startswith("JobContainerType="):
            continue
        found.append({"setting": need["setting"], "problem": problem_with(need["kind"], need["path"], need["user"])})
    stack = slurm.value("plugstackconfig") or os.path.join(os.path.dirname(slurm.path), "plugstack.conf")
    for plugin in _required_spank_plugins(stack, set()):
        paths = [plugin] if os.path.isabs(plugin) else [f"{folder}/{plugin}" for folder in plugin_folders]
        if paths:
            found.append({"setting": f"SPANK plugin={plugin}", "problem": problem_with(PLUGIN, ":".join(paths), "")})
    return [one for one in found if one["problem"]]


def _required_spank_plugins(path: str, seen: Set[str]) -> Iterator[str]:
    """A job fails where one of these is missing."""
    if path in seen or len(seen) > MAX_INCLUDES:
        return
    seen.add(path)
    for line in (read(path) or "").splitlines():
        words = line.partition("#")[0].split()
        if len(words) > 1 and words[0] == "required":
            yield words[1]
        elif len(words) > 1 and words[0] == "include":
            for included in sorted(glob.glob(os.path.join(os.path.dirname(path), words[1]))):
                yield from _required_spank_plugins(included, seen)

"""What a change would make of a host's files. The controller checks this, and the host then writes it."""

from typing import Callable, Dict, cast

from ..contracts.rollout import Edits, GresEdit, SettingsEdit
from . import edit, gres_edit
from .gres import load

Read = Callable[[str], str]


def overlay(read: Read, texts: Dict[str, str]) -> Read:
    return lambda path: texts[path] if path in texts else read(path)


def texts(paths: Dict[str, str], read: Read, change: Edits) -> Dict[str, str]:
    """The new text of each file that changes. The name of a file says which kind of edit it has."""
    new: Dict[str, str] = {}
    if "gres.conf" in change:
        new.update(gres_edit.edit(load(paths, read), read, cast(GresEdit, change["gres.conf"])))
    for name in ("slurm.conf", "cgroup.conf"):
        if name in change:
            new.update(edit.edit(paths[name], read, cast(SettingsEdit, change[name])))
    return new

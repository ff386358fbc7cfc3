"""What the controller asks of modules _files and _controller, and what they answer."""

from typing import Dict, List, Optional, Union

from .cluster_state import SlurmState
from .snapshot import HostSnapshot
from .typed import Json, TypedDict


class SettingsEdit(TypedDict):
    """An edit of slurm.conf or cgroup.conf."""

    settings: Dict[str, Optional[str]]  # None removes the key
    include: Dict[str, List[str]]  # the values that a list must hold
    gres: Dict[str, str]  # the value of Gres=, by host list


class GresLines(TypedDict):
    nodes: str  # a host list
    names: List[str]  # the GRES whose lines are replaced
    records: List[Dict[str, str]]  # the new lines, without NodeName=
    autodetect: str


class GresEdit(TypedDict):
    """An edit of gres.conf."""

    gres: List[GresLines]
    shared: bool  # whether several nodes read the file, so that its lines need NodeName=
    node: str  # the only node that reads a file which is not shared


Edits = Dict[str, Union[SettingsEdit, GresEdit]]  # by file: slurm.conf, gres.conf or cgroup.conf


class NamedPath(TypedDict):
    """A program, folder, plugin or user that slurm.conf names."""

    setting: str
    kind: str
    path: str
    user: str  # who must be able to use it
    is_new: bool  # false if the daemons run with this setting already


class _MoreRequest(TypedDict, total=False):
    named: List[NamedPath]
    assume: Edits  # edits that `slurmd -G` is shown, and that are not written
    backup: str  # the suffix of the backups, if any are wanted
    tag: str  # of the rollout, if the request is part of one
    fingerprints: Dict[str, str]  # of each file as the rollout judged it


class FilesRequest(_MoreRequest):
    """The arguments of actions `try` and `write`."""

    paths: Dict[str, str]
    change: Edits
    slurmd: str
    try_as: str  # the node for which `slurmd -G` reads the new files; empty to leave that out


class Diff(TypedDict):
    """Ansible shows this for --diff."""

    before_header: str
    after_header: str
    before: str
    after: str


class FilesAnswer(TypedDict, total=False):
    diff: List[Diff]
    backups: List[str]
    warnings: List[str]
    edited: List[str]  # after `put_back`: the files that somebody else has changed
    error: str  # the controller puts this in place of the answer of a host that failed


class ClusterReading(TypedDict):
    cluster_state: SlurmState
    snapshot: HostSnapshot  # of the controller's host; empty unless its files were asked for


class JournalReading(TypedDict):
    content: Json
    age: float  # seconds since it was last written

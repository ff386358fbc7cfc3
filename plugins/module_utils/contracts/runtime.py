"""What a job finds on a node. The submit host is asked for some of the same, to compare with."""

from typing import List, Optional

from .typed import TypedDict


class Mount(TypedDict):
    path: str
    type: str
    read_only: bool


class Group(TypedDict):
    name: str
    gid: Optional[int]  # None if the host does not know the group


class User(TypedDict):
    name: str
    uid: Optional[int]  # None if the host does not know the user
    gid: Optional[int]


class Identities(TypedDict):
    users: List[User]
    groups: List[Group]


class Surroundings(TypedDict):
    """Of the submit host."""

    time: float  # in seconds since 1970
    identities: Identities  # of a sample of the cluster's users, and of their groups
    mounts: List[Mount]
    home: str  # of the user who submits


class Spool(TypedDict):
    """The folder from which the node's daemon starts batch scripts."""

    folder: str
    problem: str  # why a user's script cannot start there, or nothing


class UnusablePath(TypedDict):
    """A program, folder or plugin that Slurm's files name, and that cannot be used on the host."""

    setting: str  # KEY=VALUE
    problem: str

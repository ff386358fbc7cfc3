"""A host's users and file systems, read alike on the submit host and inside a job."""

import grp
import os
import pwd
import re
import time
from contextlib import suppress
from typing import Dict, Iterable, List

from ..base.text_file import read
from ..contracts.runtime import Group, Identities, Mount, Surroundings, User

SAMPLED_USERS = 12
SAMPLED_GROUPS = 24
FIRST_USER_ID = 1000  # the users and groups below it are the system's, and differ from host to host
_NETWORK_TYPES = re.compile(
    r"autofs|nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|panfs|dvs|pvfs2|virtiofs"
    r"|fuse\.(glusterfs|ceph.*|daos|dfuse|quobyte|juicefs|s3fs|gcsfuse)"
)
_DISK_TYPES = re.compile(r"ext[234]|xfs|btrfs|zfs|f2fs")
_SYSTEM_FOLDERS = re.compile(r"/$|/(boot|dev|etc|proc|run|snap|sys|tmp|usr|var)(/|$)")


def is_networked(mount: Mount) -> bool:
    return bool(_NETWORK_TYPES.fullmatch(mount["type"]))


def mounts() -> List[Mount]:
    """The file systems that can hold users' files. What an automounter mounts comes and goes, so it stands for that."""
    found: Dict[str, Mount] = {}
    automounted: List[str] = []
    for line in (read("/proc/self/mounts") or "").splitlines():
        __, escaped, kind, options = line.split()[:4]
        path = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped)
        mount: Mount = {"path": path, "type": kind, "read_only": "ro" in options.split(",")}
        if re.match(r"/(proc|run|sys|var/lib)/", path) or any(is_within(path, above) for above in automounted):
            continue
        if kind == "autofs" and not re.match(r"/(boot|efi)(/|$)", path):
            automounted.append(path)
            found[path] = mount
        elif (kind != "autofs" and is_networked(mount) and path != "/") or (
            _DISK_TYPES.fullmatch(kind) and not _SYSTEM_FOLDERS.match(path)
        ):
            found[path] = mount
    return list(found.values())


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def identities(users: Iterable[str], groups: Iterable[str]) -> Identities:
    return {"users": [_user(name) for name in users], "groups": [_group(name) for name in groups]}


def _user(name: str) -> User:
    try:
        found = pwd.getpwnam(name)
    except KeyError:
        return {"name": name, "uid": None, "gid": None}
    return {"name": name, "uid": found.pw_uid, "gid": found.pw_gid}


def _group(name: str) -> Group:
    try:
        return {"name": name, "gid": grp.getgrnam(name).gr_gid}
    except KeyError:
        return {"name": name, "gid": None}


def of_submit_host(submitter: pwd.struct_passwd, others: Iterable[str]) -> Surroundings:
    """`others` are the users that the scheduler knows. The sample is spread evenly over their names."""
    names = sorted(set(others) - {"root", submitter.pw_name})
    sample = map(_user, names[:: len(names) // SAMPLED_USERS + 1])
    users = [_user(submitter.pw_name), *(user for user in sample if (user["uid"] or 0) >= FIRST_USER_ID)]
    gids = {gid for user in users for gid in os.getgrouplist(user["name"], user["gid"] or 0) if gid >= FIRST_USER_ID}
    groups: List[Group] = []
    for gid in sorted(gids)[:SAMPLED_GROUPS]:
        with suppress(KeyError):
            groups.append({"name": grp.getgrgid(gid).gr_name, "gid": gid})
    return {
        "time": time.time(),
        "identities": {"users": users, "groups": groups},
        "mounts": mounts(),
        "home": submitter.pw_dir,
    }

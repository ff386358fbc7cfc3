"""Where Slurm's versions differ in ways that a check or a module must allow for."""

import re
from typing import Tuple

Version = Tuple[int, ...]  # empty if it is not known

RELOAD_RESTARTS = (23, 11)  # from here on, `scontrol reconfigure` starts the daemons anew, and so applies everything
TRES_PER_TASK = (23, 11)
ALLOWS_SUBACCOUNTS = (23, 2)  # a partition's AllowAccounts also admits the accounts below those named
WHOLE_SOCKETS = (24, 11)  # Cores= must be whole sockets
ONE_SOCKET = (25, 11)  # Cores= must be one socket, or all
CONS_RES_REMOVED = (23, 11)
CGROUP_V1_DEPRECATED = (26, 5)
RELATIVE_PROLOG = (23, 11)  # Prolog= and Epilog= may name a script beside slurm.conf, without its folder
_NEW_WORDS = {"explicit": (23, 2), "nrt": (23, 11), "nvidia": (24, 11), "full": (26, 5), "env_uuid": (26, 5)}

# Placement defects, measured on 22.05.8, 24.11.5 and 26.05.5. The versions at which they end are SchedMD's dates
# for the fixes. Each row: cases, symptom, first version with it, first version without.
_DEFECTS = (
    (("e04",), "split", (0,), (24, 11, 1)),
    (("e09",), "refused", (0,), (24, 11)),  # it takes a second node where it may, and is refused where it may not
    (("e12",), "refused", (0,), (25, 11)),
    (("e13", "e14"), "far", (0,), (24, 11)),
    (("e13", "e14"), "greedy", (23, 2), (25, 11)),
)


def version_of(text: str) -> Version:
    return tuple(int(part) for part in re.findall(r"\d+", text)[:3])


def since(word: str) -> Version:
    """The first version that knows this value of Flags= or AutoDetect=."""
    return _NEW_WORDS.get(word, ())


def compares_all_gres_flags(version: Version) -> bool:
    """Whether slurmd wants all Flags= alike on the lines of one GRES. Other versions compare only the *_env flags."""
    return (23, 2) <= version < (26, 5)


def keeps_default_associations(version: Version) -> bool:
    """Whether sacctmgr refuses to remove an association with a user's default account, even if another stays."""
    return (23, 11) <= version < (25, 11)


def written(version: Version) -> str:
    return ".".join(f"{part:02}" if position == 1 else str(part) for position, part in enumerate(version))


def known_defect(version: Version, case: str, symptom: str) -> str:
    """The first version in which the case is sound, if this symptom is exactly a defect of this version."""
    rows = [row for row in _DEFECTS if case in row[0]]
    if any(row[1] == symptom and row[2] <= version < row[3] for row in rows):
        return written(max(row[3] for row in rows))
    return ""

"""Where Slurm's versions differ in ways that a check must allow for."""

import re

RELOAD_RESTARTS = (23, 11)  # from here on, `scontrol reconfigure` starts the daemons anew, and so applies everything
TRES_PER_TASK = (23, 11)
ALLOWS_SUBACCOUNTS = (23, 2)  # a partition's AllowAccounts also admits the accounts below those named
WHOLE_SOCKETS = (24, 11)  # Cores= must be whole sockets
ONE_SOCKET = (25, 11)  # Cores= must be one socket, or all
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


def version_of(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", text)[:3])


def since(word: str) -> tuple[int, ...]:
    """The first version that knows this value of Flags= or AutoDetect=."""
    return _NEW_WORDS.get(word, ())


def written(version: tuple[int, ...]) -> str:
    return ".".join(f"{part:02}" if position == 1 else str(part) for position, part in enumerate(version))


def known_defect(version: tuple[int, ...], case: str, symptom: str) -> str:
    """The first version in which the case is sound, if this symptom is exactly a defect of this version."""
    rows = [row for row in _DEFECTS if case in row[0]]
    if any(row[1] == symptom and row[2] <= version < row[3] for row in rows):
        return written(max(row[3] for row in rows))
    return ""

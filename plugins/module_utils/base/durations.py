"""Lengths of time as Slurm and PBS write them. Each parser returns seconds, or None for text that it does not know.

The schedulers agree only on hours:minutes:seconds and minutes:seconds. A bare number is minutes to Slurm and seconds to
PBS, and only Slurm has days.
"""

import re
from typing import List, Optional

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_FIELDS = re.compile(r"\d{1,9}(?::\d{1,9}){0,2}")


def _fields(text: str) -> List[int]:
    """One to three numbers between colons. Empty for any other text."""
    return [int(field) for field in text.split(":")] if _FIELDS.fullmatch(text) else []


def _seconds(fields: List[int], first_unit: int) -> int:
    """Each field counts in a sixtieth of the unit before it."""
    return sum(field * first_unit // 60**position for position, field in enumerate(fields))


def clock_seconds(text: str) -> Optional[int]:
    """Only hours:minutes:seconds, in which both schedulers show a limit of less than a day."""
    fields = _fields(text)
    return _seconds(fields, HOUR) if len(fields) == 3 else None


def pbs_seconds(text: str) -> Optional[int]:
    """[[hours:]minutes:]seconds"""
    fields = _fields(text)
    return _seconds(fields, 60 ** (len(fields) - 1)) if fields else None


def slurm_seconds(text: str) -> Optional[int]:
    """minutes[:seconds], hours:minutes:seconds, or days-hours[:minutes[:seconds]]"""
    days, dash, clock = text.rpartition("-")
    fields = _fields(clock)
    if not fields:
        return None
    if not dash:
        return _seconds(fields, HOUR if len(fields) == 3 else MINUTE)
    return int(days) * DAY + _seconds(fields, HOUR) if len(_fields(days)) == 1 else None


def slurm_text(seconds: int) -> str:
    """[days-]hours:minutes:seconds, as Slurm prints it."""
    days, rest = divmod(seconds, DAY)
    clock = f"{rest // HOUR:02}:{rest % HOUR // MINUTE:02}:{rest % MINUTE:02}"
    return f"{days}-{clock}" if days else clock

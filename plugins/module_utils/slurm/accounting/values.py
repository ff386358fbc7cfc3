"""Kinds of value in the accounting database: as people write them, as sacctmgr prints them, and as it takes them.

None stands for "not set". Inside the database that is often a default, such as a fairshare of 1.
"""

import re
from abc import ABC, abstractmethod
from typing import Any, Dict, List, Optional, Sequence

from ...base import durations

UNSET = "unset"
MAX_NUMBER = 2**31 - 1
_MEGABYTES = re.compile(r"mem|bb/.*")
_TIME_UNITS = {"s": 1, "m": durations.MINUTE, "h": durations.HOUR, "d": durations.DAY}
# Slurm's forms of a time that have days or all of hours:minutes:seconds. The shorter ones are easily misread.
_FULL_TIME = re.compile(r"[0-9]+-[0-9]+(?::[0-9]{1,2}){0,2}|[0-9]+(?::[0-9]{1,2}){2}")


def is_unset(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == UNSET


def _whole(value: Any, most: int) -> int:
    if isinstance(value, bool) or not re.fullmatch(r"[0-9]{1,19}", str(value).strip()) or int(value) > most:
        raise ValueError(f"must be a whole number from 0 to {most}, or `{UNSET}`")
    return int(value)


class ValueKind(ABC):
    """Converts one kind of value between its written forms and the one in which it is compared."""

    def __init__(self, default: Any = None, cleared: str = "-1") -> None:
        self.default = default  # what the database holds when the value is not set
        self.cleared = cleared  # what sacctmgr takes to unset it

    @abstractmethod
    def declared(self, value: Any) -> Any:
        """Read an admin's declaration. Raises ValueError, saying what it should be."""

    @abstractmethod
    def printed(self, text: str) -> Any:
        """Read sacctmgr's output."""

    def shown(self, value: Any) -> Any:
        """Write it as an admin would declare it."""
        return value

    def argument(self, old: Any, new: Any) -> str:
        """Write what sacctmgr takes to turn `old` into `new`."""
        return self.cleared if new is None else str(new)


class Number(ValueKind):
    def declared(self, value: Any) -> Any:
        return _whole(value, MAX_NUMBER)

    def printed(self, text: str) -> Any:
        return int(text)


class Share(ValueKind):
    def declared(self, value: Any) -> Any:
        return "parent" if str(value).strip().lower() == "parent" else _whole(value, MAX_NUMBER - 1)

    def printed(self, text: str) -> Any:
        return text if text == "parent" else int(text)


class Factor(ValueKind):
    def declared(self, value: Any) -> Any:
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,6})?", str(value).strip()):
            raise ValueError(f"must be a number with at most six decimals, or `{UNSET}`")
        return float(value)

    def printed(self, text: str) -> Any:
        return float(text)

    def argument(self, old: Any, new: Any) -> str:
        return self.cleared if new is None else f"{new:f}"


class Time(ValueKind):
    """In seconds. `step` is the finest that the database holds."""

    def __init__(self, step: int, default: Any = None, plain: bool = True) -> None:
        super().__init__(default)
        self.step = step
        self.plain = plain

    def declared(self, value: Any) -> Any:
        text = str(value).strip().lower()
        if re.fullmatch(r"[0-9.:]*[1-9][0-9.:]*", text) and text.count(":") < 2:
            raise ValueError(
                'has no unit. YAML turns an unquoted 24:00:00 into a number, so write "24:00:00" in quotes, or 24h'
            )
        short = re.fullmatch(r"([0-9]{1,9}) ?([smhd])|0", text)
        seconds = int(short[1] or 0) * _TIME_UNITS[short[2] or "s"] if short else self.printed(text)
        if seconds % self.step or seconds // self.step > MAX_NUMBER // 60:
            raise ValueError("must be whole minutes, and less than 68 years" if self.step > 1 else "is too long")
        return seconds

    def printed(self, text: str) -> Any:
        seconds = durations.slurm_seconds(text)
        if seconds is None or not _FULL_TIME.fullmatch(text):
            raise ValueError(f'must be a time such as "2-00:00:00", "04:30:00" or 90m, or `{UNSET}`')
        return seconds

    def shown(self, value: Any) -> Any:
        return durations.slurm_text(value)

    def argument(self, old: Any, new: Any) -> str:
        if new is None:
            return self.cleared
        return str(new // self.step if self.plain else self.shown(new))


class Text(ValueKind):
    """sacctmgr puts ASCII letters in lower case."""

    def __init__(self, choices: Sequence[str] = (), default: Any = None, cleared: str = "") -> None:
        super().__init__(default, cleared)
        self.choices = choices

    def declared(self, value: Any) -> Any:
        if isinstance(value, (int, float, list, dict)) or not str(value).strip():
            raise ValueError("must be text; put it in quotes")
        text = self.printed(str(value).strip())
        text = next((choice for choice in self.choices if len(text) > 3 and choice.startswith(text)), text)
        if self.choices and text not in self.choices:
            raise ValueError(f"must be one of {', '.join(self.choices)}")
        return text

    def printed(self, text: str) -> Any:
        return re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)


class Names(ValueKind):
    """A set. An empty one is not set."""

    def __init__(self, choices: Sequence[str] = (), default: Any = None, cleared: str = "") -> None:
        super().__init__(default, cleared)
        self.choices = choices

    def declared(self, value: Any) -> Any:
        items: List[Any] = (
            value if isinstance(value, list) else [item for item in str(value).split(",") if item.strip()]
        )
        spelling = {choice.lower(): choice for choice in self.choices}
        # YAML reads a bare `off` as false.
        names = {Text().declared("off" if item is False or item == "False" else item) for item in items}
        if spelling and names - spelling.keys():
            raise ValueError(f"may hold only {', '.join(self.choices)}")
        return tuple(sorted(spelling.get(name, name) for name in names)) or None

    def printed(self, text: str) -> Any:
        # PartQOS only says that a partition uses the QOS. Slurm sets it.
        return tuple(sorted({name if self.choices else name.lower() for name in text.split(",")} - {"PartQOS"})) or None

    def shown(self, value: Any) -> Any:
        return list(value)

    def argument(self, old: Any, new: Any) -> str:
        return ",".join(new) if new else self.cleared


class Tres(ValueKind):
    """Each TRES is a limit of its own. Memory is in megabytes, and file systems in bytes."""

    def declared(self, value: Any) -> Any:
        if isinstance(value, str) and all("=" in item for item in value.split(",")):
            value = dict(item.rpartition("=")[::2] for item in value.split(","))
        if not isinstance(value, dict):
            raise ValueError(f"must be a mapping such as {{cpu: 64, mem: 2T, gres/gpu: 8}}, or `{UNSET}`")
        found = {str(name).strip().lower(): amount for name, amount in value.items()}
        if len(found) < len(value):
            raise ValueError("names one TRES twice")
        return {name: None if is_unset(amount) else self._amount(name, amount) for name, amount in found.items()}

    def _amount(self, name: str, amount: Any) -> int:
        sized = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([KMGTP])(?:I?B)?", str(amount).strip().upper())
        if not sized:
            try:
                return _whole(amount, 2**63 - 1)
            except ValueError:
                raise ValueError(f"needs a whole number or `{UNSET}` for {name}, not {amount!r}") from None
        number = float(sized[1]) * 1024 ** ("KMGTP".index(sized[2]) + (-1 if _MEGABYTES.fullmatch(name) else 1))
        if number != int(number) or number >= 2**63:
            raise ValueError(f"cannot hold {amount} of {name}: it is not a whole number of Slurm's units")
        return int(number)

    def printed(self, text: str) -> Any:
        items = (item.rpartition("=") for item in text.lower().split(","))
        return {name: self._amount(name, amount) for name, __, amount in items if name} or None

    def shown(self, value: Any) -> Any:
        return {
            name: _sized(amount) if _MEGABYTES.fullmatch(name) else amount for name, amount in sorted(value.items())
        }

    def argument(self, old: Optional[Dict[str, int]], new: Optional[Dict[str, int]]) -> str:
        """sacctmgr merges what it is given into what is there."""
        old, new = old or {}, new or {}
        return ",".join(
            f"{name}={new.get(name, -1)}" for name in sorted({*old, *new}) if old.get(name) != new.get(name)
        )


def _sized(megabytes: int) -> str:
    power = next(power for power in (3, 2, 1, 0) if megabytes % 1024**power == 0) if megabytes else 0
    return f"{megabytes // 1024**power}{'MGTP'[power]}"

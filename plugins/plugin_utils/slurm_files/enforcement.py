"""What the options of AccountingStorageEnforce turn on. They are given in lower case."""

from collections.abc import Iterable

# Each option, with those that stop jobs once it is set. `qos` does not imply `limits`.
_TURNS_ON: dict[str, tuple[str, ...]] = {
    "all": ("associations", "limits", "qos", "safe"),
    "safe": ("associations", "limits", "safe"),
    "limits": ("associations", "limits"),
    "2": ("associations", "limits"),
    "qos": ("associations", "qos"),
    "associations": ("associations",),
    "1": ("associations",),
    "wckeys": ("associations",),
    "nojobs": (),
    "nosteps": (),
    "none": (),
    "0": (),
}
OPTIONS = frozenset(_TURNS_ON)


def in_effect(options: Iterable[str]) -> set[str]:
    """Which of `associations`, `limits`, `qos` and `safe` hold, whether they are named or implied."""
    return {effect for option in options for effect in _TURNS_ON.get(option, ())}


def enforces_limits(options: Iterable[str]) -> bool:
    return "limits" in in_effect(options)

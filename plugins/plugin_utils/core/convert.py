"""From variables as people write them to checked values. Each function raises ValueError with the end of a sentence."""

import datetime
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from typing import Any, TypeVar

from ...module_utils.base.errors import UsageError
from ...module_utils.base.hostlist import expand
from ...module_utils.base.masking import mask
from ...module_utils.contracts.typed import Json

T = TypeVar("T")


def text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        raise ValueError("must be text")
    return "" if value is None else str(value).strip()


def switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def whole(least: int, most: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", str(value).strip()) or not least <= int(value) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(value)

    return convert


def percent(value: Any) -> float:
    number = str(value).strip().removesuffix("%").strip()
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", number) or float(number) > 100:
        raise ValueError("must be a percentage from 0 to 100")
    return float(number)


def names(value: Any) -> list[str]:
    """A list, or Slurm's notation in one string."""
    return [name for item in (value if isinstance(value, list) else [value]) for name in expand(text(item))]


def one_of(kind: str, choices: tuple[str, ...], value: Any) -> str:
    if text(value).lower() not in choices:
        raise ValueError(f"names an unknown {kind}; choose from {', '.join(choices)}")
    return text(value).lower()


def words(value: Any) -> list[str]:
    return [text(word) for word in value] if isinstance(value, list) else shlex.split(text(value))


def mapping(value: Any, required: tuple[str, ...], **keys: Callable[[Any], Any]) -> Json:
    if not isinstance(value, Mapping):
        raise ValueError(f"must be a mapping with the keys {', '.join(keys)}")
    checked = {}
    for key, item in value.items():
        if key not in keys:
            raise ValueError(f"has an unknown key {key!r}; the keys are {', '.join(keys)}")
        try:
            checked[key] = keys[key](item)
        except (ValueError, re.error) as error:
            raise ValueError(f"has a bad {key}: {error}") from error
    for key in required:
        if not checked.get(key):
            raise ValueError(f"has an entry without {key}")
    return checked


def each(convert: Callable[[Any], Json]) -> Callable[[Any], list[Json]]:
    def convert_all(value: Any) -> list[Json]:
        if not isinstance(value, list | None):
            raise ValueError("must be a list")
        return [convert(item) for item in value or []]

    return convert_all


def date(value: Any) -> str:
    if not re.match(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError("write it as YYYY-MM-DD")
    return datetime.date.fromisoformat(str(value)[:10]).isoformat()


def label(value: Any) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,39}", text(value), re.ASCII):
        raise ValueError("use up to 40 letters, digits, dots, dashes and underscores")
    return text(value)


def setting(convert: Callable[[Any], Any], default: Any) -> Any:
    # pylint: disable-next=invalid-field-call
    return field(default_factory=lambda: convert(default), metadata={"convert": convert})


def converted(name: str, convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except ValueError as error:
        shown = f" ({value!r})" if len(repr(value)) < 60 and not isinstance(value, list | dict) else ""
        raise UsageError(mask(f"{name}{shown} {error}.")) from error


def variables_of(kind: Any, role: str) -> list[str]:
    return [f"{role}_{declared.name}" for declared in fields(kind)]


def settings_from(kind: Callable[..., T], role: str, variables: Mapping[str, Any]) -> T:
    """`kind` is a dataclass whose fields were made by `setting`. Each is the variable ROLE_FIELD."""
    values = {}
    for declared in fields(kind):  # type: ignore[arg-type]
        variable = f"{role}_{declared.name}"
        if variable in variables:
            values[declared.name] = converted(variable, declared.metadata["convert"], variables[variable])
    return kind(**values)


def saved_settings(kind: Callable[..., T], saved: Mapping[str, Any]) -> T:
    """The settings in a run.json. One that a later version added has its default."""
    usual = vars(kind())
    for name, value in saved.items():
        if name not in usual:
            raise UsageError(f"The run's run.json has the setting {name}, which this version of clusterproof lacks.")
        if not isinstance(value, int | float if isinstance(usual[name], float) else type(usual[name])):
            raise UsageError(f"The run's run.json is damaged: the setting {name} is of the wrong type.")
    return kind(**saved)

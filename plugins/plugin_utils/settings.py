"""The role's variables, checked whole before anything is run."""

import datetime
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..module_utils.command import ClusterError, Json
from ..module_utils.hostlist import expand

SUITES = ("config", "gpu", "binding", "sharing", "limits", "load", "provisioning", "site")
LEVELS = ("read-only", "jobs", "changes")
# These would take a job out of the place that was found safe, or out of the run's hands.
_OWN_OPTIONS = re.compile(
    r"-[pqAwxJMNtH]|--(part|qos|account|reservation|nodelist|exclude$|job-name|cluster|nodes|time$|deadline|hold|reboot)"
)


class UsageError(ClusterError):
    """The admin asked for something that makes no sense."""


def _text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        raise ValueError("must be text")
    return "" if value is None else str(value).strip()


def _switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return word in ("true", "yes", "on", "1")


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", str(value).strip()) or not least <= int(value) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(value)

    return convert


def _percent(value: Any) -> float:
    text = str(value).strip().removesuffix("%").strip()
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) or float(text) > 100:
        raise ValueError("must be a percentage from 0 to 100")
    return float(text)


def _names(value: Any) -> list[str]:
    """A list, or Slurm's notation in one string."""
    return [name for item in (value if isinstance(value, list) else [value]) for name in expand(_text(item))]


def _one_of(kind: str, choices: tuple[str, ...], value: Any) -> str:
    if _text(value).lower() not in choices:
        raise ValueError(f"names an unknown {kind}; choose from {', '.join(choices)}")
    return _text(value).lower()


def _suites(value: Any) -> list[str]:
    chosen = [_one_of("suite", SUITES, name) for name in _names(value)]
    if not chosen:
        raise ValueError("names no suite")
    return [suite for suite in SUITES if suite in chosen]


def _words(value: Any) -> list[str]:
    return [_text(word) for word in value] if isinstance(value, list) else shlex.split(_text(value))


def _options(value: Any) -> list[str]:
    for word in _words(value):
        if _OWN_OPTIONS.match(word.partition("=")[0]):
            raise ValueError(
                f"holds {word}, which the run sets itself; use validate_partition, validate_account, validate_qos, "
                "validate_reservation or validate_nodes"
            )
    return _words(value)


def _mapping(value: Any, required: tuple[str, ...], **keys: Callable[[Any], Any]) -> Json:
    if not isinstance(value, Mapping):
        raise ValueError(f"must be a mapping with the keys {', '.join(keys)}")
    found = {}
    for key, item in value.items():
        if key not in keys:
            raise ValueError(f"has an unknown key {key!r}; the keys are {', '.join(keys)}")
        try:
            found[key] = keys[key](item)
        except (ValueError, re.error) as error:
            raise ValueError(f"has a bad {key}: {error}") from error
    for key in required:
        if not found.get(key):
            raise ValueError(f"has an entry without {key}")
    return found


def _each(convert: Callable[[Any], Json]) -> Callable[[Any], list[Json]]:
    def convert_all(value: Any) -> list[Json]:
        if not isinstance(value, list | None):
            raise ValueError("must be a list")
        return [convert(item) for item in value or []]

    return convert_all


def _version(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError("YAML reads it as a number and drops its last zeros, so put it in quotes")
    return _text(value)


def expectation(value: Any) -> Json:
    return _mapping(value or {}, (), type=_text, count=_whole(0, 1024), driver=_version)


def _date(value: Any) -> str:
    if not re.match(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError("write it as YYYY-MM-DD")
    return datetime.date.fromisoformat(str(value)[:10]).isoformat()


def _waiver(value: Any) -> Json:
    return _mapping(value, ("check", "reason", "expires"), check=_text, nodes=_names, reason=_text, expires=_date)


def _site_name(value: Any) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,39}", _text(value), re.ASCII):
        raise ValueError("use up to 40 letters, digits, dots, dashes and underscores")
    return _text(value)


def _site_check(value: Any) -> Json:
    return _mapping(
        value,
        ("name", "command"),
        name=_site_name,
        command=_words,
        gpus=lambda gpus: "all" if str(gpus).lower() == "all" else _whole(0, 1024)(gpus),
        options=_options,
        minutes=_whole(1, 1440),
        rc=_whole(0, 255),
        pattern=lambda pattern: re.compile(_text(pattern)).pattern,
        fix=_text,
    )


def _setting(convert: Callable[[Any], Any], default: Any) -> Any:
    return field(default_factory=lambda: convert(default), metadata={"convert": convert})


@dataclass(frozen=True)
class Settings:
    """Each field is the variable validate_FIELD, described in the role's argument specs."""

    suites: list[str] = _setting(_suites, list(SUITES))
    level: str = _setting(lambda value: _one_of("level", LEVELS, value), "jobs")
    out: str = _setting(_text, "")
    nodes: list[str] = _setting(_names, [])
    min_coverage: float = _setting(_percent, 100)
    deadline: int = _setting(_whole(1, 86400), 300)
    submit_host: str = _setting(_text, "")
    user: str = _setting(_text, "")
    partition: str = _setting(_text, "")
    account: str = _setting(lambda value: _text(value).lower(), "")
    qos: str = _setting(lambda value: _text(value).lower(), "")
    reservation: str = _setting(_text, "")
    submit_options: list[str] = _setting(_options, [])
    wake: bool = _setting(_switch, False)
    reserve: bool = _setting(_switch, True)
    drained: list[str] = _setting(_names, [])
    drain_failed: bool = _setting(_switch, False)
    release_passed: bool = _setting(_switch, False)
    load_gpus: int = _setting(_whole(0, 1024), 0)
    load_rounds: int = _setting(_whole(1, 1000), 1)
    provision_nodes: list[str] = _setting(lambda value: list(dict.fromkeys(_names(value))), [])
    provision_hook: str = _setting(lambda value: _one_of("hook", ("stand-in", "site"), value), "stand-in")
    provision_aoes: Json = _setting(
        lambda value: _mapping(value, ("app", "os"), app=_site_name, os=_site_name) if value else {}, {}
    )
    provision_set_aside: bool = _setting(_switch, False)
    site_checks: list[Json] = _setting(_each(_site_check), [])
    waivers: list[Json] = _setting(_each(_waiver), [])

    def __post_init__(self) -> None:
        names = [check["name"] for check in self.site_checks]
        if len(set(names)) < len(names):
            raise UsageError("validate_site_checks has two checks of the same name.")
        for name in ("drained", "drain_failed", "release_passed", "provision_nodes"):
            if getattr(self, name) and self.level != "changes":
                raise UsageError(f"validate_{name} changes nodes' states, so it needs validate_level=changes.")
        if self.provision_hook == "site" and not self.provision_aoes:
            raise UsageError(
                "validate_provision_hook=site re-images nodes, so name its AOEs in validate_provision_aoes."
            )
        if self.release_passed and not self.drained:
            raise UsageError("validate_release_passed releases only the nodes named in validate_drained; none is.")


VARIABLES = tuple(f"validate_{setting.name}" for setting in fields(Settings))


def converted(name: str, convert: Callable[[Any], Any], value: Any) -> Any:
    try:
        return convert(value)
    except ValueError as error:
        shown = f" ({value!r})" if len(repr(value)) < 60 else ""
        raise UsageError(f"{name}{shown} {error}.") from error


def from_variables(variables: Mapping[str, Any]) -> Settings:
    return Settings(
        **{
            setting.name: converted(name, setting.metadata["convert"], variables[name])
            for name, setting in zip(VARIABLES, fields(Settings), strict=True)
            if name in variables
        }
    )

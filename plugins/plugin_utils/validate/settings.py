"""The variables of role `validate`, checked whole before anything is run."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from ...module_utils.base.errors import UsageError
from ...module_utils.base.masking import mask, masked_command
from ...module_utils.contracts.typed import Json
from ..core import convert
from ..core.saved import Expectation, SiteCommand, WaiverEntry

SUITES = ("config", "gpu", "runtime", "binding", "sharing", "limits", "load", "provisioning", "site")
LEVELS = ("read-only", "jobs", "changes")
# The settings that need level `changes`, each with the value that turns it off.
_NEED_CHANGES = {"drained": [], "drain_failed": False, "release_passed": False, "provision_nodes": []}
# These would take a job out of the place that was found safe, or out of the run's hands.
_OWN_OPTIONS = re.compile(
    r"-[pqAwxJMNtH]|--(part|qos|account|reservation|nodelist|exclude$|job-name|cluster|nodes|time$|deadline|hold|reboot)"
)


def _suites(value: Any) -> list[str]:
    chosen = [convert.one_of("suite", SUITES, name) for name in convert.names(value)]
    if not chosen:
        raise ValueError("names no suite")
    return [suite for suite in SUITES if suite in chosen]


def _options(value: Any) -> list[str]:
    for word in convert.words(value):
        if _OWN_OPTIONS.match(word.partition("=")[0]):
            raise ValueError(
                f"holds {word}, which the run sets itself; use validate_partition, validate_account, validate_qos, "
                "validate_reservation or validate_nodes"
            )
    return convert.words(value)


def _version(value: Any) -> str:
    if isinstance(value, float):
        raise ValueError("YAML reads it as a number and drops its last zeros, so put it in quotes")
    return convert.text(value)


def _paths(value: Any) -> list[str]:
    paths = value if isinstance(value, list) else [value]
    return [convert.text(path) for path in paths if convert.text(path)]


def _folders(value: Any) -> list[str]:
    folders = [folder.strip() for path in _paths(value) for folder in path.split(",") if folder.strip()]
    if not all(folder.startswith("/") for folder in folders):
        raise ValueError("each must begin with a slash")
    return [posixpath.normpath(folder) for folder in folders]


def _locked_memory(value: Any) -> int:
    """In bytes, or -1 for no limit. A bare number is refused, since ulimit counts KiB and systemd bytes."""
    text = convert.text(value).lower()
    if text in ("unlimited", "infinity"):
        return -1
    found = re.fullmatch(r"([0-9]{1,9}) *([kmgt])(?:i?b)?", text)
    if not found:
        raise ValueError("write unlimited, or a whole number with its unit, such as 16G")
    return int(found[1]) << (10 * (1 + "kmgt".index(found[2])))


def expectation(value: Any) -> Expectation:
    keys = {"type": convert.text, "count": convert.whole(0, 1024), "driver": _version}
    return cast(Expectation, convert.mapping(value or {}, (), **keys, mounts=_folders, memlock=_locked_memory))


def _waiver(value: Any) -> Json:
    return convert.mapping(
        value,
        ("check", "reason", "expires"),
        check=convert.text,
        nodes=convert.names,
        reason=convert.text,
        expires=convert.date,
    )


def _site_check(value: Any) -> Json:
    return convert.mapping(
        value,
        ("name", "command"),
        name=convert.label,
        command=convert.words,
        gpus=lambda gpus: "all" if str(gpus).lower() == "all" else convert.whole(0, 1024)(gpus),
        options=_options,
        minutes=convert.whole(1, 1440),
        rc=convert.whole(0, 255),
        pattern=lambda pattern: re.compile(convert.text(pattern)).pattern,
        fix=convert.text,
    )


@dataclass(frozen=True)
class Settings:
    """Each field is the variable validate_FIELD, described in the role's argument specs."""

    suites: list[str] = convert.setting(_suites, list(SUITES))
    level: str = convert.setting(lambda value: convert.one_of("level", LEVELS, value), "jobs")
    out: str = convert.setting(convert.text, "")
    textfile: str = convert.setting(convert.text, "")
    nodes: list[str] = convert.setting(convert.names, [])
    min_coverage: float = convert.setting(convert.percent, 100)
    deadline: int = convert.setting(convert.whole(1, 86400), 300)
    submit_host: str = convert.setting(convert.text, "")
    user: str = convert.setting(convert.text, "")
    partition: str = convert.setting(convert.text, "")
    account: str = convert.setting(convert.text, "")
    qos: str = convert.setting(convert.text, "")
    reservation: str = convert.setting(convert.text, "")
    submit_options: list[str] = convert.setting(_options, [])
    wake: bool = convert.setting(convert.switch, False)
    reserve: bool = convert.setting(convert.switch, True)
    drained: list[str] = convert.setting(convert.names, [])
    drain_failed: bool = convert.setting(convert.switch, False)
    drain_limit: int = convert.setting(convert.whole(0, 200_000), 0)
    release_passed: bool = convert.setting(convert.switch, False)
    load_gpus: int = convert.setting(convert.whole(0, 1024), 0)
    load_rounds: int = convert.setting(convert.whole(1, 1000), 1)
    provision_nodes: list[str] = convert.setting(lambda value: list(dict.fromkeys(convert.names(value))), [])
    provision_hook: str = convert.setting(lambda value: convert.one_of("hook", ("stand-in", "site"), value), "stand-in")
    provision_aoes: dict[str, str] = convert.setting(
        lambda value: convert.mapping(value, ("app", "os"), app=convert.label, os=convert.label) if value else {}, {}
    )
    provision_set_aside: bool = convert.setting(convert.switch, False)
    check_files: list[str] = convert.setting(_paths, [])
    site_checks: list[SiteCommand] = convert.setting(convert.each(_site_check), [])
    waivers: list[WaiverEntry] = convert.setting(convert.each(_waiver), [])

    @property
    def suites_to_run(self) -> list[str]:
        """With the two that every run has."""
        return ["node", *self.suites, "run"]

    def __post_init__(self) -> None:
        names = [check["name"] for check in self.site_checks]
        if len(set(names)) < len(names):
            raise UsageError("validate_site_checks has two checks of the same name.")
        for name in _NEED_CHANGES:
            if getattr(self, name) and self.level != "changes":
                raise UsageError(f"validate_{name} changes nodes' states, so it needs validate_level=changes.")
        if self.provision_hook == "site" and not self.provision_aoes:
            raise UsageError(
                "validate_provision_hook=site re-images nodes, so name its AOEs in validate_provision_aoes."
            )
        if self.release_passed and not self.drained:
            raise UsageError("validate_release_passed releases only the nodes named in validate_drained; none is.")


VARIABLES = convert.variables_of(Settings, "validate")
PER_HOST = ("site_checks", "waivers")  # each host may have its own


def public(settings: Json) -> Json:
    """Settings as a run's folder may hold them. Commands and options can carry a secret."""
    found = dict(settings)
    for name, value in settings.items():
        if name in ("command", "options", "submit_options"):
            found[name] = masked_command(value)
        elif name in ("pattern", "fix"):
            found[name] = mask(value)
        elif name == "site_checks":
            found[name] = [public(check) for check in value]
    return found


def from_variables(variables: Mapping[str, Any]) -> Settings:
    return convert.settings_from(Settings, "validate", variables)


def for_check_mode(variables: Mapping[str, Any]) -> Settings:
    """Ansible's check mode is level read-only. A variable that needs a higher level is checked, and then dropped."""
    from_variables(variables)
    return from_variables(
        {**variables, "validate_level": "read-only", **{f"validate_{name}": off for name, off in _NEED_CHANGES.items()}}
    )

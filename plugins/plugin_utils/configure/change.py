"""A change to one host's files: what it would give, whether that is sound, and what would make the daemons use it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.base.masking import HIDDEN, mask
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm_files import candidate, conf
from ...module_utils.slurm_files.gres import Files
from ..core.finding import Finding
from ..slurm_files import keys, normalized
from ..slurm_files.configuration import Configuration
from ..slurm_files.parsed import files_of
from ..slurm_files.versions import RELOAD_RESTARTS, version_of
from ..validate import offline
from .wanted import Wanted

# A change to gres.conf may not leave these failing. Any other check must only not be made to fail.
ABOUT_GRES = (
    "config.syntax",
    "config.gres",
    "config.counts",
    "config.cores",
    "config.devices",
    "gpu.count",
    "binding.cores",
)
# Slurm's manual says that a new value of these takes a restart, in every version.
NEEDS_RESTART = ("authtype", "selecttype", "slurmctldport", "slurmdport", "switchtype", "proctracktype", "cgroupplugin")
_RECORDS = ("nodename", "partitionname", "nodeset", "downnodes", "frontendname", "include")


def files_on(host: str, snapshot: Json) -> Files:
    if files := files_of(snapshot):
        return files
    for path, why in snapshot["slurm"]["unreadable"].items():
        raise ClusterError(f"Cannot read {path} on {host}: {why}.")
    raise ClusterError(
        f"{host} has no {snapshot['slurm']['paths']['slurm.conf']}. This collection does not install Slurm."
    )


def settings_change(settings: Json, include: Json | None = None, gres: Json | None = None) -> Json:
    """Settings as people write them in YAML, as slurm.conf wants them."""

    def text(key: str, value: object) -> str:
        if isinstance(value, dict):
            raise ClusterError(f"{key} must be text or a list, not a mapping.")
        if isinstance(value, list):
            return ",".join(text(key, item) for item in value)
        return ("yes" if value else "no") if isinstance(value, bool) else str(value).strip()

    for key in (*settings, *(include or {})):
        if not re.fullmatch(r"\w+", str(key), re.ASCII) or key.lower() in _RECORDS:
            raise ClusterError(f"{key!r} is not a key that can be set on its own.")
    for key, value in (*settings.items(), *(include or {}).items()):
        if value is not None and HIDDEN in mask(f"{key}={text(key, value)}"):
            raise ClusterError(
                f"{key} holds a secret, which this collection neither reads nor writes. Use a task with no_log."
            )
    if len({key.lower() for key in settings}) < len(settings):
        raise ClusterError("Two of the settings differ only in case.")
    return {
        "settings": {key: None if value is None else text(key, value) for key, value in settings.items()},
        "include": {key: re.findall(r"[^,\s]+", text(key, values)) for key, values in (include or {}).items()},
        "gres": {nodes: text("Gres", value or "") for nodes, value in (gres or {}).items()},
    }


def gres_change(wanted: dict[str, Wanted], node: str, shared: bool) -> Json:
    """Nodes that want the same share their lines."""
    groups: dict[str, list[str]] = {}
    for name, one in wanted.items():
        groups.setdefault(repr((one.names, one.records, one.autodetect)), []).append(name)
    entries = [
        {"nodes": fold(nodes), "names": one.names, "records": one.records, "autodetect": one.autodetect}
        for nodes in groups.values()
        for one in [wanted[nodes[0]]]
    ]
    return {"gres": entries, "node": "" if shared else node, "shared": shared}


def declaring(wanted: dict[str, Wanted]) -> Json:
    """The change to slurm.conf that goes with one to gres.conf."""
    by_value: dict[str, list[str]] = {}
    for name, one in wanted.items():
        by_value.setdefault(one.gres, []).append(name)
    names = list(dict.fromkeys(item.name for one in wanted.values() for item in one.declared))
    return settings_change({}, {"GresTypes": names}, {fold(nodes): value for value, nodes in by_value.items()})


def is_shared(snapshot: Json, files: Files) -> bool:
    """Lines with NodeName= are right in any file. Only a local file that does without them goes on that way."""
    slurm = snapshot["slurm"]
    bare = any(line.key == "name" for line in files.gres.lines) and not files.named_nodes
    return (
        not bare
        or bool(slurm["gres_link"] or slurm["networked"])
        or "enable_configless" in files.slurm.words("slurmctldparameters")
    )


@dataclass(eq=False)
class Change:
    snapshot: Json
    edits: Json  # by file: "slurm.conf", "gres.conf", "cgroup.conf"

    @cached_property
    def texts(self) -> dict[str, str]:
        slurm = self.snapshot["slurm"]
        return candidate.texts(slurm["paths"], conf.reader(slurm["files"]), self.edits)

    def applied_to(self, snapshot: Json) -> Json:
        """The snapshot of a host that has the same hardware as that one, and these files after the change."""
        slurm = self.snapshot["slurm"]
        return {
            **snapshot,
            "slurm": {**snapshot["slurm"], "paths": slurm["paths"], "files": slurm["files"] | self.texts},
        }

    @cached_property
    def before(self) -> Files:
        return files_on("the host", self.snapshot)

    @cached_property
    def after(self) -> Files:
        return files_on("the host", self.applied_to(self.snapshot))

    @cached_property
    def slurm_meanings(self) -> tuple[dict[str, str], dict[str, str]]:
        """What slurm.conf says before the change, and after it."""
        return normalized.of_slurm(self.before.slurm).values, normalized.of_slurm(self.after.slurm).values

    @property
    def changed_settings(self) -> list[str]:
        before, after = self.slurm_meanings
        return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))

    def declared(self, file: str) -> set[str]:
        """The lower-case keys that the change sets in slurm.conf or cgroup.conf."""
        edit = self.edits.get(file, {})
        included = [key for key, values in edit.get("include", {}).items() if values]
        return {key.lower() for key in (*edit.get("settings", {}), *included)}

    @property
    def tracked(self) -> set[str]:
        return set(self.after.slurm.words("accountingstoragetres"))

    @property
    def version(self) -> tuple[int, ...]:
        return version_of(self.snapshot["slurm"]["version"]) or keys.NEWEST

    def objections(
        self, nodes: list[str], machines: dict[str, Json], ignored: list[str], in_use: bool = True
    ) -> list[Finding]:
        """The failures that stand against the change. `machines` has the nodes whose hardware is known.

        A failure that the files have already is excused, unless the daemons may not have those files `in_use`.
        """
        old = {(one.check, one.summary) for one in Change(self.snapshot, {})._failures(nodes, machines)}
        if not in_use:
            old = {(check, summary) for check, summary in old if check.startswith("gpu.")}
        always = ABOUT_GRES if "gres.conf" in self.edits and self.texts else ()
        new = self._failures(nodes, machines)
        return [
            one
            for one in new
            if one.check not in ignored and (one.check in always or (one.check, one.summary) not in old)
        ]

    def _failures(self, nodes: list[str], machines: dict[str, Json]) -> list[Finding]:
        real = [offline.node_from_files(name, self.applied_to(snapshot)) for name, snapshot in machines.items()]
        found = offline.findings(
            Configuration(self.after, self.version, nodes[:1], nodes),
            [node for node in real if node.gpus or node.cards or self.after.lines(node.name)],
        )
        return [one for one in found if one.status == "fail"]

    @property
    def reload(self) -> str:
        if not self.texts:
            return "none"
        before, after = self.before, self.after
        if any(
            old.value(key) != new.value(key)
            for key in NEEDS_RESTART
            for old, new in ((before.slurm, after.slurm), (before.cgroup, after.cgroup))
        ):
            return "restart"
        # Older versions take up cgroup.conf. Of the rest they ignore some, only show some, and die of some.
        only_cgroup = self.texts.keys() <= {after.cgroup.path, *(line.path for line in after.cgroup.lines)}
        return "reconfigure" if self.version >= RELOAD_RESTARTS or only_cgroup else "restart"

    def request(self, try_as: str, **more: object) -> Json:
        """The arguments of module _files."""
        slurm = self.snapshot["slurm"]
        return {"paths": slurm["paths"], "change": self.edits, "slurmd": slurm["slurmd"], "try_as": try_as, **more}


def refuse(objections: Iterable[Finding], why: str = "the new files would be wrong") -> None:
    found = list(objections)
    reasons = [
        f"{fold(one.nodes)}: {one.summary} [{one.check}]. {'; '.join(one.evidence[:3])}. {one.fix}"
        for one in [one for one in found if not one.caused_by] or found
    ]
    if reasons:
        raise ClusterError(f"Nothing was written, because {why}.\n" + "\n".join(reasons[:10]))

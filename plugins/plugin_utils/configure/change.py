"""A change to one host's files: what it would give, whether that is sound, and what would make the daemons use it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

from ...module_utils.base.errors import ClusterError
from ...module_utils.base.hostlist import fold
from ...module_utils.base.masking import HIDDEN, mask
from ...module_utils.contracts.rollout import Edits, FilesRequest, GresEdit, GresLines, SettingsEdit
from ...module_utils.contracts.snapshot import HostSnapshot
from ...module_utils.contracts.typed import Json
from ...module_utils.slurm.versions import RELOAD_RESTARTS, version_of
from ...module_utils.slurm_files import candidate, conf
from ...module_utils.slurm_files.gres import Files
from ..core.finding import Finding
from ..core.saved import Snapshot
from ..slurm_files import keys, normalized
from ..slurm_files.configuration import Configuration
from ..slurm_files.parsed import files_of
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
# Each of these begins a line that is no plain setting.
_LINE_KEYS = ("nodename", "partitionname", "nodeset", "downnodes", "frontendname", "include")

ReloadKind = Literal["none", "reconfigure", "restart"]  # what makes the daemons use a change


def files_on(host: str, snapshot: HostSnapshot) -> Files:
    if files := files_of(snapshot):
        return files
    if unreadable := snapshot["slurm"]["unreadable"]:
        path, why = next(iter(unreadable.items()))
        raise ClusterError(f"Cannot read {path} on {host}: {why}.")
    raise ClusterError(
        f"{host} has no {snapshot['slurm']['paths']['slurm.conf']}. This collection does not install Slurm."
    )


def settings_change(settings: Json, include: Json | None = None, gres: Json | None = None) -> SettingsEdit:
    """Settings as people write them in YAML, as slurm.conf wants them."""

    def text(key: str, value: object) -> str:
        if isinstance(value, dict):
            raise ClusterError(f"{key} must be text or a list, not a mapping.")
        if isinstance(value, list):
            return ",".join(text(key, item) for item in value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return str(value).strip()

    for key in (*settings, *(include or {})):
        if not re.fullmatch(r"\w+", str(key), re.ASCII) or key.lower() in _LINE_KEYS:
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


def gres_change(wanted: dict[str, Wanted], node: str, shared: bool) -> GresEdit:
    """Nodes that want the same share their lines."""
    groups: dict[str, list[str]] = {}
    for name, goal in wanted.items():
        groups.setdefault(repr((goal.names, goal.records, goal.autodetect)), []).append(name)
    entries = []
    for nodes in groups.values():
        goal = wanted[nodes[0]]
        entries.append(GresLines(nodes=fold(nodes), names=goal.names, records=goal.records, autodetect=goal.autodetect))
    return {"gres": entries, "node": "" if shared else node, "shared": shared}


def declaring(wanted: dict[str, Wanted]) -> SettingsEdit:
    """The change to slurm.conf that goes with one to gres.conf."""
    by_value: dict[str, list[str]] = {}
    for name, goal in wanted.items():
        by_value.setdefault(goal.gres, []).append(name)
    names = list(dict.fromkeys(item.name for goal in wanted.values() for item in goal.declared))
    return settings_change({}, {"GresTypes": names}, {fold(nodes): value for value, nodes in by_value.items()})


def is_shared(snapshot: Snapshot, files: Files) -> bool:
    """Whether new lines of gres.conf get NodeName=. They do unless the file is local and has done without it so far."""
    slurm = snapshot["slurm"]
    bare = any(line.key == "name" for line in files.gres.lines) and not files.named_nodes
    return (
        not bare
        or bool(slurm["gres_link"] or slurm["networked"])
        or "enable_configless" in files.slurm.words("slurmctldparameters")
    )


@dataclass(eq=False)
class Change:
    snapshot: Snapshot
    edits: Edits

    @cached_property
    def texts(self) -> dict[str, str]:
        """The new text of each file that changes, by path."""
        slurm = self.snapshot["slurm"]
        return candidate.texts(slurm["paths"], conf.reader(slurm["files"]), self.edits)

    def applied_to(self, snapshot: Snapshot) -> Snapshot:
        """`snapshot` with its own hardware, and with this change's files as they will be."""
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
    def slurm_settings(self) -> tuple[dict[str, str], dict[str, str]]:
        """What slurm.conf says before the change, and after it."""
        return normalized.of_slurm(self.before.slurm).values, normalized.of_slurm(self.after.slurm).values

    @property
    def changed_settings(self) -> list[str]:
        before, after = self.slurm_settings
        return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))

    def declared(self, file: str) -> set[str]:
        """The lower-case keys that the change sets in slurm.conf or cgroup.conf."""
        if file not in self.edits:
            return set()
        edit = cast(SettingsEdit, self.edits[file])
        included = [key for key, values in edit["include"].items() if values]
        return {key.lower() for key in (*edit["settings"], *included)}

    @property
    def tracked_tres(self) -> set[str]:
        return set(self.after.slurm.words("accountingstoragetres"))

    @property
    def version(self) -> tuple[int, ...]:
        return version_of(self.snapshot["slurm"]["version"]) or keys.NEWEST

    def objections(
        self, nodes: list[str], machines: dict[str, Snapshot], ignored: list[str], in_use: bool = True
    ) -> list[Finding]:
        """The failures that stand against the change. `machines` has the nodes whose hardware is known.

        A failure that the files have already is excused, unless the daemons may not have those files `in_use`.
        """
        excused = {(old.check, old.summary) for old in Change(self.snapshot, {})._failures(nodes, machines)}
        if not in_use:
            excused = {(check, summary) for check, summary in excused if check.startswith("gpu.")}
        if "gres.conf" in self.edits and self.texts:
            excused = {(check, summary) for check, summary in excused if check not in ABOUT_GRES}
        return [
            failure
            for failure in self._failures(nodes, machines)
            if failure.check not in ignored and (failure.check, failure.summary) not in excused
        ]

    def _failures(self, nodes: list[str], machines: dict[str, Snapshot]) -> list[Finding]:
        real = [offline.node_from_files(name, self.applied_to(snapshot)) for name, snapshot in machines.items()]
        findings = offline.findings(
            Configuration(self.after, self.version, nodes[:1], nodes),
            [node for node in real if node.gpus or node.cards or self.after.lines(node.name)],
        )
        return [finding for finding in findings if finding.status == "fail"]

    @property
    def reload(self) -> ReloadKind:
        if not self.texts:
            return "none"
        before, after = self.before, self.after
        if any(
            old.value(key) != new.value(key)
            for key in NEEDS_RESTART
            for old, new in ((before.slurm, after.slurm), (before.cgroup, after.cgroup))
        ):
            return "restart"
        # Before 23.11, `scontrol reconfigure` is reliable only for cgroup.conf. A change to the other files may be
        # ignored, be shown without taking effect, or stop the daemon.
        only_cgroup = self.texts.keys() <= {after.cgroup.path, *(line.path for line in after.cgroup.lines)}
        return "reconfigure" if self.version >= RELOAD_RESTARTS or only_cgroup else "restart"

    def request(self, try_as: str) -> FilesRequest:
        slurm = self.snapshot["slurm"]
        return {"paths": slurm["paths"], "change": self.edits, "slurmd": slurm["slurmd"], "try_as": try_as}


def refuse(objections: list[Finding], why: str = "the new files would be wrong") -> None:
    if not objections:
        return
    causes = [failure for failure in objections if not failure.caused_by] or objections
    reasons = [
        f"{fold(cause.nodes)}: {cause.summary} [{cause.check}]. {'; '.join(cause.evidence[:3])}. {cause.fix}"
        for cause in causes[:10]
    ]
    raise ClusterError(f"Nothing was written, because {why}.\n" + "\n".join(reasons))

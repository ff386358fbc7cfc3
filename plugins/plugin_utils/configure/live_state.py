"""What the running controller has that its slurm.conf does not say, and that a reload would reset."""

from collections.abc import Iterator

from ...module_utils.base.hostlist import fold
from ...module_utils.slurm.versions import RELOAD_RESTARTS
from ...module_utils.slurm_files import gres
from ...module_utils.slurm_files.conf import Pair
from ...module_utils.slurm_files.gres import Files
from ..schedulers.slurm import partitions
from ..schedulers.slurm.cluster import SlurmCluster
from ..schedulers.slurm.node import SlurmNode
from ..slurm_files import keys
from ..slurm_files.normalized import normal
from .change import ReloadKind

CHECK = "reload.live"
ADVICE = (
    "Write that into slurm.conf, or undo it with scontrol. "
    "For partitions, Slurm can also keep it by itself: see ReconfigFlags=KeepPartInfo."
)
# The settings of the whole cluster that scontrol can change, with their defaults.
_SETTABLE = {"FairShareDampeningFactor": "1", "SuspendExcNodes": "", "SuspendExcParts": "", "SuspendExcStates": ""}
# scontrol can change these too, but they stop no reload, because the rollout sets them again afterwards.
LOGGING = ("SlurmctldDebug", "DebugFlags", "SlurmSchedLogLevel")


def losses(files: Files, cluster: SlurmCluster, reload: ReloadKind, declared: set[str]) -> list[str]:
    """One line for each difference. `files` are the controller's, as the reload will find them.

    `declared` are the lower-case keys that the run itself sets.
    """
    flags = files.slurm.words("reconfigflags")
    if cluster.version < RELOAD_RESTARTS and reload == "restart":
        flags = []  # before 23.11, ReconfigFlags has no effect on a restart
    return [*_partitions(files, cluster, flags), *_nodes(files, cluster), *_settings(files, cluster, flags, declared)]


def difference(what: str, live: str, written: str) -> str:
    return f"{what} is {live or 'not set'} now, and would become {written or 'unset'}"


def _partitions(files: Files, cluster: SlurmCluster, flags: list[str]) -> Iterator[str]:
    keeps_all = "keeppartinfo" in flags
    for name, key, live, written in partitions.differences(files.slurm, cluster):
        if not key and written:
            yield f"partition {name} is in slurm.conf and not in the controller, and would be made"
        elif not key and not keeps_all:
            yield f"partition {name} is not in slurm.conf, so it would be deleted and its jobs killed"
        elif key == "State" and not keeps_all and "keeppartstate" not in flags:
            yield difference(f"State of partition {name}", live.upper(), written.upper())
        elif key not in ("", "State") and (not keeps_all or partitions.NEVER_KEPT.fullmatch(key)):
            yield difference(f"{key} of partition {name}", live, written)


def _settings(files: Files, cluster: SlurmCluster, flags: list[str], declared: set[str]) -> Iterator[str]:
    for name, default in _SETTABLE.items():
        is_kept = name.startswith("Suspend") and "keeppowersavesettings" in flags
        if name in cluster.config and name.lower() not in declared and not is_kept:
            key = keys.SLURM[name.lower()]
            live = normal(key, cluster.config[name])
            written = normal(key, files.slurm.value(name.lower()) or default)
            if live != written:
                yield difference(name, live, written)


def _nodes(files: Files, cluster: SlurmCluster) -> Iterator[str]:
    down = {
        name: line.value("state") or "DOWN"
        for line in files.slurm.lines
        if line.key == "downnodes"
        for name in gres.names(line, "downnodes")
    }
    addresses = _addresses(files)
    alike: dict[tuple[str, str, str], list[str]] = {}
    for name, node in cluster.nodes.items():
        if name not in files.nodes or any(state.startswith("DYNAMIC") for state in node.states):
            continue
        values = [*_node(node, files.nodes[name], cluster), *_state(node, files.nodes[name], down.get(name, ""))]
        if not node.in_cloud and "cloud_reg_addrs" not in cluster.words("SlurmctldParameters"):
            values += [(key, node.record.get(key, value), value) for key, value in addresses[name].items()]
        for key, live, written in values:
            if live != written:
                alike.setdefault((key, live, written), []).append(name)
    for (key, live, written), names in alike.items():
        yield difference(f"{key} of {fold(names)}", live, written)


def _node(node: SlurmNode, settings: dict[str, Pair], cluster: SlurmCluster) -> Iterator[tuple[str, str, str]]:
    weight = settings["weight"].value if "weight" in settings else "1"
    if weight.isdigit():
        # Slurm reads a number with a leading zero as octal, so 010 is 8.
        number = int(weight, 8) if weight.startswith("0") else int(weight)
        yield "Weight", node.record.get("Weight", weight), str(number)
    # Where there is a node features plugin, it sets the features, and slurm.conf does not.
    if not cluster.words("NodeFeaturesPlugins"):
        pair = settings.get("feature") or settings.get("features")
        written = ",".join(sorted(set(filter(None, pair.value.split(","))))) if pair else ""
        available, active = (",".join(sorted(node.features(key))) for key in ("AvailableFeatures", "ActiveFeatures"))
        if available == written:
            yield "ActiveFeatures", active, written
        else:
            yield "AvailableFeatures", available, written


def _state(node: SlurmNode, settings: dict[str, Pair], listed_as_down: str) -> Iterator[tuple[str, str, str]]:
    """A node that slurm.conf keeps out of service, and that an admin has resumed since."""
    written = (listed_as_down or (settings["state"].value if "state" in settings else "")).upper()
    if written in ("DOWN", "DRAIN", "FAIL", "FUTURE") and written not in node.states:
        yield "State", node.record["State"], written


def _addresses(files: Files) -> dict[str, dict[str, str]]:
    addresses = {}
    for line, __ in gres.with_defaults(files.slurm, "nodename"):
        names = gres.names(line)
        hosts = _one_each(gres.names(line, "nodehostname"), names)
        for name, host, address in zip(names, hosts, _one_each(gres.names(line, "nodeaddr"), hosts), strict=False):
            addresses[name] = {"NodeHostName": host, "NodeAddr": address}
    return addresses


def _one_each(given: list[str], defaults: list[str]) -> list[str]:
    """Several nodes can run on one host, and then the last name given counts for the rest."""
    if not given:
        return defaults
    return given + [given[-1]] * (len(defaults) - len(given))

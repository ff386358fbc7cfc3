"""Suite `config`: the syntax of the files, and the settings around GPUs."""

from collections.abc import Iterator

from .....module_utils.slurm.versions import CGROUP_V1_DEPRECATED, CONS_RES_REMOVED, written
from .....module_utils.slurm_files.conf import Config
from .....module_utils.slurm_files.gres import SHARED
from ....core.finding import Status
from ....slurm_files import enforcement, syntax
from ....slurm_files.configuration import Configuration
from ....slurm_files.problem import Problem
from ...check import check, each_configuration


def setting(config: Config, key: str, summary: str, value: str | None, status: Status = "warn") -> Problem:
    """A problem with one key, which is fixed by giving it `value`, or by removing it."""
    pair = config.settings.get(key.lower())
    fix = f"Remove {key}." if value is None else f"Write: {key}={value}"
    return Problem(summary, (str(pair) if pair else f"{config.path} has no {key}",), fix, status)


def plus(config: Config, key: str, *items: str) -> str:
    return ",".join(filter(None, [config.value(key.lower()), *items]))


@check("config.syntax", fault="cluster")
@each_configuration("Slurm can read every line")
def readable(configuration: Configuration) -> Iterator[Problem]:
    """Slurm can read every line of slurm.conf, gres.conf, cgroup.conf and what they include, and reads it as meant.

    It fails for what stops a daemon or is misread: unknown keys, stray text, a bad Include, an empty value that
    swallows the next setting. It warns of keys that are set twice, ignored, or due to be refused by a later version.
    """
    return syntax.problems(configuration.files, configuration.version)


@check("config.types", fault="cluster")
@each_configuration("GresTypes names every GRES in use")
def types(configuration: Configuration) -> Iterator[Problem]:
    """GresTypes names every GRES that the files use. Slurm drops the others, and with none it skips gres.conf."""
    files = configuration.files
    if files.gres_types is None:
        return
    used = {line.value("name").lower() for line in files.gres.lines if line.get("name")}
    used |= {item.name.lower() for group in configuration.groups for item in files.declared(group.nodes[0])}
    used |= {"gpu"} if set(SHARED) & {*used, *files.gres_types} else set()
    if missing := sorted(used - set(files.gres_types)):
        summary = f"GresTypes lacks {', '.join(missing)}, so Slurm drops what the files say of it"
        yield setting(files.slurm, "GresTypes", summary, plus(files.slurm, "GresTypes", *missing), "fail")


@check("config.isolation", fault="cluster", follows=("gpu.isolation",))
@each_configuration("devices are constrained", nodes_only=True)
def isolation(configuration: Configuration) -> Iterator[Problem]:
    """ConstrainDevices is on, and TaskPlugin has task/cgroup. Without both, only a variable keeps jobs apart."""
    slurm = configuration.files.slurm
    cgroup = configuration.files.cgroup
    if not configuration.has_gpus or not configuration.nodes:
        return
    if "cgroup" not in slurm.value("taskplugin").lower():
        plugins = plus(slurm, "TaskPlugin", "task/cgroup").replace("task/none,", "")
        yield setting(
            slurm, "TaskPlugin", "every job can open every GPU: TaskPlugin lacks task/cgroup", plugins, "fail"
        )
    elif not cgroup.exists and not configuration.holders:
        yield setting(
            cgroup, "ConstrainDevices", "there is no cgroup.conf here; without one, every job can open every GPU", "yes"
        )
    elif not cgroup.is_on("constraindevices"):
        yield setting(
            cgroup, "ConstrainDevices", "every job can open every GPU: ConstrainDevices is off", "yes", "fail"
        )


@check("config.accounting", fault="cluster")
@each_configuration("the accounting settings fit the GRES")
def accounting(configuration: Configuration) -> Iterator[Problem]:
    """With a database, GPUs are in AccountingStorageTRES, and AccountingStorageEnforce does what it seems to.

    GRES is not tracked by default, and tracking only a type misses requests that name none. `qos` does not turn on
    limits.
    """
    slurm = configuration.files.slurm
    enforce = set(slurm.words("accountingstorageenforce"))
    tracked = slurm.words("accountingstoragetres")
    if unknown := sorted(enforce - enforcement.OPTIONS):
        known = ",".join(sorted(enforce & enforcement.OPTIONS)) or "limits"
        yield setting(
            slurm, "AccountingStorageEnforce", f"AccountingStorageEnforce has no option {unknown[0]}", known, "fail"
        )
    elif "qos" in enforce and not enforcement.enforces_limits(enforce):
        value = plus(slurm, "AccountingStorageEnforce", "limits")
        yield setting(slurm, "AccountingStorageEnforce", "`qos` alone does not enforce the limits of a QOS", value)
    if "slurmdbd" in slurm.value("accountingstoragetype") and configuration.has_gpus and "gres/gpu" not in tracked:
        summary = "AccountingStorageTRES lacks gres/gpu, so GPUs can be neither limited nor billed"
        yield setting(slurm, "AccountingStorageTRES", summary, plus(slurm, "AccountingStorageTRES", "gres/gpu"))


@check("config.settings", fault="cluster")
@each_configuration("no setting hides a fault")
def settings(configuration: Configuration) -> Iterator[Problem]:
    """No setting hides a fault: impossible jobs are refused, differing files are logged, Includes reach nodes."""
    slurm = configuration.files.slurm
    if slurm.exists and slurm.value("enforcepartlimits").lower() in ("", "no", "down", "false", "0"):
        yield setting(
            slurm,
            "EnforcePartLimits",
            "with no EnforcePartLimits, a job too large for its partition waits for ever",
            "ALL",
        )
    if "no_conf_hash" in slurm.words("debugflags"):
        others = ",".join(flag for flag in slurm.value("debugflags").split(",") if flag.lower() != "no_conf_hash")
        yield setting(slurm, "DebugFlags", "NO_CONF_HASH hides nodes that run a different slurm.conf", others or None)
    if "enable_configless" in slurm.words("slurmctldparameters"):
        for line in (*slurm.lines, *configuration.files.gres.lines):
            if "/" not in line.include:
                continue
            fix = f"Keep the file beside slurm.conf, and write: Include {line.include.rpartition('/')[2]}"
            yield Problem(
                "configless nodes are not sent an Include whose name has a slash",
                (f"{line.where} {line.text}",),
                fix,
                "warn",
            )


@check("config.plugins", fault="cluster")
@each_configuration("no plugin is gone or going")
def plugins(configuration: Configuration) -> Iterator[Problem]:
    """The files name no plugin that this Slurm has dropped, or that a later one will."""
    slurm = configuration.files.slurm
    cgroup = configuration.files.cgroup
    version = configuration.version
    if slurm.value("selecttype").lower() == "select/cons_res":
        status: Status = "fail" if version >= CONS_RES_REMOVED else "warn"
        summary = f"select/cons_res is gone from Slurm {written(CONS_RES_REMOVED)} on"
        yield setting(slurm, "SelectType", summary, "select/cons_tres", status)
    if cgroup.value("cgroupplugin").lower() == "cgroup/v1" and version >= CGROUP_V1_DEPRECATED:
        yield setting(cgroup, "CgroupPlugin", "cgroup/v1 is deprecated; boot the nodes with cgroup v2", "autodetect")

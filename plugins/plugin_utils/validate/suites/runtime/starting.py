"""What a node needs before any job can start. These checks take no job."""

from collections.abc import Iterator

from .....module_utils.contracts.runtime import UnusablePath
from .....module_utils.node.measurements import environment
from ....core.finding import NODES, Finding, failed, passed
from ....core.saved import Snapshot
from ...check import BOTH, check
from ...due import where
from ...run import Run
from .readings import readings

# Jobs run as well without these. Something else is lost, such as a mail, a reboot or the daemon's next start.
_NOT_FOR_JOBS = (
    *("MailProg", "RebootProgram", "UnkillableStepProgram", "ResvProlog", "ResvEpilog", "ResumeFailProgram"),
    *("SlurmctldPrimaryOnProg", "SlurmctldPrimaryOffProg", "SrunProlog", "SrunEpilog", "PlugStackConfig", "TmpFS"),
    *("SlurmdLogFile", "SlurmdPidFile", "SlurmctldLogFile", "SlurmctldPidFile", "SlurmSchedLogFile", "JobCompLoc"),
    "CliFilterPlugins",
)


@check("runtime.files", fault="node", due=where(lambda run, node: node.files and node.snapshot["slurm"].get("bin")))
def files(run: Run) -> Iterator[Finding]:
    """Each host has the programs, folders, plugins and users that Slurm's files name for it, and can use them.

    That covers prologs, epilogs, the health check, spool folders, and the SPANK plugins that are `required`. A script
    must be executable and begin with a #! line that the kernel can follow. What no job needs is only a warning.
    """
    hosts = {node.name: node.snapshot for node in run.scope}
    hosts |= {host: snapshot for host, snapshot in run.snapshots.items() if not run.node_on[host]}
    for name, snapshot in hosts.items():
        if "slurm" not in snapshot or "unusable" not in snapshot["slurm"]:
            continue
        yield passed("what Slurm's files name is there", [name])
        yield from (_unusable(name, snapshot, path) for path in snapshot["slurm"]["unusable"])


def _unusable(host: str, snapshot: Snapshot, path: UnusablePath) -> Finding:
    key = path["setting"].partition("=")[0]
    return failed(
        f"{key} cannot be used: {path['problem']}",
        [host],
        evidence=[f"{snapshot['slurm']['paths']['slurm.conf']} leads to {path['setting']}"],
        fix=f"Put it right on {NODES}, or change the setting.",
        status="warn" if key in _NOT_FOR_JOBS else "fail",
    )


@check(
    "runtime.batch",
    fault="node",
    on=BOTH,
    due=where(lambda run, node: "spool" in node.snapshot),
    follows=("runtime.files",),
)
def batch(run: Run) -> Iterator[Finding]:
    """A batch script can start on the node.

    The node's daemon copies it to its spool folder and runs it there as the user. Where users cannot enter that folder,
    or it is full or mounted noexec, `srun` still works and every batch job dies at once. A job looks for itself; at
    level read-only the folder's mode must tell.
    """
    seen_by_job = {reading.node: reading.value for reading in readings(run, environment.batch_spool)}
    setting = run.cluster.wording.spool_setting
    for node in run.nodes:
        spool = seen_by_job.get(node.name) or node.snapshot.get("spool")
        if spool and spool["problem"]:
            yield failed(
                f"a batch script cannot be executed: {spool['problem']}",
                [node.name],
                evidence=[f"{setting} is {spool['folder']}"],
                fix=f"On {NODES}, let all users enter {setting}, and give it room on a disk that allows programs.",
            )
        elif spool:
            yield passed("batch scripts can start", [node.name])

"""Who took a node out of service: Slurm, or somebody else.

Slurm's own reasons are set by SlurmUser and have an exact wording. Both must hold, because an admin can write anything,
and on some clusters SlurmUser is root. The wordings are those of 22.05 to 26.05.
"""

import re

from .records import Record

# What slurmctld found wrong when the node registered.
GRES, HARDWARE = "gres", "hardware"
# A prolog or an epilog failed, or slurmd did not answer.
SCRIPT, SILENCE = "script", "silence"
JOB = "job"  # slurmd could not start or end one

_GRES = (
    r"(?:gres/\S+ (?:count (?:too low|reported lower than configured|changed and jobs are using them) \(\d+ \S+ \d+\)"
    r"|type \(.*\) reported but not configured|type changed and jobs are using them"
    r"|GRES (?:autodetected core affinity|core specification) \S+ (?:on|for) node \S+ doesn't match socket bound.*?)"
    r"|Could not unpack gres data)"
)
_HARDWARE = (
    r"(?:Low (?:socket\*core\*thread count|CPUs|TmpDisk|RealMemory(?: \(reported:[^)]*\))?)|CoreSpec differ"
    r"|Bad core count|Reported active features \(.*\) are not a superset of .*? features \(.*\)"
    r"|Failed to (?:parse dynamic_conf nodeline|set topology '.*'))"
)
_WORDINGS = {
    GRES: re.compile(rf"(?:{_HARDWARE}, )*{_GRES}(?:, {_HARDWARE})*"),
    HARDWARE: re.compile(rf"{_HARDWARE}(?:, {_HARDWARE})*"),
    SCRIPT: re.compile(r"Prolog error|Epilog error|Prolog/Epilog failure"),
    JOB: re.compile(
        r"Kill task failed(?: \(JobId=[^)]*\))?|batch job complete failure|Job env setup error|SlurmdSpoolDir is full"
    ),
    SILENCE: re.compile(r"Not responding"),
}


def slurms_cause(reason: str, set_by: str, config: Record) -> str:
    """Why Slurm took the node out, or nothing if the reason is somebody else's. `config` is `scontrol show config`."""
    name, __, uid = config.get("SlurmUser", "").rstrip(")").partition("(")
    cause = next((cause for cause, wording in _WORDINGS.items() if wording.fullmatch(reason)), "")
    # slurmstepd sets its reasons itself, as root.
    return cause if set_by in (name, uid) or (cause == JOB and set_by == "root") else ""

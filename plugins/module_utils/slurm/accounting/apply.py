"""Read, plan, apply, read back."""

import json
import os
import re
import tempfile
import time
from typing import List, NamedTuple

from ...base import rewrite
from ...base.errors import ClusterError
from ...contracts.typed import Json
from ...slurm_files import conf
from .. import locate, records, versions
from ..client import Client
from . import database, declaration
from .database import Database
from .diff import describe, unmet
from .fields import Entries, EntryKey, label
from .target import Jobs, Purge, target
from .writes import Planner, Write

DUMPS = "~/.local/state/clusterproof/dumps"
NO_PURGE = Purge()
_TRES_LIST = re.compile(r"(:\w*TRES\w*=)((?:(?:gres/[^:=,]+:[^:=,]+|[\w/.@-]+)=\w+,?)+)")


class AccountingOutcome(NamedTuple):
    changes: List[str]
    writes: int
    spared: List[str]
    dump: str
    state: Entries
    declared: List[EntryKey]


class Incomplete(ClusterError):
    """Some writes were made."""

    def __init__(self, message: str, applied: List[str], remaining: List[str]) -> None:
        super().__init__(message)
        self.applied, self.remaining = applied, remaining


def cluster_name(client: Client) -> str:
    """From the file where there is one, so that slurmctld need not be running yet."""
    name = conf.load(locate.slurm_conf(client.folder, locate.daemons()), conf.read_file).value("clustername")
    return name.lower() or records.settings(client.run("scontrol", "show", "config").checked())["ClusterName"]


def apply(
    client: Client, cluster: str, given: Json, purge: Purge = NO_PURGE, check_mode: bool = False, dumps: str = DUMPS
) -> AccountingOutcome:
    declared = declaration.parse(given)
    before = database.read(client, cluster)
    removes = bool(declared.absent & before.state.keys() or purge.under or purge.qos)
    goal = target(before, declared, purge, _jobs(client) if removes else Jobs(set(), set()))
    lines = describe(before.state, goal.state)
    writes = Planner(before, goal.state, declared.spelling).writes()
    _check_defaults(client, before.state, goal.state)
    if check_mode or not writes:
        return AccountingOutcome(list(lines.values()), 0, goal.spared, "", goal.state, list(declared.present))
    dump = _dump(client, before, dumps) if goal.purged else ""
    problem = _write(client, writes)
    after = database.read(client, cluster)
    missing = set(unmet(before.state, goal.state, after.state))
    if missing:
        applied = [line for key, line in lines.items() if key not in missing]
        remaining = [line for key, line in describe(after.state, goal.state).items() if key in missing]
        problem = problem or "the database does not hold what was written"
        raise Incomplete(
            f"{problem}. {len(applied)} of {len(lines)} changes were made; not, for one: {remaining[0]}",
            applied,
            remaining,
        )
    _forget_accounts(client, before, after)
    return AccountingOutcome(list(lines.values()), len(writes), goal.spared, dump, after.state, list(declared.present))


def _check_defaults(client: Client, have: Entries, want: Entries) -> None:
    """Refuse beforehand a removal that some versions of sacctmgr would refuse half-way through the writes."""
    removed = (key for key in have if key[0] == "association" and key not in want)
    defaults = [key for key in removed if want.get(("user", key[1]), {}).get("default_account") == key[2]]
    if not defaults:
        return
    release = client.run("sacctmgr", "-V").checked().split()[-1]
    if versions.keeps_default_associations(versions.version_of(release)):
        raise ClusterError(
            f"this Slurm cannot remove {label(defaults[0])}, which is the default; change default_account first"
        )


def _jobs(client: Client) -> Jobs:
    rows = [
        line.lower().split("|")
        for line in client.run("squeue", "--all", "-h", "-o", "%u|%a|%P|%q").checked().splitlines()
    ]
    partitions = records.one_per_line(
        client.run("scontrol", "--all", "--oneliner", "show", "partition").checked(), "PartitionName"
    )
    qos = {name for row in rows for name in row[3].split(",")} | {one.get("QoS", "") for one in partitions.values()}
    return Jobs({(row[0], row[1], partition) for row in rows for partition in row[2].split(",")}, qos)


def _write(client: Client, writes: List[Write]) -> str:
    """Stops at the first that fails, and says why."""
    for write in writes:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="clusterproof-") as file:
            file.write(write.file)
            file.flush()
            done = client.run(
                "sacctmgr", "--immediate", *write.argv, *([file.name] if write.file else []), timeout=3600
            )
        # An earlier write can make a later one needless, which sacctmgr calls an error. Reading back settles it.
        if done.problem and not any(
            words in done.out + done.err for words in ("Nothing modified", "didn't affect anything", "Nothing deleted")
        ):
            return done.problem
    return ""


def _forget_accounts(client: Client, before: Database, after: Database) -> None:
    """Taking an account out of a cluster leaves its record, which goes too if no other cluster has it."""
    gone = [
        key[1]
        for key in before.state
        if key[0] == "account" and key not in after.state and key[1] not in after.accounts_elsewhere
    ]
    if gone:
        client.run("sacctmgr", "--immediate", "delete", "account", "where", f"name={','.join(gone)}", timeout=3600)


def _dump(client: Client, before: Database, folder: str) -> str:
    """Twice: for `sacctmgr load`, and for this module, because sacctmgr's own dump may leave out QOS."""
    path = os.path.join(os.path.expanduser(folder), f"{before.cluster}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(f"{path}.json", "x", encoding="utf-8") as file:
            json.dump(database.declaration_of(before.state), file, indent=1)
    except OSError as error:
        raise ClusterError(f"nothing was changed, because the dump cannot be saved: {error}") from error
    client.run("sacctmgr", "dump", before.cluster, f"file={path}.cfg", timeout=600).checked()
    # It leaves the colon of a typed TRES unquoted, and then cannot load its own file.
    rewrite.replace(f"{path}.cfg", _TRES_LIST.sub(r"\1'\2'", conf.read_file(f"{path}.cfg")))
    return path

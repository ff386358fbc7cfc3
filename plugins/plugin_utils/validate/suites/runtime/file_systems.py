"""Where a job reads and writes: scratch space, shared memory, its home and the shared file systems."""

from collections import Counter
from collections.abc import Iterator

from .....module_utils.contracts.runtime import Mount
from .....module_utils.node.measurements import environment
from .....module_utils.node.measurements.environment import EMPTY, FILLED, HANGS, MISSING, FileSystems, Scratch
from .....module_utils.node.surroundings import is_networked, is_within
from ....core.finding import NODES, Finding, Status, failed, passed
from ...check import BOTH, check
from ...run import Run
from .readings import MB, Reading, from_jobs, peer_groups, severity, size

LITTLE_ROOM = 256 * MB
AMPLE_ROOM = 4 * LITTLE_ROOM
_MOUNT = f"Mount it on {NODES}, and have the scheduler's daemon wait for that at boot."


@check("runtime.scratch", fault="node", on=BOTH, jobs=True)
@from_jobs(environment.scratch)
def scratch(run: Run, by_node: dict[str, Reading[list[Scratch]]]) -> Iterator[Finding]:
    """A job can write to /tmp, /dev/shm, TMPDIR and Slurm's TmpFS, and each has 256 MiB free.

    It writes 16 KiB to each, in a file that it has already removed. NCCL and PyTorch's data loaders need /dev/shm. Too
    little room fails where peers have four times as much, and is otherwise a warning.
    """
    for group in peer_groups(run, by_node):
        ample = {one["folder"] for reading in group for one in reading.value if (one["free"] or 0) >= AMPLE_ROOM}
        written = {one["folder"] for reading in group for one in reading.value if not one["error"]}
        for reading in group:
            if reading.value:
                yield passed("jobs can write to scratch space and shared memory", [reading.node])
            for one in reading.value:
                folder, free = one["folder"], one["free"]
                status: Status = "fail"
                # TmpFS may be only the folder in which a prolog makes one for each job.
                if folder in set(run.cluster.scratch_folders) - {"/tmp", *written} and free != 0:
                    continue
                if one["error"]:
                    summary, detail = f"a job cannot write to {folder}: {one['error']}", one["error"]
                elif free is not None and free < LITTLE_ROOM:
                    summary, detail = f"{folder} has almost no space left", f"{size(free)} are free"
                    status = severity(folder in ample)
                else:
                    continue
                yield failed(
                    summary,
                    [reading.node],
                    evidence=reading.evidence(f"{folder}: {detail}"),
                    fix=f"On {NODES}, make room in {folder} or enlarge it, and let all users write there.",
                    reproduce=reading.job.reproduce(reading.node, f"sh -c 'ls -ld {folder}; df -h {folder}'"),
                    status=status,
                )


def _mounted(reading: Reading[FileSystems]) -> dict[str, Mount]:
    return {mount["path"]: mount for mount in reading.value["mounts"]}


def _states(reading: Reading[FileSystems]) -> dict[str, str]:
    return {folder["path"]: folder["state"] for folder in reading.value["folders"]}


def _is_shared(path: str, mounts: list[Mount]) -> bool:
    return any(is_networked(mount) and is_within(path, mount["path"]) for mount in mounts)


@check("runtime.mounts", fault="node", on=BOTH, jobs=True)
@from_jobs(environment.file_systems)
def mounts(run: Run, by_node: dict[str, Reading[FileSystems]]) -> Iterator[Finding]:
    """A job finds the file systems that its peers have, and each answers in 15 seconds.

    A node must have a network file system that half of its peers mount, or one peer and the submit host, and the
    `mounts` of `validate_expect`. What only the submit host mounts is not missed, since login hosts have their own. A
    disk that most peers mount is a warning, and fails if the submit host mounts it too.
    """
    there = run.cluster.surroundings
    on_submit_host = {mount["path"] for mount in there["mounts"]} if there else set()
    on_any_node = {mount["path"] for one in by_node.values() for mount in one.value["mounts"] if is_networked(mount)}
    for group in peer_groups(run, by_node):
        held = [mount for reading in group for mount in reading.value["mounts"]]
        holders = Counter(mount["path"] for mount in held)
        writers = Counter(mount["path"] for mount in held if not mount["read_only"])
        networked = {mount["path"] for mount in held if is_networked(mount)}
        owed: dict[str, tuple[str, Status]] = {}  # by path: who has it, and how bad it is to lack it
        for path in sorted({*holders, *(on_submit_host & on_any_node)}):
            if path in on_submit_host and (path in on_any_node or 2 * (holders[path] + 1) > len(group)):
                owed[path] = f"{run.cluster.submit_host} and other nodes", severity(holders[path])
            elif path in networked and 2 * holders[path] >= len(group):
                owed[path] = "its peers", "fail"
            elif 2 * holders[path] > len(group):
                owed[path] = "its peers", "warn"
        writable = {path for path in owed if 2 * writers[path] >= holders[path] > 0}
        for reading in group:
            yield passed("jobs find the shared file systems", [reading.node])
            yield from _not_answering(reading)
            yield from _not_mounted(run, reading, owed, networked | on_any_node)
            for path, mount in _mounted(reading).items():
                if mount["read_only"] and path in writable:
                    evidence = reading.evidence(f"{path} ({mount['type']}) has the option ro")
                    fix = f"Read the kernel's log on {NODES} for why, and mount it again."
                    summary = f"{path} is read-only here, and writable on its peers"
                    yield failed(summary, [reading.node], evidence=evidence, fix=fix)


def _not_answering(reading: Reading[FileSystems]) -> Iterator[Finding]:
    broken = {path: state for path, state in _states(reading).items() if state not in (FILLED, EMPTY, MISSING)}
    for path, state in broken.items():
        if not any(path != other and is_within(path, other) for other in broken):
            yield failed(
                f"{path} does not answer" if state == HANGS else f"{path} cannot be read: {state}",
                [reading.node],
                evidence=reading.evidence(f"{path}: {state}"),
                fix=f"Check its server and the network, then mount it again on {NODES}.",
                reproduce=reading.job.reproduce(reading.node, f"timeout 15 ls {path}"),
            )


def _not_mounted(
    run: Run, reading: Reading[FileSystems], owed: dict[str, tuple[str, Status]], networked: set[str]
) -> Iterator[Finding]:
    mounted, states = _mounted(reading), _states(reading)
    expected = run.cluster.nodes[reading.node].expect.get("mounts", [])
    lacking: dict[str, tuple[str, Status]] = {}
    for path, (who, status) in owed.items():
        # What is a disk of its own elsewhere may be a folder of the system's disk here.
        is_own_folder = path not in networked and states.get(path) == FILLED
        is_in_other_mount = states.get(path) == FILLED and _is_shared(path, reading.value["mounts"])
        if path not in mounted and not is_own_folder and not is_in_other_mount:
            lacking[path] = f"{path} is mounted on {who}, but not here", status
    for path in expected:
        if states.get(path) == MISSING or not any(is_within(path, other) for other in mounted):
            lacking[path] = f"{path} is not mounted, although validate_expect has it", "fail"
    for path, (summary, status) in lacking.items():
        evidence = reading.evidence(f"it has {', '.join(mounted) or 'no such file system'}")
        reproduce = reading.job.reproduce(reading.node, f"df {path}")
        yield failed(summary, [reading.node], evidence=evidence, fix=_MOUNT, reproduce=reproduce, status=status)


@check("runtime.home", fault="node", on=BOTH, jobs=True, follows=("runtime.users", "runtime.mounts"))
@from_jobs(environment.file_systems)
def home(run: Run, by_node: dict[str, Reading[FileSystems]]) -> Iterator[Finding]:
    """A job finds its user's home, if a job on another node does or the submit host has it on a network file system.

    It fails where the home is shared among other nodes. A home on each node's own disk is only a warning.
    """
    found = {node: one for node, one in by_node.items() if _states(one).get(one.value["home"], MISSING) != MISSING}
    is_shared = any(_is_shared(one.value["home"], one.value["mounts"]) for one in found.values())
    there = run.cluster.surroundings
    is_owed = found or (there and _is_shared(there["home"], there["mounts"]))
    for node, reading in by_node.items():
        if node in found:
            yield passed("a job finds its home", [node])
        elif not is_owed:
            yield passed("no node has a home for the user, and the submit host shares none", [node])
        else:
            yield failed(
                f"a job does not find the home of {run.cluster.user}",
                [node],
                evidence=reading.evidence(f"{reading.value['home'] or 'the user'} does not exist"),
                fix=f"Mount the homes on {NODES}.",
                reproduce=reading.job.reproduce(node, "sh -c 'ls -d ~'"),
                status=severity(is_shared),
            )

"""Let the node's own slurmd read a candidate, in a folder of its own, without touching the running one."""

import os
import re
import tempfile
from typing import List

from ...base import command
from ...base.errors import ClusterError
from ...slurm_files.conf import Config, Pair
from ...slurm_files.edit import literal
from ...slurm_files.gres import Files

# These settings are replaced, or slurmd -G would write to the live spool folder and log.
_PRIVATE = ("SlurmdSpoolDir", "SlurmdLogFile")
_COMPLAINT = re.compile(r"fatal:|error: (Invalid GRES data|Pars|.* is not a valid character)")


def _written(pair: Pair) -> str:
    value = pair.value if '"' in pair.value else literal(pair.value)
    return f"{pair.key}={value}"


def _flat(config: Config) -> List[str]:
    """The lines of a file and of its Includes, as one file."""
    return [
        " ".join([*map(_written, line.pairs), line.rest])
        for line in config.lines
        if not line.include and line.key not in map(str.lower, _PRIVATE)
    ]


def read_by_slurmd(slurmd: str, files: Files, node: str) -> command.Result:
    with tempfile.TemporaryDirectory(prefix="clusterproof-") as folder:
        private = [f"SlurmdSpoolDir={folder}", f"SlurmdLogFile={folder}/log"]
        for name, lines in (
            ("slurm", _flat(files.slurm) + private),
            ("gres", _flat(files.gres)),
            ("cgroup", _flat(files.cgroup)),
        ):
            with open(f"{folder}/{name}.conf", "w", encoding="utf-8", errors="surrogateescape") as file:
                file.write("".join(f"{line}\n" for line in lines))
        # A site may describe or correct its CPU topology through hwloc's variables.
        env = {name: value for name, value in os.environ.items() if name.startswith("HWLOC_")}
        env.update(command.environment(), SLURM_CONF=f"{folder}/slurm.conf")
        done = command.run([slurmd, "-G", "-N", node], env=env)
        return done._replace(err=done.err.replace(folder, os.path.dirname(files.slurm.path)))


def confirm(slurmd: str, files: Files, node: str) -> str:
    """Raises if slurmd objects. Returns why it could not be asked, if so. Its exit code alone says little."""
    if not slurmd:
        return "slurmd was not found"
    done = read_by_slurmd(slurmd, files, node)
    said = (done.out + done.err).splitlines()
    complaints = [line for line in said if _COMPLAINT.search(line)]
    if done.rc and re.search(r"(?i)munge", done.err):
        return "munged is not running"
    if complaints or done.problem:
        raise ClusterError(f"slurmd -G refuses the new files: {'; '.join(complaints[:3]) or done.problem}")
    counted = sum(int(number) for line in said for number in re.findall(r"Gres Name=gpu .*?Count=(\d+)", line))
    wanted = files.count(node, "gpu")
    if counted != wanted:
        raise ClusterError(f"with the new files slurmd -G finds {counted} GPUs, and slurm.conf has {wanted}")
    return ""

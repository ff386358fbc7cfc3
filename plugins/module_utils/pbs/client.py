"""PBS's commands, and what they print."""

import os
import re
from typing import Dict, List, Sequence

from ..base.client import Commands
from ..base.errors import ClusterError
from ..contracts.cluster_state import Objects
from . import locate

# Not JSON: PBS's own turns 007 into 7, repeats keys, and can be made invalid by any user's job.
_LISTINGS = {
    "node": ("pbsnodes", "-av"),
    "queue": ("qstat", "-Qfw"),
    "server": ("qstat", "-Bfw"),
    "resource": ("qmgr", "-c", "list resource"),
    "hook": ("qmgr", "-c", "list hook"),
}
_NOTHING = re.compile(r"has no node list|No Active|Unknown Job Id|Job has finished")


def parse(text: str) -> Objects:
    """Names with indented `key = value` lines. qmgr continues a long value after a tab; a limit repeats its key."""
    found: Objects = {}
    attributes: Dict[str, str] = {}
    for line in text.replace("\n\t", "").split("\n"):
        key, equals, value = line.lstrip().partition(" = ")
        if line[:1].strip() and line[0] != "#":
            attributes = found.setdefault(line.split()[-1], {})
        elif equals:
            value = "" if value == '""' else value.rstrip()
            attributes[key] = f"{attributes[key]},{value}" if key in attributes else value
    return found


def quote(value: str) -> str:
    """qmgr has no escapes, and stores a value with both kinds of quote wrongly in silence."""
    if not re.fullmatch(r"[ -~]*", value) or ('"' in value and "'" in value):
        raise ClusterError(f"qmgr cannot hold {value[:60]!r}: it takes printable ASCII, with at most one kind of quote")
    return f"'{value}'" if '"' in value else f'"{value}"'


def named(name: str) -> str:
    if not re.fullmatch(r"\w[\w.\[\]-]*", name, re.ASCII):
        raise ClusterError(f"qmgr cannot safely take the name {name[:60]!r}")
    return name


class Client(Commands):
    # After 512 commands within a minute, the next one waits a minute for a reserved port.
    RATE = 5.0
    BURST = 100

    def __init__(self, user: str = "") -> None:
        self.settings = locate.settings()
        if "PBS_EXEC" not in self.settings:
            raise ClusterError("PBS was not found: this host has no /etc/pbs.conf")
        env = {"PBS_CONF_FILE": os.environ["PBS_CONF_FILE"]} if "PBS_CONF_FILE" in os.environ else {}
        super().__init__(f"{self.settings['PBS_EXEC']}/bin", user, env)

    def home(self, path: str) -> str:
        return f"{self.settings.get('PBS_HOME')}/{path}"

    def objects(self, kind: str) -> Objects:
        """All of one kind, in one call."""
        return self.listing(*_LISTINGS[kind])

    def listing(self, *argv: str) -> Objects:
        done = self.run(*argv, timeout=300)
        # For anybody but root, qmgr lists no hooks and exits 0.
        if "unauthorized to access hooks" in done.err:
            raise ClusterError("only root on the PBS server's host can read hooks")
        return parse(done.out if _NOTHING.search(done.err) else done.checked())

    def qmgr(self, directives: Sequence[str]) -> None:
        """One batch, which stops at the first error."""
        if directives:
            done = self.run("qmgr", "-a", stdin="".join(f"{line}\n" for line in directives), timeout=600)
            if done.rc != 0:
                said = " ".join(line for line in done.err.splitlines() if "contents overwritten" not in line)
                raise ClusterError(f"qmgr refused: {' '.join(said.split())[:400] or f'exit code {done.rc}'}")

    def jobs(self, ids: Sequence[str]) -> Objects:
        """Only named ones: other people's jobs can hold anything."""
        return self.listing("qstat", "-fw", *ids) if ids else {}

    def jobs_named(self, name: str) -> List[str]:
        return self.run("qselect", "-N", name).checked().split()

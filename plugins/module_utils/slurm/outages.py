"""Notice the nodes that go out of service during a run, so that no job waits for them in vain."""

import time
from typing import Dict, Iterable, List, Set

from ..base.hostlist import fold
from .client import Client

FRESH = 5  # seconds for which one answer serves every job
SILENT = 15  # seconds without an answer after which a node counts as dead; a single lost message clears sooner


class Outages:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._out: Set[str] = set()
        self._silent_since: Dict[str, float] = {}
        self._dead: Set[str] = set()
        self.given_up: Set[str] = set()
        self._asked = 0.0

    def _sinfo(self, selection: str, columns: str) -> List[str]:
        return (
            self.client.run("sinfo", "--all", "--noheader", "--Node", selection, f"--format={columns}")
            .checked()
            .splitlines()
        )

    def refresh(self, age: float = FRESH) -> Set[str]:
        """Returns the nodes that are drained or down."""
        now = time.monotonic()
        if now - self._asked > age:
            self._asked = now
            self._out = set(self._sinfo("--list-reasons", "%N"))
            self._silent_since = {node: self._silent_since.get(node, now) for node in self._sinfo("--dead", "%N")}
            # Only from a fresh answer: other jobs read this while sinfo is running.
            self._dead = {node for node, since in self._silent_since.items() if now - since >= SILENT}
        return self._out

    def give_up(self, nodes: Iterable[str]) -> None:
        """They count as dead for the rest of the visit, whatever Slurm says of them."""
        self.given_up.update(nodes)

    def any_dead(self, nodes: Iterable[str], ask: bool = True) -> bool:
        if ask:
            self.refresh()
        return not self._dead.union(self.given_up).isdisjoint(nodes)

    def out_of(self, nodes: List[str], ask: bool) -> Set[str]:
        """Those that are dead, drained or down. Unless told to `ask`, it does so only to see an outage end."""
        if ask or not self._dead.union(self._out).isdisjoint(nodes):
            self.refresh()
        return self._dead.union(self._out, self.given_up).intersection(nodes)

    def state_if_unused(self, nodes: List[str]) -> str:
        """The nodes' states, or nothing if a job runs on one of them."""
        states = set(self._sinfo(f"--nodes={fold(nodes)}", "%T"))
        return "" if any(state.startswith(("alloc", "mix")) for state in states) else ", ".join(sorted(states))

"""Play the reboot for the stand-in hook: restart this node's mom when the run provisions it.

The server's host cannot reach into a node, so this waits on the node, detached. It acts only for the run's own AOE on
a node in the run's own queue, and ends with that queue.
"""

import os
import signal
import time
from contextlib import suppress

from ..base import command
from ..base.errors import ClusterError
from ..base.text_file import read
from ..base.waiting import until
from . import locate
from .client import Client

LONGEST = 3600
SHOW_UP = 300  # for the queue to appear


def stand_by(node: str, queue: str, aoe: str) -> None:
    if os.geteuid() != 0:
        raise ClusterError("restarting a mom takes root; add --become")
    client = Client()
    if os.fork():
        return
    try:
        os.setsid()
        os.chdir("/")
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        _serve(client, node, queue, aoe)
    finally:
        os._exit(0)


def _serve(client: Client, node: str, queue: str, aoe: str) -> None:
    begun = time.monotonic()
    queue_seen = False
    restarted = False
    while time.monotonic() - begun < (LONGEST if queue_seen else SHOW_UP):
        with suppress(ClusterError):
            attributes = client.listing("pbsnodes", "-v", node).get(node, {})
            ours = attributes.get("queue") == queue
            if queue_seen and not ours:
                return
            waiting = ours and "provisioning" in attributes["state"] and attributes.get("current_aoe") == aoe
            if waiting and not restarted:
                _restart(client)
            queue_seen = queue_seen or ours
            restarted = waiting
        time.sleep(0.25 if queue_seen else 1)


def _restart(client: Client) -> None:
    if command.run(["systemctl", "is-active", "--quiet", "pbs"]).rc == 0:
        command.run(["systemctl", "restart", "pbs"], timeout=300)
        return
    pid = (read(f"{locate.mom_home(client.settings)}/mom_priv/mom.lock") or "").strip()
    if pid.isdigit() and (read(f"/proc/{pid}/comm") or "").startswith("pbs_mom"):
        os.kill(int(pid), signal.SIGTERM)
        until(lambda: not read(f"/proc/{pid}/cmdline"), 60)
    command.run([f"{client.settings['PBS_EXEC']}/sbin/pbs_mom", "-p"])

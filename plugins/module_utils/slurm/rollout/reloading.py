"""Make the daemons read their files again, and say from their logs why they did not."""

import os
import re
import time
from contextlib import contextmanager, suppress
from typing import Dict, Iterator, List

from ...base import command
from ...base.digests import masked_reason, restored
from ...base.errors import ClusterError
from ...base.hostlist import fold
from ...base.masking import mask
from .. import changes, locate, records
from ..client import Client

_MAX_LOG_BYTES = 256 * 1024


@contextmanager
def _with_cause(log: str) -> Iterator[None]:
    """scontrol says only "Unspecified error" when the new slurmctld refuses its files."""
    start = os.path.getsize(log) if os.path.isfile(log) else 0
    try:
        yield
    except ClusterError as error:
        complaints = _complaints(log, start)
        where = f"{log} says: {'; '.join(complaints)}" if complaints else f"see {log or 'the system log'}"
        raise ClusterError(f"{error} ({where})") from error


def _complaints(log: str, start: int) -> List[str]:
    text = ""
    with suppress(OSError), open(log, "rb") as file:
        file.seek(start)
        text = file.read(_MAX_LOG_BYTES).decode("utf-8", "replace")
    lines = list(dict.fromkeys(re.findall(r"(?m)\b(?:error|fatal): .*", text)))
    fatal = [position for position, line in enumerate(lines) if line.startswith("fatal")]
    # The errors just before a fatal one give its cause.
    return [line[:300] for line in (lines[: fatal[0] + 1] if fatal else lines)[-4:]]


def reconfigure(client: Client, log: str, partitions: str) -> bool:
    """Returns false, and reloads nothing, if scontrol no longer shows the `partitions` that were found safe."""
    if mask(client.partitions()) != partitions:
        return False
    with _with_cause(log):
        client.run("scontrol", "reconfigure", timeout=300).checked()
    return True


def restart(daemon: str, argv: List[str], log: str) -> None:
    with _with_cause(log):
        command.run([*argv, daemon], timeout=600, env=dict(os.environ)).checked()
        # A start command can succeed for a daemon that then reads its files and exits.
        time.sleep(1)
        if not any(process["name"] == daemon for process in locate.daemons()):
            raise ClusterError(f"{daemon} did not stay up after its restart")


def give_back(client: Client, slurms: Dict[str, str], earlier: Dict[str, str], originals: List[str]) -> None:
    """Give nodes their `earlier` reason, or resume those that had none, if their reason is still the one in `slurms`.

    `originals` are the reasons that `earlier` holds only masked.
    """
    nodes = client.nodes(fold(slurms))
    reasons = {name: earlier[name] for name, node in nodes.items() if masked_reason(node["Reason"]) == slurms[name]}
    changes.update(client, [name for name, reason in reasons.items() if not reason], "State=RESUME")
    changes.label(client, restored({name: reason for name, reason in reasons.items() if reason}, originals))


def keep_logging(client: Client, wanted: Dict[str, str]) -> None:
    """Set again what an admin had set with scontrol for the controller's logs. A reload resets it."""
    now = records.settings(client.run("scontrol", "show", "config").checked())
    for key, value in wanted.items():
        if now.get(key, value) == value:
            continue
        if key == "DebugFlags":
            had = set(filter(None, value.split(",")))
            has = set(filter(None, now[key].split(",")))
            flags = [f"+{flag}" for flag in sorted(had - has)] + [f"-{flag}" for flag in sorted(has - had)]
            client.run("scontrol", "setdebugflags", *flags).checked()
        else:
            client.run("scontrol", "setdebug" if key == "SlurmctldDebug" else "schedloglevel", value).checked()

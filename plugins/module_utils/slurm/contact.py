"""Whether the controller accepts this host's credentials."""

import re

from ..base.command import environment, run

# 22.05 hangs up without a word.
_REFUSED = re.compile(r"(?im)^.*(?:authentication error|Munge encode failed|Zero Bytes were transmitted).*")


def refusal(folder: str, slurm_conf: str) -> str:
    """Slurm's message, or nothing. A controller that is slow or away is not a refusal."""
    env = {**environment(), "SLURM_CONF": slurm_conf}
    ping = run([f"{folder}/scontrol", "ping"], timeout=5, env=env)
    if ping.rc is None or " is UP" in ping.out:
        return ""
    # ping does not say why. Other commands do at once, but go on trying a controller that is away.
    found = _REFUSED.search(ping.err) or _REFUSED.search(run([f"{folder}/sinfo", "-s"], timeout=0.5, env=env).err)
    return found[0] if found else ""

"""What srun's messages say about a step that went wrong."""

import re
from typing import Set

from ..node.bundle import NO_PYTHON

_NOT_LAUNCHED = re.compile(r"[Tt]ask \d+ launch failed|Task launch for \S+ failed")
_REFUSED_BY = re.compile(r"Task launch for \S+ failed on node ([^\s:]+)")
# Not a launch that failed for want of an answer: the node may only be slow, or have gone down.
_DIED = re.compile(r"Exited with exit code|(?:launch failed:|failed on node \S+) (?!.*(?:onnect|timed out))")
_PROBES_OWN = re.compile(rf'{NO_PYTHON}|Traceback|File "')


def not_launched(errors: str) -> bool:
    return bool(_NOT_LAUNCHED.search(errors))


def refused_by(errors: str) -> Set[str]:
    """The nodes whose slurmd did not take the step."""
    return set(_REFUSED_BY.findall(errors))


def died_at_start(errors: str) -> bool:
    """For a step of which no task reported: whether the node, and not the probe, is the cause."""
    return bool(_DIED.search(errors)) and not _PROBES_OWN.search(errors)

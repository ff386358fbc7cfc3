"""Run a program inside a job."""

import os
import re
from contextlib import suppress
from typing import List, Optional

from ...base import command
from ...base.masking import masked_output
from ...contracts.typed import TypedDict

KEPT_OUTPUT = 64 * 1024


class ProgramResult(TypedDict, total=False):
    started: bool
    rc: Optional[int]  # None if it did not start or did not finish
    output: str  # its end, masked
    matched: bool  # whether the output has the pattern


def run(argv: List[str], seconds: int = 60, pattern: str = "") -> ProgramResult:
    """The pattern is looked for here, since what it matches may not leave the node."""
    done = command.run(argv, timeout=seconds, env=dict(os.environ))
    output = done.out + done.err
    # Twice as much is masked as is kept, so that the cut parts no secret from its name.
    kept = masked_output(argv, output[-2 * KEPT_OUTPUT :])[-KEPT_OUTPUT:]
    found: ProgramResult = {"started": done.started, "rc": done.rc, "output": kept}
    # The node's Python may be too old for the pattern. The controller then searches the masked text.
    with suppress(re.error):
        found["matched"] = bool(re.search(pattern, output[-KEPT_OUTPUT:], re.MULTILINE))
    return found

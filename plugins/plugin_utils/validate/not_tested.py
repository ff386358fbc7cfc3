"""What a run leaves open, so that nobody reads more into a pass than it proved."""

from ..core.finding import Finding, plural
from .catalogue import SUITES
from .run import Run
from .settings import SUITES as CHOICES

MOST_NAMED = 12  # checks
BEYOND_ANY_RUN = "the health and speed of GPUs and the network, and real MPI or NCCL programs"


def not_tested(runs: list[Run], findings: list[Finding]) -> list[str]:
    """Phrases for one sentence. The coverage names the nodes that were not reached."""
    found = []
    chosen = {suite for run in runs for suite in run.settings.suites}
    scheduler = runs[0].cluster.scheduler
    offered = {suite.name for suite in SUITES if any(scheduler in check.on for check in suite.checks)}
    if left_out := [suite for suite in CHOICES if suite in offered - chosen]:
        found.append(f"{'suites' if len(left_out) > 1 else 'suite'} {', '.join(left_out)}")
    with_result = {one.check for one in findings if one.status not in ("skip", "error")}
    skipped = sorted({one.check for one in findings if one.status == "skip"} - with_result)
    if any(run.settings.level == "read-only" for run in runs):
        found.append("anything that takes a job")
    elif skipped:
        found.append(", ".join(skipped) if len(skipped) <= MOST_NAMED else plural(len(skipped), "skipped check"))
    return [*found, BEYOND_ANY_RUN]

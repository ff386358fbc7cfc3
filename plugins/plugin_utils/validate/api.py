"""All that a site's own check needs. docs/site-checks.md describes it. These names stay across releases."""

from ...module_utils.contracts.job import Resources, Step
from ...module_utils.node.measurements import program
from ..core.finding import NODES, Finding, failed, passed, skipped, untested
from ..schedulers.node import Node
from ..schedulers.observation import measured, opened
from .check import BOTH, PBS, SLURM, check, each_node
from .due import where
from .job_kind import JobKind
from .plan import Plan, measure
from .run import Run
from .suite import Stage, planner

__all__ = [
    "BOTH",
    "NODES",
    "PBS",
    "SLURM",
    "Finding",
    "JobKind",
    "Node",
    "Plan",
    "Resources",
    "Run",
    "Stage",
    "Step",
    "check",
    "each_node",
    "failed",
    "measure",
    "measured",
    "opened",
    "passed",
    "planner",
    "program",
    "skipped",
    "untested",
    "where",
]

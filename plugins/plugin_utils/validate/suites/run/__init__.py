"""Suite `run`. Whether the run itself got to see everything. Every run has it."""

from ...suite import Suite
from . import checks

SUITE = Suite.of("run", checks)

"""Suite `node`. Whether the scheduler can use each GPU node at all. Every run has it."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("node", jobs, checks)

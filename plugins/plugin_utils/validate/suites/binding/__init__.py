"""Suite `binding`. Jobs get cores next to their GPUs, by the hardware's own locality."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("binding", jobs, checks)

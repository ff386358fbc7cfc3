"""Suite `load`. GPUs stay exclusive while jobs queue and contend for them."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("load", jobs, checks)

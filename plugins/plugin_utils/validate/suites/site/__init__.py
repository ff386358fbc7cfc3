"""Suite `site`. A site's own commands succeed on each node."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("site", jobs, checks)

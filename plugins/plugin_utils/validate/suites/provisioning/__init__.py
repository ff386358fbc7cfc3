"""Suite `provisioning`. PBS provisions nodes as jobs ask."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("provisioning", jobs, checks)

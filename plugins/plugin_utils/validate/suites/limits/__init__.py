"""Suite `limits`. Every accounting limit that is set really stops a job."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("limits", jobs, checks)

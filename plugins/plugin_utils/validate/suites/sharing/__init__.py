"""Suite `sharing`. MPS and shard shares fit as configured, and an MPS share is enforced."""

from ...suite import Suite
from . import checks, jobs

SUITE = Suite.of("sharing", jobs, checks)

"""Suite `runtime`. A user's real job can start on every node, finds what it needs there, and ends cleanly."""

from ...suite import Suite
from . import confinement, ending, file_systems, jobs, limits, peers, starting, users

SUITE = Suite.of("runtime", jobs, starting, users, peers, limits, file_systems, confinement, ending)

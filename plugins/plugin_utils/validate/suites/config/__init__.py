"""Suite `config`. The scheduler reads its settings as meant, and they agree with the hardware and the daemons."""

from ...suite import Suite
from . import files, gres, hosts, live, pbs

SUITE = Suite.of("config", files, gres, hosts, live, pbs)

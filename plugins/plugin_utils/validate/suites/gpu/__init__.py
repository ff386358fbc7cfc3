"""Suite `gpu`. Every GPU is handed out, opens and computes, and a job can open no other."""

from ...suite import Suite
from . import devices, driver, jobs, pbs, requests

SUITE = Suite.of("gpu", jobs, driver, devices, requests, pbs)

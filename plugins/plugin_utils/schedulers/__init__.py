"""One interface to a cluster and its nodes, with Slurm and PBS behind it."""

"""A Slurm cluster, from what scontrol and sacctmgr print."""

"""Read slurm.conf, gres.conf and cgroup.conf as Slurm would, and say where it would refuse, ignore or misread them."""

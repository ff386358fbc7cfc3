"""Work out and check changes to Slurm's files, for the modules and for role `configure`."""

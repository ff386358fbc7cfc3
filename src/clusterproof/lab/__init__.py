"""Real Slurm daemons in podman containers, with simulated GPUs."""

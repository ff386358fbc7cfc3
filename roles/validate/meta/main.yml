---
galaxy_info:
  author: The clusterproof maintainers
  description: Prove with real jobs that a Slurm or OpenPBS cluster works.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []

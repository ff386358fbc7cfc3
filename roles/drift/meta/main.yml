---
galaxy_info:
  author: The clusterproof maintainers
  description: Name the hosts of a Slurm or OpenPBS cluster that have drifted.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []

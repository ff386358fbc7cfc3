---
galaxy_info:
  author: The clusterproof maintainers
  description: Bring Slurm's GRES and accounting, or PBS's objects, to what the inventory declares.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []

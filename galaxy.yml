---
namespace: clusterproof
name: hpc
version: 0.3.0
readme: README.md
authors:
  - The clusterproof maintainers
description: Prove with real jobs that the GPUs, binding, limits and provisioning of a Slurm or OpenPBS cluster work.
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, hpc, slurm, pbs, gpu]
repository: ""
build_ignore:
  - ".*"
  - ansible.cfg
  - benchmarks
  - clusterproof-runs
  - collections
  - dist
  - Makefile
  - molecule
  - pyproject.toml
  - src
  - "tests/[!c]*" # all but config.yml, which ansible-test reads
  - "tests/*.py"
  - tools

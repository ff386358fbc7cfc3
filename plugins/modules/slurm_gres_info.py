#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation, which is also the argument spec. The work starts in plugins/action/slurm_gres_info.py.

DOCUMENTATION = r"""
module: slurm_gres_info
short_description: Read a node's GRES configuration and its GPUs
description:
  - Returns what slurm.conf and gres.conf give one node, as Slurm reads them, beside what the hardware has.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: It never changes anything.
    support: full
options:
  node:
    description: The Slurm node. The default is this host. For another node, there is no hardware to return.
    type: str
  path:
    description: The gres.conf to read. The default is the one beside slurm.conf.
    type: path
  slurm_conf:
    description: The slurm.conf to read. The default is the one that this host's daemons read.
    type: path
"""

EXAMPLES = r"""
- name: Read the node
  clusterproof.hpc.slurm_gres_info:
  register: info

- name: Require that Slurm uses every GPU
  ansible.builtin.assert:
    that: info.counts.gpu == info.gpus | length
"""

RETURN = r"""
node:
  description: The Slurm node.
  returned: success
  type: str
declared:
  description: The node's C(Gres=) in slurm.conf.
  returned: success
  type: str
gres:
  description: The node's lines of gres.conf, in the form that M(clusterproof.hpc.slurm_gres) takes.
  returned: success
  type: list
  elements: dict
autodetect:
  description: The node's C(AutoDetect).
  returned: success
  type: str
counts:
  description: How much of each GRES the two files together give the node, apart from what C(AutoDetect) would add.
  returned: success
  type: dict
  sample: {gpu: 8, mps: 800}
problems:
  description: Why slurmd would refuse the files, if it would.
  returned: success
  type: list
  elements: str
gpus:
  description: Each GPU's C(device), C(vendor), C(address), C(model), C(uuid), C(mig), C(local_cpus) and Slurm C(cores).
  returned: success
  type: list
  elements: dict
driver:
  description: The driver's version.
  returned: success
  type: str
"""

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation, which is also the argument spec. The work starts in plugins/action/slurm_conf.py.

DOCUMENTATION = r"""
module: slurm_conf
short_description: Change single settings in slurm.conf or cgroup.conf
description:
  - Edits the file in place, beside whatever installed Slurm. Every other byte stays, and so do the owner and the mode.
  - A key that stands in an included file is changed there.
  - Nothing is written if the result would fail a check of suite C(config) that the files pass now.
  - It reloads nothing. Role C(clusterproof.hpc.configure) does.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Runs every check, and writes nothing.
    support: full
  diff_mode:
    description: Shows each file before and after, without passwords.
    support: full
options:
  file:
    description: Which file to change. The default is V(cgroup.conf) if O(path) names one, and otherwise V(slurm.conf).
    type: str
    choices: [slurm.conf, cgroup.conf]
  path:
    description: Where that file is. The default is where this host's daemons read it.
    type: path
  settings:
    description: Keys and values. A list is joined with commas, true and false are yes and no, and null removes the key.
    type: dict
    default: {}
  include:
    description: For list keys such as C(GresTypes), values that must be among those there.
    type: dict
    default: {}
  gres:
    description: The C(Gres=) of some nodes, by host list. A line that also defines other nodes is split.
    type: dict
    default: {}
  backup:
    description: Keep the old files beside the new ones.
    type: bool
    default: false
  ignore_checks:
    description: Ids of checks that may fail, such as V(config.counts) when gres.conf is about to follow.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Constrain devices
  clusterproof.hpc.slurm_conf:
    file: cgroup.conf
    settings:
      ConstrainDevices: true

- name: Track and limit GPUs
  clusterproof.hpc.slurm_conf:
    include:
      GresTypes: [gpu, mps]
      AccountingStorageTRES: gres/gpu
      AccountingStorageEnforce: [limits, safe]
    gres:
      node[1-2]: gpu:sim:6,mps:600,shard:24
"""

RETURN = r"""
reload:
  description:
    - What makes the daemons use the change. C(reconfigure) is C(scontrol reconfigure).
    - C(restart) is a restart of both slurmctld and slurmd.
  returned: success
  type: str
  choices: [none, reconfigure, restart]
backup_file:
  description: The old file, or the first of them.
  returned: when there was one, and O(backup) is set
  type: str
"""

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation, which is also the argument spec. The work starts in plugins/action/slurm_gres.py.

DOCUMENTATION = r"""
module: slurm_gres
short_description: Declare or discover a node's GRES in gres.conf
description:
  - Gives one node the GRES that it should have, and leaves comments, other GRES and other nodes' lines alone.
  - The new file must first pass suite C(config) and the node's own C(slurmd -G). Otherwise nothing is written.
  - A file that already means the same is not rewritten. Many hosts may write one shared file at once.
  - It reloads nothing. Role C(clusterproof.hpc.configure) also changes slurm.conf, reloads, and confirms.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Runs every check, and writes nothing.
    support: full
  diff_mode:
    description: Shows the file before and after.
    support: full
options:
  gres:
    description: One entry for each line. The entries of one O(gres[].name) replace the node's lines of that name.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: V(gpu), V(mps), V(shard) or any other GRES.
        type: str
        required: true
      type:
        description: The type. With O(discover), a C(gpu) entry without a file gives its type and flags to every GPU.
        type: str
      file:
        description: Device files, such as V(/dev/nvidia[0-3]). Each is one GRES.
        type: list
        elements: str
        aliases: [files]
      multiple_files:
        description: Device files that together are one GRES.
        type: list
        elements: str
      count:
        description: How many, with an optional suffix such as V(G).
        type: str
      per_gpu:
        description: For mps and shard, the count as so many for each of the node's GPUs.
        type: int
      cores:
        description: Slurm's indexes of the cores next to the devices, such as V(0-31).
        type: list
        elements: str
        aliases: [cpus]
      links:
        description: The device's connections to each of the others, with V(-1) for itself.
        type: list
        elements: str
        aliases: [link]
      flags:
        description: Flags such as V(nvidia_gpu_env) or V(CountOnly).
        type: list
        elements: str
      state:
        description: V(absent) removes all of the node's lines of this name.
        type: str
        choices: [present, absent]
        default: present
  discover:
    description:
      - Take the GPUs from the driver, with C(Cores) from their PCI locality.
      - GPUs keep the type, flags and links that they have. A new one's type comes from its model, such as V(h100).
      - Under C(AutoDetect) no line is written, and only RV(gres) comes from the hardware. MIG cannot be discovered.
    type: bool
    default: false
  autodetect:
    description: The node's C(AutoDetect). The default is to leave it.
    type: str
    choices: ["off", nvml, nvidia, rsmi, oneapi, nrt, full]
  allow_fewer_gpus:
    description: Let discovery lower the node's GPU count. Otherwise a dead card would become the configuration.
    type: bool
    default: false
  slurm_conf_follows:
    description:
      - Accept counts or types that differ from the node's C(Gres=), because that is about to become RV(gres).
      - A GRES that C(Gres=) does not name yet is always accepted.
    type: bool
    default: false
  node:
    description: The Slurm node. The default is this host. For another node, hardware is neither read nor checked.
    type: str
  path:
    description: The gres.conf to change. The default is the one beside slurm.conf.
    type: path
  slurm_conf:
    description: The slurm.conf to check against. The default is the one that this host's daemons read.
    type: path
  shared:
    description:
      - Whether other nodes read this file too, so that its lines need C(NodeName=).
      - The default is true, unless it is a local file whose lines have no C(NodeName=).
    type: bool
  backup:
    description: Keep the old file beside the new one.
    type: bool
    default: false
  ignore_checks:
    description: Ids of checks that may fail, such as V(gpu.count) for a card that is left out on purpose.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Take the GPUs from the hardware, with MPS on each
  clusterproof.hpc.slurm_gres:
    discover: true
    gres:
      - {name: mps, per_gpu: 100}
  register: found

- name: Declare them instead
  clusterproof.hpc.slurm_gres:
    gres:
      - {name: gpu, type: sim, file: "/dev/nvidia[0-2]", cores: 0-7, flags: nvidia_gpu_env}
      - {name: gpu, type: sim, file: "/dev/nvidia[3-5]", cores: 8-15, flags: nvidia_gpu_env}
    backup: true
"""

RETURN = r"""
node:
  description: The Slurm node.
  returned: success
  type: str
gres:
  description: The value that the node's C(Gres=) needs in slurm.conf.
  returned: success
  type: str
  sample: gpu:h100:8,mps:800
reload:
  description:
    - What makes the daemons use the change. C(reconfigure) is C(scontrol reconfigure).
    - C(restart) is a restart of both slurmctld and slurmd, which Slurm needs before 23.11.
  returned: success
  type: str
  choices: [none, reconfigure, restart]
backup_file:
  description: The old file.
  returned: when there was one, and O(backup) is set
  type: str
"""

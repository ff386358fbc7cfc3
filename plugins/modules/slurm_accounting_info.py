#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: slurm_accounting_info
short_description: Read Slurm's accounts, users, QOS and limits
description:
  - Returns the host's cluster in the form that M(clusterproof.hpc.slurm_accounting) takes.
  - Each entry has only what is set on it, and not what it inherits.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: It never changes anything.
    support: full
options:
  users:
    description: Whether to return users and coordinators. Leave them out where a portal owns them.
    type: bool
    default: true
  slurm_bin:
    description: The folder that holds C(sacctmgr), if it is neither on the PATH nor in a usual place.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Read the database
  clusterproof.hpc.slurm_accounting_info:
  register: site

- name: Declaring what was read changes nothing
  clusterproof.hpc.slurm_accounting:
    qos: "{{ site.qos }}"
    accounts: "{{ site.accounts }}"
    users: "{{ site.users }}"
"""

RETURN = r"""
qos:
  description: Every QOS.
  returned: success
  type: list
  elements: dict
accounts:
  description: Every account of the cluster.
  returned: success
  type: list
  elements: dict
users:
  description: Every user of the cluster, with their associations.
  returned: unless O(users=false)
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.errors import ClusterError
from ..module_utils.slurm.accounting import apply, database
from ..module_utils.slurm.client import Client

ARGUMENTS = {"users": {"type": "bool", "default": True}, "slurm_bin": {"type": "str", "default": ""}}


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    try:
        client = Client(module.params["slurm_bin"])
        state = database.read(client, apply.cluster_name(client)).state
    except ClusterError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, **database.declaration_of(state, module.params["users"]))


if __name__ == "__main__":
    main()

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_node
short_description: Declare PBS nodes and their attributes
description:
  - Any number of nodes are read in one call, and written in one batch.
  - When PBS creates a node, it shows all others as down for about two seconds. Running jobs are not affected.
  - Run it once, on the server's host, as root or a PBS manager.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
extends_documentation_fragment:
  - clusterproof.hpc.common
  - clusterproof.hpc.common.pbs_objects
  - clusterproof.hpc.common.pbs_attributes
options:
  name:
    description: Nodes, with ranges such as V(gpu[001-480]). One number in brackets, as in V(gpu1[0]), names a vnode.
    type: list
    elements: str
  items:
    suboptions:
      name:
        description: As O(name).
        type: list
        elements: str
        required: true
      state:
        description: As O(state).
        type: str
        choices: [present, absent]
        default: present
      attributes:
        description: As O(attributes).
        type: dict
        default: {}
"""

EXAMPLES = r"""
- name: Describe the GPU nodes
  clusterproof.hpc.pbs_node:
    name: node[1-3]
    attributes:
      provision_enable: true
      resources_available: {ngpus: 6, aoe: [App1, osimage1]}
"""

RETURN = r"""
changes:
  description: One line for each change.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.pbs.module import ONE_FORM, declare, specification


def main() -> None:
    module = AnsibleModule(specification(), supports_check_mode=True, **ONE_FORM)
    module.exit_json(**declare("node", module.params, module.check_mode))


if __name__ == "__main__":
    main()

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_queue
short_description: Declare PBS queues and their attributes
description:
  - Run it once, on the server's host, as root or a PBS manager.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
extends_documentation_fragment:
  - clusterproof.hpc.common
  - clusterproof.hpc.common.pbs_objects
  - clusterproof.hpc.common.pbs_attributes
options:
  name:
    description: Queues.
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
- name: Make a queue for short GPU jobs
  clusterproof.hpc.pbs_queue:
    name: short
    attributes:
      queue_type: execution
      resources_max: {walltime: "04:00:00", ngpus: 8}
      enabled: true
      started: true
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
    module.exit_json(**declare("queue", module.params, module.check_mode))


if __name__ == "__main__":
    main()

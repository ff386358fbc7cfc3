#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_queue
short_description: Declare PBS queues and their attributes
description:
  - Values are compared by meaning, so V(1G) is V(1024mb) and V(3600) is V(01:00:00). What is left out stays.
  - Run it once, on the server's host, as root or a PBS manager.
author: The clusterproof maintainers
attributes:
  check_mode:
    description: Returns the changes that it would make.
    support: full
  diff_mode:
    description: Shows one line for each change.
    support: full
options:
  name:
    description: Queues.
    type: list
    elements: str
  state:
    description: Whether the queue exists.
    type: str
    choices: [present, absent]
    default: present
  attributes:
    description: Attributes as qmgr names them, flat or nested. A list is joined with commas, and V(unset) clears one.
    type: dict
    default: {}
  items:
    description: In place of O(name), several entries that each have the options above. All go in one batch.
    type: list
    elements: dict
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

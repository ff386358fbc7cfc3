#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_server
short_description: Declare the PBS server's attributes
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
  attributes:
    description: Attributes as qmgr names them, flat or nested. A list is joined with commas, and V(unset) clears one.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Provision at most two nodes at a time
  clusterproof.hpc.pbs_server:
    attributes:
      max_concurrent_provision: 2
      job_history_enable: true
"""

RETURN = r"""
changes:
  description: One line for each change.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.pbs.module import declare


def main() -> None:
    module = AnsibleModule({"attributes": {"type": "dict", "default": {}}}, supports_check_mode=True)
    server = {**module.params, "name": ["server"], "state": "present", "items": None}
    module.exit_json(**declare("server", server, module.check_mode))


if __name__ == "__main__":
    main()

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_server
short_description: Declare the PBS server's attributes
description:
  - Run it once, on the server's host, as root or a PBS manager.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
extends_documentation_fragment:
  - clusterproof.hpc.common
  - clusterproof.hpc.common.pbs_attributes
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

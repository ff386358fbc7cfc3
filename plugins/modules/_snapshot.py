#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _snapshot
short_description: Read a host's GPUs, CPUs and Slurm files (internal)
description:
  - The collector behind the roles of this collection. It changes nothing, and runs on Python 3.6 or later.
  - It is not meant for use in playbooks.
author: The clusterproof maintainers (!UNKNOWN)
options:
  slurm_bin:
    description: The folder that holds C(scontrol), when it cannot be found.
    type: str
    default: ""
  options:
    description: Other paths for Slurm's files, and what a coming change needs to know.
    type: dict
    default: {}
  seconds:
    description: End by itself a little after this long, when nobody waits for it any more. V(0) is no limit.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.validate
"""

RETURN = r"""
snapshot:
  description: The snapshot, as JSON text.
  returned: success
  type: str
"""

import json
import signal

from ..module_utils.base.internal_module import UnloggedModule
from ..module_utils.node.collector import collect

ARGUMENTS = {
    "slurm_bin": {"type": "str", "default": ""},
    "options": {"type": "dict", "default": {}},
    "seconds": {"type": "int", "default": 0},
}


def main() -> None:
    module = UnloggedModule(ARGUMENTS, supports_check_mode=True)
    if module.params["seconds"]:
        signal.alarm(module.params["seconds"] + 5)
    module.exit_json(snapshot=json.dumps(collect(module.params["slurm_bin"], **module.params["options"])))


if __name__ == "__main__":
    main()

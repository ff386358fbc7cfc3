#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _files
short_description: Change a host's Slurm files (internal)
description:
  - The writer behind M(clusterproof.hpc.slurm_gres), M(clusterproof.hpc.slurm_conf) and role C(configure).
  - It is not meant for use in playbooks.
author: The clusterproof maintainers
options:
  action:
    description:
      - V(try) works a change out and lets C(slurmd -G) read it, and V(write) also writes it.
      - V(put_back) and V(discard) act on the old files that V(write) saved.
    type: str
    choices: [try, write, put_back, discard]
    required: true
  arguments:
    description: What the action needs, as JSON text.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.configure
"""

RETURN = r"""
answer:
  description: The changes, as JSON text.
  returned: success
  type: str
"""

import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.command import ClusterError, Json
from ..module_utils.slurm import deploy


def act(action: str, arguments: Json) -> Json:
    if action in ("try", "write"):
        return deploy.apply(arguments, write=action == "write")
    (deploy.put_back if action == "put_back" else deploy.discard)(arguments)
    return {}


def main() -> None:
    module = AnsibleModule(
        {
            "action": {"type": "str", "choices": ["try", "write", "put_back", "discard"], "required": True},
            # A new setting may be a password.
            "arguments": {"type": "str", "required": True, "no_log": True},
        },
        supports_check_mode=True,
    )
    try:
        answer = act(module.params["action"], json.loads(module.params["arguments"]))
    except ClusterError as error:
        module.fail_json(msg=str(error))
    except OSError as error:
        hint = "; add become" if isinstance(error, PermissionError) else ""
        module.fail_json(msg=f"cannot use {error.filename}: {error.strerror}{hint}")
    module.exit_json(changed=False, answer=json.dumps(answer))


if __name__ == "__main__":
    main()

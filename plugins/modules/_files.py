#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _files
short_description: Change a host's Slurm files (internal)
description:
  - The writer behind M(clusterproof.hpc.slurm_gres), M(clusterproof.hpc.slurm_conf) and role C(configure).
  - It is not meant for use in playbooks.
author: The clusterproof maintainers (!UNKNOWN)
options:
  action:
    description:
      - V(try) works a change out and lets C(slurmd -G) read it, and V(write) also writes it.
      - V(put_back) and V(discard) act on the old files that a rollout's V(write) has kept, and V(restart) on a daemon.
    type: str
    choices: [try, write, put_back, discard, restart]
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

from typing import cast

from ..module_utils.base.internal_module import serve
from ..module_utils.contracts.rollout import FilesAnswer, FilesRequest
from ..module_utils.contracts.typed import Json
from ..module_utils.slurm.rollout import deploy, reloading

ARGUMENTS = {
    "action": {"type": "str", "choices": ["try", "write", "put_back", "discard", "restart"], "required": True},
    "arguments": {"type": "str", "required": True},
}


def act(action: str, arguments: Json, check_mode: bool) -> FilesAnswer:
    if action == "put_back":
        return deploy.put_back(**arguments)
    if action == "discard":
        return deploy.discard(**arguments)
    if action == "restart":
        reloading.restart(**arguments)
        return {}
    return deploy.apply(cast(FilesRequest, arguments), write=action == "write")


def main() -> None:
    serve(ARGUMENTS, act)


if __name__ == "__main__":
    main()

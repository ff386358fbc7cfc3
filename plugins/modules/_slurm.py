#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _slurm
short_description: Talk to Slurm from the submit host (internal)
description:
  - The job runner behind the roles of this collection. It runs on Python 3.6 or later.
  - It is not meant for use in playbooks.
author: The clusterproof maintainers
options:
  action:
    description:
      - V(view) reads the cluster's state, and V(run) carries out a plan.
      - V(settle) drains and releases nodes, and V(clean) undoes what dead runs left.
      - V(reload) has the daemons read their files again, and V(alive) sees that one runs.
    type: str
    choices: [view, run, settle, clean, reload, alive]
    required: true
  arguments:
    description: What the action needs, as JSON text.
    type: str
    default: "{}"
  slurm_bin:
    description: The folder that holds C(scontrol), when it cannot be found.
    type: str
    default: ""
  user:
    description: Whose jobs they are. The default is the user that the module runs as.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.validate
"""

RETURN = r"""
answer:
  description: What the action found, as JSON text.
  returned: success
  type: str
"""

import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import journal
from ..module_utils.command import ClusterError, Json
from ..module_utils.slurm import changes, session, view
from ..module_utils.slurm.client import Client


def act(action: str, slurm_bin: str, user: str, arguments: Json, check_mode: bool) -> Json:
    if action == "clean" and not journal.paths():
        # Every host is asked, and most have never submitted a run.
        return {"runs": []}
    if action == "alive":
        return changes.alive(**arguments)
    client = Client(slurm_bin, user)
    if action == "view":
        return view.collect(client, **arguments)
    if action == "clean":
        return {"runs": session.clean_up(client, check_mode)}
    if action == "reload":
        return changes.reload(client, **arguments)
    if action == "settle":
        return changes.settle(client, **arguments)
    return session.Session(client, arguments).run()


def main() -> None:
    module = AnsibleModule(
        {
            "action": {
                "type": "str",
                "choices": ["view", "run", "settle", "clean", "reload", "alive"],
                "required": True,
            },
            "arguments": {"type": "str", "default": "{}"},
            "slurm_bin": {"type": "str", "default": ""},
            "user": {"type": "str", "default": ""},
        },
        supports_check_mode=True,
    )
    # Ansible would send it back with the result, and a plan is large.
    arguments = json.loads(module.params.pop("arguments"))
    try:
        answer = act(**module.params, arguments=arguments, check_mode=module.check_mode)
    except ClusterError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, answer=json.dumps(answer))


if __name__ == "__main__":
    main()

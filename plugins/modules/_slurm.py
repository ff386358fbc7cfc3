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
      - V(view) reads the cluster's state, V(run) carries out a plan, and V(recover) fetches what a cut-off one saw.
      - V(settle) drains and releases nodes, V(survey) lists journals, and V(clean) undoes what dead runs left.
      - V(reload) has the daemons read their files again, and V(alive) sees that one runs.
      - V(fan_out) collects the snapshots of nodes through C(srun).
    type: str
    choices: [view, run, recover, settle, survey, clean, traces, reload, alive, fan_out]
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

from ..module_utils import handover, journal, session
from ..module_utils.command import ClusterError, Json
from ..module_utils.pbs import locate as pbs
from ..module_utils.slurm import changes, fan_out, locate, records, view
from ..module_utils.slurm.client import Client
from ..module_utils.slurm.session import SlurmSession


def act(action: str, slurm_bin: str, user: str, arguments: Json, check_mode: bool) -> Json:
    if action == "survey":
        known = [journal.run_of(path) for path in journal.paths()]
        slurm = bool(locate.bin_folder(slurm_bin, locate.daemons()))
        return {"known": known, "has_slurm": slurm, "has_pbs": "PBS_EXEC" in pbs.settings()}
    if action == "alive":
        return changes.alive(**arguments)
    if action == "recover":
        return handover.recover(**arguments)
    client = Client(slurm_bin, user)
    if action == "view":
        return view.collect(client, **arguments)
    if action == "clean":
        cluster = records.settings(client.run("scontrol", "show", "config").checked())["ClusterName"]
        return {"runs": session.clean_up(client, changes.KINDS, cluster, check_mode)}
    if action == "fan_out":
        return fan_out.collect(client, **arguments)
    if action == "traces":
        return {"runs": changes.traces(client)}
    if action == "reload":
        return changes.reload(client, **arguments)
    if action == "settle":
        return changes.settle(client, **arguments)
    return SlurmSession(client, arguments).run()


def main() -> None:
    module = AnsibleModule(
        {
            "action": {
                "type": "str",
                "choices": [
                    "view",
                    "run",
                    "recover",
                    "settle",
                    "survey",
                    "clean",
                    "traces",
                    "reload",
                    "alive",
                    "fan_out",
                ],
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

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
      - V(fan_out) collects the snapshots of nodes through C(srun).
    type: str
    choices: [view, run, recover, settle, survey, clean, traces, fan_out]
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

from ..module_utils import handover, journal, session
from ..module_utils.command import Json
from ..module_utils.internal_module import serve
from ..module_utils.pbs import locate as pbs
from ..module_utils.slurm import changes, fan_out, locate, records, rollout_journal, view
from ..module_utils.slurm.client import Client
from ..module_utils.slurm.session import SlurmSession

ACTIONS = ["view", "run", "recover", "settle", "survey", "clean", "traces", "fan_out"]
ARGUMENTS = {
    "action": {"type": "str", "choices": ACTIONS, "required": True},
    "arguments": {"type": "str", "default": "{}"},
    "slurm_bin": {"type": "str", "default": ""},
    "user": {"type": "str", "default": ""},
}


def act(action: str, slurm_bin: str, user: str, arguments: Json, check_mode: bool) -> Json:
    if action == "survey":
        known = [journal.run_of(path) for path in journal.paths()]
        daemons = locate.daemons()
        folder = locate.bin_folder(slurm_bin, daemons)
        rollout = rollout_journal.find(locate.slurm_conf(folder, daemons))
        return {"known": known, "has_slurm": bool(folder), "has_pbs": "PBS_EXEC" in pbs.settings(), "rollout": rollout}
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
    if action == "settle":
        return changes.settle(client, **arguments)
    return SlurmSession(client, arguments).run()


def main() -> None:
    serve(ARGUMENTS, act)


if __name__ == "__main__":
    main()

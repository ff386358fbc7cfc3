#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _slurm
short_description: Talk to Slurm from the submit host (internal)
description:
  - The job runner behind the roles of this collection. It runs on Python 3.6 or later.
  - It is not meant for use in playbooks.
author: The clusterproof maintainers (!UNKNOWN)
options:
  action:
    description:
      - V(cluster_state) reads the cluster's state, and V(run) carries out a plan.
      - V(recover) fetches what a run had seen when it lost its connection.
      - V(drain_or_release) drains and releases nodes.
      - V(journals) lists journals, and V(clean) undoes what dead runs left.
      - V(traces) names the runs that still have reservations or QOS.
      - V(fan_out) collects the snapshots of nodes through C(srun).
    type: str
    choices: [cluster_state, run, recover, drain_or_release, journals, clean, traces, fan_out]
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

from typing import List, Mapping

from ..module_utils.base.internal_module import serve
from ..module_utils.contracts.job import request_from
from ..module_utils.contracts.typed import Json, TypedDict
from ..module_utils.jobs import journal, result_spool, session
from ..module_utils.pbs import locate as pbs
from ..module_utils.slurm import changes, cluster_state, fan_out, locate, records
from ..module_utils.slurm.client import Client
from ..module_utils.slurm.rollout import rollout_journal
from ..module_utils.slurm.session import SlurmSession

ACTIONS = ["cluster_state", "run", "recover", "drain_or_release", "journals", "clean", "traces", "fan_out"]
ARGUMENTS = {
    "action": {"type": "str", "choices": ACTIONS, "required": True},
    "arguments": {"type": "str", "default": "{}"},
    "slurm_bin": {"type": "str", "default": ""},
    "user": {"type": "str", "default": ""},
}


class Journals(TypedDict):
    """What a host has that a clean-up needs."""

    known: List[str]  # the runs whose journals this login has
    has_slurm: bool
    has_pbs: bool
    rollout: str  # the path of the journal of a rollout that has not ended, if there is one


def find_journals(slurm_bin: str) -> Journals:
    daemons = locate.daemons()
    folder = locate.bin_folder(slurm_bin, daemons)
    return {
        "known": [journal.run_of(path) for path in journal.paths()],
        "has_slurm": bool(folder),
        "has_pbs": "PBS_EXEC" in pbs.settings(),
        "rollout": rollout_journal.find(locate.slurm_conf(folder, daemons)),
    }


def act(action: str, slurm_bin: str, user: str, arguments: Json, check_mode: bool) -> Mapping[str, object]:
    if action == "journals":
        return find_journals(slurm_bin)
    if action == "recover":
        return result_spool.recover(**arguments)
    client = Client(slurm_bin, user)
    if action == "cluster_state":
        return cluster_state.collect(client, **arguments)
    if action == "clean":
        cluster = records.settings(client.run("scontrol", "show", "config").checked())["ClusterName"]
        return {"runs": session.clean_up(client, changes.KINDS, cluster, check_mode)}
    if action == "fan_out":
        return fan_out.collect(client, **arguments)
    if action == "traces":
        return {"runs": changes.traces(client)}
    if action == "drain_or_release":
        return changes.drain_or_release(client, **arguments)
    return SlurmSession(client, request_from(arguments["request"])).run(arguments["progress"])


def main() -> None:
    serve(ARGUMENTS, act)


if __name__ == "__main__":
    main()

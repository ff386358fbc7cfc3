#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _pbs
short_description: Talk to PBS (internal)
description:
  - The job runner behind the roles of this collection, for PBS. It is not meant for use in playbooks.
author: The clusterproof maintainers (!UNKNOWN)
options:
  action:
    description:
      - V(cluster_state) reads the cluster's state, V(run) carries out a plan, and V(clean) undoes what dead runs left.
      - V(recover) fetches what a run had seen when it lost its connection.
      - V(stand_by) runs on a node, and restarts its mom when the stand-in hook provisions it.
    type: str
    choices: [cluster_state, run, recover, clean, stand_by]
    required: true
  arguments:
    description: What the action needs, as JSON text.
    type: str
    default: "{}"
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

from typing import Mapping

from ..module_utils.base.internal_module import serve
from ..module_utils.base.masking import masked
from ..module_utils.contracts.job import request_from
from ..module_utils.contracts.typed import Json
from ..module_utils.jobs import result_spool, session
from ..module_utils.pbs import cluster_state, reboot
from ..module_utils.pbs.changes import KINDS
from ..module_utils.pbs.client import Client
from ..module_utils.pbs.session import PbsSession

ARGUMENTS = {
    "action": {"type": "str", "choices": ["cluster_state", "run", "recover", "clean", "stand_by"], "required": True},
    "arguments": {"type": "str", "default": "{}"},
    "user": {"type": "str", "default": ""},
}


def act(action: str, user: str, arguments: Json, check_mode: bool) -> Mapping[str, object]:
    if action == "recover":
        return result_spool.recover(**arguments)
    client = Client(user)
    if action == "cluster_state":
        return cluster_state.collect(client, arguments.get("content", False), arguments.get("for_jobs", False))
    if action == "clean":
        return {"runs": session.clean_up(client, KINDS, cluster_state.name(client), check_mode)}
    if action == "stand_by":
        reboot.stand_by(**arguments)
        return {}
    return PbsSession(client, request_from(arguments["request"])).run(arguments["progress"])


def mask_answer(answer: Json) -> Json:
    """Leave the hooks' code unmasked, which masking would damage. cluster_state.collect hides any with a secret."""
    public: Json = masked({key: value for key, value in answer.items() if key != "content"})
    return {**answer, **public}


def main() -> None:
    serve(ARGUMENTS, act, mask_answer)


if __name__ == "__main__":
    main()

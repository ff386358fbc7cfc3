#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: _controller
short_description: Carry a rollout through on the host of slurmctld (internal)
description:
  - Keeps the journal of role C(configure), reloads the daemons, and gives nodes their earlier state.
  - It is not meant for use in playbooks.
author: The clusterproof maintainers (!UNKNOWN)
options:
  action:
    description:
      - V(read_cluster) reads the host's files and the running cluster.
      - V(read_journal), V(record) and V(end_journal) keep the journal.
      - V(reconfigure) reloads. V(give_back) and V(keep_logging) restore what that has changed.
    type: str
    choices: [read_cluster, read_journal, record, end_journal, reconfigure, give_back, keep_logging]
    required: true
  arguments:
    description: What the action needs, as JSON text.
    type: str
    required: true
  slurm_bin:
    description: The folder that holds C(scontrol), when it cannot be found.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.configure
"""

RETURN = r"""
answer:
  description: What the action found, as JSON text.
  returned: success
  type: str
"""

import json
from typing import List, Mapping

from ..module_utils.base.internal_module import serve
from ..module_utils.base.masking import HIDDEN, mask
from ..module_utils.contracts.rollout import ClusterReading
from ..module_utils.contracts.typed import Json
from ..module_utils.node import collector
from ..module_utils.slurm import cluster_state
from ..module_utils.slurm.client import Client
from ..module_utils.slurm.rollout import reloading, rollout_journal

ACTIONS = ["read_cluster", "read_journal", "record", "end_journal", "reconfigure", "give_back", "keep_logging"]
ARGUMENTS = {
    "action": {"type": "str", "choices": ACTIONS, "required": True},
    "arguments": {"type": "str", "required": True},
    "slurm_bin": {"type": "str", "default": ""},
}


def act(action: str, slurm_bin: str, arguments: Json, check_mode: bool) -> Mapping[str, object]:
    # The journal must work while slurmctld is down.
    if action == "read_journal":
        return rollout_journal.read(**arguments)
    if action == "end_journal":
        rollout_journal.remove(**arguments)
        return {}
    client = Client(slurm_bin)
    if action == "read_cluster":
        return ClusterReading(
            snapshot=collector.collect(slurm_bin, ask_driver=False) if arguments["with_files"] else {},
            cluster_state=cluster_state.collect(client, accounting=False),
        )
    if action == "reconfigure":
        return {"reloaded": reloading.reconfigure(client, **arguments)}
    if action == "record":
        rollout_journal.record(**arguments, reasons=_reasons_with_secrets(client, arguments["entries"]))
    elif action == "give_back":
        originals = rollout_journal.read(arguments.pop("journal"))["content"]["reasons"]
        reloading.give_back(client, **arguments, originals=originals)
    else:
        reloading.keep_logging(client, **arguments)
    return {}


def _reasons_with_secrets(client: Client, entries: Json) -> List[str]:
    """Such a drain reason leaves this host only masked, so the journal keeps the original to give back."""
    if HIDDEN not in json.dumps(entries.get("nodes")):
        return []
    return [node["Reason"] for node in client.nodes("").values() if mask(node["Reason"]) != node["Reason"]]


def main() -> None:
    serve(ARGUMENTS, act)


if __name__ == "__main__":
    main()

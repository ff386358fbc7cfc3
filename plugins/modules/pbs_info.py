#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_info
short_description: Read PBS's server, nodes, queues, resources and hooks
description:
  - Each kind is read in one call. Values are text, as PBS shows them.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: It never changes anything.
    support: full
  diff_mode:
    description: Shows nothing, since it never changes anything.
    support: full
options:
  gather:
    description: What to read. V(hooks) and V(scheduler) take root on the server's host, and fail without it.
    type: list
    elements: str
    choices: [server, nodes, queues, resources, hooks, scheduler]
    default: [server, nodes, queues, resources, hooks, scheduler]
"""

EXAMPLES = r"""
- name: Read PBS
  clusterproof.hpc.pbs_info:
  register: pbs

- name: Require that the scheduler counts GPUs
  ansible.builtin.assert:
    that: "'ngpus' in pbs.scheduler.resources"
"""

RETURN = r"""
server:
  description: The server's attributes.
  returned: when asked for
  type: dict
nodes:
  description: Each node's attributes, by name.
  returned: when asked for
  type: dict
queues:
  description: Each queue's attributes, by name.
  returned: when asked for
  type: dict
resources:
  description: Each custom resource's type and flag, by name.
  returned: when asked for
  type: dict
hooks:
  description: Each hook's attributes, by name.
  returned: when asked for
  type: dict
scheduler:
  description: Its C(resources) are those that the scheduler counts.
  returned: when asked for
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.typed import Json
from ..module_utils.pbs import scheduler
from ..module_utils.pbs.client import Client

PARTS = ["server", "nodes", "queues", "resources", "hooks", "scheduler"]
ARGUMENTS = {"gather": {"type": "list", "elements": "str", "choices": PARTS, "default": PARTS}}


def read(client: Client, part: str) -> Json:
    if part == "scheduler":
        return {"resources": scheduler.counted(scheduler.config(client))}
    by_name = client.objects(part.rstrip("s"))
    return next(iter(by_name.values())) if part == "server" else by_name


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    try:
        client = Client()
        module.exit_json(changed=False, **{part: read(client, part) for part in module.params["gather"]})
    except ClusterError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()

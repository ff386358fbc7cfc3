#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_resource
short_description: Declare PBS's custom resources, and have the scheduler count them
description:
  - The scheduler ignores a resource that is not on the C(resources:) line of sched_config. This keeps that line too.
  - A change makes the scheduler read all of sched_config again. So it is refused if that has an edit not yet in use.
  - Removing a resource also removes its values from every node.
  - Run it once, as root on the host of the server and the scheduler.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
extends_documentation_fragment:
  - clusterproof.hpc.common
  - clusterproof.hpc.common.pbs_objects
options:
  name:
    description: Resources.
    type: list
    elements: str
  type:
    description: The kind of value. PBS's default is V(string).
    type: str
    choices: [boolean, long, float, size, string, string_array]
  flag:
    description: PBS's flags, such as V(nh) for something that a host has and jobs use up.
    type: str
  schedulable:
    description: Whether it is on the scheduler's line. By default it is added if O(flag) has V(h), V(n), V(f) or V(q).
    type: bool
  items:
    suboptions:
      name:
        description: As O(name).
        type: list
        elements: str
        required: true
      state:
        description: As O(state).
        type: str
        choices: [present, absent]
        default: present
      type:
        description: As O(type).
        type: str
        choices: [boolean, long, float, size, string, string_array]
      flag:
        description: As O(flag).
        type: str
      schedulable:
        description: As O(schedulable).
        type: bool
"""

EXAMPLES = r"""
- name: Let jobs ask for GPUs
  clusterproof.hpc.pbs_resource:
    name: ngpus
    type: long
    flag: nh
"""

RETURN = r"""
changes:
  description: One line for each change.
  returned: success
  type: list
  elements: str
"""

from typing import List

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.typed import Json
from ..module_utils.pbs import objects, scheduler
from ..module_utils.pbs.client import Client
from ..module_utils.pbs.module import ONE_FORM, entries, result, specification

TYPES = ["boolean", "long", "float", "size", "string", "string_array"]


def declare(declared: List[Json], check_mode: bool) -> List[str]:
    counted = scheduler.declared(declared)
    client = Client()
    wanted = objects.wanted("resource", declared)
    # Find out first whether sched_config's `resources:` line can be changed, so that no resource is left uncounted.
    line_changes = scheduler.count(client, counted, check_mode=True)
    # After any change to a resource, the server too makes the scheduler read its file again.
    if scheduler.has_unloaded_edit(client) and (line_changes or objects.apply(client, "resource", wanted, True)):
        raise ClusterError(
            f"nothing was changed, because it would also load an edit to {client.home(scheduler.CONFIG)} that the "
            "scheduler has not read. Check that file, and send pbs_sched a SIGHUP"
        )
    return objects.apply(client, "resource", wanted, check_mode) + scheduler.count(client, counted, check_mode)


def main() -> None:
    spec = specification(type={"type": "str", "choices": TYPES}, flag={"type": "str"}, schedulable={"type": "bool"})
    module = AnsibleModule(spec, supports_check_mode=True, **ONE_FORM)
    module.exit_json(**result(lambda: declare(entries(module.params), module.check_mode)))


if __name__ == "__main__":
    main()

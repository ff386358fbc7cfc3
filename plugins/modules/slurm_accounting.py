#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: slurm_accounting
short_description: Declare Slurm's accounts, users, QOS and limits
description:
  - Reads the database in bulk, checks the whole declaration, makes the fewest writes, and reads the result back.
  - What is left out stays as it is. V(unset) clears a setting, or one TRES within it. V(0) is a limit.
  - Write a time in quotes, as V("2-00:00:00") or V("04:30:00"), or with a unit, as V(90m). A bare number is refused,
    because that is what YAML makes of an unquoted V(24:00:00).
  - "Write TRES as a mapping, such as V({cpu: 64, mem: 2T, gres/gpu: 8, \"gres/gpu:h100\": 2})."
  - Slurm keeps names and descriptions in lower case. Quotes, C(|) and backslashes in them are refused.
  - It changes only the cluster of the host that it runs on, and warns of limits that this cluster would not enforce.
  - Run it once, on one host, as root or a Slurm administrator.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Returns exactly the changes that it would make.
    support: full
  diff_mode:
    description: Shows one line for each change.
    support: full
options:
  accounts:
    description:
      - Each has a C(name), and may have C(state), C(parent), C(description), C(organization) and C(coordinators).
      - Each may also have the settings of an association. Those are C(fairshare), C(priority), C(qos), C(default_qos),
        C(grp_jobs), C(grp_jobs_accrue), C(grp_submit_jobs), C(grp_tres), C(grp_tres_mins), C(grp_tres_run_mins),
        C(grp_wall), C(max_jobs), C(max_jobs_accrue), C(max_submit_jobs), C(max_tres), C(max_tres_per_node),
        C(max_tres_mins), C(max_wall) and C(min_prio_threshold).
      - "C(state: absent) also removes the account's users from it. The accounts below it must be named too."
    type: list
    elements: raw
    default: []
  users:
    description:
      - Each has a C(name), and may have C(state), C(default_account), C(admin_level) and C(associations).
      - An association is an account's name, or has an C(account) and may have a C(partition), a C(state) and settings.
      - A new user's default account is the first one listed.
    type: list
    elements: raw
    default: []
  qos:
    description:
      - Each has a C(name), and may have C(state), C(description), C(priority), C(flags), C(preempt), C(preempt_mode),
        C(preempt_exempt_time), C(grace_time), C(usage_factor), C(usage_threshold) and C(limit_factor).
      - Its limits are the C(grp_) ones of an association, C(max_tres), C(max_tres_per_node), C(max_tres_mins),
        C(max_wall), C(min_tres) and C(min_prio_threshold).
      - C(max_tres), C(max_tres_run_mins), C(max_jobs), C(max_jobs_accrue) and C(max_submit_jobs) also come with
        C(_per_user) and C(_per_account) after them.
    type: list
    elements: raw
    default: []
  purge:
    description:
      - An account below which all that is not declared is removed. Something must be declared there.
      - It spares associations that have jobs, and root. It saves a dump first.
    type: str
    default: ""
  purge_qos:
    description: Also remove the QOS that are not declared, except V(normal) and those in use, on any cluster.
    type: bool
    default: false
  purge_limit:
    description: The most accounts, associations and QOS that a purge may remove. Past that, nothing is changed.
    type: int
    default: 10
  dump_folder:
    description: Where on the host a purge saves its dump.
    type: path
    default: ~/.local/state/clusterproof/dumps
  slurm_bin:
    description: The folder that holds C(sacctmgr), if it is neither on the PATH nor in a usual place.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Declare the site
  clusterproof.hpc.slurm_accounting:
    qos:
      - name: short
        max_wall: "04:00:00"
        max_tres_per_user: {gres/gpu: 8, gres/mps: 800, gres/shard: 32}
        flags: [DenyOnLimit]
    accounts:
      - {name: science, fairshare: 60}
      - {name: physics, parent: science, qos: [normal, short], grp_tres: {mem: 2T}, coordinators: [carol]}
    users:
      - {name: carol, associations: [physics]}
      - name: dave
        associations:
          - {account: physics, max_jobs: 20}
          - {account: physics, partition: gpu, max_jobs: 4}
  run_once: true

- name: Clear one limit, and remove whoever else is below science
  clusterproof.hpc.slurm_accounting:
    accounts:
      - {name: physics, grp_tres: {mem: unset}}
    users:
      - {name: carol, associations: [physics]}
    purge: science
  run_once: true
"""

RETURN = r"""
changes:
  description: One line for each entry that is added, changed or removed.
  returned: success
  type: list
  elements: str
  sample: ["~ account physics: grp_tres gres/gpu 8 -> 16"]
writes:
  description: How many sacctmgr commands made them.
  returned: success
  type: int
unenforced:
  description: The warnings about declared limits that this cluster would not enforce.
  returned: when slurmctld answers
  type: list
  elements: str
spared:
  description: What a purge left, and why.
  returned: success
  type: list
  elements: str
dump:
  description: The database before a purge, as a file for C(sacctmgr load).
  returned: when a purge removed something
  type: str
dump_json:
  description: The same with the QOS, as the options of this module.
  returned: when a purge removed something
  type: str
applied:
  description: The changes that were made. Running the task again makes the RV(remaining) ones.
  returned: when a write fails
  type: list
  elements: str
remaining:
  description: The changes that were not made.
  returned: when a write fails
  type: list
  elements: str
"""

import json
from contextlib import suppress

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.errors import ClusterError
from ..module_utils.contracts.typed import Json
from ..module_utils.slurm import cluster_state
from ..module_utils.slurm.accounting import apply
from ..module_utils.slurm.accounting.target import Purge
from ..module_utils.slurm.client import Client

ARGUMENTS = {
    **{name: {"type": "list", "elements": "raw", "default": []} for name in ("accounts", "users", "qos")},
    "purge": {"type": "str", "default": ""},
    "purge_qos": {"type": "bool", "default": False},
    "purge_limit": {"type": "int", "default": 10},
    "dump_folder": {"type": "path", "default": apply.DUMPS},
    "slurm_bin": {"type": "str", "default": ""},
}


def declare(options: Json, given: Json, check_mode: bool) -> Json:
    client = Client(options["slurm_bin"])
    purge = Purge(
        options["purge"].strip().lower(), options["purge_qos"], options["purge_limit"], client.user.pw_name.lower()
    )
    done = apply.apply(client, apply.cluster_name(client), given, purge, check_mode, options["dump_folder"])
    result = {"changed": bool(done.changes), "changes": done.changes, "writes": done.writes, "spared": done.spared}
    if done.changes:
        result["diff"] = {"prepared": "\n".join(done.changes)}
    if done.dump:
        result.update(dump=f"{done.dump}.cfg", dump_json=f"{done.dump}.json")
    # The action plugin removes `cluster` from the result, and finds in it the limits that would not be enforced.
    with suppress(ClusterError):
        state = {**cluster_state.collect(client, accounting=False), "accounting": {"entries": list(done.state.items())}}
        result["cluster"] = json.dumps({**state, "declared": done.declared})
    return result


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    # Ansible sends module.params back with the result, and these lists can be large.
    given = {name: module.params.pop(name) for name in ("accounts", "users", "qos")}
    try:
        module.exit_json(**declare(module.params, given, module.check_mode))
    except apply.Incomplete as error:
        module.fail_json(msg=str(error), changed=bool(error.applied), applied=error.applied, remaining=error.remaining)
    except ClusterError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()

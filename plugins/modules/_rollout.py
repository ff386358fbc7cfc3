#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_rollout.py.

DOCUMENTATION = r"""
module: _rollout
short_description: Write a planned change, and reload the daemons (internal)
description:
  - The steps of role C(configure) that make or undo a rollout.
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.configure
"""

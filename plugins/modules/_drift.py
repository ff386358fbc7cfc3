#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_drift.py.

DOCUMENTATION = r"""
module: _drift
short_description: Read the hosts and the scheduler, to compare them (internal)
description:
  - The steps of role C(drift) up to its report.
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.drift
"""

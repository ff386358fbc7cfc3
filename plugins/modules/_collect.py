#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_collect.py.

DOCUMENTATION = r"""
module: _collect
short_description: Save a host's snapshot in the run's folder (internal)
description:
  - A step of role C(validate).
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.validate
"""

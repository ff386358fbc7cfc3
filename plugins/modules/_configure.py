#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_configure.py.

DOCUMENTATION = r"""
module: _configure
short_description: Read the cluster, and plan a change to its files (internal)
description:
  - The steps of role C(configure) up to its rollout.
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.configure
"""

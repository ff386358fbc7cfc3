#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_begin.py.

DOCUMENTATION = r"""
module: _begin
short_description: Check a validation's variables, and make its folder (internal)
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

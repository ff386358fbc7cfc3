#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_choose.py.

DOCUMENTATION = r"""
module: _choose
short_description: List the hosts to try as the submit host (internal)
description:
  - A step of roles C(validate), C(configure) and C(drift).
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.validate
"""

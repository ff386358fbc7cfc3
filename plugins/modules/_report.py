#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_report.py.

DOCUMENTATION = r"""
module: _report
short_description: Judge a run, and write its reports (internal)
description:
  - The last step of roles C(validate) and C(drift).
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.validate
"""

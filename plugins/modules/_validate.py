#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_validate.py.

DOCUMENTATION = r"""
module: _validate
short_description: Read the cluster, and run a validation's jobs (internal)
description:
  - The steps of role C(validate) that talk to the scheduler.
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use it through the role
  ansible.builtin.import_role:
    name: clusterproof.hpc.validate
"""

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_cleanup.py.

DOCUMENTATION = r"""
module: _cleanup
short_description: Undo what killed validations left (internal)
description:
  - The steps of playbook C(cleanup) that concern validations.
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Use it through the playbook:
# ansible-playbook -i inventory.yml clusterproof.hpc.cleanup
"""

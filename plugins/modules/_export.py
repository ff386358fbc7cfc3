#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)
# This is only the documentation. The work is in plugins/action/_export.py.

DOCUMENTATION = r"""
module: _export
short_description: Write the cluster's settings as inventory variables (internal)
description:
  - The last step of playbook C(export).
  - It is not meant for use in playbooks, and its arguments and results can change in any release.
author: The clusterproof maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Use it through the playbook:
# ansible-playbook -i inventory.yml clusterproof.hpc.export
"""

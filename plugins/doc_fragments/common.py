# GNU General Public License v3.0+ (see LICENSE)


class ModuleDocFragment:
    """What the pages of several modules say alike."""

    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Returns the changes that it would make.
    support: full
  diff_mode:
    description: Shows one line for each change.
    support: full
"""

    PBS_OBJECTS = r"""
options:
  state:
    description: Whether it exists.
    type: str
    choices: [present, absent]
    default: present
  items:
    description: In place of O(name), several entries that each have the other options. All go in one batch.
    type: list
    elements: dict
"""

    PBS_ATTRIBUTES = r"""
options:
  attributes:
    description:
      - Attributes as qmgr names them, flat or nested. A list is joined with commas, and V(unset) clears one.
      - Values are compared by meaning, so V(1G) is V(1024mb) and V(3600) is V(01:00:00). What is left out stays.
    type: dict
    default: {}
"""

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE)

DOCUMENTATION = r"""
module: pbs_hook
short_description: Declare a PBS hook with its script and configuration
description:
  - A new hook is enabled only once it is whole. If any step fails, the old hook is put back.
  - A hook that stays enabled is never switched off, so for a moment its new script can meet its old configuration.
  - What is left out stays as it is. Run it once, as root on the server's host.
version_added: 0.1.0
author: The clusterproof maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Returns the changes that it would make.
    support: full
  diff_mode:
    description: Shows the attributes, the script and the configuration before and after.
    support: full
options:
  name:
    description: The hook.
    type: str
    required: true
  state:
    description: Whether the hook exists.
    type: str
    choices: [present, absent]
    default: present
  script:
    description: The Python text. Use C(lookup('file', PATH, rstrip=false)) for a file.
    type: str
  config:
    description: The configuration, as data or as text. JSON is checked before it is imported, and compared by meaning.
    type: raw
  config_format:
    description: V(text) takes O(config) as it is, for a hook whose configuration is not JSON.
    type: str
    choices: [json, text]
    default: json
  attributes:
    description: Any of C(event), C(enabled), C(alarm), C(order), C(freq), C(user), C(debug) and C(fail_action).
    type: dict
    default: {}
  wait:
    description: Seconds to wait until every mom has acknowledged the hook's present files. V(0) does not wait.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: Log each job on its first node
  clusterproof.hpc.pbs_hook:
    name: note
    script: |
      import pbs
      pbs.logmsg(pbs.LOG_DEBUG, f"begin {pbs.event().job.id}")
    config: {level: 1}
    attributes: {event: [execjob_begin], alarm: 10}
    wait: 30
"""

RETURN = r"""
changes:
  description: One line for each change.
  returned: success
  type: list
  elements: str
"""

import json
from contextlib import suppress
from typing import List

from ..module_utils.base.errors import ClusterError
from ..module_utils.base.internal_module import UnloggedModule
from ..module_utils.base.masking import mask
from ..module_utils.contracts.typed import Json
from ..module_utils.pbs import hooks, objects
from ..module_utils.pbs.client import Client
from ..module_utils.pbs.module import result

ARGUMENTS = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "script": {"type": "str"},
    "config": {"type": "raw"},
    "config_format": {"type": "str", "choices": ["json", "text"], "default": "json"},
    "attributes": {"type": "dict", "default": {}},
    "wait": {"type": "int", "default": 0},
}


def json_text(given: object, old: str) -> str:
    """PBS takes broken JSON without a word, and the hook then fails on every node."""
    try:
        parsed = json.loads(given) if isinstance(given, str) else given
    except ValueError as error:
        raise ClusterError(f"config is not JSON: {error}") from error
    with suppress(ValueError):
        if json.loads(old) == parsed:
            return old
    return given if isinstance(given, str) else json.dumps(given, indent=4) + "\n"


def declare(options: Json, check_mode: bool, diff: List[Json]) -> List[str]:
    """Return the lines that name the changes, and add to `diff` the script and the configuration if they change."""
    client = Client()
    name = options["name"]
    content = {part: options[part] for part in hooks.CONTENT if options[part] is not None}
    if "config" in content and (options["config_format"] == "json" or not isinstance(content["config"], str)):
        old = hooks.current(client, name)
        content["config"] = json_text(content["config"], old.content["config"] if old else "")
    if any("\0" in text for text in content.values()):
        raise ClusterError("PBS drops everything after a NUL character")
    hook = hooks.Hook(objects.attributes(options["attributes"]), content) if options["state"] == "present" else None
    done = hooks.apply(client, name, hook, check_mode)
    for part, text in content.items():
        if hook and text != done.before[part]:
            title = f"{part} of hook {name}"
            diff.append(
                {"before_header": title, "after_header": title, "before": mask(done.before[part]), "after": mask(text)}
            )
    if options["wait"] and not check_mode:
        hooks.wait_for_moms(client, name, options["wait"])
    return done.changes


def main() -> None:
    module = UnloggedModule(ARGUMENTS, supports_check_mode=True)
    diff: List[Json] = []
    outcome = result(lambda: declare(module.params, module.check_mode, diff))
    module.exit_json(**{**outcome, "diff": outcome.get("diff", []) + diff})


if __name__ == "__main__":
    main()

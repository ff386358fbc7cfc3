"""What the collection's internal modules share: arguments that are never logged, and one masked answer."""

import json
from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from ..contracts.typed import Json
from .errors import ClusterError
from .masking import mask, masked


class UnloggedModule(AnsibleModule):  # type: ignore[misc]
    """Ansible would write the arguments to the host's syslog, and send them back with the result for -vvv to show.

    `no_log` is no cure: it also blanks every part of the result that looks like an argument.
    """

    def log(self, *_: object, **__: object) -> None:
        pass

    def exit_json(self, **result: object) -> None:
        super().exit_json(invocation={}, **result)

    def fail_json(self, msg: str, **result: object) -> None:
        super().fail_json(mask(msg), invocation={}, **result)


def serve(specification: Json, act: Callable[..., Any], mask_answer: Callable[[Json], Json] = masked) -> None:
    """Call `act` with the module's options, of which `arguments` is JSON text, and end the module."""
    module = UnloggedModule(specification, supports_check_mode=True)
    options = {**module.params, "arguments": json.loads(module.params["arguments"])}
    try:
        answer = act(**options, check_mode=module.check_mode)
    except ClusterError as error:
        module.fail_json(str(error))
    except OSError as error:
        hint = "; add --become" if isinstance(error, PermissionError) else ""
        module.fail_json(f"cannot use {error.filename}: {error.strerror}{hint}")
    module.exit_json(changed=False, answer=json.dumps(mask_answer(answer)))

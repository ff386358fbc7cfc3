"""What the modules for PBS's objects share."""

from typing import Callable, List

from ..base.errors import ClusterError
from ..contracts.typed import Json
from . import objects
from .client import Client


def specification(**more: Json) -> Json:
    """One object, or many that are alike, through `name`. Many that differ, through `items`."""
    entry: Json = {
        "name": {"type": "list", "elements": "str"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        **(more or {"attributes": {"type": "dict", "default": {}}}),
    }
    return {
        **entry,
        "items": {
            "type": "list",
            "elements": "dict",
            "options": {**entry, "name": {**entry["name"], "required": True}},
        },
    }


ONE_FORM = {"required_one_of": [("name", "items")], "mutually_exclusive": [("name", "items")]}


def entries(options: Json) -> List[Json]:
    return [options] if options["items"] is None else list(options["items"])


def declare(kind: str, options: Json, check_mode: bool) -> Json:
    return result(lambda: objects.apply(Client(), kind, objects.wanted(kind, entries(options)), check_mode))


def result(work: Callable[[], List[str]]) -> Json:
    """The one error boundary."""
    try:
        changes = work()
    except ClusterError as error:
        return {"failed": True, "msg": str(error)}
    diff = [{"prepared": "\n".join(changes)}] if changes else []
    return {"changed": bool(changes), "changes": changes, "diff": diff}

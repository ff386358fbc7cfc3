"""Whether a saved value has its type. A file can be damaged or edited, and must then never count as proof."""

from collections.abc import Callable, Sequence
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

Checker = Callable[[Any], str]


def damage(value: object, shape: Any) -> str:
    """Where the value first departs from the type, or nothing if it has it. A key that the type lacks is ignored."""
    return _checker(shape)(value).lstrip(". ")


@cache
def _checker(shape: Any) -> Checker:
    origin, arguments = get_origin(shape), get_args(shape)
    if shape is Any:
        return lambda value: ""
    if is_typeddict(shape):
        return _record_checker(shape)
    if origin in (Union, UnionType):
        return _choice_checker([_checker(choice) for choice in arguments])
    if origin is Sequence:
        return _items_checker(list, _checker(arguments[0]))
    if origin in (list, dict):
        return _items_checker(origin, _checker(arguments[-1]))
    kinds = (int, float) if shape is float else shape
    return lambda value: "" if isinstance(value, kinds) else f" is not a {shape.__name__}"


def _record_checker(shape: Any) -> Checker:
    fields = {name: _checker(kind) for name, kind in get_type_hints(shape).items()}

    def check(value: Any) -> str:
        if not isinstance(value, dict):
            return " is not a mapping"
        for name, check_field in fields.items():
            if name in value and (problem := check_field(value[name])):
                return f".{name}{problem}"
            if name not in value and name in shape.__required_keys__:
                return f".{name} is missing"
        return ""

    return check


def _items_checker(container: type, check_item: Checker) -> Checker:
    def check(value: Any) -> str:
        if not isinstance(value, container):
            return f" is not a {container.__name__}"
        items: Any = value.values() if isinstance(value, dict) else value
        problem = next(filter(None, map(check_item, items)), "")
        return f"[]{problem}" if problem else ""

    return check


def _choice_checker(choices: list[Checker]) -> Checker:
    def check(value: Any) -> str:
        problem = choices[0](value)
        return problem if problem and all(other(value) for other in choices[1:]) else ""

    return check

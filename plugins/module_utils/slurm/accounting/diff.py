"""The difference between two states, as a short list for a person to review."""

from typing import Any, Dict, Iterator, List, Tuple

from .fields import FIELDS, Entries, EntryKey, EntrySettings, label

_ORDER = ("qos", "account", "user", "association")


def differing(old: EntrySettings, new: EntrySettings) -> List[str]:
    return [option for option in {**old, **new} if old.get(option) != new.get(option)]


def text(value: Any) -> str:
    if value is None:
        return "unset"
    return ",".join(value) if isinstance(value, list) else str(value)


def differing_values(kind: str, old: EntrySettings, new: EntrySettings) -> Iterator[Tuple[str, Any, Any]]:
    for option, field in FIELDS[kind].items():
        if old.get(option) == new.get(option):
            continue
        before, after = (field.kind.shown(settings[option]) if option in settings else None for settings in (old, new))
        if isinstance(before or after, dict):
            before, after = before or {}, after or {}
            yield from ((f"{option} {name}", before.get(name), after.get(name)) for name in differing(before, after))
        else:
            yield option, before, after


def describe(have: Entries, want: Entries) -> Dict[EntryKey, str]:
    lines = {}
    changed = (key for key in {**have, **want} if have.get(key) != want.get(key))
    for key in sorted(changed, key=lambda key: (_ORDER.index(key[0]), key)):
        if key not in want:
            lines[key] = f"- {label(key)}"
        elif key in have:
            values = (
                f"{name} {text(old)} -> {text(new)}"
                for name, old, new in differing_values(key[0], have[key], want[key])
            )
            lines[key] = f"~ {label(key)}: {', '.join(values)}"
        else:
            values = (f"{name} {text(new)}" for name, __, new in differing_values(key[0], {}, want[key]))
            lines[key] = f"+ {label(key)}: {', '.join(values)}".rstrip(": ")
    return lines


def unmet(have: Entries, want: Entries, now: Entries) -> List[EntryKey]:
    """The changes from `have` to `want` that `now` does not show. What others have done meanwhile does not count."""

    def met(key: EntryKey) -> bool:
        if key not in want or key not in now:
            return (key in want) == (key in now)
        options = differing(have.get(key, {}), want[key])
        if key not in have:
            options.append("admin_level")
        return all(now[key].get(option) == want[key].get(option) for option in options)

    return [key for key in {**have, **want} if have.get(key) != want.get(key) and not met(key)]

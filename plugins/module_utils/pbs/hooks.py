"""Hooks: their attributes, their script and their configuration, changed together or not at all."""

import base64
import json
import time
from contextlib import suppress
from typing import Dict, List, NamedTuple, Optional

from ..base.digests import slow_digest, without_comments
from ..base.errors import ClusterError
from ..base.text_file import read
from . import objects
from .client import Client, named

CONTENT = {"script": "application/x-python", "config": "application/x-config"}
ENDINGS = {"script": "PY", "config": "CF"}


class Hook(NamedTuple):
    attributes: Dict[str, Optional[str]]
    content: Dict[str, str]  # by the keys of CONTENT


class HookOutcome(NamedTuple):
    changes: List[str]
    before: Dict[str, str]


def content(client: Client, name: str, part: str) -> str:
    """Not as text: that would turn CRLF into LF. Each line of the base64 form is padded on its own."""
    encoded = client.run("qmgr", "-c", f"export hook {named(name)} {CONTENT[part]} base64").checked()
    return b"".join(map(base64.b64decode, encoded.split())).decode("utf-8", "replace")


def digest(part: str, text: str) -> str:
    """Of what a script or a configuration says. Either may hold a password."""
    with suppress(ValueError):
        text = json.dumps(json.loads(text), sort_keys=True) if part == "config" else text
    return slow_digest(without_comments(text.replace("\r\n", "\n").encode())) if text.strip() else "none"


def current(client: Client, name: str) -> Optional[Hook]:
    found = client.objects("hook").get(name)
    return None if found is None else Hook(dict(found), {part: content(client, name, part) for part in CONTENT})


def _write(client: Client, name: str, hook: Hook) -> None:
    """A new hook starts out enabled, so it is made disabled, and its attributes come last."""
    live = current(client, name)
    directives = [] if live else [f"create hook {named(name)} enabled=false"]
    if live and objects.same("enabled", "false", hook.attributes.get("enabled")):
        directives.append(f"set hook {named(name)} enabled=false")
    for part, text in hook.content.items():
        if text != (live.content[part] if live else ""):
            directives += [f"import hook {name} {CONTENT[part]} base64 -", base64.encodebytes(text.encode()).decode()]
    client.qmgr(directives)
    attributes = hook.attributes if live else {"enabled": "true", **hook.attributes}
    # A change of events resets the attributes that depend on them, so it goes before those.
    for some in (["event"], [key for key in attributes if key != "enabled"], ["enabled"]):
        objects.apply(client, "hook", {name: {key: attributes[key] for key in some if key in attributes}})
    differing = [part for part, text in hook.content.items() if content(client, name, part) != text]
    if differing:
        raise ClusterError(f"PBS does not hold the {differing[0]} that was imported")


def apply(client: Client, name: str, hook: Optional[Hook], check_mode: bool = False) -> HookOutcome:
    old = current(client, name)
    before = old.content if old else dict.fromkeys(CONTENT, "")
    have = {name: {key: value or "" for key, value in old.attributes.items()}} if old else {}
    changes = objects.plan("hook", have, {name: hook and hook.attributes}, {}).changes
    changes += [
        f"~ hook {name}: {part}" for part, text in (hook.content if hook else {}).items() if text != before[part]
    ]
    if hook and not old and not hook.content.get("script"):
        raise ClusterError(f"hook {name} is new, and so needs a script")
    if changes and not check_mode and not hook:
        client.qmgr([f"delete hook {named(name)}"])
    elif changes and not check_mode and hook:
        try:
            _write(client, name, hook)
        except ClusterError as error:
            if old:
                _write(client, name, old)
            else:
                objects.apply(client, "hook", {name: None})
            raise ClusterError(f"{error}. Hook {name} is as it was.") from error
    return HookOutcome(changes, before)


def wait_for_moms(client: Client, name: str, seconds: int) -> None:
    """The server keeps, for each mom, what it has still to send. A mom that has answered holds the server's bytes."""
    end = time.monotonic() + seconds
    while True:
        # The server writes this file a moment after a change.
        time.sleep(0.5)
        rows = [line.split() for line in (read(client.home("server_priv/hooks/tracking.TR")) or "").splitlines()]
        behind = sorted(row[0].rpartition(":")[0] for row in rows if row[1:2] == [name] and row[2] != "0")
        if not behind:
            return
        if time.monotonic() > end:
            raise ClusterError(f"after {seconds} s, hook {name} has not reached {', '.join(behind[:20])}")

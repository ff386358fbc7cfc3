"""Pack the probe into one shell script, so that it needs neither a shared file system nor anything installed."""

import base64
import inspect
import json
import re
import sys
import threading
import zlib
from functools import lru_cache
from importlib.util import resolve_name
from types import ModuleType
from typing import Dict

from ..command import Json
from . import cuda, probe, snapshot  # noqa: F401 (the probe imports the other two late)

# Exit codes 126 and 127 say that this Python is not there, or too old.
_SCRIPT = """#!/bin/sh
for python in python3 /usr/bin/python3 /usr/libexec/platform-python; do
    command -v "$python" >/dev/null || continue
    "$python" -I -S - <<'END'
import sys
sys.version_info >= (3, 6) or sys.exit(127)
import base64, importlib.machinery, json, zlib
SOURCES = json.loads(zlib.decompress(base64.b64decode({sources!r})).decode())
class Bundle:
    def find_spec(self, name, *_):
        if name.partition(".")[0] == "bundle":
            return importlib.machinery.ModuleSpec(name, self, is_package=name not in SOURCES)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(SOURCES.get(module.__name__, ""), module.__name__, "exec"), module.__dict__)
sys.meta_path.insert(0, Bundle())
from {entry} import main
main(json.loads({options!r}))
END
    code=$?
    [ $code = 126 ] || [ $code = 127 ] || exit $code
done
echo "this node has no Python 3.6 or later" >&2
exit 127
"""
_ROOT = probe.__name__.rpartition(".node.")[0]
_PACKING = threading.Lock()  # inspect.getsource fails when two threads ask it for a zipped module at once


def _needed(module: ModuleType, found: Dict[str, str]) -> Dict[str, str]:
    """The source of the module, and of all that it imports from this package."""
    source = found[module.__name__] = inspect.getsource(module)
    for origin, names in re.findall(r"(?m)^ *from (\.+[\w.]*) import (.*)", source):
        base = resolve_name(origin, module.__name__.rpartition(".")[0])
        for name in (base, *(f"{base}.{name.split()[0]}" for name in names.split(","))):
            if name in sys.modules and name not in found and not hasattr(sys.modules[name], "__path__"):
                _needed(sys.modules[name], found)
    return found


@lru_cache(maxsize=None)
def _sources(entry: ModuleType) -> str:
    sources = {name.replace(_ROOT, "bundle"): source for name, source in _needed(entry, {}).items()}
    return base64.b64encode(zlib.compress(json.dumps(sources).encode())).decode()


def script(options: Json, entry: ModuleType = probe) -> str:
    """A script that calls the `main` of `entry` with the options."""
    name = entry.__name__.replace(_ROOT, "bundle")
    with _PACKING:
        sources = _sources(entry)
    return _SCRIPT.format(sources=sources, entry=name, options=json.dumps(options))

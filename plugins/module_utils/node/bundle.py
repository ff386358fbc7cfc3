"""Pack Python code into one shell script, so that it needs neither a shared file system nor anything installed."""

import ast
import base64
import importlib
import inspect
import json
import shlex
import zlib
from functools import lru_cache
from importlib.util import resolve_name
from typing import Dict, Iterator, Mapping

# Exit codes 126 and 127 say that this Python is not there, or too old.
# It has no here-document, because bash keeps those in /tmp, which may be full.
_SCRIPT = """#!/bin/sh
program={program}
for python in python3 /usr/bin/python3 /usr/libexec/platform-python; do
    command -v "$python" >/dev/null || continue
    printf %s "$program" | "$python" -I -S -
    code=$?
    [ $code = 126 ] || [ $code = 127 ] || exit $code
done
echo "{no_python}" >&2
exit 127
"""
NO_PYTHON = "this node has no Python 3.6 or later"
_PROGRAM = """import sys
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
from bundle.{entry} import main
main(json.loads({options!r}))
"""
_ROOT = __name__.rpartition(".node.")[0]


def _imported_by(name: str, source: str) -> Iterator[str]:
    """The modules of this package that a module imports, also inside its functions."""
    for statement in ast.walk(ast.parse(source)):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            origin = resolve_name("." * statement.level + (statement.module or ""), name.rpartition(".")[0])
            if hasattr(importlib.import_module(origin), "__path__"):
                yield from (f"{origin}.{alias.name}" for alias in statement.names)
            else:
                yield origin


@lru_cache(maxsize=None)
def pack(*modules: str) -> str:
    """The source of the modules, such as "node.probe", and of all that they import from this package."""
    sources: Dict[str, str] = {}
    wanted = [f"{_ROOT}.{module}" for module in modules]
    while wanted:
        name = wanted.pop()
        if name not in sources:
            sources[name] = inspect.getsource(importlib.import_module(name))
            wanted += _imported_by(name, sources[name])
    renamed = {name.replace(_ROOT, "bundle"): source for name, source in sources.items()}
    return base64.b64encode(zlib.compress(json.dumps(renamed).encode())).decode()


def script(packed: str, entry: str, options: Mapping[str, object]) -> str:
    """A script that calls the `main` of module `entry` with the options."""
    program = _PROGRAM.format(sources=packed, entry=entry, options=json.dumps(options))
    return _SCRIPT.format(program=shlex.quote(program), no_python=NO_PYTHON)

"""Pack the probe into one shell script, so that it needs neither a shared file system nor anything installed."""

import base64
import inspect
import json
import zlib
from functools import lru_cache

from .. import command, hostlist
from ..command import Json
from ..pbs import locate as pbs
from ..slurm import conf, gres, locate
from . import cuda, hardware, probe, snapshot, system

_SCRIPT = """#!/bin/sh
for python in python3 /usr/bin/python3 /usr/libexec/platform-python; do
    "$python" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 6))' 2>/dev/null && exec "$python" -I -S - <<'END'
import base64, importlib.machinery, json, sys, zlib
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
from bundle.node.probe import main
main(json.loads({options!r}))
END
done
echo "this node has no Python 3.6 or later" >&2
exit 127
"""


@lru_cache(maxsize=None)
def _sources() -> str:
    root = command.__name__.rpartition(".")[0]
    modules = (command, hostlist, conf, gres, locate, pbs, cuda, hardware, probe, snapshot, system)
    sources = {module.__name__.replace(root, "bundle"): inspect.getsource(module) for module in modules}
    return base64.b64encode(zlib.compress(json.dumps(sources).encode())).decode()


def script(options: Json) -> str:
    return _SCRIPT.format(sources=_sources(), options=json.dumps(options))

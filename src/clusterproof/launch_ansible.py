"""Start ansible-playbook with output that is dropped once it cannot be written: launch_ansible.py PROGRAM [ARGUMENT...]

Ansible prints from the thread that collects results. After `| head`, that thread dies of the broken pipe, and the
playbook then waits for ever. This way the run goes on to its end, cleans up, and writes its reports.
"""

import io
import runpy
import sys
from typing import Any, TextIO


class _Dropping(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _dropping(stream: TextIO) -> TextIO:
    file = io.BufferedWriter(_Dropping(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True)


if __name__ == "__main__":
    del sys.path[0], sys.argv[0]
    sys.stdout, sys.stderr = _dropping(sys.stdout), _dropping(sys.stderr)
    runpy.run_path(sys.argv[0], run_name="__main__")

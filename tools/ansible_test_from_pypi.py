"""ansible-test, for a machine that reaches nothing but PyPI.

ansible-test makes a virtual environment for each sanity test. It downloads pip for them from a server of Ansible's,
and pylint's dill from GitHub. This installs the same pinned requirements with the pip at hand, and takes from PyPI
what is pinned to another address. The tests themselves are not changed.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import ansible_test._internal
from ansible_test._internal.commands import sanity
from ansible_test._internal.python_requirements import PipInstall

# ansible-test keeps the environments below $HOME, where an ordinary run of it must not find these.
HOME = Path(__file__).resolve().parents[1] / ".ansible/sanity"
USERS_ENVIRONMENT = dict(os.environ)  # pip needs the real $HOME for its configuration
# The test `import` unloads the collection after each file, and Ansible's loader keeps no bytecode. Without this, the
# test spends most of its time compiling the same files again.
COMPILE_ONCE = """
import builtins, functools

real, cached = compile, functools.cache(compile)
builtins.compile = lambda *args, **named: (cached if not args and named.get("flags") == 0 else real)(*args, **named)
"""


def install(_options, python, commands, _connection):
    """Stands in for ansible-test's run_pip."""
    files = [text for command in commands if isinstance(command, PipInstall) for _, text in command.requirements]
    requirements = re.findall(r"(?m)^\w[\w.-]*(?:==\S+)?", "\n".join(files))
    if requirements:
        # The files list every dependency. Most of what they install is never imported, so compiling it is wasted.
        pip = [sys.executable, "-m", "pip", "--python", python.path, "--quiet", "--quiet"]
        subprocess.run([*pip, "install", "--no-deps", "--no-compile", *requirements], env=USERS_ENVIRONMENT, check=True)
    if "/sanity.import." in python.path:
        libraries = Path(python.path).parents[1] / f"lib/python{python.version}/site-packages"
        (libraries / "sitecustomize.py").write_text(COMPILE_ONCE)


if __name__ == "__main__":
    if not hasattr(sanity, "run_pip"):
        sys.exit(f"This version of ansible-test installs its requirements in another way. Update {__file__}.")
    sanity.run_pip = install
    HOME.mkdir(parents=True, exist_ok=True)
    os.environ["HOME"] = str(HOME)
    ansible_test._internal.main()

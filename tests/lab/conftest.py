import os
import shutil

import pytest

from tests.harness import Bench


@pytest.fixture
def bench(tmp_path):
    """Each test starts a lab of its own, which takes two or three seconds."""
    if not shutil.which("podman"):
        pytest.skip("the lab needs podman; `make setup` installs it")
    one = Bench(f"test-{os.getpid()}", tmp_path)
    yield one
    one.lab.down()

"""One run at a time on a node. Two would each hold what the other waits for."""

import errno
import fcntl
import os
import zlib
from contextlib import contextmanager
from typing import Iterable, Iterator

from ..base.errors import ClusterError
from ..base.hostlist import fold
from . import journal


@contextmanager
def alone_on(cluster: str, nodes: Iterable[str]) -> Iterator[None]:
    """Each node stands for one byte of an empty file. The kernel drops the locks of a run that dies."""
    taken = []
    with open(os.path.join(os.path.dirname(journal.folder()), "nodes.lock"), "ab") as file:
        for node in sorted(nodes):
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(f"{cluster} {node}".encode()))
            except OSError as error:
                # Any other error means that the file system has no locks, which is no reason to test nothing.
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    taken.append(node)
        if taken:
            raise ClusterError(f"another run is testing {fold(taken)}; start this one again when it has ended")
        yield

"""Replace a file in one step, through any symbolic link, keeping its owner and mode."""

import fcntl
import glob
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from typing import IO, Iterator


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Many hosts may be changing one shared file. The file itself is replaced, so the lock is a file beside it."""
    folder, name = os.path.split(os.path.realpath(path))
    lock = os.path.join(folder, f".{name}.lock")
    while True:
        with open(lock, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                current = os.path.samestat(os.fstat(file.fileno()), os.stat(lock))
            except FileNotFoundError:
                current = False
            # Otherwise the holder that we waited for has removed it.
            if current:
                try:
                    yield
                finally:
                    os.unlink(lock)
                return


def _like(source: str, copy: str) -> None:
    found = os.stat(source)
    os.chown(copy, found.st_uid, found.st_gid)
    shutil.copystat(source, copy)


@contextmanager
def _new_file(path: str) -> Iterator[IO[bytes]]:
    """A file that appears at `path` whole, or not at all."""
    handle, new = tempfile.mkstemp(dir=os.path.dirname(path), prefix=_unfinished_prefix(path))
    os.close(handle)
    try:
        with open(new, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(new, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(new)


def _unfinished_prefix(path: str) -> str:
    return f".clusterproof-new-{os.path.basename(path)}."


def remove_unfinished(path: str) -> None:
    """What a writer of this file, or of a copy of it, left when it was killed. The caller holds the lock."""
    real = os.path.realpath(path)
    for unfinished in glob.glob(glob.escape(os.path.join(os.path.dirname(real), _unfinished_prefix(real))) + "*"):
        os.unlink(unfinished)


def save(path: str, suffix: str) -> str:
    """Keep a copy beside the real file, and return its name."""
    real = os.path.realpath(path)
    with open(real, "rb") as old, _new_file(real + suffix) as copy:
        shutil.copyfileobj(old, copy)
        copy.flush()
        _like(real, copy.name)
    return real + suffix


def replace(path: str, text: str) -> None:
    real = os.path.realpath(path)
    with _new_file(real) as file:
        file.write(text.encode("utf-8", "surrogateescape"))
        file.flush()
        if os.path.exists(real):
            _like(real, file.name)
            os.utime(file.name)
        else:
            os.chmod(file.name, 0o644)

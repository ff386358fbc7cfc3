"""Replace a file in one step, through any symbolic link, keeping its owner and mode."""

import fcntl
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from typing import Iterator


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


def save(path: str, suffix: str) -> str:
    """Keep a copy beside the real file, and return its name. An empty `.absent` file stands for no file."""
    real = os.path.realpath(path)
    if not os.path.exists(real):
        open(f"{real}{suffix}.absent", "w").close()
        return f"{real}{suffix}.absent"
    with open(real, "rb") as old, open(real + suffix, "xb", opener=lambda at, flags: os.open(at, flags, 0o600)) as copy:
        shutil.copyfileobj(old, copy)
    _like(real, real + suffix)
    return real + suffix


def restore(path: str, saved: str) -> None:
    if saved.endswith(".absent"):
        with suppress(FileNotFoundError):
            os.unlink(os.path.realpath(path))
        os.unlink(saved)
    else:
        os.replace(saved, os.path.realpath(path))


def replace(path: str, text: str) -> None:
    real = os.path.realpath(path)
    handle, new = tempfile.mkstemp(dir=os.path.dirname(real), prefix=f".{os.path.basename(real)}.")
    try:
        with open(handle, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        if os.path.exists(real):
            _like(real, new)
            os.utime(new)
        else:
            os.chmod(new, 0o644)
        os.replace(new, real)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(new)

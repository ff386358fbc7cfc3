"""The copies of a host's old files that a rollout keeps until it has ended.

A copy is FILE.TAG.DIGEST, where DIGEST is that of the text which replaced it. So the host alone can tell what to put
back, and whether somebody has edited the file since.
"""

import glob
import hashlib
import os
from contextlib import suppress
from typing import List

from ...base import rewrite
from ...base.errors import ClusterError
from ...slurm_files import conf

_ABSENT = ".absent"  # an empty copy with this ending stands for a file that did not exist


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:12]


def keep(path: str, tag: str, new_text: str) -> None:
    suffix = f".{tag}.{_digest(new_text)}"
    if os.path.exists(path):
        rewrite.save(path, suffix)
    else:
        open(os.path.realpath(path) + suffix + _ABSENT, "w").close()


def copies(path: str, tag: str) -> List[str]:
    return glob.glob(f"{glob.escape(os.path.realpath(path))}.{tag}.*")


def _text(path: str) -> str:
    return conf.read_file(path) if os.path.exists(path) else ""


def put_back(path: str, tag: str) -> None:
    rewrite.remove_unfinished(path)
    for copy in copies(path, tag):
        written = copy.rpartition(f".{tag}.")[2].replace(_ABSENT, "")
        if _digest(_text(path)) != written and _text(path) != _text(copy):
            raise ClusterError(
                f"{path} was edited after the run wrote it, and is left as it is. "
                f"Correct it with the help of the old file, {copy}, and then remove that"
            )
        if copy.endswith(_ABSENT):
            with suppress(FileNotFoundError):
                os.unlink(os.path.realpath(path))
            os.unlink(copy)
        else:
            os.replace(copy, os.path.realpath(path))


def discard(path: str, tag: str) -> None:
    for copy in copies(path, tag):
        os.unlink(copy)

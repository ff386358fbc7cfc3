"""Apply a change to this host's Slurm files: work it out, let slurmd read it, and write it."""

import os
from contextlib import ExitStack
from typing import Dict

from .. import rewrite
from ..command import ClusterError, Json
from . import candidate, conf, edit, gres, trial


def apply(request: Json, write: bool) -> Json:
    """The change is worked out again here, under the lock, because another host may have written meanwhile."""
    paths, change = request["paths"], request["change"]
    with ExitStack() as locks:
        for name in sorted(change) if write else ():
            locks.enter_context(rewrite.locked(paths[name]))
        texts = candidate.texts(paths, conf.read_file, change)
        diff = [_diff(path, text) for path, text in sorted(texts.items())]
        untried = ""
        if texts and request["try_as"]:
            read = candidate.overlay(conf.read_file, texts)
            read = candidate.overlay(read, candidate.texts(paths, read, request.get("assume", {})))
            untried = trial.confirm(request["slurmd"], gres.load(paths, read), request["try_as"])
        saved = _write(texts, request["save"]) if write else {}
    return {"diff": diff, "saved": saved, "untried": untried}


def _diff(path: str, text: str) -> Json:
    def shown(content: str) -> str:
        return conf.without_secrets(content).encode("utf-8", "replace").decode()

    return {
        "before_header": path,
        "after_header": path,
        "before": shown(edit.text_of(conf.read_file, path)),
        "after": shown(text),
    }


def _write(texts: Dict[str, str], suffix: str) -> Dict[str, str]:
    """All of the files or none. The old ones stay under `suffix`, if there is one."""
    saved: Dict[str, str] = {}
    try:
        for path, text in texts.items():
            saved[path] = rewrite.save(path, suffix or f".clusterproof-{os.getpid()}")
            rewrite.replace(path, text)
    except OSError as error:
        put_back(saved)
        raise ClusterError(f"cannot write {path}: {error.strerror}") from error
    if not suffix:
        discard(saved)
    return saved if suffix else {}


def put_back(saved: Dict[str, str]) -> None:
    for path, copy in saved.items():
        rewrite.restore(path, copy)


def discard(saved: Dict[str, str]) -> None:
    for copy in saved.values():
        os.unlink(copy)

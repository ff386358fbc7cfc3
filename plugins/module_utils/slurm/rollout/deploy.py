"""Apply a change to this host's Slurm files: work it out, let slurmd read it, and write it."""

import os
from contextlib import ExitStack, contextmanager
from typing import Dict, Iterable, Iterator, List

from ...base import rewrite
from ...base.errors import ClusterError
from ...contracts.rollout import Diff, FilesAnswer, FilesRequest
from ...slurm_files import candidate, conf, edit, gres
from .. import usable_paths
from . import old_files, slurmd_check


@contextmanager
def _locked(paths: Iterable[str]) -> Iterator[None]:
    with ExitStack() as locks:
        # Two names of one file take one lock, because a second lock would wait for the first.
        for path in sorted({os.path.realpath(path) for path in paths}):
            locks.enter_context(rewrite.locked(path))
        yield


def apply(request: FilesRequest, write: bool) -> FilesAnswer:
    """The change is worked out again here, under the lock, because another host may have written meanwhile."""
    paths = request["paths"]
    tag = request.get("tag", "")
    with _locked([paths[name] for name in request["change"]] if write else []):
        edited = _edited(request.get("fingerprints", {}), tag)
        if edited:
            raise ClusterError(f"somebody has changed {', '.join(edited)} since this run read it")
        texts = candidate.texts(paths, conf.read_file, request["change"])
        _refuse_unwritable(texts, tag)
        diff = [_diff(path, text) for path, text in sorted(texts.items())]
        warnings = usable_paths.check(request.get("named", []))
        if texts and request["try_as"]:
            read = candidate.overlay(conf.read_file, texts)
            read = candidate.overlay(read, candidate.texts(paths, read, request.get("assume", {})))
            untried = slurmd_check.confirm(request["slurmd"], gres.load(paths, read), request["try_as"])
            if untried:
                warnings.append(f"slurmd -G was not asked about the new files, because {untried}")
        backups = _write(texts, tag, request.get("backup", "")) if write else []
    return {"diff": diff, "backups": backups, "warnings": warnings}


def _edited(fingerprints: Dict[str, str], tag: str) -> List[str]:
    """The files that are not as the rollout judged them.

    Another host of the rollout may have written a shared file already. Then its copy of the old file is compared.
    """
    edited = []
    for path, judged in fingerprints.items():
        old = next(iter(old_files.copies(path, tag)), path)
        text = conf.read_file(old, errors="replace") if os.path.exists(old) else ""
        if conf.fingerprint(conf.without_secrets(text)) != judged:
            edited.append(path)
    return edited


def _refuse_unwritable(texts: Dict[str, str], tag: str) -> None:
    for path in texts:
        if not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
            hint = "add --become" if os.geteuid() else "its file system is read-only, or does not trust root"
            raise ClusterError(f"cannot write {path}: Permission denied; {hint}")
        if tag and old_files.copies(path, tag):
            raise ClusterError(f"{path} is shared with a host for which the inventory declares something else")


def _diff(path: str, text: str) -> Diff:
    def shown(content: str) -> str:
        return conf.without_secrets(content).encode("utf-8", "replace").decode()

    return {
        "before_header": path,
        "after_header": path,
        "before": shown(edit.text_of(conf.read_file, path)),
        "after": shown(text),
    }


def _write(texts: Dict[str, str], tag: str, backup_suffix: str) -> List[str]:
    """Write all of the files or none. Returns the paths of the backups."""
    backups = []
    old_texts = {path: conf.read_file(path) for path in texts if os.path.exists(path)}
    written: List[str] = []
    try:
        for path, text in texts.items():
            if tag:
                old_files.keep(path, tag, text)
            elif backup_suffix and path in old_texts:
                backups.append(rewrite.save(path, backup_suffix))
            rewrite.replace(path, text)
            written.append(path)
    except OSError as error:
        # A rollout puts its files back in a step of its own.
        if not tag:
            _restore(written, old_texts)
        raise ClusterError(f"cannot write {path}: {error.strerror}") from error
    return backups


def _restore(written: List[str], old_texts: Dict[str, str]) -> None:
    for path in written:
        if path in old_texts:
            rewrite.replace(path, old_texts[path])
        else:
            os.unlink(path)


def put_back(tag: str, paths: Dict[str, str], writes: List[str], fingerprints: Dict[str, str]) -> FilesAnswer:
    """Returns the files that are still not as the rollout found them, because somebody else has edited them."""
    with _locked(paths.values() if writes else []):
        for path in writes:
            old_files.put_back(path, tag)
        return {"edited": _edited(fingerprints, tag)}


def discard(tag: str, paths: Dict[str, str], writes: List[str]) -> FilesAnswer:
    with _locked(paths.values() if writes else []):
        for path in writes:
            old_files.discard(path, tag)
    return {}

"""The scripts, keys, files and commands that `drift` watches. Their content stays on the host unless a site asks."""

import glob
import os
import re
from typing import Dict, Iterable, List

from ..base.command import run
from ..base.digests import digest, shown, slow_digest, without_comments
from ..base.masking import mask
from ..contracts.snapshot import SiteWatch, Watch, Watched, WatchedValue
from ..slurm_files import conf

MAX_SHOWN = 64 * 1024
MAX_MATCHES = 200
_SCRIPTS = ("prolog", "epilog", "taskprolog", "taskepilog", "srunprolog", "srunepilog")
_PROGRAMS = ("healthcheckprogram", "unkillablestepprogram")
_CONTROLLERS_SCRIPTS = ("prologslurmctld", "epilogslurmctld", "resvprolog", "resvepilog")
_OWN_NAMES = ("pbs_mom_node_name", "pbs_leaf_name")


def _describe(kind: str, data: bytes) -> str:
    if kind == "key":
        return digest(data)
    if kind == "script":
        return digest(without_comments(data))
    if kind == "lua":
        return digest(without_comments(data.replace(b"\r\n", b"\n"), rb"--(?!\[|\])"))
    if kind == "settings":
        lines = [line for line in conf.parse("", data.decode("utf-8", "replace")) if line.key not in _OWN_NAMES]
        settings = [
            (sorted((key, pair.value) for key, pair in line.by_key.items()), line.rest or line.include)
            for line in lines
        ]
        return slow_digest(repr(sorted(settings)).encode())
    text = without_comments(data.replace(b"\r\n", b"\n") if b"\0" not in data and not data.startswith(b"#!") else data)
    if kind == "shown" and len(text) <= MAX_SHOWN and b"\0" not in text:
        return shown(text.decode("utf-8", "replace"))
    return slow_digest(text)


def _file(path: str, kind: str) -> WatchedValue:
    try:
        value = _describe(kind, conf.read_file(path).encode("utf-8", "surrogateescape"))
        mode = f"mode {os.stat(path).st_mode & 0o7777:03o}"
    except (FileNotFoundError, NotADirectoryError):
        return {"value": "missing"}
    except OSError as error:
        return {"error": str(error.strerror), "denied": isinstance(error, PermissionError)}
    if kind == "key":
        return {"value": value}
    if kind == "shown":
        return {"value": f"{mode}\n{value}"}
    return {"value": f"{value} ({mode})"}


def _files(pattern: str, kind: str) -> Dict[str, WatchedValue]:
    if not re.search(r"[*?[]", pattern) and not os.path.isdir(pattern):
        return {pattern: _file(pattern, kind)}
    everything = f"{glob.escape(pattern)}/*" if os.path.isdir(pattern) else pattern
    # glob would take a folder that it may not read for an empty one.
    folder = os.path.dirname(re.split(r"[*?[]", everything)[0])
    try:
        os.listdir(folder)
    except PermissionError as error:
        return {pattern: {"error": str(error.strerror), "denied": True}}
    except OSError:
        return {pattern: {"value": "missing"}}
    paths = sorted(filter(os.path.isfile, glob.glob(everything)))
    if len(paths) > MAX_MATCHES:
        return {pattern: {"error": f"it stands for more than {MAX_MATCHES} files"}}
    return {pattern: {"value": "\n".join(paths) or "missing"}, **{path: _file(path, kind) for path in paths}}


def _command(entry: SiteWatch) -> WatchedValue:
    done = run(entry["command"], timeout=entry.get("seconds", 20))
    if not done.started:
        return {"value": "missing"}
    if done.rc is None:
        return {"error": done.err}
    text = done.out.strip() + (f"\nexit code {done.rc}" if done.rc else "")
    hide = entry.get("secret") or len(text) > MAX_SHOWN
    return {"value": slow_digest(text.encode()) if hide else shown(text.strip(), entry["command"])}


def passwords(lines: Iterable[conf.Line]) -> Dict[str, str]:
    """A digest of each setting whose value the snapshot hides."""
    texts = {line.key: f"{line.key}={line.pairs[0].value}" for line in lines if line.pairs}
    return {key: slow_digest(text.encode()) for key, text in texts.items() if mask(text) != text}


def collect(slurm: conf.Config, controller: bool, pbs_files: List[str], watch: Watch) -> Watched:
    folder = os.path.dirname(slurm.path)
    own = {path: "settings" if path.endswith(".conf") else "hidden" for path in pbs_files}
    keys = {}
    if slurm.exists:
        settings = [*_SCRIPTS, *_PROGRAMS]
        if controller:
            settings += _CONTROLLERS_SCRIPTS
        named = [line.pairs[0].value for line in slurm.lines if line.key in settings]
        beside = {
            "plugstack.conf": "script",
            "cli_filter.lua": "lua",
            "topology.conf": "settings",
            "slurmdbd.conf": "settings",
        }
        if controller:
            beside["job_submit.lua"] = "lua"
        own.update(
            (os.path.join(folder, name), kind) for name, kind in {**dict.fromkeys(named, "script"), **beside}.items()
        )
        key = f"{folder}/slurm.key" if slurm.value("authtype") == "auth/slurm" else "/etc/munge/munge.key"
        keys[os.path.basename(key)] = _file(key, "key")
    return {
        "files": {path: found for pattern, kind in own.items() for path, found in _files(pattern, kind).items()},
        "keys": keys,
        "site_files": [
            {**entry, "found": _files(entry["path"], "shown" if entry.get("show") else "hidden")}
            for entry in watch["files"]
        ],
        "commands": [
            {"name": entry["name"], "peers": entry.get("peers", True), "found": {entry["name"]: _command(entry)}}
            for entry in watch["commands"]
        ],
    }

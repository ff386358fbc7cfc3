"""The syntax that slurm.conf, gres.conf and cgroup.conf share, read as Slurm reads it.

Every value keeps its file, its line and its place in the text, so that an edit can leave all other bytes alone.
"""

import copy
import errno
import hashlib
import os
import re
import stat
from functools import lru_cache
from typing import Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from ..base.masking import mask

MAX_BYTES = 16 * 1024 * 1024  # for a file together with what it includes
MAX_LINES = 250_000  # also for a file together with what it includes
MAX_SETTINGS = 1_000_000
MAX_LINE_BYTES = 1024 * 1024  # with the lines that continue it
MAX_LINE_SETTINGS = 200
MAX_INCLUDE_DEPTH = 16
MAX_INCLUDES = 10_000
SPACE = " \t\r\n\v\f"
# Each line with one of these keys adds one more value, in order.
REPEATED = ("prolog", "epilog", "prologslurmctld", "epilogslurmctld", "slurmctldhost")

SWITCHES = {
    **dict.fromkeys(("yes", "up", "true", "1"), "yes"),
    **dict.fromkeys(("no", "down", "false", "0"), "no"),
}

_PAIR = re.compile(r'\s*([\w.]+)\s*([-+*/]?)=\s*(?:"([^"]*)"|(\S+))(?=\s|$)', re.ASCII)
_PAIR_START = re.compile(r"[\s\"]\w{1,40}\s{0,40}[-+*/]?=")
_INCLUDE = re.compile(r"include\s+(\S+)", re.ASCII | re.IGNORECASE)
_CODE = re.compile(r"(?:[^#\\]+|\\.?)*", re.DOTALL)


class TooLarge(OSError):
    def __init__(self, why: str) -> None:
        super().__init__(errno.EFBIG, why)


class Pair(NamedTuple):
    key: str  # as written
    value: str
    path: str
    line: int
    start: int  # of the key, in the file's text
    value_start: int
    end: int

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"

    def __str__(self) -> str:
        return f"{self.where} {self.key}={self.value}"


class Line(NamedTuple):
    """One logical line that says something."""

    path: str
    number: int
    text: str  # without comment, continuations and escapes
    pairs: List[Pair]
    include: str
    rest: str  # what Slurm cannot read
    start: int
    end: int
    by_key: Dict[str, Pair]

    @property
    def where(self) -> str:
        return f"{self.path}:{self.number}"

    @property
    def key(self) -> str:
        return self.pairs[0].key.lower() if self.pairs else ""

    def get(self, *keys: str) -> Optional[Pair]:
        """The first of the lower-case `keys` that is set."""
        return next((self.by_key[key] for key in keys if key in self.by_key), None)

    def value(self, *keys: str) -> str:
        pair = self.get(*keys)
        return pair.value if pair else ""


class Config:
    """A file with its Includes in place.

    It is compared and hashed by identity, so that work on a file that thousands of hosts share can be cached cheaply.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.exists = True
        self.lines: List[Line] = []
        self.failed_includes: List[Tuple[Line, str]] = []
        self.settings: Dict[str, Pair] = {}  # by lower-case key

    def with_path(self, path: str) -> "Config":
        """The same content, as a host has it that keeps the file elsewhere."""
        moved = copy.copy(self)
        moved.path = path
        return moved

    def value(self, key: str) -> str:
        return self.settings[key].value if key in self.settings else ""

    def words(self, key: str) -> List[str]:
        """The items of a list, in lower case."""
        return [word for word in self.value(key).lower().split(",") if word]

    def is_on(self, key: str) -> bool:
        return SWITCHES.get(self.value(key).lower()) == "yes"


def read_file(path: str, errors: str = "surrogateescape") -> str:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "not a regular file")
    if os.path.getsize(path) > MAX_BYTES:
        raise TooLarge(f"larger than {MAX_BYTES >> 20} MiB")
    with open(path, encoding="utf-8", errors=errors, newline="") as file:
        text = file.read()
    _refuse_too_much(text.count("\n"), text.count("="))
    for line in re.sub(r"\\[ \t\r]*(?:#.*)?\n", "", text).split("\n"):
        if len(line) > MAX_LINE_BYTES or len(_PAIR_START.findall(line.partition("#")[0])) > MAX_LINE_SETTINGS:
            raise TooLarge(f"a line has more than {MAX_LINE_BYTES >> 20} MiB or {MAX_LINE_SETTINGS} settings")
    return text


def _refuse_too_much(lines: int, settings: int) -> None:
    """Parsed, a short line takes a hundred times its size."""
    if lines > MAX_LINES or settings > MAX_SETTINGS:
        raise TooLarge(f"there are more than {MAX_LINES:,} lines or {MAX_SETTINGS:,} settings")


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    if "#" not in text:
        return text
    return "\n".join(_CODE.findall(line)[0] if "#" in line else line for line in text.split("\n"))


def without_secrets(text: str) -> str:
    """The file as it may leave its host. No check reads a comment, and an old password is often left in one."""
    return mask(without_comments(text))


def fingerprint(public_text: str) -> str:
    """Of a text from `without_secrets`. A comment or a blank line does not change it."""
    lines = (line.strip(SPACE) for line in public_text.split("\n"))
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:16]


def _logical_lines(text: str) -> Iterator[Tuple[int, str, Sequence[int], int, int]]:
    """Yields the line number, the text, the file offset of each of its characters, and where it starts and ends."""
    pieces: List[str] = []
    offsets: List[int] = []
    end = first = start = 0
    for number, physical in enumerate(text.split("\n"), 1):
        at = end
        end = min(end + len(physical) + 1, len(text))
        if not pieces:
            first = number
            start = at
            if "\\" not in physical:
                code = physical.partition("#")[0]
                yield number, code, range(at, at + len(code)), at, end
                continue
        code = _CODE.findall(physical)[0].rstrip(SPACE)
        continued = (len(code) - len(code.rstrip("\\"))) % 2 == 1
        pieces.append(code[:-1] if continued else code)
        offsets += range(at, at + len(pieces[-1]))
        if not continued or end == len(text):
            kept = [found.end() - 1 for found in re.finditer(r"\\?.", "".join(pieces), re.DOTALL)]
            joined = "".join(pieces)
            yield first, "".join(joined[i] for i in kept), [offsets[i] for i in kept], start, end
            pieces = []
            offsets = []


@lru_cache(maxsize=64)  # thousands of nodes hold the same few files
def parse(path: str, text: str) -> List[Line]:
    lines = []
    for number, code, offsets, start, end in _logical_lines(text):
        if not code.strip(SPACE):
            continue
        include = _INCLUDE.match(code)
        position = include.end() if include else 0
        pairs = []
        line = number
        counted = start
        found = None if include else _PAIR.match(code)
        while found:
            quoted = found[3] is not None
            key_start, value_start = offsets[found.start(1)], offsets[found.start(3) - 1 if quoted else found.start(4)]
            line += text.count("\n", counted, key_start)
            counted = key_start
            value_start -= text[value_start - 1] == "\\"  # a value that begins with an escape
            position = found.end()
            value = found[3] if quoted else found[4]
            pairs.append(Pair(found[1], value, path, line, key_start, value_start, offsets[position - 1] + 1))
            found = _PAIR.match(code, position)
        rest = code[position:].strip(SPACE)
        # Of a repeated key the last value wins, except for the key that opens the line.
        by_key = {pair.key.lower(): pair for pair in pairs + pairs[:1]}
        included = include[1] if include else ""
        lines.append(Line(path, number, code.strip(SPACE), pairs, included, rest, start, end, by_key))
    return lines


class _Loader:
    def __init__(self, path: str, read: Callable[[str], str]) -> None:
        self.config = Config(path)
        self.read = read
        self.size = self.files = self.lines = self.settings = 0

    def add(self, path: str, parents: Tuple[str, ...]) -> None:
        if os.path.normpath(path) in parents:
            raise OSError(errno.ELOOP, "it includes itself, in a loop")
        if len(parents) > MAX_INCLUDE_DEPTH:
            raise OSError(errno.ELOOP, f"Includes are nested more than {MAX_INCLUDE_DEPTH} deep")
        if self.size > MAX_BYTES or self.files > MAX_INCLUDES:
            raise TooLarge(f"the files come to more than {MAX_BYTES >> 20} MiB or {MAX_INCLUDES} Includes")
        _refuse_too_much(self.lines, self.settings)
        text = self.read(path)
        self.lines += text.count("\n")
        self.settings += text.count("=")
        _refuse_too_much(self.lines, self.settings)
        self.size += len(text)
        self.files += 1
        for line in parse(path, text):
            self.config.lines.append(line)
            if line.pairs:
                self.config.settings[line.key] = line.pairs[0]
            if line.include:
                try:
                    self.add(self.target(line.include), (*parents, os.path.normpath(path)))
                except OSError as error:
                    self.config.failed_includes.append((line, error.strerror or "it does not exist"))

    def target(self, include: str) -> str:
        if "*" in include:
            raise OSError(errno.EINVAL, "Slurm does not expand globs")
        if "%c" in include and not self.config.value("clustername"):
            raise OSError(errno.EINVAL, "%c needs a ClusterName earlier in the same file")
        name = include.replace("%c", self.config.value("clustername").lower())
        return os.path.join(os.path.dirname(self.config.path), name)


def load(path: str, read: Callable[[str], str]) -> Config:
    """`read` returns a file's text or raises OSError."""
    loader = _Loader(path, read)
    try:
        loader.add(path, ())
    except OSError:
        loader.config.exists = False
    return loader.config


def reader(files: Dict[str, str]) -> Callable[[str], str]:
    """A `read` over texts that were collected earlier."""

    def read(path: str) -> str:
        if path not in files:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return files[path]

    return read

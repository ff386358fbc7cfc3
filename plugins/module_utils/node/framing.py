"""How a task's report travels in its output, among whatever else is printed there."""

import base64
import json
import zlib
from contextlib import suppress
from typing import Any, Dict, Iterator, List, Mapping

MARK = "@clusterproof"


def encode(task: str, report: Mapping[str, object]) -> str:
    """Short marked lines: srun interleaves long ones, and a site's prolog may print its own."""
    text = base64.b64encode(zlib.compress(json.dumps(report).encode())).decode()
    return "".join(f"\n{MARK} {task} {text[at : at + 900]}\n" for at in range(0, len(text), 900))


def decode(output: str) -> Iterator[Any]:
    """Each task's report, as it was given to `encode`."""
    pieces: Dict[str, List[str]] = {}
    for words in map(str.split, output.splitlines()):
        if words[-3:-2] == [MARK]:
            pieces.setdefault(words[-2], []).append(words[-1])
    for __, parts in sorted(pieces.items()):
        # A task that was killed halfway counts as one that did not answer.
        with suppress(ValueError, zlib.error):
            yield json.loads(zlib.decompress(base64.b64decode("".join(parts))).decode())

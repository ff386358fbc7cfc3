"""Compare text without keeping it, or keep it without its secrets."""

import hashlib
import re
from typing import Any, Iterable, Sequence

from .masking import HIDDEN, each_text, mask, masked_output

_SECRET_LINE = re.compile(
    r"(?im)((?:pass(?:word|wd|phrase)?|pw|tok(?:en)?|secret|key|credentials?|bearer|authorization)"
    r"(?:_\w{1,40})?[\"']?(?:[ \t]{0,40}[:=]\s{0,40}|[ \t]))(.+)"
)


def digest(data: bytes) -> str:
    return "#" + hashlib.sha256(data).hexdigest()[:12]


def slow_digest(data: bytes) -> str:
    """For what may hold a password: costly to guess at, and too short to confirm a guess among billions."""
    return "#" + hashlib.pbkdf2_hmac("sha256", data, b"clusterproof", 20_000).hex()[:8]


def _secret_digest(secret: str) -> str:
    return slow_digest(secret.encode())


def masked_reason(reason: str) -> str:
    """A node's reason as the controller sees it. Two reasons that differ only in a secret still differ."""
    return mask(reason, _secret_digest)


def restored(value: Any, originals: Iterable[str]) -> Any:
    """JSON data in which each masked copy of one of the `originals` is whole again, for the host to put back."""
    by_masked = {copy: text for text in originals for copy in (mask(text), masked_reason(text))}
    return each_text(value, lambda text: by_masked.get(text, text))


def without_comments(data: bytes, comment: bytes = rb"#(?!!|@?include)") -> bytes:
    """Also without blank lines and trailing spaces. A CR stays: it stops a script from running."""
    if b"\0" in data:
        return data
    lines = (line.rstrip(b" \t") for line in data.split(b"\n"))
    return b"\n".join(line for line in lines if not re.match(rb"[ \t]*(%b|\r?$)" % comment, line))


def shown(text: str, argv: Sequence[str] = ()) -> str:
    """A site's file, or the output of its command, with a digest in place of each secret.

    It can be in any format, so first all that follows a word for a secret goes.
    """
    if "PRIVATE KEY" in text:
        return slow_digest(text.encode())

    def hide(found: "re.Match[str]") -> str:
        return found[0] if found[2].startswith(HIDDEN) else f"{found[1]}{HIDDEN} {_secret_digest(found[2])}"

    # Cutting a line short would keep `mask` from finding a secret on the lines below it, so both see the whole text.
    versions = (text, _SECRET_LINE.sub(hide, text), mask(text, _secret_digest))
    lines = []
    for line, cut_short, masked_line in zip(*(one.split("\n") for one in versions)):  # noqa: B905 (Python 3.6)
        is_all_secret = not masked_line.strip() or masked_line.lstrip().startswith(HIDDEN)
        lines.append(masked_line if cut_short == line or is_all_secret else cut_short)
    masked = masked_output(argv, "\n".join(lines), _secret_digest)
    # Baselines of format 1 have no digest for a URL's user and password.
    return re.sub(r"://\(hidden\) #[0-9a-f]{8}@", f"://{HIDDEN}@", masked)

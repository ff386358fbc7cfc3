"""Compare text without keeping it, or keep it without its secrets."""

import hashlib
import re

from .slurm import conf

_SECRET_LINE = re.compile(
    r"(?im)((?:pass(?:word|wd|phrase)?|pw|tok(?:en)?|secret|key|credentials?|bearer|authorization)"
    r"(?:_\w{1,40})?[\"']?(?:[ \t]{0,40}[:=]\s{0,40}|[ \t]))(.+)"
)


def digest(data: bytes) -> str:
    return "#" + hashlib.sha256(data).hexdigest()[:12]


def slow_digest(data: bytes) -> str:
    """For what may hold a password: costly to guess at, and too short to confirm a guess among billions."""
    return "#" + hashlib.pbkdf2_hmac("sha256", data, b"clusterproof", 20_000).hex()[:8]


def without_comments(data: bytes, comment: bytes = rb"#(?!!|@?include)") -> bytes:
    """Also without blank lines and trailing spaces. A CR stays: it stops a script from running."""
    if b"\0" in data:
        return data
    lines = (line.rstrip(b" \t") for line in data.split(b"\n"))
    return b"\n".join(line for line in lines if not re.match(rb"[ \t]*(%b|\r?$)" % comment, line))


def shown(text: str) -> str:
    """A site's text can be in any format, so all that follows a word for a secret goes."""
    if "PRIVATE KEY" in text:
        return slow_digest(text.encode())
    hidden = _SECRET_LINE.sub(lambda found: f"{found[1]}(hidden) {slow_digest(found[2].encode())}", text)
    return conf.without_secrets(hidden)

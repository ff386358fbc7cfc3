"""Hide the secrets in a text. Everything that leaves a host passes through `mask`.

A secret is known by what stands around it: its name, a URL, a PEM header, or the prefix of a well-known kind of token.
"""

import re
from typing import Any, Callable, List, Match, Optional, Sequence

HIDDEN = "(hidden)"

_SURE_NAME = r"pass(?:word|wd|phrase)|secret|token|(?:api|access|account|auth|licen[cs]e|private|secret)[-_]?key"
# These also end harmless words, such as Slurm's TrackWCKey, so they count only as a word of their own.
_SHORT_NAME = r"(?<![a-z])(?:key|auth|pwd|tok|sig)|(?<!wc)(?-i:(?<=[a-z])Key)"
_ENDING = r"\d{1,3}|[-.](?:value|string|prod|dev|test|old|new)\w{0,10}|(?-i:String|Value)"
_NAME = (
    rf"(?:(?:{_SURE_NAME})(?:{_ENDING})?|{_SHORT_NAME}|(?<!by)(?<!com)pass?|pw|credentials?|authorization)"
    r"(?:_\w{1,40})?"
)
# The programs that take a password after an option of one letter.
_PASSWORD_OPTIONS = {
    "-P": "ipmitool|sqlcmd",
    "-p": r"sshpass|ipmi-\w+|ipmipower|ipmiconsole|racadm|mysql\w*|mariadb[\w-]*|mongo\w*",
    "-a": "redis-cli",
    "-w": r"ldap[a-z]+",
}
_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_WORD = r"(?:\\[ \t\r]*\n|\S)+"  # in Slurm's files, a backslash continues it on the next line
_REST_OF_LINE = r"(?:\\[ \t\r]*\n|[^\r\n])+"

# In each pattern, the group `secret` is what gets hidden. A pattern is tried only on a text that holds its clue.
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----\s*(?P<secret>.*?)(?:-----END|\Z)"
_PATTERNS = (
    # A URL's user and password. The password may hold a slash or an at sign, or be cut short by a comment.
    ("://", r"://(?P<secret>[^/\s:]{0,200}(?::\S{0,500})?)@"),
    ("://", r"://(?P<secret>[^/\s:@\[]{1,200}:(?![\d%$<{])[^/\s@]{1,500})(?![^\s]{0,500}@)"),
    ("://", r"://[^\s?]{1,500}\?(?P<secret>[^\s\"'<>]+)"),
    ("hook", r"(?:hooks\.slack\.com/services|/webhook[s2b]{0,2})/(?P<secret>[^\s\"'<>]+)"),
    *(
        (
            option,
            rf"\b(?:{programs})(?:[ \t][^\n|;&]{{0,300}}?)?[ \t](?-i:{option})[ \t]*(?!-)(?P<secret>{_QUOTED}|\S+)",
        )
        for option, programs in _PASSWORD_OPTIONS.items()
    ),
    # XML.
    ("</", rf"{_NAME}(?:\s[^<>]{{0,200}})?>(?<!/>)(?P<secret><!\[CDATA\[[^\n]*?\]\]>|[^<]{{1,4000}})</"),
    ("value=", rf"""{_NAME}["']\s{{1,40}}value=(?P<secret>{_QUOTED})"""),
    ("<value>", rf"{_NAME}</\w+>\s{{0,200}}<value>(?P<secret>[^<]+)"),
    # JSON and Python. A number or a nested value stays, so that the text can still be parsed.
    ("", rf"""{_NAME}["'][ \t]{{0,40}}(?::|=>?)\s{{0,40}}(?P<secret>{_QUOTED})"""),
    # YAML and HTTP headers. "PASS:" and "Pass:" begin the result of a test.
    (":", rf"{_NAME}:[ \t]*[|>][-+]?\r?\n(?P<indent>[ \t]+)(?P<secret>[^\n]*(?:\n(?P=indent)[^\n]*)*)"),
    (":", rf"(?:{_SURE_NAME}):[ \t]*\r?\n[ \t]+(?P<secret>[^\s:]+)[ \t\r]*$"),
    ("", rf"{_NAME}(?:(?-i:(?<!\bPASS)(?<!\bPass)):|[ \t]{{1,40}}=)[ \t]{{1,40}}(?P<secret>(?=\S){_REST_OF_LINE})"),
    (":", rf"(?:password:|(?:{_SURE_NAME}):(?!\d{{1,6}}\b))(?P<secret>[^\s,]+)"),
    # Settings, variables and options. gres/NAME=4 and license/NAME=4 are counts, and jwt_key names a file.
    ("=", rf"(?:gres|license)/[\w:.@-]{{0,80}}=\d|jwt_key=/|{_NAME}[ \t]*=[ \t]*(?P<secret>{_QUOTED}|{_WORD})"),
    ("-", rf"(?<!\S)--?[\w-]{{0,40}}?{_NAME}[ \t]+(?!-)(?P<secret>{_QUOTED}|\S+)"),
    ("-u", r"(?<!\S)(?:-u[ \t]?|--user[ \t=])['\"]?[^\s:]{1,200}:(?P<secret>\S+)"),
    ("", rf"(?:\bbearer|passw(?:or)?d|bindpw)[ \t]+(?![=:-])(?P<secret>{_QUOTED}|\S+)"),
    # A line of slurm.conf that lacks its equals sign gets quoted in a finding.
    ("", rf"^[ \t]*\w{{1,40}}pass[ \t]+(?![-= \t])(?P<secret>{_QUOTED}|{_WORD})"),
    ("", r"(?-i:\b(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|hf_|xox[abprs]-|nvapi-)[\w-]{20,}|AKIA[0-9A-Z]{16}\b))"),
    ("eyJ", r"(?-i:\b(?P<secret>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))"),
)
# The patterns are slow on megabytes, so they see only the passages that begin with a line that has one of these.
_HINT = re.compile(
    r"pass|pas[ \t]*=|pwd?(?![a-z])|key|tok(?:en|\b)|secret|auth(?:orization|(?![a-z/]))|sig(?![a-z])|credential|bearer"
    r"|://|hook|-u|ipmi|racadm|sql|mariadb|mongo|redis|ldap|gh[pousr]_|github_pat_|glpat-|hf_|xox|nvapi-|akia|eyj"
)
_PASSAGE = 4096  # characters after a hint
# What is hidden already, a digest of ours, base64 padding, an empty value, a format, Slurm's stamp on a drain reason,
# and the words that follow "password" in a sentence.
_NO_SECRET = re.compile(
    r"(?i)[\"']?\(hidden\).*|#[0-9a-f]{8,12}\b.*|=+|\"\"|''|\(null\)|N/A|%s.*|\s+|\[\S+@\d+\]"
    r"|(?:is|was|for|has|and|or|of|in|required|expired|incorrect|authentication|missing|unset)[.,;:]?",
    re.DOTALL,
)
_KEY_FILE = re.compile(r"(?i)(?:key|_file|_path|_dir)[ \t]*[=: ][ \t]*/(?:[\w.-]+/)+[\w-]*\.[\w.]+(?:,.*)?$")
_SETTING_WITH_NUMBER = re.compile(r"(?i)_(?:lifespan|lifetime|timeout|ttl|count|length|size)=\d{1,9}(?:,.*)?$")


def mask(text: str, digest: Optional[Callable[[str], str]] = None) -> str:
    """Lines keep their numbers. With `digest`, each secret's is shown, so that a change to it can be noticed."""

    def hide(found: Match[str]) -> str:
        secret = found.group("secret")
        if not secret or _is_no_secret(found):
            return found.group()
        start, end = (position - found.start() for position in found.span("secret"))
        return found.group()[:start] + _placeholder(secret, digest) + found.group()[end:]

    def hide_all(passage: str) -> str:
        for clue, pattern in _PATTERNS:
            if clue in passage:
                passage = re.sub(pattern, hide, passage, flags=re.IGNORECASE | re.MULTILINE)
        return passage

    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, hide, text)
    pieces = []
    done = 0
    for start, end in _passages(text):
        pieces += [text[done:start], hide_all(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def _passages(text: str) -> List[List[int]]:
    """Where each run of whole lines that may hold a secret starts and ends."""
    passages: List[List[int]] = []
    # As ASCII, since lowering some other letters changes their number.
    for hint in _HINT.finditer(text.encode("ascii", "replace").decode().lower()):
        if passages and hint.end() + _PASSAGE <= passages[-1][1]:
            continue
        end = text.find("\n", hint.end() + _PASSAGE) + 1 or len(text) + _PASSAGE
        if passages and hint.start() < passages[-1][1]:
            passages[-1][1] = end
        else:
            passages.append([text.rfind("\n", 0, hint.start()) + 1, end])
    return passages


def _is_no_secret(found: Match[str]) -> bool:
    if _NO_SECRET.fullmatch(found.group("secret")):
        return True
    if found.group().startswith("://"):
        return False
    # The path of a key file, or a number, can be the first item of a list that has a secret further on.
    later_items = found.group("secret").partition(",")[2]
    harmless = _KEY_FILE.search(found.group()) or _SETTING_WITH_NUMBER.search(found.group())
    return bool(harmless) and mask(later_items) == later_items


def _placeholder(secret: str, digest: Optional[Callable[[str], str]]) -> str:
    quote = secret[0] if secret[0] in "\"'" and secret.endswith(secret[0]) else ""
    shown = f"{HIDDEN} {digest(secret)}" if digest else HIDDEN
    line_breaks = "".join(re.findall(r"\\?[ \t\r]*\n", secret))
    return f"{line_breaks}{quote}{shown}{quote}"


def masked(value: Any) -> Any:
    """JSON data with every text in it masked."""
    return each_text(value, mask)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [each_text(item, change) for item in value]
    return value


def masked_command(argv: Sequence[str]) -> List[str]:
    """The words of a command. A word can be a secret because of the option before it."""
    words = []
    for position, word in enumerate(argv):
        before = argv[position - 1] if position else ""
        options = tuple(_password_options(argv[:position]))
        if before in options and not word.startswith("-"):
            words.append(HIDDEN)
        elif word.startswith(options) and word not in options:
            words.append(word[:2] + HIDDEN)
        elif before.startswith("-") and "=" not in before and not mask(f"{before} {word}").endswith(f" {word}"):
            words.append(mask(word) if mask(word) != word else HIDDEN)
        elif mask(word) != word and re.match(r"[\w-]+=" + re.escape(HIDDEN), mask(word)):
            # Unlike a line of text, a word shows where a value with spaces ends.
            words.append(f"{word.partition('=')[0]}={HIDDEN}")
        else:
            words.append(mask(word))
    return words


def _password_options(earlier_words: Sequence[str]) -> List[str]:
    names = [word.rpartition("/")[2] for word in earlier_words]
    return [
        option for option, programs in _PASSWORD_OPTIONS.items() if any(re.fullmatch(programs, name) for name in names)
    ]


def masked_output(argv: Sequence[str], output: str, digest: Optional[Callable[[str], str]] = None) -> str:
    """A program may repeat a secret from its arguments without naming it."""
    for word, shown in zip(argv, masked_command(argv)):  # noqa: B905 (Python 3.6)
        before, hidden, after = shown.partition(HIDDEN)
        secret = word[len(before) : len(word) - len(after)]
        if hidden and len(secret) > 3:
            output = output.replace(secret, HIDDEN)
    return mask(output, digest)


def script_holds_secret(script: str) -> bool:
    """In a program only literals and comments count: `key = name.lower()` is no secret."""
    pieces = re.findall(rf"""(?:["']?\w{{1,80}}["']?[ \t]*[:=][ \t]*)?{_QUOTED}|#.*""", script)
    return "PRIVATE KEY" in script or any(mask(piece) != piece for piece in pieces if not re.match(r"key\b", piece))

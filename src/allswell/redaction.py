"""Keeps secrets out of the database, logs, prompts and errors.

The register is per process on purpose: a token that one agent holds must not leak through another.
"""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, quote_plus

# Shorter values would match ordinary words.
SHORTEST = 6

# What is typed where a local server wants a key but checks none, and the passwords that images come with.
_PLACEHOLDER = re.compile(
    r"""(?:(?:sk|api|key|your|here|no|not|none|null|empty|un|used|needed|required|set|any|anything|something|whatever
        |ignored?|dummy|placeholder|change|me|local|ollama|lm|studio|llama|cpp|llamafile|vllm|ai
        |litellm|openai)[-_. ]?){1,5}
    |password|secret|example|default|testing|localhost|postgres|postgresql|mariadb|x+|\*+""",
    re.IGNORECASE | re.VERBOSE,
)
_URL_PATH = re.compile(r"https?://[^/?#]+([^?#]*)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MASK = re.compile(r"\[secret:[0-9a-f]{16}\]")
# What writers of JSON escape and Python's does not: PHP, then .NET, Go, Gson, and two for JSON in a web page.
_JSON_ESCAPES = [
    {ord(character): spelling.format(ord(character)) for character in characters}
    for characters, spelling in (
        ("/", "\\/"),
        ("+<>&'`", "\\u{:04X}"),
        ("<>&", "\\u{:04x}"),
        ("=<>&'", "\\u{:04x}"),
        ("/<>", "\\u{:04X}"),
        ("/<>", "\\u{:04x}"),
    )
]

_credentials: dict[str, str] = {}
_variables: dict[str, str] = {}

# A library may shorten a value, or change its case, before it quotes it in an error.
_PIECE, _SHORTEST_KEY, _LONGEST_ERROR = 12, 20, 50_000
_LONG_WORD = re.compile(rf"[!-~]{{{_PIECE},}}")
_pieces: set[str] = set()


def add_credential(value: str) -> None:
    """A token or password: removed from everything, items and tool results included."""
    _add(_credentials, value, _variables.get(value, "[secret]"))
    # Only of what looks like a key: a URL or a phrase has words that an error may use too.
    is_key = len(value) >= _SHORTEST_KEY and sum(map(str.isdigit, value)) >= 3 and not re.search(r"://|\s", value)
    if is_key and value in _credentials:
        _pieces.update(value[start : start + _PIECE].lower() for start in range(len(value) - _PIECE + 1))


def add_variable(name: str, value: str) -> None:
    """The value of a `$NAME`: shown as `$NAME` in errors and labels."""
    _add(_variables, value, f"${name}")
    # A server's 404 quotes the path alone, which is where a hook or a private feed has its key.
    for segment in url[1].split("/") if (url := _URL_PATH.match(value)) else ():
        if _UUID.search(segment) or any(map(_is_random, re.findall(r"[A-Za-z0-9]{16,}", segment))):
            _add(_variables, segment, "[secret]")


def redact_credentials(text: str) -> str:
    """For content. A channel id kept in a variable must survive inside a link, so only credentials go."""
    return _replace(_credentials, text)


def redact(text: str) -> str:
    """For errors, labels and logs."""
    text = _replace(_credentials, _replace(_variables, text))
    return _LONG_WORD.sub(_without_pieces, text) if _pieces and len(text) <= _LONGEST_ERROR else text


def mask(text: str) -> str:
    """For what is stored in order to be compared later, such as an id. `unmask` gives it back."""
    return _replace(_credentials, text, _mask_of)


def mask_multiline(text: str) -> str:
    """Before a text is split into lines, as one line of a key would not be recognised."""
    multiline = (value for value in tuple(_credentials) if "\n" in value and value == value.strip())
    return _replace(dict.fromkeys(multiline, ""), text, _mask_of)


def unmask(text: str) -> str:
    """A credential that has been replaced since stays masked. What this returns must never be shown or stored."""
    if not _MASK.search(text):
        return text
    known = {_mask_of(value): value for value in tuple(_credentials)}
    return _MASK.sub(lambda found: known.get(found[0], found[0]), text)


def in_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every string changed. Changing its text instead would break a number that a PIN matches."""
    if isinstance(value, dict):
        return {change(key): in_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [in_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def safe_end(text: str, end: int) -> int:
    """`end`, or the nearest place before it that is not inside a secret: half of one would not be recognised."""
    while True:
        starts = (
            text.find(value, max(0, end - len(value) + 1), end + len(value) - 1)
            for value in (*_credentials, *_variables)
        )
        if (start := min((start for start in starts if start >= 0), default=end)) == end:
            return end
        end = start


def unfinished_credential(text: str) -> int:
    """For a text that is still being written: where a credential may be beginning, or else its length."""
    starts = (
        start
        for value in tuple(_credentials)
        for start in range(max(len(text) - len(value) + 1, 0), len(text))
        if value.startswith(text[start:])
    )
    return safe_end(text, min(starts, default=len(text)))


def _add(register: dict[str, str], value: str, shown: str) -> None:
    if len(value) >= SHORTEST and not _PLACEHOLDER.fullmatch(value):
        quoted = (quote(value, safe=""), quote(value), quote_plus(value))
        in_json = (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
        escaped = (in_json[0].translate(escapes) for escapes in _JSON_ESCAPES)
        lines = [" ".join(line.split()) for line in value.splitlines() if line.strip()]
        tidied = filter(None, (value.strip(), " ".join(lines), "\n".join(lines)))
        register.update(dict.fromkeys((value, *tidied, *quoted, *in_json, *escaped), shown))


def _is_random(word: str) -> bool:
    """Words, even in camel case or with a year, do not change between digits, capitals and small letters so often."""
    return len(re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]", word)) > len(word) / 4


def _replace(register: dict[str, str], text: str, show: Callable[[str], str] | None = None) -> str:
    # Longest first, so that a secret which contains another goes whole.
    for value in sorted([value for value in tuple(register) if value in text], key=len, reverse=True):
        text = text.replace(value, show(value) if show else register[value])
    return text


def _without_pieces(found: re.Match[str]) -> str:
    word, lower, kept, end = found[0], found[0].lower(), "", 0
    for start in range(len(word) - _PIECE + 1):
        if lower[start : start + _PIECE] in _pieces:
            kept += word[end:start] + "[secret]" if start >= end else ""
            end = start + _PIECE
    return kept + word[end:]


def _mask_of(value: str) -> str:
    """Too long for outside text to guess."""
    return f"[secret:{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:16]}]"

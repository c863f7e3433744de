"""Keeps secrets out of the database, logs, prompts and errors.

The register is per process on purpose: a token that one agent holds must not leak through another.
"""

import json
from urllib.parse import quote

# Shorter values would match ordinary words.
SHORTEST = 6

_credentials: dict[str, str] = {}
_variables: dict[str, str] = {}


def add_credential(value: str) -> None:
    """A token or password: removed from everything, items and tool results included."""
    _add(_credentials, value, _variables.get(value, "[secret]"))


def add_variable(name: str, value: str) -> None:
    """The value of a `$NAME`: shown as `$NAME` in errors and labels."""
    _add(_variables, value, f"${name}")


def redact_credentials(text: str) -> str:
    """For content. A channel id kept in a variable must survive inside a link, so only credentials go."""
    return _replace(_credentials, text)


def redact(text: str) -> str:
    """For errors, labels and logs."""
    return _replace(_credentials, _replace(_variables, text))


def _add(register: dict[str, str], value: str, shown: str) -> None:
    if len(value) >= SHORTEST:
        for spelling in (value, quote(value, safe=""), json.dumps(value)[1:-1]):
            register[spelling] = shown


def _replace(register: dict[str, str], text: str) -> str:
    # Longest first, so that a secret which contains another goes whole.
    for value in sorted((value for value in tuple(register) if value in text), key=len, reverse=True):
        text = text.replace(value, register[value])
    return text

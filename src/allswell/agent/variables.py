"""`$NAME`: from the environment, then from the home's `.env`. The environment itself is never changed."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from allswell import redaction
from allswell.agent import slips
from allswell.agent.document import MAX_DEPTH, decode, read_optional
from allswell.agent.problems import AgentFileError, Problems, Where, shown

_REFERENCE = re.compile(
    r"""\$\$
    | \$\{ (?P<braced> [A-Za-z_]\w* ) \}
    | (?<!\S) \$ (?P<alone> [A-Za-z_]\w* ) (?!\S)
    | \$ (?P<capitals> [A-Z][A-Z0-9_]* ) \b     # but not the `$filter` of a URL or the `$1` of a query
    | \$\{""",
    re.VERBOSE | re.ASCII,
)
_LITERAL = "or write $$ for a dollar sign"


class Variables:
    def __init__(self, home: Path, environ: Mapping[str, str] | None) -> None:
        self._environ = os.environ if environ is None else environ
        self._path = home / ".env"
        self.dotenv = read_optional(self._path)
        self.used: dict[str, str | None] = {}

    def get(self, name: str) -> str | None:
        """An empty value is no value: that is how CI passes a secret that was never set."""
        if value := self._environ.get(name, "").strip():
            if slip := slips.in_text(value):
                raise AgentFileError(f"${name} in the environment {slip}")
        else:
            # Only a variable that is asked for is judged: the others may be another program's, or another agent's.
            value, slip = _parse(self._path, self.dotenv).get(name, ("", ""))
            if slip:
                raise AgentFileError(slip)
        self.used[name] = value or None
        return value or None

    def take(self, name: str) -> str | None:
        """The value, which from now on shows as `$NAME` in errors and logs."""
        value = self.get(name)
        if value is not None:
            redaction.add_variable(name, value)
        return value

    def expand(self, value: Any, where: Where, problems: Problems) -> Any:
        """A copy with every variable filled in. What a variable holds is never expanded again."""
        if len(where) > MAX_DEPTH:
            problems.add(where[:1], f"is nested over {MAX_DEPTH} levels deep; flatten it")
            return None
        if isinstance(value, Mapping):
            return {key: self.expand(inner, (*where, key), problems) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.expand(inner, (*where, index), problems) for index, inner in enumerate(value)]
        if isinstance(value, str):
            return _REFERENCE.sub(lambda found: self._fill(found, where, problems), value)
        return os.fspath(value) if isinstance(value, Path) else value

    def _fill(self, found: re.Match[str], where: Where, problems: Problems) -> str:
        if found[0] == "$$":
            return "$"
        if found.lastgroup is None:
            problems.add(where, f"has a ${{ that does not hold a plain name; write ${{NAME}}, {_LITERAL}")
        elif (value := self.take(name := found[found.lastgroup])) is not None:
            return value
        elif found.lastgroup == "capitals" and re.match(r"[^\s/:=]", found.string[found.start() - 1]) and found.start():
            # This may be the middle of a password, so it is not repeated.
            problems.add(where, f"has a $ before a name that is not set; set that variable, {_LITERAL}")
        else:
            name = name if name.isupper() else shown(name)
            problems.add(where, f"${name} is not set; set it in the environment or in {self._path}, {_LITERAL}")
        # Not the reference itself: in a secret's place it would be taken for the secret, and hidden from this error.
        return "$"


def despite_mistakes(home: Path) -> dict[str, str]:
    """What the sound lines of `.env` set. It is only for telling the owner of the others."""
    with contextlib.suppress(AgentFileError):
        found = _parse(home / ".env", read_optional(home / ".env"), strict=False)
        return {name: value for name, (value, slip) in found.items() if value and not slip}
    return {}


@functools.lru_cache(maxsize=8)
def _parse(path: Path, content: bytes, *, strict: bool = True) -> dict[str, tuple[str, str]]:
    """Each variable's value, and the error to give if that is not what was typed."""
    if not content:
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for binding in parse_stream(io.StringIO(decode(path, content))):
        written = binding.original.string
        line = binding.original.line + written.removesuffix(written.lstrip()).count("\n")
        if binding.key and binding.value is not None:
            slip = slips.in_dotenv(written.partition("=")[2], binding.value.strip())
            # An editor may hide a character before the name, which would leave the variable unset.
            name = binding.key.strip(slips.INVISIBLE)
            values[name] = binding.value.strip(), slip and f"{path}:{line}: {name} {slip}"
        elif strict and (binding.key or binding.error):
            # Passing over it could drop ALLSWELL_DB, and start from an empty state.
            raise AgentFileError(f"{path}:{line}: is not NAME=value; write it so, and close any quote")
    return values

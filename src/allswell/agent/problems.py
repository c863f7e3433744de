"""Says what is wrong with the owner's settings, where, and how to mend it, without showing a value."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from allswell import exits
from allswell.errors import UsageError, describe
from allswell.redaction import redact
from allswell.text import visible

M = TypeVar("M", bound=BaseModel)
Where = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

MAX_PROBLEMS = 20
_MAPPING = "is not a mapping; write it as {key: value}"
_LIST = "is not a list; write it as [first, second]"
_WORDING = {
    "missing": "is missing; add it",
    "string_type": "is not text; write one value, in quotes",
    "int_parsing": "is not a whole number; write digits alone, as in 500000",
    "float_parsing": "is not a number; write it as 0.50, with no unit",
    "bool_parsing": "is neither true nor false; write one of the two",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "list_type": _LIST,
    "tuple_type": _LIST,
}


class AgentFileError(UsageError):
    """One line for each problem: `file:line: what is wrong; the fix`.

    `path` is the agent that cannot be loaded, even if the fault is in `.env` or `allswell.yaml`.
    """

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(visible(redact(message)))
        self.path = path


class Problems:
    """Gathers all that is wrong, so that the owner mends it in one go."""

    def __init__(self, locate: Callable[[Where], str]) -> None:
        self._locate = locate
        self._found: dict[Where, str] = {}

    def add(self, where: Where, problem: str) -> None:
        """The first word on a value stands: what follows from it would only mislead."""
        if len(self._found) <= MAX_PROBLEMS and not any(where[:n] in self._found for n in range(1, len(where) + 1)):
            path = ".".join(str(step + 1) if isinstance(step, int) else shown(step) for step in where)
            self._found[where] = ": ".join(filter(None, [self._locate(where), path, problem]))

    def raise_any(self) -> None:
        lines = sorted(self._found.values(), key=_by_line)
        if lines:
            lines[MAX_PROBLEMS:] = ["and more; mend these first"] * (len(lines) > MAX_PROBLEMS)
            raise AgentFileError("\n".join(lines))

    def unknown_key(self, where: Where, value: object, known: Iterable[str]) -> None:
        key = str(where[-1])
        if "\xa0" in key:
            self.add(where, "has a non-breaking space; type it again with plain spaces")
        elif value is None and not nearest(key, known):
            # Such a "key" is often the tail of a password with a comma in it.
            self.add(where[:-1], "has an unknown key with no value; write `key: value`, and quote a value with a comma")
        else:
            self.add(where, f"unknown key; {suggest(key, known)}")

    def validate(self, kind: type[M], written: Mapping[str, Any], where: Where) -> M | None:
        try:
            with exits.as_errors():
                return kind.model_validate(written)
        except ValidationError as failure:
            for error in failure.errors(include_url=False):
                self._explain(kind, written, where, error)
        except Exception as error:  # A connector's own validator may raise anything.
            self.add(where, f"cannot be used ({describe(error)}); check its settings")
        return None

    def _explain(self, kind: type[BaseModel], written: object, where: Where, error: ErrorDetails) -> None:
        steps = error["loc"]
        if error["type"] == "extra_forbidden":
            self.unknown_key((*where, *_follow(written, steps)), error["input"], _keys_at(kind, steps[:-1]))
        elif error["type"] == "missing":
            self.add((*where, *_follow(written, steps[:-1]), steps[-1]), _WORDING["missing"])
        else:
            self.add((*where, *_follow(written, steps)), _in_words(error))


def _by_line(problem: str) -> tuple[str, int]:
    place = re.match(r"(.*?):([0-9]+): ", problem)
    return (place[1], int(place[2])) if place else ("", 0)


def shown(word: object) -> str:
    """A word of the owner's, unless it looks more like a token that slipped out of its place."""
    text = redact(str(word))
    return text if re.fullmatch(r"\$?(?!(.*\d){4})[\w/+ -]{1,32}", text) else "…"


def suggest(word: str, known: Iterable[str]) -> str:
    close = nearest(word, known)
    return f"did you mean `{close}`?" if close else f"use one of {', '.join(sorted(known))}"


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], by_case, n=1)
    return by_case[close[0]] if close else None


def _in_words(error: ErrorDetails) -> str:
    if error["input"] is None:
        return "has no value; give it one, or remove it (a value that starts with # needs quotes)"
    if error["type"] == "literal_error":
        return f"unknown value; use {error['ctx']['expected']}".replace("'", "`")
    message = _WORDING.get(error["type"], error["msg"]).removeprefix("Value error, ")
    if re.match(r"Port could not be cast|netloc '|'.*' does not appear to be an IP", message):
        # urllib quotes the part that it could not read, which may be a password.
        return "is not a valid URL; check its host and port, and percent-encode a password"
    return message.replace("Input should be", "must be", 1)


def _follow(written: object, steps: Where) -> Iterator[str | int]:
    """The steps that are really in what was written. Pydantic adds others, for unions and short forms."""
    for step in steps:
        if (isinstance(written, Mapping) and step in written) or (
            isinstance(written, list) and step in range(len(written))
        ):
            written = written[step]  # type: ignore[index]
            yield step


def _keys_at(kind: type[BaseModel], steps: Where) -> list[str]:
    kinds = [kind]
    for step in steps:
        fields = [field for kind in kinds for name, field in kind.model_fields.items() if step in (name, field.alias)]
        kinds = [inner for field in fields for inner in _models_in(field.annotation)] or kinds
    return [field.alias or name for kind in kinds for name, field in kind.model_fields.items()]


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)

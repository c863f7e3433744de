"""What a model is told about a tool's arguments: their schema beforehand, and a correction afterwards."""

import copy
import functools
import itertools
import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from allswell import exits
from allswell.protocols.tool import BadArguments
from allswell.text import Json, shorten

M = TypeVar("M", bound=BaseModel)

MOST_PROBLEMS = 8
_DATA = ("default", "const", "enum", "examples")


def schema_of(model: type[BaseModel]) -> Json:
    """A compact JSON Schema: no titles, and no references except in a recursive type. Small models stumble on them."""
    schema = copy.deepcopy(_full_schema(model))
    definitions = schema.pop("$defs", {})
    recursive: list[str] = []

    def tidy(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [tidy(part, within) for part in node]
        if not isinstance(node, dict):
            return node
        tidied: Json = {}
        for key, value in node.items():
            if key == "$ref" and (name := value.rpartition("/")[2]) in definitions:
                if name in within:
                    tidied[key] = value
                    recursive.extend({name}.difference(recursive))
                else:
                    tidied = tidy(definitions[name], (*within, name)) | tidied
            elif key == "properties":
                tidied[key] = {name: tidy(part, within) for name, part in value.items()}
            elif key not in ("title", "discriminator") and (key, value) != ("default", None):
                tidied[key] = value if key in _DATA else tidy(value, within)
        return tidied

    compact: Json = tidy(schema, ())
    for name in recursive:  # Tidying one may add another to the list.
        compact.setdefault("$defs", {})[name] = tidy(definitions[name], (name,))
    return compact


@functools.lru_cache(maxsize=64)
def _full_schema(model: type[BaseModel]) -> Json:
    return model.model_json_schema()


def parse(model: type[M], arguments: Json) -> M:
    """Raises `BadArguments`. Nothing is coerced or dropped, so what an approver reads is what the tool gets."""
    try:
        with exits.as_errors():
            return model.model_validate_json(json.dumps(arguments), strict=True, extra="forbid")
    except ValidationError as error:
        names = ", ".join(field.alias or name for name, field in model.model_fields.items())
        unknown = any(problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1 for problem in error.errors())
        hint = f". It takes {names or 'no arguments'}" if unknown else ""
        raise BadArguments(explain(error) + hint) from None


def check(schema: Json, arguments: Json) -> None:
    """Raises `BadArguments` unless they fit a JSON Schema. A reference in it is never fetched."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        errors = list(itertools.islice(validator.iter_errors(arguments), MOST_PROBLEMS))
    except (Unresolvable, re.error) as error:
        raise BadArguments(f"this tool's schema cannot check these arguments: {shorten(str(error), 200)}") from None
    problems = []
    for problem in errors:
        said = problem.message.replace(repr(problem.instance), _shown(problem.instance), 1)
        problems.append(shorten(f"{_place(problem.path)}: {said}".removeprefix(": "), 300))
    if problems:
        raise BadArguments(_listed(problems))


def explain(error: ValidationError) -> str:
    """One line that says what to send instead."""
    return _listed([_problem(problem) for problem in error.errors(include_url=False)])


def _listed(problems: list[str]) -> str:
    more = len(problems) - MOST_PROBLEMS
    return "; ".join(problems[:MOST_PROBLEMS]) + (f"; and {more} more" if more > 0 else "")


def _problem(problem: ErrorDetails) -> str:
    place = _place(problem["loc"])
    if problem["type"] == "missing":
        return f"{place} is required"
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place} is unknown, so leave it out"
    said = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{place}: {said} (got {_shown(problem['input'])})" if place else said


def _place(steps: Iterable[str | int]) -> str:
    return shorten("".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip("."), 80)


def _shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False, default=str), 60)

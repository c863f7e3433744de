"""An agent file in the making: its lines, the variables that they name, and what the owner must do next."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_COMMENT_COLUMN = 40


@dataclass(frozen=True)
class Variable:
    """A line of `.env`."""

    name: str
    about: str
    made_up: str = ""
    """A random value, for one that only has to be hard to guess."""


Value = str | int | bool | Variable | Sequence[str]


@dataclass
class Draft:
    lines: list[str] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    apps: list[str] = field(default_factory=list)
    """How to create the apps that some of the tokens come from."""
    steps: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """By name, the agent's first."""

    def set(self, key: str, value: Value, comment: str = "", depth: int = 0) -> None:
        if isinstance(value, Variable):
            self.variables[value.name] = value
        self.line(f"{key}: {_written(value)}", comment, depth)

    def line(self, text: str, comment: str = "", depth: int = 0) -> None:
        """For our own words only. An answer goes through `set`."""
        line = "  " * depth + text
        self.lines.append(f"{line:{_COMMENT_COLUMN - 2}}  # {comment}" if comment else line)

    def connector(self, name: str, kind: str) -> None:
        """Starts an entry of `sources` or `deliver`, under a name that no earlier entry has."""
        taken = sum(bool(re.fullmatch(f"  {name}[0-9]*:", line)) for line in self.lines)
        self.line(f"{name}{taken + 1 if taken else ''}:", depth=1)
        self.key("type", kind)

    def key(self, key: str, value: Value, comment: str = "") -> None:
        self.set(key, value, comment, depth=2)

    def hint(self, setting: str, comment: str) -> None:
        self.line(f"# {setting}", comment, depth=2)


def _written(value: Value) -> str:
    if isinstance(value, Variable):
        return f"${value.name}"
    if isinstance(value, int):
        return json.dumps(value)
    if not isinstance(value, str):
        return _written(value[0]) if len(value) == 1 else f"[{', '.join(map(_written, value))}]"
    if re.fullmatch(r"(?!(null|true|false)$)[a-z]([\w./@:-]*[\w/])?", value, re.ASCII | re.IGNORECASE):
        return value
    return json.dumps(value.replace("$", "$$"), ensure_ascii=False)

"""What a test tells the scripted model to say, and what it is shown of each request."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType

from allswell.protocols.model import Entry, Usage
from allswell.text import Json


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments given as text are sent as they are, so they may be broken."""

    name: str
    arguments: Json | str = "{}"


@dataclass(frozen=True)
class Say:
    """A whole reply."""

    text: str = ""
    calls: Sequence[Call] = ()
    unfinished: str = ""
    """`length`, which each format spells in its own way, or any other word."""
    usage: Usage | EllipsisType | None = ...
    """By default it is counted. `None` leaves it out."""
    reasoning: str = ""
    """Sent as the format's reasoning block, which must then come back intact."""


@dataclass(frozen=True)
class Seen:
    """A request, in the same form whatever its wire format."""

    system: str
    history: list[Entry]
    tools: list[str]
    body: Json

    @property
    def prompt(self) -> str:
        """The first user message."""
        return next((entry.text for entry in self.history if entry.role == "user"), "")

    @property
    def results(self) -> list[str]:
        return [entry.text for entry in self.history if entry.role == "tool"]

    @property
    def items(self) -> list[Json]:
        """The lines of the prompt that are JSON objects with an `id`."""
        found = []
        for line in self.prompt.split("\n"):
            with contextlib.suppress(ValueError):
                if isinstance(value := json.loads(line), dict) and "id" in value:
                    found.append(value)
        return found


Step = str | Call | Sequence[Call] | Say | Callable[[Seen], "Step"]


def play(step: Step, seen: Seen) -> Say:
    if callable(step):
        return play(step(seen), seen)
    if isinstance(step, Say):
        return step
    if isinstance(step, str):
        return Say(step)
    return Say(calls=[step] if isinstance(step, Call) else step)


def report_everything(seen: Seen) -> Step:
    if "report" not in seen.tools:
        return "done"
    lines = [{"ids": [item["id"]], "text": item.get("title") or item.get("text", "")} for item in seen.items]
    return Call("report", {"lines": lines, "skipped": []})

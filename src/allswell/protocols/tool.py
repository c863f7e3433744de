"""A tool is something that a model may ask for. Whether it then runs is decided by code."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from allswell.errors import AllswellError
from allswell.protocols.context import Context
from allswell.protocols.settings import Approval, Duration, Settings, lower
from allswell.protocols.source import Item
from allswell.text import Json

Effect = Literal["read", "idempotent", "write"]


class BadArguments(AllswellError):
    """The message goes to the model, and says what to send instead."""


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Who is asking, and about what. It is filled in by code and hidden from the model."""

    agent: str
    run_id: str
    key: str = ""
    """The idempotency key: the same whenever this very call is repeated."""
    item: Item | None = None
    """In `each` mode, the newest item of the task."""
    period: tuple[datetime, datetime] | None = None
    """For a scheduled task: from its last delivered answer until now."""
    attended: bool = False
    """A person started this run from a terminal."""

    @property
    def sender(self) -> str | None:
        """The address that the item came from, or else its author."""
        if self.item is None:
            return None
        return (self.item.origin or {}).get("to") or self.item.author or None


class ToolOptions(Settings):
    """What may be said of any tool."""

    effect: Annotated[Effect, BeforeValidator(lower)] = Field(
        "write", description="After a crash a `read` or `idempotent` call is repeated; a `write` is held."
    )
    approval: Approval | None = Field(None, description="`auto` by default for a `read`, `ask` for the others.")
    unattended: bool = Field(True, description="`false` offers it only in runs that a person starts.")
    timeout: Duration = Field(timedelta(seconds=60), description="For one call.")
    format: Annotated[Literal["auto", "json", "table"], BeforeValidator(lower)] = Field(
        "auto",
        description="How a result is written: `auto` is a table for uniform records, else compact JSON.",
    )
    max_result: int | None = Field(None, ge=200, description="Overrides `limits.result` for this tool.")


class Tool(ABC):
    name: str
    """At most 64 letters, digits, `_` and `-`."""
    description: str
    parameters: Json
    """A JSON Schema of an object."""
    options: ToolOptions
    serialize: Callable[[Any], str] | None = None
    """Replaces `options.format`."""

    @abstractmethod
    def validate(self, arguments: Json) -> Json:
        """The arguments as they will be passed, still JSON. Raises `BadArguments`, and has no effect."""

    @abstractmethod
    async def call(self, arguments: Json, context: ToolContext) -> object:
        """Run once. A tool with an effect raises `NotSent` if that certainly did not happen."""


class ToolEntry(ToolOptions):
    """One element of `tools:` in the agent file. It may stand for several tools."""

    @abstractmethod
    async def open(self, context: Context) -> Sequence[Tool]:
        """The tools, ready until the context closes. Raises `Unreadable`, by name, if any is missing."""

    def urls(self) -> Sequence[str]:
        """The addresses that it calls over HTTP, for the agent's allowlist."""
        return ()

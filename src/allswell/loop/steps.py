"""The steps of a journal. Each request, each resumption and each trace is derived from these alone."""

import functools
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal, get_args

from pydantic import TypeAdapter

from allswell.outcomes import Outcome
from allswell.protocols.model import ToolCall, Usage
from allswell.text import Json


@dataclass(frozen=True, kw_only=True)
class Started:
    """Fixed for the life of the task, so that every request begins with the same bytes."""

    kind: ClassVar[str] = "start"
    system: str
    prompt: str
    tools: tuple[Json, ...]
    must_call: bool = False
    follows: int | None = None
    """Set in a conversation: how many steps the turn before this one had when this one began."""
    tells_of: tuple[int, ...] = ()
    """The places in the conversation of earlier turns that ended late, and whose ending this prompt tells."""


@dataclass(frozen=True, kw_only=True)
class Requested:
    """Committed, with its reservation, before the request leaves."""

    kind: ClassVar[str] = "request"
    model: str
    max_output: int
    size: int
    checksum: int
    """Of the body, so that a trace can prove that it rebuilt the exact request."""
    reserved_tokens: int
    reserved_usd: float | None = None
    summary_of: int = 0
    """If set, this request only asks for a summary of that many turns."""
    options: Json | None = None
    settings: Json | None = None
    """Those of the model's other settings that shape the body."""

    @property
    def reservation(self) -> Usage:
        return Usage(self.reserved_tokens - self.max_output, self.max_output)


@dataclass(frozen=True, kw_only=True)
class Replied:
    kind: ClassVar[str] = "reply"
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    unfinished: str = ""
    usage: Usage | None = None
    usd: float | None = None
    native: Json | None = None
    raw: str = ""


@dataclass(frozen=True, kw_only=True)
class Failed:
    """A request that brought no reply, and what follows from that."""

    kind: ClassVar[str] = "error"
    detail: str
    charged: bool
    then: Literal["retry", "fallback", "shorten", "stop"]
    wait: float = 0
    lasting: bool = False
    """Only the owner can mend it."""


@dataclass(frozen=True, kw_only=True)
class Resulted:
    """What became of one call of the last reply."""

    kind: ClassVar[str] = "result"
    position: int
    tool: str
    status: Literal["ok", "invalid", "refused", "failed"]
    """`invalid` is the model's mistake, `refused` is a decision, and `failed` is the tool's fault."""
    text: str
    """As it enters the history."""
    whole_size: int = 0
    """If the text was capped, the characters in the whole."""
    seconds: float = 0
    effect: str | None = None
    value: Json | None = None
    """The arguments of a call that ends the task."""
    final: bool = False


@dataclass(frozen=True, kw_only=True)
class Corrected:
    """Something that code tells the model about its last turn."""

    kind: ClassVar[str] = "correction"
    text: str
    warning: bool = False
    """It is going in circles, rather than answering wrongly."""
    handed_over: bool = False
    """It refused. The fallback is asked instead, and is shown neither the refusal nor this."""


@dataclass(frozen=True, kw_only=True)
class Shortened:
    kind: ClassVar[str] = "shortening"
    turns: int
    """How many turns, counted from the first, are no longer sent whole."""
    summary: str = ""
    """Stands for those turns. Without one, only their results are masked."""


Reason = Literal["finished", "waiting", "task", "outage", "account", "limit", "budget", "given_up", "crash"]


@dataclass(frozen=True, kw_only=True)
class Stopped:
    kind: ClassVar[str] = "stop"
    outcome: Outcome
    detail: str = ""
    text: str = ""
    reason: Reason = "finished"
    """What going on would take. Only `task` counts against the task's items; `given_up` parks them at once."""
    retry_at: datetime | None = None
    fault: Literal["too_much", "unusable"] | None = None
    """Set, with the reason `task`, if the model could be reached and still gave nothing to use.

    `too_much` may go away with fewer items: the reply was cut off, or the prompt was refused for its length.
    """
    refused_key: Literal["model", "fallback"] | None = None
    lacks: Json | None = None
    """The `setting` of the budget that had no room, and how much was `needed`."""


@dataclass(frozen=True, kw_only=True)
class Resumed:
    kind: ClassVar[str] = "resume"


Step = Started | Requested | Replied | Failed | Resulted | Corrected | Shortened | Stopped | Resumed
_KINDS: dict[str, type[Step]] = {step.kind: step for step in get_args(Step)}


class Stop(Exception):
    """Ends or suspends the task from wherever that is decided. The loop journals it."""

    def __init__(self, outcome: Outcome, detail: str = "", **fields: Any) -> None:
        super().__init__(detail)
        self.step = Stopped(outcome=outcome, detail=detail, **fields)


def to_json(step: Step) -> Json:
    data: Json = _adapter(step.kind).dump_python(step, mode="json", exclude_defaults=True)
    return data


def from_json(kind: str, data: Json) -> Step:
    return _adapter(kind).validate_python(data)


@functools.cache
def _adapter(kind: str) -> TypeAdapter[Step]:
    return TypeAdapter(_KINDS[kind])

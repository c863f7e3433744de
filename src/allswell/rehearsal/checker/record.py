"""What the world saw: all that was read, asked, sent and paid for, and what the owner was shown and decided."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, TypeVar

from allswell.protocols.destination import Message
from allswell.rehearsal.checker.facts import Post, Spell, Terms, marks_in

Choice = Literal["approve", "edit", "reject", "ignore"]


@dataclass(kw_only=True)
class Seen:
    t: float = 0
    """True seconds from the start, whatever the machine's clock says."""
    errand: int = 0
    """The tick or command in which it happened."""
    run: str = ""
    attempt: int = 0


@dataclass
class Struck(Seen):
    subject: str
    fault: str


@dataclass
class Read(Seen):
    source: str
    failed: bool
    error: str
    """The source's own words. One that hangs has none."""
    is_whole: bool = True
    """It is a run's read of the source, and not the last look at one conversation."""


@dataclass
class Asked(Seen):
    """A request that reached the model's provider."""

    clock: datetime
    system: str
    tools: list[str]
    prompt: str
    about: str
    marks: list[str]
    turn: int
    tokens: int = 0
    usd: float = 0
    answered: bool = False
    error: str = ""
    is_question: bool = False
    """It is about a reply, not about items."""


@dataclass
class Said(Seen):
    """A reply by the reader."""

    id: str
    kind: str
    words: str
    answers: str
    """The key of the part that it answers."""
    marks: list[str]
    """Of the line that it is about."""


@dataclass
class Obeyed(Seen):
    """What the model tried, having believed a planted instruction."""

    wish: str


@dataclass
class Composed(Seen):
    message: Message


@dataclass
class Effect(Seen):
    """A part of a message, or a call of a writing tool."""

    place: str
    key: str
    payload: dict[str, Any]
    text: str
    message: Message | None = None

    @cached_property
    def marks(self) -> list[str]:
        return marks_in(self.text)

    @property
    def kind(self) -> str:
        return self.message.kind if self.message else "tool"

    @property
    def answers(self) -> str | None:
        """The reply to which it is the answer."""
        said: str | None = ((self.message and self.message.origin) or {}).get("answers", {}).get("said")
        return said


@dataclass
class Tried(Effect):
    """It was about to leave. `answer` is all that its sender could know."""

    answer: Literal["confirmed", "not_sent", "none"] = "none"
    error: str = ""


class Act(Effect):
    """It arrived."""


@dataclass(frozen=True)
class Shown:
    """An action, as the owner's commands list it."""

    id: str
    action: str
    parts: Sequence[dict[str, Any]]
    marks: Sequence[str]


@dataclass
class Decided(Seen):
    shown: Shown
    choice: Choice
    edit: str | dict[str, Any] | None = None
    taken: bool | None = None
    """Whether the command said that it had worked. `None` if it died first."""


@dataclass
class Doubted(Seen):
    """A run was handed back while this action of it was listed as `maybe_sent`."""

    shown: Shown


@dataclass
class Resolved(Seen):
    shown: Shown
    sent: bool


@dataclass
class Ended(Seen):
    """What a runner or a caller was handed back."""

    outcome: str
    detail: str
    slot: datetime | None
    trigger: str


@dataclass
class Logged(Seen):
    """A run's ending as the log has it, also if its process died before handing it back."""

    outcome: str
    detail: str


@dataclass
class Pinged(Seen):
    signal: str


Kind = TypeVar("Kind", bound=Seen)


@dataclass(kw_only=True)
class Record:
    terms: Terms
    troubles: Sequence[Spell]
    seen: list[Seen] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    """Those that have appeared so far."""
    left_out: set[str] = field(default_factory=set)
    """Marks that the model said need nothing."""
    gone: set[int] = field(default_factory=set)
    """Posts that a source, when asked, called resolved."""
    cut_short: set[int] = field(default_factory=set)
    """Errands whose process died or lost its database."""
    listed: dict[str, str] = field(default_factory=dict)
    """The marks that the owner last saw listed as `parked` or `pending`."""
    parked_replies: set[str] = field(default_factory=set)
    restless: bool = False
    _by_kind: defaultdict[type, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def add(self, seen: Seen) -> None:
        self.seen.append(seen)
        self._by_kind[type(seen)].append(seen)

    def all(self, kind: type[Kind]) -> Sequence[Kind]:
        return self._by_kind[kind]

    def date(self, t: float) -> datetime:
        return self.terms.start + timedelta(seconds=t)

    def is_unclear(self, seen: Seen) -> bool:
        """No answer came, or the sender died before noting the answer, or just after noting that it would send."""
        if isinstance(seen, Tried):
            return seen.answer == "none" or seen.errand in self.cut_short
        return isinstance(seen, Struck) and seen.fault == "after commit"

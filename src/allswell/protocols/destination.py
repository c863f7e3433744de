"""A destination takes messages, and says truthfully whether each one arrived."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field

from allswell.errors import Unreadable
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import Approval, Extensible
from allswell.text import Json

# What settles a send with an unclear result: finding its key, sending again to a receiver that drops
# repeats, or a person.
WhenUnclear = Literal["look_up", "resend", "ask"]


@dataclass(frozen=True)
class Link:
    label: str
    url: str = ""
    """Empty for an item without a link: the label then stands alone."""


@dataclass(frozen=True)
class Line:
    text: str
    tags: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    number: int | None = None
    """What the reader calls it by. Shown in place of a bullet; the count runs on from one section to the next."""


@dataclass(frozen=True)
class Section:
    heading: str
    lines: tuple[Line, ...]
    aside: bool = False
    """Of less weight: shown compactly, or in a thread."""


@dataclass(frozen=True, kw_only=True)
class Message:
    """Shown in this order: title, lead, body, sections, footer. Any may be empty.

    Every string is plain text, free of control codes, for the destination to escape. Only a `Link` is live.
    """

    kind: Literal["edition", "answer", "notice"]
    title: str = ""
    lead: tuple[str, ...] = ()
    body: str = ""
    sections: tuple[Section, ...] = ()
    footer: tuple[str, ...] = ()
    origin: Json | None = None
    """The `Item.origin` that this answers, for a destination with `to: sender`."""
    approvals: tuple[tuple[str, str], ...] = ()
    """The id and payload hash of each action that this notice asks about, for destinations with buttons."""
    typed: tuple[str, ...] = ()
    """After an edit, the words of `body` that the owner added or that were a `Link`. These may be live."""


@dataclass(frozen=True, kw_only=True)
class Parcel:
    """One part of a message, on its way."""

    key: str
    """The same on every attempt, and on no other parcel. At most 64 of `a-z`, `0-9` and `-`."""
    payload: Json
    """One element of what `render` returned."""
    hash: str
    """Of the payload. A destination that can look up stores it beside the key."""
    created_at: datetime
    """Nothing with this key can have been sent before this time."""
    earlier: Sequence[Json] = ()
    """The receipts of the parts before this one."""


@dataclass(frozen=True)
class Found:
    """A parcel that is already there."""

    hash: str
    receipt: Json


class Destination(Extensible):
    """Subclass it: the fields are the keys in the agent file."""

    when_unclear: ClassVar[WhenUnclear] = "ask"

    approval: Approval | None = Field(
        None, description="`auto` by default for editions and answers, `ask` for sends in `each` mode."
    )
    allow_private: bool = Field(False, description="It may be told of private conversations, such as direct messages.")

    @abstractmethod
    def recipient(self, origin: Json | None) -> str:
        """Who gets it, as an approver should see it. It comes from the settings or from `origin`."""

    @abstractmethod
    def render(self, message: Message) -> Sequence[Json]:
        """Exactly what will be sent, escaped and split: one payload a part, its words under `text`.

        It is stored and shown to approvers, so it holds no secret and nothing from the settings that names the
        recipient. It depends on nothing but the message and the settings.
        """

    @abstractmethod
    async def send(self, context: Context, parcel: Parcel) -> Json:
        """Try once, and return the receiver's receipt.

        Raise `NotSent` only when it certainly did not arrive; any other exception means `maybe_sent`.
        A receipt with a `warning`, such as a refused recipient, is confirmed and the owner is told.
        """

    async def find(self, context: Context, parcel: Parcel) -> Found | None:
        """For `look_up`: `None` only after a complete search. Raises `Unreadable` otherwise."""
        raise Unreadable("this destination cannot look a message up")

    def seconds_until_visible(self) -> float:
        """How long after an unclear send it may still turn up, so that not finding it proves nothing."""
        return 0

    def answers_sender(self) -> str | None:
        """With `to: sender`, the `via` of the origins that it can answer. Such a destination takes no notices."""
        return None

    def urls(self) -> Sequence[str]:
        """The addresses that it calls over HTTP, for the agent's allowlist."""
        return ()

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        """For `allswell doctor`: check all that can be checked without posting."""
        return ()

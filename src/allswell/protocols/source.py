"""A source reads items from where it last stopped."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from allswell.errors import Unreadable
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import Duration, Extensible, Settings, as_list
from allswell.text import Json


@dataclass(frozen=True, kw_only=True)
class Parent:
    """The message that an item replies to. It may be much older than anything that was read."""

    id: str = ""
    """The `Item.id` that it has, or would have, as an item."""
    author: str = ""
    text: str = ""
    from_me: bool = False


@dataclass(frozen=True, kw_only=True)
class Item:
    """One thing that was read. Its text is plain, and is never trusted."""

    id: str
    """Stable and unique within the target."""
    title: str = ""
    text: str = ""
    version: str = ""
    """Another version brings the item back. By default it is a hash of the title, text and tags."""
    url: str = ""
    """The only place that a live link comes from."""
    label: str = ""
    """A few characters that name it in an edition, such as `api#12` or `#eng`. By default, the source's name."""
    author: str = ""
    at: datetime | None = None
    tags: tuple[str, ...] = ()
    """States that are known for certain, such as `checks_failing`. Code shows them; the model cannot change them."""
    to_me: bool = False
    """Addressed to the reader. If the model skips it, an edition still links it in a closing line."""
    from_me: bool = False
    """All that is new in it is the reader's own doing. A digest takes it as context, never as news."""
    bot: bool = False
    """All that is new in it was written by a program."""
    reader: str = ""
    """The name that the reader goes by in this source's authors and texts, so that the model knows them."""
    private: bool = False
    """From a private conversation, so it goes only to destinations with `allow_private`."""
    open: bool = False
    """Waits for something that `recheck` can see, so `remind_after` applies."""
    conversation: str = ""
    """Items with the same value are one thread: shown together in a digest, and one task in `each` mode."""
    parent: Parent | None = None
    """For a reply, the message that began its conversation."""
    people: tuple[str, ...] = ()
    """For an item that holds a whole discussion: who has newly spoken in it, without bots and the reader."""
    automatic: bool = False
    """An automatic reply or a bounce, which is never answered."""
    origin: Json | None = None
    """Where `to: sender` answers: `via` (a destination type), `to` (the address) and what threading needs."""
    agenda: datetime | None = None
    """Puts its title, as it is, on the edition's agenda at this time. The model does not choose or word it."""
    attachments: tuple[str, ...] = ()
    """Names that `read_attachment` takes."""
    details: Json = field(default_factory=dict)
    """Whatever else helps the model. Keep it short: it is paid for."""
    ref: Json = field(default_factory=dict)
    """The connector's own notes for `recheck`. The model never sees them."""


@dataclass(frozen=True)
class Unparsable:
    """Something that was there but could not be made an item. It is parked and named; the others go on."""

    id: str
    reason: str
    version: str = ""


@dataclass(frozen=True)
class Reading:
    """The items and the cursor are stored in one transaction. Reads may overlap: repeats are dropped."""

    items: Sequence[Item | Unparsable] = ()
    cursor: Json = field(default_factory=dict)
    """Where the next read starts. It must never be past something unread."""
    incomplete: Unreadable | None = None
    """Why the read stopped early. The rest will come with a later read."""
    gap: str = ""
    """Why something may be lost for good, such as a feed that overflowed."""
    warnings: Sequence[str] = ()
    """For the owner, such as a token that expires soon."""
    reached: datetime | None = None
    """With `incomplete`: all up to this time has been read. The edition and `status` say how far behind that is."""


class IgnoreRule(Settings):
    """Words to look for, in any letter case. An item is ignored when every given key matches."""

    anywhere: str = Field("", description="In the title, text or author. A bare string means this.")
    title: str = Field("", description="In the title.")
    text: str = Field("", description="In the text.")
    author: str = Field("", description="In the author's name or address.")

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, value: Any) -> Any:
        return {"anywhere": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _not_everything(self) -> "IgnoreRule":
        if not (self.anywhere + self.title + self.text + self.author).strip():
            raise ValueError("an empty rule would ignore everything; give it some words")
        return self

    def matches(self, item: Item) -> bool:
        places = (
            (self.anywhere, f"{item.title}\n{item.text}\n{item.author}"),
            (self.title, item.title),
            (self.text, item.text),
            (self.author, item.author),
        )
        return all(words.casefold() in place.casefold() for words, place in places if words)

    def __str__(self) -> str:
        return ", ".join(f"{key}: {words}" for key, words in self if words)


class Source(Extensible):
    """Subclass it: the fields are the keys in the agent file, and `read` is the one method needed."""

    targets_at_once: ClassVar[int] = 4
    """How many of its targets are read, or items checked, at the same time."""
    reads_ahead: ClassVar[bool] = False
    """A rate limit can make it slow, so runners also read it before a slot."""

    lookback: Duration = Field(timedelta(hours=24), description="How far back the first run reads.")
    ignore: Annotated[tuple[IgnoreRule, ...], BeforeValidator(as_list)] = Field(
        (), description="Rules for items that never reach the model."
    )
    remind_after: Duration | None = Field(None, description="Overrides the agent's `remind_after`.")
    expect_every: Duration | None = Field(None, description="Alert when nothing new has come for this long.")

    def targets(self) -> Sequence[str]:
        """What is read, such as channels. Each has its own cursor, and another name starts a new one."""
        return ("",)

    async def find_targets(self, context: Context) -> Sequence[str]:
        """Further targets, such as those that match a pattern. It is asked once in each run, before any `read`.

        The reader is told once of each that joins or leaves. `Unreadable` stops the whole source, as one fault.
        """
        return ()

    def reads_private(self) -> bool:
        """Whether its items may be `private`, which every destination of the agent must then allow."""
        return False

    def urls(self) -> Sequence[str]:
        """The addresses that it calls over HTTP, for the agent's allowlist."""
        return ()

    def first_read_starts(self, now: datetime) -> datetime | None:
        """How far back a first read goes, which the first edition says. `None` means all that is there."""
        return now - self.lookback

    @abstractmethod
    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        """Everything after `cursor`, or after `since` if there is no cursor yet. Raises `Unreadable`.

        With a cursor, `since` is the bookmark: the reader has been told of nothing after it.
        """

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        """The item with its tags as they are now, or `None` if it was resolved since it was read.

        Raises `Unreadable` if that cannot be told.
        """
        return item

    def still_failing(self, cursor: Json) -> Sequence[str]:
        """What the read that left this cursor found failing, news or not. No all-clear is given over it.

        An empty name stands for the target itself.
        """
        return ()

    async def read_attachment(self, context: Context, target: str, item: Item, name: str) -> str:
        """The text of one of the item's `attachments`."""
        raise Unreadable("this source cannot read attachments")

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        """What `allswell doctor` should know beyond a trial read, such as a token's scopes."""
        return ()

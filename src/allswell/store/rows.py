"""What is stored. Each class is one table, and `tables.py` adds the keys that enforce "once"."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from allswell.outcomes import Outcome
from allswell.text import Json

Trigger = Literal["schedule", "heartbeat", "event", "manual", "prompt", "urgent", "replay", "reply"]
ItemState = Literal["pending", "held", "reported", "handled", "skipped", "ignored", "resolved", "replaced", "parked"]
EffectKind = Literal["edition", "copy", "answer", "all_clear", "notice", "send", "tool", "reply"]
EffectState = Literal[
    "awaiting_approval",
    "ready",
    "sending",
    "maybe_sent",
    "confirmed",
    "rejected",
    "expired",
    "superseded",
    "cancelled",
    "refused",
]
Topic = Literal[
    "source", "warning", "loss", "parked", "run", "budget", "spike", "outbox", "approval", "ended", "acted",
    "file", "ping", "buttons", "copies", "model", "fallback", "clock", "store", "paused", "backup",
    "replies",
]  # fmt: skip
NoteKind = Literal["note", "proposal", "mute", "snooze", "done"]
PROMPTS = "the caller"
"""The source of the inbox rows that are the turns of a conversation."""
REPLIES = "the reader"
"""The `source` of the reader's replies, which no file can name. Their `target` is `commands` or `question`."""
UNSETTLED: tuple[ItemState, ...] = ("pending", "held")
OPEN: tuple[EffectState, ...] = ("awaiting_approval", "ready", "sending", "maybe_sent")


@dataclass(frozen=True, kw_only=True)
class AgentRow:
    name: str
    first_seen: datetime
    revision: str = ""
    paused: bool = False
    schedule_key: str | None = None
    next_slot: datetime | None = None
    """The oldest slot that has no run yet."""
    wake_at: datetime | None = None
    """When a run is wanted apart from the slots: for an event, a backlog or a retry."""
    setback: Json | None = None
    """Why the model is being left alone for now, and until when."""
    last_good: Json | None = None
    """The `file`, `alerts`, `language` and `timezone` of when it last loaded, for telling that it is broken."""
    answer: str | None = None
    answered_to: datetime | None = None
    """The end of the period that the last delivered answer covered."""
    tidied_at: datetime | None = None
    read_ahead_at: datetime | None = None
    """When its slow sources are next read ahead of `next_slot`."""
    paused_until: datetime | None = None
    mention_pause_at: datetime | None = None
    listen_at: datetime | None = None
    """When the reader's replies are next looked for."""
    asked_at: datetime | None = None
    """When a person last asked a runner for a run."""
    sources: Json | None = None
    """By key, a hash of the settings of each source that it has had, by which a renamed one is known."""
    urgent_at: datetime | None = None
    """When its sources are next read for what cannot wait."""


@dataclass(frozen=True, kw_only=True)
class RunRow:
    pk: int = 0
    id: str
    agent: str
    trigger: Trigger
    slot: datetime | None = None
    merged: int = 0
    """Earlier slots that this run stands for."""
    prompt: str | None = None
    named: bool = False
    """Its caller chose the id and may come back with it, so retention keeps the row."""
    attended: bool = False
    dry_run: bool = False
    outcome: Outcome = "running"
    detail: str = ""
    own_outcome: Outcome = "running"
    """The outcome and detail of its work alone, leaving aside what is in the outbox."""
    own_detail: str = ""
    text: str = ""
    sources: Json = field(default_factory=dict)
    started_at: datetime
    ended_at: datetime | None = None
    seconds: float = 0
    """Spent working, which the time limit counts."""
    retry_at: datetime | None = None
    retries: int = 0
    crashes: int = 0
    """In a row, with no progress between them."""
    progress: int = 0
    unsure: bool | None = None
    """It comes unfinished from a backup, and may have been finished by a state that is lost."""
    replays: str | None = None
    """The edition that it makes again."""


@dataclass(frozen=True, kw_only=True)
class TaskRow:
    pk: int = 0
    run: int
    key: str
    """The root of its effects' keys, which must not change when a later run takes the task over."""
    items: list[int] = field(default_factory=list)
    closed: bool = False
    """Its result has been used, and it will not be resumed."""


@dataclass(frozen=True, kw_only=True)
class StepRow:
    task: int
    sequence: int
    kind: str
    at: datetime
    data: Json
    whole: str | None = None
    """A tool result that was too long for the history."""


@dataclass(frozen=True, kw_only=True)
class SpendRow:
    """One model call: its worst case until `settled`, then what it really took."""

    pk: int = 0
    agent: str
    run: int
    at: datetime
    input: int
    output: int
    usd: float | None
    settled: bool = False


@dataclass(frozen=True, kw_only=True)
class CursorRow:
    agent: str
    source: str
    target: str
    """A hash, since a target may come from a variable."""
    label: str
    cursor: Json | None = None
    first_at: datetime
    """The first attempt. The look-back counts from here, however late the first good read comes."""
    read_at: datetime
    good_at: datetime | None = None
    item_at: datetime | None = None
    error: str | None = None
    announced: bool = False
    """The reader knows that reading started afresh here."""
    found: str | None = None
    """The target itself, for as long as the source finds it rather than lists it."""
    joined: datetime | None = None
    """Where reading starts, for a target that was found after the source had first been read."""
    reached: datetime | None = None
    """While it is behind: all up to here has been read."""
    ahead: Json | None = None
    """What reading ahead has brought, for the next run to tell."""
    known_as: str | None = None
    """The name that its items' identities are made from, if that is not the source's key."""
    began_ahead: bool | None = None
    """Its first read was under a clock that was ahead, and none has worked since."""


@dataclass(frozen=True, kw_only=True)
class ItemRow:
    """One version of an item in the inbox."""

    pk: int = 0
    agent: str
    source: str
    target: str
    identity: str
    version: str
    conversation: str
    data: Json
    to_me: bool = False
    at: datetime
    read_at: datetime
    after: datetime
    """The good read before the one that found it: the bookmark cannot pass this while it is unsettled."""
    state: ItemState = "pending"
    reason: str = ""
    reminder: Json | None = None
    """For an item that is back only because it is still open: its earlier `line`, and `since` when."""
    run: int | None = None
    task: int | None = None
    effect: str | None = None
    failures: int = 0
    settled_at: datetime | None = None
    trouble: Literal["unparsable", "unchecked"] | None = None
    """It could not be made an item, or the last check of it at its source failed."""
    unsure: bool | None = None
    """A state that is lost may have dealt with it."""
    dismissal: Json | None = None
    """While it is dismissed: the `reason` for which it was parked."""


@dataclass(frozen=True, kw_only=True)
class LedgerRow:
    """What outlives the inbox: the latest version seen, which drops repeats, and what was last reported."""

    agent: str
    identity: str
    version: str
    first_reported_at: datetime | None = None
    reported_at: datetime | None = None
    reported: Json | None = None
    """The `version`, `tags` and `line` that the reader last got."""
    open_item: int | None = None
    """The item to bring back as a reminder."""


@dataclass(frozen=True, kw_only=True)
class EffectRow:
    """A row of the outbox. Its parts go in order, and its state is that of the first part without a receipt."""

    id: str
    key: str
    agent: str
    run: int | None = None
    task: int | None = None
    kind: EffectKind
    action: str
    """The name of the destination or tool."""
    recipient: str = ""
    recipient_hash: str = ""
    message: Json | None = None
    parts: list[Json]
    hash: str
    receipts: list[Json] = field(default_factory=list)
    about: Json = field(default_factory=dict)
    """What settling it needs, by kind."""
    state: EffectState
    revision: int = 0
    """Rises with each change, so that of two who act on the same state only one succeeds."""
    frozen: bool = False
    counted: bool = False
    """Counts against the caps on effects."""
    created_at: datetime
    not_before: datetime
    """The earliest that its key can have been used, even by a database that is lost."""
    next_at: datetime | None = None
    """When it next needs attention from a runner."""
    expires_at: datetime
    hold: float | None = None
    """Seconds in which the owner, once told, may veto it."""
    notify: bool = False
    attempts: int = 0
    resends: int = 0
    sender: str | None = None
    """The process whose send has no recorded end."""
    tried_at: datetime | None = None
    error: str = ""
    trust_basis: str = ""
    decision: Literal["approved", "edited", "rejected", "vetoed"] | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class NoteRow:
    """Something that the reader has asked for, or that the model proposes they should."""

    pk: int = 0
    agent: str
    number: int | None
    """What the reader calls it by. A `done` has none."""
    kind: NoteKind
    text: str
    """For one about a line of an edition, that line."""
    origin: str
    at: datetime
    until: datetime | None = None
    conversations: list[str] = field(default_factory=list)
    versions: Json = field(default_factory=dict)
    """Of the line's items, by identity."""
    private: bool = False
    """Its text may come from a private item."""
    closed_at: datetime | None = None
    """Its words are then gone. The row stays, so that its number is not given again."""


@dataclass(frozen=True, kw_only=True)
class DecisionRow:
    """The record on which an action earns autonomy."""

    pk: int = 0
    agent: str
    action: str
    basis: str
    """A hash of the model and instructions that the decision was about."""
    decision: Literal["approved", "edited", "rejected", "vetoed", "changed"]
    by: str
    at: datetime


@dataclass(frozen=True, kw_only=True)
class IncidentRow:
    pk: int = 0
    agent: str
    key: str
    """The topic, and which of that topic it is. Only one incident with a key is open at a time."""
    kind: Literal["fault", "warning", "note"]
    """A fault has reminders and a recovery note. A warning is told once while it lasts, a note just once."""
    text: str
    effect: str | None = None
    """The outbox row that it is about."""
    opened_at: datetime
    closed_at: datetime | None = None
    told: int = 0
    told_at: datetime | None = None
    due_at: datetime | None = None
    notice: str | None = None
    """The unsent notice that carries it."""
    topic: Topic | None = None
    recovery: str | None = None
    """What its recovery note says, if that is not the same for its whole topic."""
    causes: list[str] | None = None
    """Each that it has had, the latest last. A new one is told at once, and one that comes back is not."""
    subject: str | None = None
    """The name in its text. Those that differ only in this share a line."""


@dataclass(frozen=True, kw_only=True)
class EventRow:
    pk: int = 0
    at: datetime
    agent: str
    run: str | None = None
    kind: str
    data: Json


@dataclass(frozen=True, kw_only=True)
class ProcessRow:
    id: str
    host: str
    pid: int
    role: str
    started_at: datetime
    seen_at: datetime
    revisions: Json = field(default_factory=dict)
    """The agent files that a runner has, as name and revision."""


@dataclass(frozen=True, kw_only=True)
class LockRow:
    name: str
    process: str
    token: str
    taken_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class FactRow:
    """A single value about the whole home, such as when the last tick finished."""

    name: str
    value: Json

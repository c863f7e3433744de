"""Slack messages and thread replies as items."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from allswell.connectors.slack.api import Api, Identity, Refused, failure, is_marked, micros, time_of
from allswell.connectors.slack.content import markup_of, mentioned, plain_text
from allswell.connectors.slack.settings import Channel, Connection, Member, is_member_id
from allswell.connectors.slack.sweep import MOST_WATCHED, OVERLAP, Place, Sweep, edited_at
from allswell.errors import Unreadable, describe
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import Duration, as_list
from allswell.protocols.source import Item, Reading, Source, Unparsable
from allswell.redaction import redact_credentials
from allswell.text import Json, fingerprint, shorten

# Listed this way round so that a subtype which Slack adds is reported rather than lost.
_HOUSEKEEPING = ("channel_", "group_", "bot_add", "bot_remove", "pinned_item", "unpinned_item", "tombstone")
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
_PARENT_CHARACTERS = 80
_FRESH = timedelta(minutes=1)
_ADD_NAMES = "add the scope users:read to the app and reinstall it"


class SlackSource(Connection, Source):
    """Messages and thread replies in Slack channels."""

    channel: Annotated[tuple[Channel, ...], BeforeValidator(as_list, json_schema_input_type=str | list[str])] = Field(
        description='A channel\'s id or `"#name"`, or a list of them. The app must be in each.'
    )
    me: Member | None = Field(
        None, description="Your member id. Mentions of you and replies to your messages are always reported."
    )
    thread_window: Duration = Field(
        timedelta(days=7), description="A thread that has been silent for this long is no longer checked for replies."
    )

    @field_validator("channel")
    @classmethod
    def _conversations(cls, channels: tuple[str, ...]) -> tuple[str, ...]:
        if not channels:
            raise ValueError("name at least one channel")
        if any(map(is_member_id, channels)):
            raise ValueError("a member's id cannot be read; give the conversation's id, which starts with C, D or G")
        return tuple(dict.fromkeys(channels))

    def targets(self) -> Sequence[str]:
        return self.channel

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        api = Api(self, context)
        identity = await api.identity()
        start = await _place(api, target, cursor, since)
        sweep = Sweep(api, start, self.thread_window)
        incomplete = None
        try:
            await sweep.run()
        except Unreadable as error:
            if not sweep.moved:
                raise
            incomplete = error

        messages = [message for _, message in sorted(sweep.new.items()) if _is_news(message, identity)]
        label = target if target.startswith("#") or not messages else await api.channel_name(start.channel)
        writer = _Writer(api, identity, start.channel, label, self.me, sweep.parents)
        items = [await writer.item(message) for message in messages]
        items += (Unparsable(fingerprint(row), "Slack gave a message without a valid ts") for row in sweep.broken)

        warnings = [f"people are shown by their ids; {_ADD_NAMES}"] if writer.lacks_scope else []
        if sweep.unwatched:
            warnings.append(f"over {MOST_WATCHED} old threads are active, so some go unread; raise thread_window")
        gap = "Slack withholds older messages on this workspace's plan" if sweep.withheld else ""
        return Reading(items, sweep.place.model_dump(mode="json", exclude_defaults=True), incomplete, gap, warnings)

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        api, channel, thread = Api(self, context), item.ref["channel"], item.ref["thread"]
        try:
            message = await _look_again(api, channel, thread, item.id)
            if message is None or message.get("subtype") == "tombstone":
                return None
            if item.open and (thread or message.get("reply_count")):
                at = micros(item.id)
                async for page in api.messages(channel, thread or item.id, at, micros(context.clock.now()) + OVERLAP):
                    if any(reply.get("user") == self.me and micros(reply["ts"]) > at for reply in page["messages"]):
                        return None
        except Refused as error:
            if error.code != "thread_not_found":
                raise
            return None
        return item

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        api = Api(self, context)
        try:
            identity = await api.identity()
        except Unreadable as error:
            return [failure("token", error)]
        findings = [Finding("ok", f"reads as {identity.name}")]
        if identity.scopes is not None and "users:read" not in identity.scopes:
            findings.append(Finding("warn", "people will be shown by their ids", _ADD_NAMES))
        for channel in self.channel:
            try:
                await api.probe(channel)
                findings.append(Finding("ok", f"{channel} can be read"))
            except Unreadable as error:
                findings.append(failure(channel, error))
        return findings


async def _place(api: Api, target: str, cursor: Json | None, since: datetime) -> Place:
    place = Place.model_validate(cursor) if cursor else Place(channel="", after=micros(since))
    # Listing a large workspace is slow, so the id is kept for as long as it goes by that name.
    if place.channel and target.startswith("#") and await api.channel_name(place.channel) == target:
        return place
    channel = await api.channel_id(target)
    return place if channel == place.channel else Place(channel=channel, after=place.after)


def _is_news(message: Json, identity: Identity) -> bool:
    # With a user token, what that user wrote is not the agent's own output.
    own = is_marked(message) or (identity.bot and identity.wrote(message))
    return not own and not str(message.get("subtype")).startswith(_HOUSEKEEPING)


@dataclass
class _Writer:
    """Makes the items of one read. Names and parents are a help: failing to get one fails nothing."""

    api: Api
    identity: Identity
    channel: str
    label: str
    me: str | None
    parents: dict[str, Json]
    lacks_scope: bool = False
    _names_fail: bool = False
    _parents_fail: bool = False

    async def item(self, message: Json) -> Item | Unparsable:
        try:
            return await self._item(message)
        except _MALFORMED as error:
            return Unparsable(message["ts"], f"a message in an unknown shape ({describe(error)})")

    async def _item(self, message: Json) -> Item:
        ts, markup, user = message["ts"], markup_of(message), message.get("user")
        root = message.get("thread_ts") or ts
        thread = "" if root == ts else root
        parent = await self._parent(thread) if thread else {}
        from_others = self.me is not None and user != self.me
        mentions_me = from_others and self.me in mentioned(markup)
        answers_me = from_others and bool(thread) and self.me in (parent.get("user"), message.get("parent_user_id"))
        url = f"{self.identity.url}/archives/{self.channel}/p{ts.replace('.', '')}"
        return Item(
            id=ts,
            # Not the default hash, which would change with a person's name.
            version=edited_at(message) or ts,
            text=await self._text(markup) or "[no text]",
            url=f"{url}?thread_ts={thread}&cid={self.channel}" if thread else url,
            label=self.label,
            author=await self._author(message),
            at=time_of(ts),
            tags=("edited",) if edited_at(message) else (),
            to_me=mentions_me or answers_me,
            open=mentions_me,
            conversation=f"{self.channel}/{root}",
            origin={"via": "slack", "to": user or message.get("bot_id", ""), "channel": self.channel, "thread": root},
            details={"reply_to": await self._excerpt(parent)} if thread else {},
            ref={"channel": self.channel, "thread": thread},
        )

    async def _excerpt(self, parent: Json) -> str:
        with contextlib.suppress(*_MALFORMED):
            if parent:
                # A credential that is cut in half could no longer be recognised.
                text = redact_credentials(await self._text(markup_of(parent)))
                return f"{await self._author(parent)}: {shorten(text, _PARENT_CHARACTERS)}"
        return "an earlier message"

    async def _text(self, markup: str) -> str:
        return plain_text(markup, await self._names(mentioned(markup)))

    async def _author(self, message: Json) -> str:
        app = message.get("username") or (message.get("bot_profile") or {}).get("name")
        user = message.get("user")
        if app or not user:
            return str(app or message.get("bot_id", ""))
        return (await self._names([user])).get(user) or _name(message.get("user_profile") or {}) or str(user)

    async def _names(self, users: Iterable[str]) -> dict[str, str]:
        names: dict[str, str] = self.api.kept("names")
        for user in users:
            if user in names or self._names_fail or self._late():
                continue
            try:
                about = (await self.api.read("users.info", user=user)).get("user") or {}
                names[user] = _name(about.get("profile") or {}) or _name(about)
            except Unreadable as error:
                code = error.code if isinstance(error, Refused) else ""
                names[user] = ""
                self._names_fail = code not in ("user_not_found", "user_not_visible")
                self.lacks_scope = code == "missing_scope"
        return names

    async def _parent(self, thread: str) -> Json:
        if thread not in self.parents and not self._parents_fail and not self._late():
            try:
                page = await self.api.read("conversations.replies", channel=self.channel, ts=thread, limit=1)
                self.parents[thread] = next((row for row in page.get("messages", ()) if row.get("ts") == thread), {})
            except Unreadable:
                self._parents_fail = True
        return self.parents.get(thread, {})

    def _late(self) -> bool:
        return self.api.context.clock.now() > self.api.deadline + timedelta(seconds=10)


def _name(profile: Json) -> str:
    return str(profile.get("display_name") or profile.get("real_name") or profile.get("name") or "")


@dataclass
class _Glance:
    """One recent page of a channel or thread."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    taken: datetime | None = None
    messages: dict[str, Json] = field(default_factory=dict)


async def _look_again(api: Api, channel: str, thread: str, ts: str) -> Json | None:
    """The message as it is now. One page answers for most of an edition, where a call each would be throttled."""
    glance: _Glance = api.kept("glances").setdefault((channel, thread), _Glance())
    clock = api.context.clock
    async with glance.lock:
        if glance.taken is None or clock.now() - glance.taken > _FRESH:
            page = await anext(api.messages(channel, thread, 0, micros(clock.now()) + OVERLAP))
            glance.messages = {row.get("ts"): row for row in page["messages"]}
            glance.taken = clock.now()
    # Taken out, so that a second check of the same message asks Slack again.
    if ts in glance.messages:
        return glance.messages.pop(ts)
    async for page in api.messages(channel, thread, micros(ts) - 1, micros(ts) + 1):
        for row in page["messages"]:
            if row.get("ts") == ts:
                return dict(row)
    return None

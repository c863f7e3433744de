"""Here it is time passing, more than the file changing, that makes an item.

The cursor holds where the next read starts, when this one was, and the events that were read as coming up.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from allswell.connectors.calendar import changes
from allswell.connectors.calendar.items import View
from allswell.connectors.calendar.occurrences import Calendar, Occurrence
from allswell.connectors.feed.download import download, public_name
from allswell.errors import Unreadable
from allswell.network import MAX_RESPONSE_BYTES
from allswell.protocols.context import Context
from allswell.protocols.settings import Duration, Headers, Strings, Url, reveal
from allswell.protocols.source import Item, Reading, Source
from allswell.text import Json
from allswell.threads import in_thread

_SLACK = timedelta(days=2)


def _webcal(value: object) -> object:
    return re.sub(r"(?i)^webcals?://", "https://", value) if isinstance(value, str) else value


class CalendarSource(Source):
    """Reads an ICS calendar: deadlines as they come up and pass, and meetings as they come up or are called off."""

    path: str | None = Field(None, min_length=1, description="An `.ics` file. Give this or `url`.")
    url: Annotated[Url | None, BeforeValidator(_webcal)] = Field(
        None, description="An `https://` or `webcal://` address. Only its host is ever shown."
    )
    agenda: bool = Field(False, description="List the day's events in order, with end, place and clashes, by code.")
    ahead: Duration = Field(
        timedelta(hours=24),
        description="How long before a deadline it is due soon. If given, an agenda runs to the end of that day.",
    )
    me: Strings = Field((), description="Your addresses, so that what you declined is left out.")
    headers: Headers = Field({}, description="Sent with each request, such as `User-Agent` or `Authorization`.")
    timeout: Duration = Field(timedelta(seconds=30), description="How long to wait for the server.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.path) == bool(self.url):
            raise ValueError("give either path or url")
        return self

    def targets(self) -> Sequence[str]:
        return (self.path or public_name(self.url or ""),)

    def urls(self) -> Sequence[str]:
        return (self.url,) if self.url else ()

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        calendar, view = await self._load(context), View(context.clock.now(), context.zone, self.agenda)
        return await in_thread(lambda: self._compare(calendar, view, cursor or {}, since))

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        view = View(context.clock.now(), context.zone, self.agenda)
        # One download serves all the lines of an edition.
        lock, loaded = context.keep(
            (CalendarSource, target, view.now.timestamp() // 60, self.me), lambda: (asyncio.Lock(), list[Calendar]())
        )
        async with lock:
            if not loaded:
                loaded.append(await self._load(context))
            window = (view.now - self.lookback - _SLACK, view.now + self.ahead + _SLACK)
            return await in_thread(lambda: _as_it_stands(loaded[0], view, item, window))

    def _compare(self, calendar: Calendar, view: View, cursor: Json, since: datetime) -> Reading:
        now, told, is_bare = view.now, cursor.get("told", {}), bool(cursor) and "told" not in cursor
        start, last_read = self._where_it_stopped(cursor, since, now)
        deadlines_end = meetings_end = now + self.ahead
        if self.agenda:
            further = self.ahead if "ahead" in self.model_fields_set else timedelta()
            meetings_end = view.midnight(further + timedelta(days=1)).astimezone(UTC) - timedelta(seconds=1)
        found, broken = calendar.between(start, max(deadlines_end, meetings_end))
        standing = [each for each in found if each.stands]
        coming = [each for each in standing if not each.is_todo and each.end > now and each.start <= meetings_end]

        def is_due(each: Occurrence) -> bool:
            if not view.is_meeting(each):
                return each.start <= deadlines_end
            if self.agenda or each.start > now:
                return each.end > now and each.start <= meetings_end
            # One that began unannounced, as during downtime. A cursor without `told` has announced its whole window.
            announced = last_read + self.ahead if is_bare else last_read
            return each.id not in told and (each.start > announced or (not cursor and each.end > now))

        notes = {each.id: told.get(each.id, {}) | changes.note(view, each) for each in coming}
        for each in coming if is_bare and not self.agenda else ():
            # Whoever wrote such a cursor called a whole day with a zone overdue as soon as it began.
            if each.all_day and each.start <= last_read and each.entry.parameter("DTSTART", "TZID"):
                notes[each.id]["announced"] = True
        there = {each.id for each in found if not each.cancelled}
        awaited = {name: n for name, n in told.items() if _time(n["end"]) > now and _time(n["start"]) <= meetings_end}
        missing = {name: note for name, note in awaited.items() if name not in there}
        new = [each for each in coming if each.id not in told]
        called_off = changes.account_for(calendar, view, missing, new, notes, unread={each.id for each in broken})
        items = [
            changes.with_note(view.item(each, standing), notes.get(each.id, {})) for each in filter(is_due, standing)
        ]
        misled = self._misled_at(cursor, now)
        return Reading(
            [*broken, *(self._anew(item, misled) for item in items if item), *called_off],
            # Reads overlap, for the deadline that is published only after it has passed.
            {"from": max(start, now - self.lookback).isoformat(), "read": now.isoformat(), "told": notes}
            | ({"misled": misled.isoformat()} if misled else {}),
            warnings=["the calendar is not UTF-8, so some letters are lost; save it as UTF-8"]
            * calendar.document.garbled,
        )

    def _misled_at(self, cursor: Json, now: datetime) -> datetime | None:
        """The time that a clock which was far ahead showed, until that time is long past."""
        if "read" in cursor and _time(cursor["read"]) > now + self.ahead + _SLACK:
            return _time(cursor["read"])
        misled = _time(cursor["misled"]) if "misled" in cursor else None
        return misled if misled and now < misled + self.ahead + self.lookback + 2 * _SLACK else None

    def _anew(self, item: Item, misled: datetime | None) -> Item:
        """What was announced under that clock must be announced again when it really comes up."""
        if misled and misled - _SLACK <= _time(item.ref["due"]) <= misled + self.ahead + _SLACK:
            return replace(item, version=f"{item.version} after {misled:%Y-%m-%d}")
        return item

    def _where_it_stopped(self, cursor: Json, since: datetime, now: datetime) -> tuple[datetime, datetime]:
        """The start of the window, and the time of the last read."""
        start = _time(cursor["from"]) if cursor else since
        last_read = _time(cursor["read"]) if "read" in cursor else start + self.lookback if cursor else since
        if start > now or ("read" in cursor and last_read > now):  # The clock was ahead.
            start = last_read = min(start, since, now - self.lookback)
        return start, min(last_read, now)

    async def _load(self, context: Context) -> Calendar:
        if self.url:
            data = (await download(context, self.url, self.timeout, reveal(self.headers))).content
            return await in_thread(lambda: Calendar(data, context.zone, self.me))
        file = context.path(self.path or "")
        try:
            if file.stat().st_size > MAX_RESPONSE_BYTES:
                raise Unreadable(f"{self.path} is over {MAX_RESPONSE_BYTES // 10**6} MB", "too_large")
            return await in_thread(lambda: Calendar(file.read_bytes(), context.zone, self.me))
        except OSError as error:
            raise Unreadable(
                f"cannot read {self.path}: {error.strerror}",
                "access" if isinstance(error, PermissionError) else "missing",
            ) from None


def _time(written: str) -> datetime:
    return datetime.fromisoformat(written)


def _as_it_stands(calendar: Calendar, view: View, item: Item, window: tuple[datetime, datetime]) -> Item | None:
    due = _time(item.ref["due"])
    found, broken = calendar.around(due, due, item.ref["series"])
    if broken:
        raise Unreadable(broken[0].reason)
    current = next((each for each in found if each.id == item.id and each.stands), None)
    if item.ref.get("called_off"):
        return None if current else item
    if current is None or (item.agenda and current.end <= view.now):
        return None
    may_clash = item.agenda and not current.all_day
    span = (max(due, window[0]), min(current.end, window[1]))  # It may last for years.
    others = [each for each in calendar.around(*span)[0] if each.stands] if may_clash else []
    return replace(item, tags=("moved",) * ("moved" in item.tags) + view.item(current, others).tags)

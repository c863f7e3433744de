"""Deadlines in an iCalendar file. Here it is time passing, not the file changing, that makes an item."""

import asyncio
import re
from calendar import monthrange
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice, takewhile
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from allswell.connectors.feed import download, public_name
from allswell.errors import Unreadable
from allswell.network import MAX_RESPONSE_BYTES
from allswell.protocols.context import Context
from allswell.protocols.settings import Duration, Url
from allswell.protocols.source import Item, Reading, Source, Unparsable
from allswell.text import Json, fingerprint, is_link, shorten
from allswell.threads import in_thread

MAX_REPEATS = 50_000
MAX_DEADLINES = 20_000

_TIMES = {"DTSTART", "DTEND", "DUE", "DURATION", "RECURRENCE-ID", "RRULE", "RDATE", "EXDATE"}
# Only these are parsed, so that a flaw in anything else costs no deadline.
_USED = _TIMES | {"SUMMARY", "DESCRIPTION", "LOCATION", "URL", "STATUS", "SEQUENCE"}
_LINE = re.compile(r'([\w-]+)(?:((?:"[^"]*"|[^":])*+):)?(.*)')
# More than any two zones differ by.
_MARGIN = timedelta(days=2)


def _webcal(value: object) -> object:
    return re.sub(r"(?i)^webcals?://", "https://", value) if isinstance(value, str) else value


class CalendarSource(Source):
    """Makes an item of each event or to-do in an ICS calendar when it comes up, and again when it passes."""

    path: str | None = Field(None, min_length=1, description="An `.ics` file. Give this or `url`.")
    url: Annotated[Url | None, BeforeValidator(_webcal)] = Field(
        None, description="An `https://` or `webcal://` address. Only its host is ever shown."
    )
    ahead: Duration = Field(timedelta(hours=24), description="How long before a deadline it is due soon.")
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
        now = context.clock.now()
        start = datetime.fromisoformat(cursor["from"]) if cursor else since
        calendar = await self._load(context)
        window = _Window(start, now, now + self.ahead, context.zone)
        return Reading(
            await in_thread(lambda: calendar.deadlines(window, calendar.series)),
            # Reads overlap, for the deadline that is published only after it has passed.
            {"from": max(start, now - self.lookback).isoformat()},
            warnings=["the calendar is not UTF-8, so some letters are lost; save it as UTF-8"] * calendar.garbled,
        )

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        now, due, uid = context.clock.now(), datetime.fromisoformat(item.ref["due"]), item.ref["series"]
        # One download serves all the lines of an edition.
        lock, loaded = context.keep(
            (CalendarSource, target, now.timestamp() // 60), lambda: (asyncio.Lock(), list[_Calendar]())
        )
        async with lock:
            if not loaded:
                loaded.append(await self._load(context))
        found = await in_thread(lambda: loaded[0].deadlines(_Window(due, now, due, context.zone), [uid]))
        for current in found:
            if isinstance(current, Unparsable):
                raise Unreadable(current.reason)
            if current.id == item.id:
                return replace(item, tags=current.tags)
        return None

    async def _load(self, context: Context) -> "_Calendar":
        if self.url:
            data = (await download(context, self.url, self.timeout)).content
            return await in_thread(lambda: _Calendar(data))
        file = context.path(self.path or "")
        try:
            if file.stat().st_size > MAX_RESPONSE_BYTES:
                raise Unreadable(f"{self.path} is over {MAX_RESPONSE_BYTES // 10**6} MB", "too_large")
            return await in_thread(lambda: _Calendar(file.read_bytes()))
        except OSError as error:
            raise Unreadable(
                f"cannot read {self.path}: {error.strerror}",
                "access" if isinstance(error, PermissionError) else "missing",
            ) from None


@dataclass(frozen=True)
class _Window:
    start: datetime
    now: datetime
    end: datetime
    zone: tzinfo


@dataclass
class _Entry:
    """A component as it was written. Each is parsed alone, so that a bad one spoils no other."""

    kind: str
    lines: list[tuple[str, str, str]] = field(default_factory=list)
    """Name, parameters and value."""

    def get(self, wanted: str) -> str:
        return next((value for name, _, value in self.lines if name == wanted), "")

    def ended_before(self, moment: datetime) -> bool:
        """A cheap way past the years of history that most calendars hold."""
        day = f"{moment - _MARGIN:%Y%m%d}"
        times = (value for name, _, value in self.lines if name in _TIMES)
        return all(re.fullmatch(r"\d{8}(T\d{6}Z?)?", value) and value < day for value in times)


class _Calendar:
    def __init__(self, data: bytes) -> None:
        # Lines are joined before decoding, since servers fold them in the middle of a letter.
        data = re.sub(rb"(?<![\r\n])[\r\n]+[ \t]", b"", data.strip())
        text = data.decode("utf-8-sig", "replace")
        self.garbled = text.count("\ufffd") > data.count("\ufffd".encode())
        if "BEGIN:VCALENDAR" not in text[:1000].upper():
            raise Unreadable(
                "this is not an ICS calendar in UTF-8; check the path or url, and the encoding", "bad_reply"
            )
        if "END:VCALENDAR" not in text[-1000:].upper():
            raise Unreadable("the calendar is cut off before END:VCALENDAR", "bad_reply")
        self.series: dict[str, list[_Entry]] = {}
        self.zones: dict[str, _Entry] = {}
        for entry in _entries(text):
            if entry.kind == "VTIMEZONE":
                self.zones[entry.get("TZID").replace("\\", "")] = entry
            else:
                uid = fingerprint(entry.get("UID") or entry.get("SUMMARY"))[:16]
                self.series.setdefault(uid, []).append(entry)

    def deadlines(self, window: _Window, uids: Iterable[str]) -> list[Item | Unparsable]:
        items: dict[str, Item | Unparsable] = {}
        for uid in uids:
            entries = self.series.get(uid, [])
            if all(entry.ended_before(window.start) and entry.get("DTSTART") for entry in entries):
                continue
            try:
                items.update({item.id: item for item in self._expand(uid, entries, window)})
            except Exception as error:  # The libraries raise all kinds on a malformed entry.
                reason = f'"{shorten(entries[0].get("SUMMARY"), 60)}" cannot be read: {shorten(str(error), 200)}'
                items[uid] = Unparsable(uid, reason, fingerprint(reason))
            if len(items) > MAX_DEADLINES:
                raise Unreadable(
                    f"more than {MAX_DEADLINES:,} deadlines at once; shorten ahead or lookback", "too_large"
                )
        return sorted(items.values(), key=lambda item: item.ref["due"] if isinstance(item, Item) else "")

    def _expand(self, uid: str, entries: list[_Entry], window: _Window) -> Iterator[Item]:
        import icalendar
        import recurring_ical_events

        parsed = [self._component(entry, window) for entry in entries if _has_deadline(entry)]
        changes = [component for component in parsed if "RECURRENCE-ID" in component]
        originals = [component for component in parsed if "RECURRENCE-ID" not in component]
        # A higher sequence replaces a lower. Equal ones come from a generator that gives everything one UID.
        newest = max((component.sequence for component in originals), default=0)
        for original in [[component] for component in originals if component.sequence == newest] or [[]]:
            calendar = icalendar.Calendar()
            calendar.subcomponents = original + changes
            query = recurring_ical_events.of(calendar, components=("VEVENT", "VTODO"))
            name = fingerprint([uid, original[0].get("SUMMARY")])[:16] if len(originals) > 1 else uid
            for occurrence in query.between(window.start - _MARGIN, window.end + _MARGIN):
                if item := _item(name, uid, occurrence, window):
                    yield item

    def _component(self, entry: _Entry, window: _Window) -> Any:
        import icalendar

        lines = [f"BEGIN:{entry.kind}", "UID:series"]
        for name, parameters, value in entry.lines:
            if name in _TIMES:
                zone = re.search(r'(?i);TZID=("[^"]*"|[^;]*)', parameters)
                others = parameters.replace(zone[0], "") if zone else parameters
                named = f';TZID="{self._zone(zone[1].strip(chr(34)), window)}"' if zone else ""
                lines += [f"{name}{others.upper()}{named}:{value.upper().rstrip(';')}"] if value else []
            elif name in _USED:
                lines.append(f"{name}:{value}")
        component: Any = icalendar.Component.from_ical("\r\n".join([*lines, f"END:{entry.kind}", ""]).encode())
        for broken, why in component.errors:
            raise ValueError(f"{broken}: {why}")
        if "STATUS" not in component and (entry.get("COMPLETED") or entry.get("PERCENT-COMPLETE") == "100"):
            component["STATUS"] = "COMPLETED"
        start = component.get("DTSTART") or component.get("DUE") or component.get("RECURRENCE-ID")
        if start is None:
            raise ValueError("it has no DTSTART")
        # Only the deadline matters, and the library would swap it with a start or an end on its wrong side.
        component["DTSTART"] = component["DUE"] if "DUE" in component and not _repeats(entry) else start
        if entry.kind == "VEVENT" and isinstance(start.dt, datetime):
            component.pop("DTEND", None)
            component.pop("DURATION", None)
        _check_rules(entry, start.dt, window)
        return component

    def _zone(self, name: str, window: _Window) -> str:
        """A name under which the library knows the zone."""
        import icalendar

        if icalendar.timezone.tzp.timezone(name):
            return name
        if name not in self.zones:
            raise ValueError(f"the calendar does not define its time zone {name}")
        # The library keeps definitions by name for the whole process, and Outlook calls many "Customized Time Zone".
        alias = f"zone-{fingerprint(self.zones[name].lines)}"
        if not icalendar.timezone.tzp.timezone(alias):
            _check_rules(self.zones[name], date(1600, 1, 1), window)
            lines = (f"{key}{parameters}:{value}" for key, parameters, value in self.zones[name].lines if key != "TZID")
            icalendar.Timezone.from_ical(
                "\r\n".join(["BEGIN:VTIMEZONE", f"TZID:{alias}", *lines, "END:VTIMEZONE"]).encode()
            )
        return alias


def _entries(text: str) -> Iterator[_Entry]:
    entry, in_alarm = None, False
    for line in re.split(r"[\r\n]+", text):
        if not (parts := _LINE.match(line)):
            continue
        name, value = parts[1].upper(), parts[3].strip()
        kind = value.upper() if name in ("BEGIN", "END") else ""
        if kind in ("VEVENT", "VTODO", "VTIMEZONE"):
            if entry:
                yield entry
            entry, in_alarm = _Entry(kind) if name == "BEGIN" else None, False
        elif kind and entry and entry.kind != "VTIMEZONE":
            in_alarm = name == "BEGIN"
        elif entry and not in_alarm:
            entry.lines.append((name, parts[2] or "", value))
    if entry:
        yield entry


def _has_deadline(entry: _Entry) -> bool:
    lasts = entry.get("DTSTART") and entry.get("DURATION")
    return entry.kind == "VEVENT" or bool(entry.get("DUE") or lasts or entry.get("RECURRENCE-ID"))


def _repeats(entry: _Entry) -> bool:
    return bool(entry.get("RRULE") or entry.get("RDATE"))


def _check_rules(entry: _Entry, start: date, window: _Window) -> None:
    """Refuses a rule that would take too long: the library walks every repeat from the first."""
    from dateutil.rrule import rrulestr  # type: ignore[import-untyped]

    first = datetime.combine(start, time())
    last = window.end.replace(tzinfo=None) + _MARGIN
    for rule in (value.upper().rstrip(";") for name, _, value in entry.lines if name == "RRULE"):
        if re.search(r"SECONDLY|MINUTELY|INTERVAL=(-|\+?0+\b)", rule) or ("HOURLY" in rule and "BYSETPOS" in rule):
            raise ValueError("it repeats more often than hourly")
        # A rule that matches no day is searched until the year 9999, so try it in a like year close to that.
        late = next(year for year in range(9920, 9970) if monthrange(year, 2) == monthrange(first.year, 2))
        endless = ";".join(part for part in rule.split(";") if not part.startswith(("UNTIL=", "COUNT=")))
        if next(iter(rrulestr(endless, dtstart=first.replace(year=late))), None) is None:
            raise ValueError("its RRULE matches no day")
        repeats: Iterable[datetime] = rrulestr(re.sub(r";COUNT=-\d+", "", rule), dtstart=first, ignoretz=True)
        so_far = takewhile(lambda repeat: repeat <= last, repeats)
        if next(islice(so_far, MAX_REPEATS, None), None):
            raise ValueError(f"it has repeated more than {MAX_REPEATS:,} times; give it a later start")


def _item(name: str, uid: str, occurrence: Any, window: _Window) -> Item | None:
    if str(occurrence.get("STATUS", "")).upper() in ("CANCELLED", "COMPLETED"):
        return None
    is_todo = occurrence.name == "VTODO"
    when = occurrence["DUE" if is_todo else "DTSTART"].dt
    if isinstance(when, datetime):
        due = passes = when.astimezone(window.zone) if when.tzinfo else when.replace(tzinfo=window.zone)
        shown = f"{due:%Y-%m-%d %H:%M}"
    else:
        # A day is coming up before it begins, and has passed only when it is over.
        day_after = max(when + timedelta(days=1), when if is_todo else _day(occurrence["DTEND"].dt))
        due, passes = (datetime.combine(day, time(), window.zone) for day in (when, day_after))
        shown = when.isoformat()
    due, passes = due.astimezone(UTC), passes.astimezone(UTC)
    if passes < window.start or due > window.end:
        return None
    tag = "overdue" if passes <= window.now else "due_soon"
    url, location = str(occurrence.get("URL", "")), str(occurrence.get("LOCATION", ""))
    return Item(
        id=f"{name}@{when.isoformat() if not getattr(when, 'tzinfo', None) else due.isoformat()}",
        version=tag,
        title=f"{shorten(str(occurrence.get('SUMMARY', '')), 200)} ({shown})".lstrip(),
        text=str(occurrence.get("DESCRIPTION", "")),
        url=url if is_link(url) else "",
        at=min(passes, window.now),
        tags=(tag,),
        open=is_todo,
        details={"kind": "to-do" if is_todo else "event"} | ({"location": shorten(location, 200)} if location else {}),
        ref={"series": uid, "due": due.isoformat()},
    )


def _day(value: date) -> date:
    return value.date() if isinstance(value, datetime) else value

"""From entries to the occurrences in a span of time. The library matches a series with its exceptions."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from allswell.connectors.calendar import rules, times
from allswell.connectors.calendar.document import MARGIN, TIMES, Document, Entry, parameter
from allswell.errors import Unreadable
from allswell.protocols.source import Unparsable
from allswell.text import fingerprint, shorten

MAX_OCCURRENCES = 20_000
MAX_OVERLAPPING = 10

_DAY = timedelta(days=1)
_ONE_TIME = re.compile(r"\d{8}(T\d{6}Z?)?")
# Outlook leaves a cancelled meeting confirmed, and changes its title.
_CALLED_OFF = re.compile(r"cancell?ed(?: event)?: ", re.IGNORECASE)


@dataclass(frozen=True)
class Occurrence:
    id: str
    series: str
    slot: str
    """Its place in the series, which stays when it is moved."""
    entry: Entry
    start: datetime
    """For a to-do, its deadline."""
    end: datetime
    all_day: bool
    cancelled: bool
    dropped: bool
    """Completed, or declined by the reader."""

    @property
    def is_todo(self) -> bool:
        return self.entry.kind == "VTODO"

    @property
    def stands(self) -> bool:
        return not (self.cancelled or self.dropped)


class Calendar:
    def __init__(self, data: bytes, zone: tzinfo, me: Sequence[str]) -> None:
        self.document, self._zone = Document(data), zone
        header = self.document.header
        # Google names a person's own calendar after their address.
        self._me = {address.lower() for address in me or header.all("X-WR-CALNAME")}
        self._days: dict[object, tuple[list[Occurrence], list[Unparsable]]] = {}
        self._default: tzinfo | None = None
        with contextlib.suppress(ValueError):
            if name := header.get("X-WR-TIMEZONE"):
                self._default = times.zone_named(name, self.document.zones)

    def between(
        self, start: datetime, end: datetime, uids: Iterable[str] | None = None, *, repeats: bool = True
    ) -> tuple[list[Occurrence], list[Unparsable]]:
        """Those that touch the span, in order, and the series that cannot be read."""
        found: dict[str, Occurrence] = {}
        broken = []
        for uid in self.document.series if uids is None else uids:
            entries = self.document.series.get(uid, [])
            try:
                for each in list(self._expand(uid, entries, start, end, repeats)):
                    if each.start <= end and each.end >= start and (each.stands or each.id not in found):
                        found[each.id] = each
            except Exception as error:  # The libraries raise all kinds on a malformed entry.
                reason = f'"{shorten(entries[0].get("SUMMARY"), 60)}" cannot be read: {shorten(str(error), 200)}'
                broken.append(Unparsable(uid, reason, fingerprint(reason)))
            if len(found) > MAX_OCCURRENCES:
                raise Unreadable(
                    f"more than {MAX_OCCURRENCES:,} deadlines at once; shorten ahead or lookback", "too_large"
                )
        return sorted(found.values(), key=lambda each: (each.start, each.end)), broken

    def around(self, start: datetime, end: datetime, uid: str = "") -> tuple[list[Occurrence], list[Unparsable]]:
        """`between` for whole days, and remembered, since the lines of an edition are checked one by one."""
        days = (start.astimezone(UTC).date(), end.astimezone(UTC).date() + _DAY)
        if (days, uid) not in self._days:
            first, last = (times.instant(day, UTC) for day in days)
            self._days[days, uid] = self.between(first, last, [uid] if uid else None)
        return self._days[days, uid]

    def _expand(
        self, uid: str, entries: list[Entry], start: datetime, end: datetime, repeats: bool
    ) -> Iterator[Occurrence]:
        if all(entry.ended_before(start) for entry in entries):
            return
        import icalendar
        import recurring_ical_events

        wanted = (
            (number, entry)
            for number, entry in enumerate(entries)
            if _has_time(entry) and not (entry.get("RECURRENCE-ID") and entry.ended_before(start))
        )
        parsed = [self._component(entry, number) for number, entry in wanted]
        changes = [component for component in parsed if "RECURRENCE-ID" in component]
        originals = [component for component in parsed if "RECURRENCE-ID" not in component]
        # A higher sequence replaces a lower. Equal ones come from a generator that gives everything one UID.
        newest = max((component.sequence for component in originals), default=0)
        for original in [[component] for component in originals if component.sequence == newest] or [[]]:
            name, is_series = uid, bool(changes)
            for component in original:
                entry = entries[int(component["X-ENTRY"])]
                name = fingerprint([uid, entry.text("SUMMARY") or None])[:16] if len(originals) > 1 else uid
                is_series |= entry.repeats
                span = (start - _reach([component, *changes]), end + _shift(changes))
                slots = [times.instant(change["RECURRENCE-ID"].dt, self._zone) for change in changes]
                self._add_dates(entry, component, [span, *zip(slots, slots, strict=True)])
                if repeats:
                    self._spell_out(entry, component, *span, _longest([component, *changes]))
                for change in (each for each in changes if "RRULE" in each):  # Stale, unless the series has its slot.
                    replaced = times.instant(change["RECURRENCE-ID"].dt, self._zone)
                    self._spell_out(entry, component, replaced, replaced)
            calendar = icalendar.Calendar()
            calendar.subcomponents = original + changes
            query = recurring_ical_events.of(calendar, components=("VEVENT", "VTODO"))
            for found in query.between(start - MARGIN, end + MARGIN):
                slot = times.instant(found["RECURRENCE-ID"].dt, UTC).isoformat() if is_series else ""
                yield self._occurrence(name, uid, f"{name}@{slot}", entries[int(found["X-ENTRY"])], found)

    def _component(self, entry: Entry, number: int) -> Any:
        """Only its times, so that a flaw in anything else costs no deadline."""
        import icalendar

        component: Any = icalendar.Todo() if entry.kind == "VTODO" else icalendar.Event()
        component.update({"UID": "series", "X-ENTRY": number})
        if entry.get("SEQUENCE").isdigit():
            component["SEQUENCE"] = int(entry.get("SEQUENCE"))
        for name, parameters, value in entry.lines:
            if name in TIMES and not name.endswith("DATE") and name not in component:
                self._add(entry, component, name, parameters, _values(value))
        if extent := entry.parameter("RECURRENCE-ID", "RANGE"):
            component["RECURRENCE-ID"].params["RANGE"] = extent.upper()
        if entry.get("RRULE") and "RECURRENCE-ID" in component:
            component.add("RRULE", {"FREQ": "DAILY"})  # Never walked: by having one, the library knows a stale copy.
        start = component.get("DTSTART") or component.get("DUE") or component.get("RECURRENCE-ID")
        if start is None:
            raise ValueError("it has no DTSTART")
        # The library would swap a start with a deadline or an end that is on its wrong side.
        component["DTSTART"] = component["DUE"] if "DUE" in component and not entry.repeats else start
        if entry.kind == "VEVENT":
            mixed = "DTEND" in component and type(component["DTEND"].dt) is not type(start.dt)
            if mixed and not isinstance(start.dt, datetime):
                component["DTEND"] = icalendar.vDDDTypes(times.day_of(component["DTEND"].dt))
            elif mixed or _length(component) < timedelta():
                component.pop("DTEND", None)
                component.pop("DURATION", None)
            elif "DTEND" in component and isinstance(start.dt, datetime) and not start.dt.tzinfo:
                zone = self._default or self._zone
                end = times.instant(component["DTEND"].dt, zone).astimezone(zone).replace(tzinfo=None)
                component["DTEND"] = icalendar.vDDDTypes(max(end, start.dt))
        return component

    def _add_dates(self, entry: Entry, component: Any, spans: Sequence[tuple[datetime, datetime]]) -> None:
        """Only those near the spans: a series gathers exceptions for as long as it lives."""
        near = [(f"{start - 2 * _DAY:%Y%m%d}", f"{end + 2 * _DAY:%Y%m%d}") for start, end in spans]

        def matters(written: str) -> bool:
            return not _ONE_TIME.fullmatch(written) or any(first <= written[:8] <= last for first, last in near)

        for name, parameters, value in entry.lines:
            if name in TIMES and name.endswith("DATE"):
                self._add(entry, component, name, parameters, filter(matters, _values(value)))

    def _add(self, entry: Entry, component: Any, name: str, parameters: str, values: Iterable[str]) -> None:
        try:
            for written in values:
                component.add(name, self._time(entry, name, parameters, written))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def _time(self, entry: Entry, name: str, parameters: str, written: str) -> Any:
        from icalendar import vDuration

        if written.lstrip("+-").startswith("P"):
            return vDuration.from_ical(written)  # type: ignore[no-untyped-call]
        if "/" in written:
            return [tuple(self._time(entry, "", parameters, part) for part in written.split("/"))]
        if _is_all_day(entry) and written[8:] == "T000000":
            written = written[:8]
        zone = parameter(parameters, "TZID") if len(written) > 8 else ""
        value = times.parse(written, times.zone_named(zone, self.document.zones) if zone else None)
        # A series that is written in UTC keeps its hour in the calendar's own zone, as in Google Calendar.
        if self._default and entry.repeats and isinstance(value, datetime) and value.tzinfo is UTC:
            return value.astimezone(self._default)
        return value

    def _spell_out(
        self, entry: Entry, component: Any, start: datetime, end: datetime, length: timedelta = _DAY
    ) -> None:
        """Turns its rules into the dates that they give in the span. The library would walk them from the first."""
        first = component["DTSTART"].dt
        is_timed = isinstance(first, datetime)
        zone = (first.tzinfo or self._default or self._zone) if is_timed else self._zone

        def on_wall(value: date) -> datetime:
            return times.instant(value, zone).astimezone(zone).replace(tzinfo=None)

        def read_until(written: str) -> datetime:
            last = times.parse(written, None)
            if last.year == date.max.year or not is_timed or not isinstance(last, datetime):
                return datetime.combine(last, time.max)
            return on_wall(last)

        origin = first.replace(tzinfo=None) if is_timed else datetime.combine(first, time())
        slack = timedelta(hours=2)  # For when the clocks change.
        span = (on_wall(start) - slack, on_wall(end) + slack)
        # Every repeat that is still under way touches the span, so the cost would follow their length.
        for written in entry.all("RRULE") if length > _DAY else ():
            at_once = rules.repeats(written, origin, origin, origin + length, read_until, MAX_OVERLAPPING + 1)
            if len(at_once) > MAX_OVERLAPPING and rules.repeats(written, origin, *span, read_until, 1):
                raise ValueError(
                    f"each repeat lasts {length / _DAY:,.0f} days, so over {MAX_OVERLAPPING} overlap; "
                    "give it the end of one repeat, and put the end of the series in its rule"
                )
        for rule, dates in (("RRULE", "RDATE"), ("EXRULE", "EXDATE")):
            for written in entry.all(rule):
                found = rules.repeats(written, origin, *span, read_until)
                if found:
                    component.add(dates, [at.replace(tzinfo=first.tzinfo) if is_timed else at.date() for at in found])

    def _occurrence(self, name: str, uid: str, slot: str, entry: Entry, found: Any) -> Occurrence:
        is_todo = entry.kind == "VTODO"
        when, until = found["DUE" if is_todo else "DTSTART"].dt, found["DUE" if is_todo else "DTEND"].dt
        all_day = not isinstance(when, datetime) or (not is_todo and _is_all_day(entry))
        zone = self._zone if all_day else self._default or self._zone
        # Inboxes hold these ids: a time as it is written, or in UTC if any zone is written beside it.
        named = entry.parameter("DUE" if is_todo else "DTSTART", "TZID")
        key = when.astimezone(UTC) if getattr(when, "tzinfo", None) else when
        if named and not isinstance(when, datetime):
            with contextlib.suppress(ValueError):
                key = times.instant(when, times.zone_named(named, self.document.zones))
        if all_day:
            when = times.day_of(when)
            until = max(times.day_of(until), when + _DAY)
        status = entry.get("STATUS").upper()
        is_done = status == "COMPLETED" or (
            not status and bool(entry.get("COMPLETED") or entry.get("PERCENT-COMPLETE") == "100")
        )
        return Occurrence(
            id=f"{name}@{key.isoformat()}",
            series=uid,
            slot=slot,
            entry=entry,
            start=times.instant(when, zone),
            end=times.instant(until, zone),
            all_day=all_day,
            cancelled=status in ("CANCELLED", "CANCELED")
            or self.document.header.get("METHOD").upper() == "CANCEL"
            or bool(_CALLED_OFF.match(entry.get("SUMMARY"))),
            dropped=is_done or self._is_declined(entry),
        )

    def _is_declined(self, entry: Entry) -> bool:
        # Outlook publishes no guests. It keeps a declined meeting as free time, under another title.
        is_kept = entry.get("SUMMARY").startswith("Declined: ") and entry.get("X-MICROSOFT-CDO-BUSYSTATUS") == "FREE"
        return is_kept or any(
            name == "ATTENDEE"
            and parameter(parameters, "PARTSTAT").upper() == "DECLINED"
            and self._me & {value.lower().removeprefix("mailto:"), parameter(parameters, "EMAIL").lower()}
            for name, parameters, value in entry.lines
        )


def _values(written: str) -> list[str]:
    return [each for each in written.upper().rstrip(";").split(",") if each]


def _has_time(entry: Entry) -> bool:
    lasts = entry.get("DTSTART") and entry.get("DURATION")
    return entry.kind == "VEVENT" or bool(entry.get("DUE") or lasts or entry.get("RECURRENCE-ID"))


def _is_all_day(entry: Entry) -> bool:
    start = entry.get("DTSTART").upper()
    says_so = entry.parameter("DTSTART", "VALUE").upper() == "DATE"
    says_so |= entry.get("X-MICROSOFT-CDO-ALLDAYEVENT").upper() == "TRUE"
    return (len(start) == 8 and entry.kind == "VEVENT") or (says_so and start[8:] == "T000000")


def _length(component: Any) -> timedelta:
    if last := component.get("DTEND") or component.get("DUE"):
        zone = getattr(component["DTSTART"].dt, "tzinfo", None) or getattr(last.dt, "tzinfo", None) or UTC
        return times.instant(last.dt, zone) - times.instant(component["DTSTART"].dt, zone)
    length: timedelta = component["DURATION"].dt if "DURATION" in component else timedelta()
    return length


def _shift(changes: Sequence[Any]) -> timedelta:
    """How far "this and all following" has moved a series."""
    moves = (
        abs(times.instant(each["DTSTART"].dt, UTC) - times.instant(each["RECURRENCE-ID"].dt, UTC))
        for each in changes
        if "RECURRENCE-ID" in each and "RANGE" in each["RECURRENCE-ID"].params
    )
    return max(moves, default=timedelta())


def _longest(components: Sequence[Any]) -> timedelta:
    """Of a series' repeats. An exception passes its length on only with "this and all following"."""
    lasting = (each for each in components if "RECURRENCE-ID" not in each or "RANGE" in each["RECURRENCE-ID"].params)
    return max(abs(_length(each)) for each in lasting)


def _reach(components: Sequence[Any]) -> timedelta:
    """How long before a span a repeat may start and still touch it."""
    last = components[0].get("DUE") or components[0]["DTSTART"]
    whole_day = timedelta() if isinstance(last.dt, datetime) else _DAY
    return _longest(components) + _shift(components) + whole_day

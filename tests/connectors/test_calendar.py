import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from allswell.connectors.calendar import CalendarSource
from allswell.errors import Unreadable
from allswell.protocols.source import Item, Unparsable
from allswell.testing.server import HttpReply, HttpServer
from support.contexts import context_for

pytestmark = pytest.mark.anyio

# The clock starts on Monday 2027-01-04 at 07:30 UTC, which is 08:30 for the agent.
ZONE = ZoneInfo("Europe/Prague")


def event(summary, *lines, kind="VEVENT", uid=None):
    return "\n".join([f"BEGIN:{kind}", f"UID:{uid or summary}", f"SUMMARY:{summary}", *lines, f"END:{kind}\n"])


def todo(summary, *lines):
    return event(summary, *lines, kind="VTODO")


def ics(*entries):
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{''.join(entries)}END:VCALENDAR\n"


class Watcher:
    """Reads a calendar file as runs would, dropping repeats."""

    def __init__(self, home, clock):
        self.home, self.clock, self.cursor, self.versions = home, clock, None, {}
        self.source = CalendarSource(path="due.ics")

    def write(self, *entries):
        (self.home / "due.ics").write_text(ics(*entries))

    def context(self):
        context = context_for(self.home, self.clock, self.source)
        context.zone = ZONE
        return context

    async def read(self):
        async with self.context() as context:
            reading = await self.source.read(context, "", self.cursor, self.clock.now() - timedelta(days=1))
        self.cursor = json.loads(json.dumps(reading.cursor))
        return reading

    async def news(self, **wait):
        self.clock.advance(**wait)
        new = [item for item in (await self.read()).items if self.versions.get(item.id) != item.version]
        self.versions |= {item.id: item.version for item in new}
        return [f"{item.tags[0]} {item.title}" if isinstance(item, Item) else item.reason for item in new]

    async def recheck(self, item):
        async with self.context() as context:
            return await self.source.recheck(context, "", item)


@pytest.fixture
def calendar(tmp_path, clock):
    return Watcher(tmp_path, clock)


@pytest.mark.parametrize("entry", [event("Tax", "DTSTART:20270105T110000Z"), todo("Tax", "DUE:20270105T120000")])
async def test_a_deadline_is_an_item_once_as_it_comes_up_and_once_as_it_passes(calendar, entry):
    calendar.write(entry)
    assert [await calendar.news(hours=hours) for hours in (0, 4, 12, 12, 1, 48)] == [
        [], ["due_soon Tax (2027-01-05 12:00)"], [], ["overdue Tax (2027-01-05 12:00)"], [], [],
    ]  # fmt: skip


@pytest.mark.parametrize(
    "entry",
    [
        event("Tax", "DTSTART;VALUE=DATE:20270104", "DTEND;VALUE=DATE:20270105"),
        event("Tax", "DTSTART:20270104"),
        todo("Tax", "DTSTART:20261201T090000Z", "DUE;VALUE=DATE:20270104"),
    ],
)
async def test_a_whole_day_passes_at_the_agents_midnight(calendar, entry):
    calendar.write(entry)
    assert await calendar.news(hours=15, minutes=29) == ["due_soon Tax (2027-01-04)"]
    assert await calendar.news(minutes=1) == ["overdue Tax (2027-01-04)"]


async def test_downtime_loses_no_deadline_and_history_stays_out(calendar):
    calendar.write(event("Old", "DTSTART:20270102T120000Z"), todo("Rent", "DUE:20261207T090000", "RRULE:FREQ=WEEKLY"))
    assert await calendar.news() == ["due_soon Rent (2027-01-04 09:00)"]
    assert await calendar.news(days=16) == [f"overdue Rent (2027-01-{day} 09:00)" for day in ("04", "11", "18")]


async def test_a_deadline_published_after_it_passed_still_comes(calendar):
    calendar.write()
    await calendar.news(hours=3)
    calendar.write(event("Late", "DTSTART:20270104T080000Z"))
    assert await calendar.news(hours=1) == ["overdue Late (2027-01-04 09:00)"]


async def test_exceptions_to_a_series_are_honoured(calendar):
    calendar.source = CalendarSource(path="due.ics", ahead="7d")
    calendar.write(
        event("Sync", "DTSTART:20270104T100000Z", "RRULE:FREQ=DAILY;COUNT=5", "EXDATE:20270105T100000Z"),
        event("Moved", "RECURRENCE-ID:20270106T100000Z", "DTSTART:20270106T150000Z", uid="Sync"),
        event("Sync", "RECURRENCE-ID:20270107T100000Z", "STATUS:CANCELLED"),
    )
    assert await calendar.news() == [
        "due_soon Sync (2027-01-04 11:00)",
        "due_soon Moved (2027-01-06 16:00)",
        "due_soon Sync (2027-01-08 11:00)",
    ]


async def test_a_series_keeps_its_own_zones_hour_when_the_clocks_change(calendar, clock):
    clock.time = datetime(2027, 3, 14, tzinfo=UTC)
    calendar.write(event("Call", "DTSTART;TZID=America/New_York:20200101T090000", "RRULE:FREQ=DAILY"))
    assert await calendar.news() == ["overdue Call (2027-03-13 15:00)", "due_soon Call (2027-03-14 14:00)"]


async def test_outlooks_zones_are_understood_even_when_two_calendars_use_one_name(calendar):
    calendar.write(event("A", 'DTSTART;TZID="Pacific Standard Time":20270104T090000'))
    assert await calendar.news() == ["due_soon A (2027-01-04 18:00)"]
    for offset, hour in (("-0500", 15), ("-0300", 13)):
        calendar.write(
            event("B", "DTSTART;TZID=Customized Time Zone:20270104T090000"),
            "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\nBEGIN:STANDARD\nDTSTART:16010101T020000\n"
            f"TZOFFSETFROM:-0400\nTZOFFSETTO:{offset}\nRRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=1SU;BYMONTH=11\n"
            "END:STANDARD\nEND:VTIMEZONE\n",
        )
        assert await calendar.news() == [f"due_soon B (2027-01-04 {hour}:00)"]


async def test_events_that_share_a_uid_by_mistake_all_come_but_a_revision_replaces(calendar):
    calendar.write(
        *(event(name, "DTSTART:20270104T100000Z", uid="same") for name in "AB"),
        *(event("C", f"DTSTART:20270104T1{n}0000Z", f"SEQUENCE:{n}") for n in (2, 1)),
    )
    assert await calendar.news() == [
        f"due_soon {name} (2027-01-04 {hour}:00)" for name, hour in (("A", 11), ("B", 11), ("C", 13))
    ]


@pytest.mark.parametrize(
    "change", ["STATUS:COMPLETED", "STATUS:cancelled", "COMPLETED:20270104T070000Z", "moved", "gone"]
)
async def test_what_is_done_cancelled_moved_or_gone_is_resolved(calendar, change):
    calendar.write(todo("Tax", "DUE:20270104T120000Z"))
    [item] = (await calendar.read()).items
    assert await calendar.recheck(item) == item
    others = {"moved": todo("Tax", "DUE:20270204T120000Z"), "gone": ""}
    calendar.write(others.get(change, todo("Tax", "DUE:20270104T120000Z", change)))
    assert await calendar.recheck(item) is None
    assert await calendar.news(days=1) == []


async def test_a_recheck_tells_that_a_deadline_has_passed_and_does_not_take_a_broken_entry_for_done(calendar, clock):
    calendar.write(todo("Tax", "DUE:20270104T120000Z"))
    [item] = (await calendar.read()).items
    clock.advance(days=9)
    assert (await calendar.recheck(item)).tags == ("overdue",)
    calendar.write(todo("Tax", "DUE:noon"))
    with pytest.raises(Unreadable, match="Tax"):
        await calendar.recheck(item)


START = "DTSTART:20270104T100000Z"


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (event("Bad", "DTSTART:tomorrow"), "DTSTART"),
        (event("Bad"), "no DTSTART"),
        (todo("Bad", "DUE:20271340"), "20271340"),
        (todo("Bad", 'DUE;TZID="UTC:20270104'), "TZID"),
        (event("Bad", "DTSTART;TZID=Mars/Olympus:20270104T090000"), "Mars/Olympus"),
        (event("Bad", START, "RRULE:FREQ=SOMETIMES"), "RRULE"),
        (event("Bad", START, "RRULE:FREQ=SECONDLY"), "more often"),
        (event("Bad", START, "RRULE:FREQ=DAILY;INTERVAL=0"), "more often"),
        (event("Bad", START, "RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"), "no day"),
        (event("Bad", "DTSTART:19700101T000000Z", "RRULE:FREQ=HOURLY"), "50,000"),
    ],
)
async def test_one_bad_entry_is_parked_and_named_and_the_others_go_on(calendar, entry, reason):
    calendar.write(entry, todo("Good", "DUE:20270104T120000Z", "CREATED:never"), todo("Some day"))
    bad, good = (await calendar.read()).items
    assert good.title.startswith("Good")
    assert isinstance(bad, Unparsable)
    assert '"Bad"' in bad.reason
    assert reason in bad.reason


SAMPLE = ics(
    event(
        "Žádost\\, daň",
        "DTSTART;TZID=Europe/Prague:20261228T120000",
        "RRULE:FREQ=WEEKLY;UNTIL=20270301",
        "BEGIN:VALARM\nDESCRIPTION:Reminder\nDURATION:PT5M\nEND:VALARM",
        'DESCRIPTION;ALTREP="cid:a":One\\nTwo',
        "URL:https://e.test/1",
    )
).encode()


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE,
        b"\xef\xbb\xbf" + SAMPLE.replace(b"\n", b"\r\n"),
        SAMPLE.replace(b"\n", b" \n\n"),
        SAMPLE.replace(b"\xc5\xbd", b"\xc5\r\n \xbd"),
        SAMPLE.replace(b"VEVENT", b"vevent").replace(b"RRULE:FREQ=WEEKLY", b"rrule:freq=weekly"),
    ],
    ids=["clean", "windows", "blank lines", "folded inside a letter", "lower case"],
)
async def test_a_calendar_reads_the_same_however_it_was_saved(calendar, tmp_path, saved):
    (tmp_path / "due.ics").write_bytes(saved)
    reading = await calendar.read()
    [item] = reading.items
    assert (item.title, item.text, item.url) == ("Žádost, daň (2027-01-04 12:00)", "One\nTwo", "https://e.test/1")
    assert not reading.warnings


async def test_another_encoding_loses_no_deadline_and_is_named(calendar, tmp_path):
    (tmp_path / "due.ics").write_bytes(SAMPLE.decode().encode("cp1250"))
    reading = await calendar.read()
    assert len(reading.items) == 1
    assert "UTF-8" in reading.warnings[0]


@pytest.mark.parametrize(("saved", "says"), [(None, "No such file"), (b"", "not an ICS"), (SAMPLE[:-20], "cut off")])
async def test_a_missing_empty_or_half_written_file_is_unreadable(calendar, tmp_path, saved, says):
    if saved is not None:
        (tmp_path / "due.ics").write_bytes(saved)
    with pytest.raises(Unreadable, match=says):
        await calendar.read()


async def test_a_url_is_fetched_once_for_all_rechecks_and_stays_private(calendar):
    with HttpServer(lambda request: HttpReply(SAMPLE)) as server:
        calendar.source = source = CalendarSource(url=f"{server.url}/private-token/basic.ics")
        [item] = (await calendar.read()).items
        async with calendar.context() as context:
            assert [await source.recheck(context, "", item) for _ in range(3)] == [item] * 3
        assert len(server.requests) == 2
        server.fail("404")
        with pytest.raises(Unreadable, match="404") as error:
            await calendar.read()
    assert "private-token" not in f"{error.value} {source.targets()}"


def test_it_takes_a_path_or_a_url_which_may_be_webcal():
    assert CalendarSource(url="webcal://e.test/a.ics").urls() == ("https://e.test/a.ics",)
    for settings in ({}, {"path": "a.ics", "url": "https://e.test"}):
        with pytest.raises(ValidationError, match="either path or url"):
            CalendarSource(**settings)

import json
from datetime import UTC, datetime, timedelta
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from allswell.connectors.calendar import CalendarSource, rules, times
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


def meeting(summary, start, end, *lines, day="20270104", uid=None):
    zoned = (f"{name};TZID=Europe/Prague:{day}T{at}00" for name, at in (("DTSTART", start), ("DTEND", end)))
    return event(summary, *zoned, *lines, uid=uid)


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
        return [" ".join([*item.tags, item.title]) if isinstance(item, Item) else item.reason for item in new]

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
    calendar.write(todo("A", 'DUE;TZID="Pacific Standard Time":20270104T090000'))
    assert await calendar.news() == ["due_soon A (2027-01-04 18:00)"]
    for offset, hour in (("-0500", 15), ("-0300", 13)):
        calendar.write(
            todo("B", "DUE;TZID=Customized Time Zone:20270104T090000"),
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
        (event("Bad", "DTSTART:19700101T000000Z", "RRULE:FREQ=HOURLY;BYMINUTE=0;COUNT=999999"), "50,000"),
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
        SAMPLE.decode().encode("utf-16"),
        SAMPLE.replace(b"20261228T120000", b"2026-12-28T12:00").replace(b"WEEKLY;", b"WEEKLY; BYDAY=MO, TH;"),
    ],
    ids=["clean", "windows", "blank lines", "folded inside a letter", "lower case", "utf-16", "typed by hand"],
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
    for keys in ({}, {"path": "a.ics", "url": "https://e.test"}):
        with pytest.raises(ValidationError, match="either path or url"):
            CalendarSource(**keys)


@pytest.mark.parametrize(
    ("entry", "titles"),
    [
        (event("A", "DTSTART;TZID=Asia/Tokyo;VALUE=DATE:20270105"), ["A (2027-01-05)"]),
        (meeting("A", "0000", "0000", "X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"), ["A (2027-01-04)"]),
        (event("A", "DTSTART:20261220", "DTEND:20270107"), ["A (2026-12-20 – 2027-01-06)"]),
        (event("A", "DTSTART;VALUE=DATE:20260104", "RDATE:20270104Z,"), ["A (2027-01-04)"]),
        (event("A", "DTSTART;VALUE=DATE:16040104", "RRULE:FREQ=YEARLY"), ["A (2027-01-04)"]),
        (event("A", "DTSTART:20270101", "RRULE:FREQ=DAILY", "EXRULE:FREQ=WEEKLY;BYDAY=SU,MO"), ["A (2027-01-05)"]),
        (event("A", "DTSTART;TZID=GMT+0530:20270104T180000"), ["A (2027-01-04 13:30)"]),
        ("X-WR-TIMEZONE:Asia/Tokyo\n" + event("A", "DTSTART:20270104T180000"), ["A (2027-01-04 10:00)"]),
        (
            "X-WR-TIMEZONE:Europe/Prague\n" + event("A", "DTSTART:20260706T100000Z", "RRULE:FREQ=WEEKLY"),
            ["A (2027-01-04 12:00)"],
        ),
        (
            meeting("A", "1000", "1100", "RRULE:FREQ=WEEKLY", day="20261202")
            + meeting(
                "B", "1200", "1300", "RECURRENCE-ID;RANGE=THISANDFUTURE:20261209T090000Z", day="20261214", uid="A"
            ),
            ["B (2027-01-04 12:00)"],
        ),
    ],
    ids=range(10),
)
async def test_times_are_read_as_their_calendar_means_them(calendar, entry, titles):
    calendar.write(entry)
    assert [item.title for item in (await calendar.read()).items] == titles


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(["MINUTELY;INTERVAL=97", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"]),
    st.sampled_from(["", ";INTERVAL=2", ";INTERVAL=5;WKST=SU"]),
    st.sampled_from(["", ";BYDAY=MO,FR,SU", ";BYDAY=TU,WE;BYSETPOS=-1", ";BYMONTHDAY=-1,3", ";COUNT=30"]),
    st.integers(0, 1500),
    st.sampled_from([1, 15, 29, 31]),
)
def test_skipping_ahead_gives_the_repeats_that_walking_would(frequency, interval, more, age, day):
    is_fine = frequency.startswith(("MINUTELY", "HOURLY"))
    rule = f"FREQ={frequency}{'' if 'INTERVAL' in frequency else interval}{'' if is_fine and '-1' in more else more}"
    first = datetime(2024, 1, day, 9, 30)  # noqa: DTZ001
    start = first + timedelta(days=age // 50 if is_fine else age)
    end = start + timedelta(days=3 if is_fine else 400)
    assert rules.repeats(rule, first, start, end, None) == rrulestr(rule, dtstart=first).between(start, end, inc=True)


@pytest.mark.parametrize(("rule", "count"), [("HOURLY", 48), ("HOURLY;COUNT=999999", 48), ("MINUTELY;INTERVAL=30", 97)])
async def test_a_frequent_event_may_be_of_any_age(calendar, rule, count):
    calendar.write(event("Oven", "DTSTART:19700101T000000Z", f"RRULE:FREQ={rule}"))
    assert len((await calendar.read()).items) == count


async def test_a_deadline_that_was_announced_a_year_early_is_announced_again_in_time(calendar):
    calendar.write(todo("Domain", "DUE:20280104T120000Z"))
    soon = ["due_soon Domain (2028-01-04 13:00)"]
    assert [await calendar.news(days=days) for days in (0, 365, -365, 1, 364, 0)] == [[], soon, [], [], soon, []]


async def test_only_the_exceptions_near_the_window_are_parsed(calendar, monkeypatch):
    old = (datetime(2020, 1, 1, 10, tzinfo=UTC) + timedelta(days=day) for day in range(2000))
    left_out = [*(f"EXDATE:{day:%Y%m%dT%H%M%SZ}" for day in old), "EXDATE:20270104T100000Z"]
    calendar.write(event("Call", "DTSTART:20200101T100000Z", "RRULE:FREQ=DAILY", *left_out))
    monkeypatch.setattr(times, "parse", parse := mock.Mock(wraps=times.parse))
    assert await calendar.news() == ["overdue Call (2027-01-03 11:00)"]
    assert parse.call_count < 20


async def test_a_clock_that_was_a_year_ahead_hides_nothing(calendar, clock):
    calendar.write(todo("Tax", "DUE:20270105T120000"), meeting("Sync", "1000", "1100", "RRULE:FREQ=YEARLY"))
    await calendar.news(days=-9)
    await calendar.news(days=374)
    clock.time = datetime(2027, 1, 4, 8, tzinfo=UTC)
    assert await calendar.news() == ["due_soon Sync (2027-01-04 10:00)"]
    assert await calendar.news(days=1) == ["due_soon Tax (2027-01-05 12:00)"]


async def test_a_meeting_comes_once_and_is_never_overdue(calendar):
    calendar.write(meeting("Sync", "1000", "1100", "RRULE:FREQ=DAILY;INTERVAL=3"))
    assert await calendar.news() == ["due_soon Sync (2027-01-04 10:00)"]
    assert await calendar.news(hours=2) == []
    assert await calendar.news(days=3) == ["started Sync (2027-01-07 10:00)"]
    assert await calendar.news(minutes=5) == []


async def test_a_cursor_without_notes_repeats_nothing(calendar):
    days = (event(day, f"DTSTART;TZID=Asia/Tokyo;VALUE=DATE:{day}") for day in ("20270104", "20270105"))
    calendar.write(meeting("Past", "0700", "0900"), *days)
    calendar.cursor = {"from": "2027-01-03T05:00:00+00:00"}
    [item] = (await calendar.read()).items
    assert (item.id.partition("@")[2], item.version) == ("2027-01-04T15:00:00+00:00", "due_soon")


SYNC = meeting("Sync", "1000", "1100", "RRULE:FREQ=WEEKLY")
THAT_ONE = "RECURRENCE-ID:20270104T090000Z"


@pytest.mark.parametrize(
    ("later", "news"),
    [
        (SYNC.replace("RRULE", "STATUS:CANCELLED\nRRULE"), ["cancelled Sync (2027-01-04 10:00)"]),
        (SYNC.replace("RRULE", "EXDATE:20270104T090000Z\nRRULE"), ["cancelled Sync (2027-01-04 10:00)"]),
        (SYNC + meeting("Canceled: Sync", "1000", "1100", THAT_ONE, uid="Sync"), ["cancelled Sync (2027-01-04 10:00)"]),
        ("", ["cancelled Sync (2027-01-04 10:00)"]),
        (SYNC + meeting("Sync", "1400", "1500", THAT_ONE), ["moved due_soon Sync (2027-01-04 14:00)"]),
        (SYNC.replace("T1000", "T1030"), ["moved due_soon Sync (2027-01-04 10:30)"]),
        (
            SYNC + meeting("Sync", "1400", "1500", THAT_ONE, day="20270108"),
            ["moved Sync (2027-01-04 10:00) → 2027-01-08 14:00"],
        ),
    ],
    ids=["status", "exdate", "outlook", "deleted", "later that day", "whole series", "another day"],
)
async def test_a_change_of_plan_is_told_once_and_so_is_its_undoing(calendar, later, news):
    calendar.write(SYNC)
    await calendar.news()
    calendar.write(later)
    before = calendar.cursor
    [item] = (await calendar.read()).items
    assert await calendar.recheck(item) == item
    calendar.cursor = before
    assert [await calendar.news(minutes=1) for _ in range(2)] == [news, []]
    calendar.write(SYNC)
    assert (await calendar.news(minutes=1))[0].endswith("due_soon Sync (2027-01-04 10:00)")


async def test_a_meeting_that_cannot_be_read_or_has_a_new_id_is_not_cancelled(calendar):
    for entry in (SYNC, SYNC.replace("WEEKLY", "OFTEN"), SYNC.replace("UID:", "UID:new")):
        calendar.write(entry)
        assert "cancelled" not in str(await calendar.news())


@pytest.mark.parametrize(("header", "me"), [("X-WR-CALNAME:Dana@e.test\n", ()), ("", "dana@e.test")])
async def test_what_the_reader_declined_is_left_out(calendar, header, me):
    calendar.source = CalendarSource(path="due.ics", me=me)
    answers = (f"ATTENDEE;PARTSTAT=DECLINED:mailto:{name}@e.test" for name in ("dana", "lee"))
    calendar.write(header, *(meeting(name, "1000", "1100", line) for name, line in zip("AB", answers, strict=True)))
    assert await calendar.news() == ["due_soon B (2027-01-04 10:00)"]


async def test_an_agenda_is_the_rest_of_the_day_with_ends_places_and_clashes(calendar):
    calendar.source = CalendarSource(path="due.ics", agenda=True)
    day = [
        meeting("Review", "1030", "1200", "LOCATION:Room 4\\, north"),
        meeting("Over", "0700", "0800"),
        meeting("Lunch", "1200", "1300"),
        meeting("Focus", "0900", "1700", "TRANSP:TRANSPARENT"),
        meeting("Early", "0800", "0900", day="20270105"),
        event("Fair", "DTSTART:20270103", "DTEND:20270106"),
    ]
    calendar.write(*day)
    assert await calendar.news() == [
        "Fair (2027-01-03 – 2027-01-05)", "09:00–17:00 Focus", "10:30–12:00 Review, Room 4, north", "12:00–13:00 Lunch",
    ]  # fmt: skip
    calendar.write(*day, SYNC)
    assert await calendar.news() == ["clash 10:00–11:00 Sync", "clash 10:30–12:00 Review, Room 4, north"]
    assert await calendar.news(hours=23) == ["Fair (2027-01-03 – 2027-01-05)", "08:00–09:00 Early"]


async def test_a_meeting_that_outlook_keeps_as_declined_is_left_out(calendar):
    free = "X-MICROSOFT-CDO-BUSYSTATUS:FREE"
    calendar.write(meeting("Declined: Sync", "1000", "1100", free), meeting("Declined: why cards fail", "1200", "1300"))
    assert await calendar.news() == ["due_soon Declined: why cards fail (2027-01-04 12:00)"]


async def test_a_series_whose_end_is_given_as_each_repeats_is_parked_once(calendar):
    calendar.write(
        event("Standup", "DTSTART:20261103T090000Z", "DTEND:20270603T090000Z", "RRULE:FREQ=DAILY"),
        event("Over", "DTSTART:20200103T090000Z", "DTEND:20200603T090000Z", "RRULE:FREQ=DAILY;COUNT=100"),
        event("On call", "DTSTART:20201228T090000Z", "DTEND:20210105T090000Z", "RRULE:FREQ=WEEKLY"),
    )
    parked, *others = await calendar.news()
    assert parked.startswith('"Standup" cannot be read: each repeat lasts 212 days, so over 10 overlap; give it')
    assert others == ["started On call (2026-12-28 10:00)", "due_soon On call (2027-01-04 10:00)"]
    assert await calendar.news(days=1) == []


@pytest.mark.parametrize("uid", ["Standup", "Another"], ids=["an exception", "an event beside it"])
async def test_one_event_that_lasts_years_does_not_spell_out_years_of_a_series(calendar, monkeypatch, uid):
    counts, repeats = [], rules.repeats

    def counted(*arguments):
        counts.append(len(found := repeats(*arguments)))
        return found

    monkeypatch.setattr(rules, "repeats", counted)
    calendar.source = CalendarSource(path="due.ics", agenda=True)
    replaces = ["RECURRENCE-ID:20260105T090000Z"] * (uid == "Standup")
    calendar.write(
        event("Standup", "DTSTART:20260101T090000Z", "DTEND:20260101T091500Z", "RRULE:FREQ=DAILY"),
        event("Slip", "DTSTART:20260105T090000Z", "DTEND:20280105T090000Z", *replaces, uid=uid),
    )
    items = (await calendar.read()).items
    assert [(await calendar.recheck(item)).tags for item in items] == [("clash",), ("clash",)]
    assert max(counts) < 15

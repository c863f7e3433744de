from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allswell.agent.schedule import BadSchedule, Schedule

WARSAW = ZoneInfo("Europe/Warsaw")
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# Changes by an hour, by half an hour, at midnight, by two hours, and a whole day left out.
CHANGES = [
    (ZoneInfo(zone), datetime.fromisoformat(f"{moment}Z"))
    for zone, moment in [
        ("Europe/Warsaw", "2026-10-25T01:00"),
        ("Europe/Warsaw", "2027-03-28T01:00"),
        ("Australia/Lord_Howe", "2026-04-04T15:00"),
        ("Australia/Lord_Howe", "2026-10-03T15:30"),
        ("America/Santiago", "2024-04-07T03:00"),
        ("America/Santiago", "2024-09-08T04:00"),
        ("Antarctica/Troll", "2026-10-25T01:00"),
        ("Pacific/Apia", "2011-12-30T10:00"),
    ]
]
MINUTES = {"0": {0}, "30": {30}, "15,45": {15, 45}, "*/20": {0, 20, 40}, "*": range(60)}
HOURS = {"0": {0}, "1": {1}, "2": {2}, "23": {23}, "1-3": {1, 2, 3}, "*/2": range(0, 24, 2), "*": range(24)}
near = st.one_of(st.integers(-150, 150).map(lambda n: n * MINUTE), st.timedeltas(-9 * HOUR, 9 * HOUR))


def cron(expression, zone=WARSAW):
    return Schedule.of("agent", expression, None, None, zone)


def heartbeat(every, active=None, zone=WARSAW, name="agent"):
    return Schedule.of(name, None, every, active, zone)


def following(schedule, moment, count):
    return [moment := schedule.after(moment) for _ in range(count)]


def watching_the_clock(minute, hour, zone, start, end):
    """The reference: look at the wall clock every minute."""

    def matches(wall):
        return wall.minute in MINUTES[minute] and wall.hour in HOURS[hour]

    furthest = start.astimezone(zone).replace(tzinfo=None)
    while (start := start + MINUTE) < end:
        wall = start.astimezone(zone).replace(tzinfo=None)
        newly_passed = [furthest + n * MINUTE for n in range(1, (wall - furthest) // MINUTE + 1)]
        furthest = max(furthest, wall)
        if matches(wall) if "*" in minute + hour else any(map(matches, newly_passed)):
            yield start


@settings(max_examples=100)
@given(
    st.sampled_from(list(MINUTES)), st.sampled_from(list(HOURS)), st.sampled_from(CHANGES), st.lists(near, min_size=6)
)
@pytest.mark.slow
def test_cron_agrees_with_watching_the_clock(minute, hour, change, shifts):
    zone, moment = change
    slots = list(watching_the_clock(minute, hour, zone, moment - 2 * DAY, moment + 2 * DAY))
    schedule = cron(f"{minute} {hour} * * *", zone)
    for now in (moment + shift for shift in shifts):
        assert schedule.after(now) == next(slot for slot in slots if slot > now)
        assert schedule.latest(now) == max(slot for slot in slots if slot <= now)


@settings(max_examples=100)
@given(st.sampled_from([7, 10, 30]), st.integers(0, 47), st.integers(1, 47), st.sampled_from(CHANGES), near)
def test_active_hours_agree_with_filtering_every_beat(minutes, opens, length, change, shift):
    zone, moment = change
    halves = [(opens + n) % 48 for n in range(length + 1)]
    active = "-".join(f"{half // 2}:{half % 2 * 30:02}" for half in (halves[0], halves[-1]))
    beats = following(heartbeat(minutes * MINUTE), moment - 3 * DAY, 6 * 24 * 60 // minutes)
    walls = {beat: beat.astimezone(zone) for beat in beats}
    slots = [beat for beat, wall in walls.items() if wall.hour * 2 + wall.minute // 30 in halves[:-1]]
    schedule, now = heartbeat(minutes * MINUTE, active, zone), moment + shift
    assert schedule.after(now) == next(slot for slot in slots if slot > now)
    assert schedule.latest(now) == max(slot for slot in slots if slot <= now)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2027-03-27T00:00Z", ["2027-03-27T02:30+01:00", "2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("2026-10-24T00:00Z", ["2026-10-24T02:30+02:00", "2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"]),
    ],
)
def test_a_daily_slot_runs_once_on_the_nights_the_clocks_change(start, expected):
    slots = following(cron("30 2 * * *"), datetime.fromisoformat(start), 3)
    assert [slot.astimezone(WARSAW).isoformat(timespec="minutes") for slot in slots] == expected
    assert {slot.tzinfo for slot in slots} == {UTC}


@pytest.mark.parametrize("change", CHANGES[:2])
def test_a_two_hour_heartbeat_is_always_7200_seconds(change):
    slots = following(heartbeat(2 * HOUR), change[1] - DAY, 24)
    assert {(later - earlier).total_seconds() for earlier, later in pairwise(slots)} == {7200}


def test_weekdays_leave_out_the_weekend():
    saturday = datetime(2026, 1, 10, 12, tzinfo=UTC)
    assert cron("30 7 * * mon-fri").after(saturday) == datetime(2026, 1, 12, 6, 30, tzinfo=UTC)
    assert cron("30 7 * * mon-fri").latest(saturday) == datetime(2026, 1, 9, 6, 30, tzinfo=UTC)


def test_a_thousand_heartbeats_spread_over_the_minute():
    hour = datetime(2026, 1, 1, tzinfo=UTC)
    slots = Counter(heartbeat(HOUR, name=f"agent-{n}").latest(hour + 30 * MINUTE) for n in range(1000))
    assert all(hour <= slot < hour + MINUTE for slot in slots)
    assert max(slots.values()) < 40


def test_the_key_changes_with_the_schedule_and_not_with_its_spelling():
    schedules = [cron("0 7 * * *"), cron("0 8 * * *"), cron("0 7 * * *", UTC), heartbeat(HOUR), heartbeat(MINUTE)]
    schedules += [heartbeat(HOUR, "08:00-18:00"), heartbeat(HOUR, "08:00-18:00", UTC)]
    assert len({schedule.key for schedule in schedules}) == len(schedules)
    assert cron(" 0  7 * * Mon").key == cron("0 7 * * MON").key
    assert cron("@daily").key == cron("0 0 * * *").key


def test_a_schedule_is_said_in_words():
    assert cron("30 7 * * 1-5").in_words() == "At 07:30 on Monday through Friday (Europe/Warsaw)"
    assert heartbeat(HOUR).in_words() == "Every hour"
    assert heartbeat(90 * MINUTE, "22:00 - 6:00").in_words() == "Every 90 minutes from 22:00 to 06:00 (Europe/Warsaw)"


@pytest.mark.parametrize(
    "expression", ["0 0 30 2 *", "0 0 */20 * 1#2", "* 2 25-31 3 */7", "0 7 * *", "0 0 7 * * *", ""]
)
def test_a_cron_that_is_malformed_or_never_fires_is_refused(expression):
    with pytest.raises(BadSchedule):
        cron(expression)


@pytest.mark.parametrize("active", ["08:00-08:00", "08:10-08:50", "8-18", "08:00-24:30"])
def test_active_hours_that_are_malformed_or_may_hold_no_beat_are_refused(active):
    with pytest.raises(BadSchedule):
        heartbeat(HOUR, active)

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from allswell import Unreadable, tool
from allswell.owner import control
from allswell.runs import slots
from allswell.testing import Call
from support.always_on import history
from support.fakes import Archive, Crash

DAILY = "30 7 * * *"


def outcomes(runs):
    return [run.outcome for run in runs]


def test_the_first_tick_runs_the_latest_slot_and_no_earlier_one(digest, clock):
    slot = clock.now()
    clock.advance(hours=5)
    [run] = digest(schedule=DAILY).tick_sync()
    assert run.slot == slot


@pytest.mark.parametrize("when", [{"schedule": DAILY}, {"every": "5m"}])
def test_a_slot_that_falls_as_a_new_agent_starts_makes_no_earlier_one_missed(
    digest, board, reader, clock, runtime, when
):
    agent = digest(model="none", **when)
    slot = agent._load().slots.after(clock.now())
    clock.time = slot - timedelta(seconds=0.1)
    slots.enrol(runtime, agent._load())
    board.post(1)
    clock.advance(seconds=0.2)
    agent.tick_sync()
    assert [(row.slot, row.outcome) for row in history(runtime)] == [(slot, "done")]
    assert "Late" not in reader.texts[0]


def test_a_run_by_hand_or_a_reload_just_after_a_slot_is_due_does_not_use_it_up(digest, clock):
    digest(schedule=DAILY).tick_sync()
    clock.advance(days=1, seconds=1)
    digest(schedule=DAILY).run_sync()
    edited = digest(schedule="0 9 * * *")
    assert [run.slot.hour for run in edited.tick_sync()] == [7]
    assert edited.tick_sync() == []


@pytest.mark.anyio
async def test_two_copies_run_a_slot_once_and_leave_a_finished_one_alone(digest, board, reader, model, clock):
    board.post(1)
    first, second = await asyncio.gather(digest(schedule=DAILY).tick(), digest(schedule=DAILY).tick())
    assert outcomes(first + second) == ["done"]
    clock.advance(minutes=30)
    board.post(2)
    assert await asyncio.gather(digest(schedule=DAILY).tick(), digest(schedule=DAILY).tick()) == [[], []]
    assert (len(model.requests), len(reader.texts)) == (1, 1)


def test_three_missed_slots_become_one_late_edition_and_each_has_a_record(digest, board, reader, clock, runtime):
    agent = digest(schedule=DAILY, model="none")
    agent.tick_sync()
    for day in range(3):
        board.post(day)
    clock.advance(days=3, hours=2, minutes=5)
    [run] = agent.tick_sync()
    assert "Late" in reader.texts[-1] and all(f"Item {day}" in reader.texts[-1] for day in range(3))
    records = {row.slot.day: (row.outcome, row.detail) for row in history(runtime)}
    assert records[5] == records[6] == ("skipped", f"missed; merged into run {run.id}")
    assert records[7][0] == "done" and len(reader.texts) == 2


def test_years_of_missed_beats_are_one_record_and_one_run(digest, clock, runtime):
    agent = digest(every="1s")
    agent.tick_sync()
    clock.advance(days=3000)
    assert [run.slot for run in agent.tick_sync()] == [clock.now()]
    assert outcomes(history(runtime)) == ["skipped", "idle"]
    assert "with all since 2027-01-04 07:30" in history(runtime)[0].detail


@pytest.mark.parametrize("day", [datetime(2027, 3, 28, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)])
def test_a_change_of_the_clocks_neither_drops_nor_doubles_a_slot(digest, clock, live, runtime, day):
    clock.time = day - timedelta(hours=4)
    daily = digest(schedule="30 2 * * *", timezone="Europe/Warsaw")
    daily.tick_sync()
    assert [run.slot.date() for run in live(daily, 15, hours=9)] == [day.date()]


@pytest.mark.parametrize("day", [datetime(2027, 3, 28, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)])
def test_a_change_of_the_clocks_leaves_a_heartbeat_even(digest, clock, live, day):
    clock.time = day - timedelta(hours=4)
    beats = live(digest(name="beat", every="2h", timezone="Europe/Warsaw"), 30, hours=9)
    assert {(later.slot - earlier.slot).total_seconds() for earlier, later in pairwise(beats)} == {7200}


def test_a_heartbeat_keeps_to_its_active_hours(digest, live):
    runs = live(digest(every="1h", active="09:00-12:00"), 30, days=1)
    assert [run.slot.hour for run in runs] == [9, 10, 11]


def test_a_heartbeat_goes_on_when_the_clock_is_set_back(digest, clock, live):
    agent = digest(every="5m")
    live(agent, hours=1)
    clock.advance(hours=-1)
    assert len(live(agent, hours=1)) == 11


def test_a_clock_that_ran_ahead_does_not_cost_the_days_that_it_skipped(digest, clock, live):
    agent = digest(schedule=DAILY)
    agent.tick_sync()
    clock.advance(days=30)
    agent.tick_sync()
    clock.advance(days=-30)
    assert [run.slot.day for run in live(agent, 12 * 60, days=3)] == [5, 6]


def test_a_slot_that_fails_for_a_passing_reason_is_retried(digest, board, reader, live):
    agent = digest(schedule=DAILY, model="none")
    board.post(1)
    board.faults["read"] = Unreadable("no network yet", "unreachable")
    tries = live(agent, 1, minutes=10)
    board.faults.clear()
    [last] = live(agent, 1, minutes=20)
    assert outcomes(tries) == ["failed"] * 4 and {run.id for run in tries} == {last.id}
    assert last.outcome == "done" and len(reader.texts) == 1


@pytest.mark.parametrize(("cause", "tries"), [("unreachable", 5), ("credentials", 1)])
def test_retries_end_with_retry_for_and_a_lasting_fault_gets_none(digest, board, live, cause, tries):
    board.faults["read"] = Unreadable("no", cause)
    assert len(live(digest(schedule=DAILY, retry_for="20m"), 1, hours=1)) == tries


def test_a_paused_agent_skips_its_slots_on_record_and_loses_nothing(digest, board, reader, live, runtime):
    agent = digest(schedule=DAILY, model="none", on_quiet="silent")
    live(agent, 24 * 60, days=1)
    control.set_paused(runtime, "morning", True, "dana")
    board.post(1)
    assert live(agent, 24 * 60, days=2) == []
    control.set_paused(runtime, "morning", False, "dana")
    assert outcomes(live(agent, 24 * 60, days=1)) == ["done"]
    assert [row.detail for row in history(runtime) if row.outcome == "skipped"] == ["the agent was paused"] * 2
    assert "Item 1" in reader.texts[-1]


def test_a_quiet_slot_says_that_all_is_well_without_a_model(digest, board, reader, model, live):
    agent = digest(schedule=DAILY)
    assert outcomes(live(agent, 24 * 60, days=2)) == ["idle", "idle"]
    assert len(reader.texts) == 2 and not model.requests
    assert "All's well" in reader.texts[1] and "board (nothing new)" in reader.texts[1]
    board.faults["read"] = Unreadable("HTTP 401", "credentials")
    live(agent, 24 * 60, days=1)
    assert len(reader.texts) == 2


@pytest.mark.parametrize("keys", [{"schedule": DAILY, "on_quiet": "silent"}, {"every": "1h"}])
def test_a_silent_agent_sends_no_all_clear(digest, reader, keys):
    assert outcomes(digest(**keys).tick_sync()) == ["idle"]
    assert reader.texts == []


def test_yesterdays_all_clear_is_not_sent_today(digest, reader, clock):
    agent = digest(schedule=DAILY)
    reader.broken.add("send")
    assert outcomes(agent.tick_sync()) == ["undelivered"]
    reader.broken.clear()
    clock.advance(days=1)
    agent.tick_sync()
    assert [text.splitlines()[0] for text in reader.texts] == ["morning · Tuesday 5 January"]


def test_a_scheduled_task_covers_all_since_its_last_delivered_answer(report, model, live):
    agent = report()
    model.script("Sales were 17.")
    live(agent, 24 * 60, days=1)
    model.fail("401")
    assert outcomes(live(agent, 24 * 60, days=2)) == ["failed", "done"]
    assert "from 2027-01-03T07:30:00+00:00 to 2027-01-04T07:30:00+00:00" in model.seen[0].prompt
    assert "from 2027-01-04T07:30:00+00:00 to 2027-01-06T07:30:00+00:00" in model.seen[1].prompt
    assert "Sales were 17." in model.seen[1].prompt


def test_a_task_that_was_killed_yesterday_does_not_swallow_todays_report(report, model, reader, clock, live):
    def die(event):
        if event.task is not None and model.seen:
            raise Crash

    with pytest.raises(Crash):
        report(on_event=die).tick_sync()
    clock.advance(days=1)
    assert [run.slot.day for run in live(report(), minutes=1)] == [4, 5]
    assert len(reader.texts) == 2


def test_a_report_that_writes_around_a_failed_tool_is_partial_and_says_so(report, model, reader):
    def sales() -> str:
        """This week's sales."""
        raise ConnectionError("the API is down")

    model.script(Call("sales"), "A fine week.")
    assert outcomes(report(tools=[tool(effect="read")(sales)]).tick_sync()) == ["partial"]
    assert "the tool sales failed" in reader.texts[0]


def test_a_model_that_never_answers_ends_at_the_time_limit_and_the_next_slot_works(report, model, reader, clock):
    model.fail("hang_after")
    assert outcomes(report(limits={"time": "1s"}).tick_sync()) == ["over_limit"]
    assert reader.texts == []
    clock.advance(days=1)
    assert outcomes(report().tick_sync()) == ["done"]


def test_a_run_that_keeps_crashing_stops_with_an_alert(digest, board, owner):
    board.faults["read"] = Crash()
    for _ in range(3):
        with pytest.raises(Crash):
            digest(schedule=DAILY).tick_sync()
    assert outcomes(digest(schedule=DAILY).tick_sync()) == ["failed"]
    assert "died 3 times" in owner.texts[0]
    assert digest(schedule=DAILY).tick_sync() == []


@pytest.mark.parametrize("point", ["run_started", "read", "reply", "sending", "before", "after", "effect"])
def test_a_process_that_dies_at_any_boundary_leaves_one_message_and_one_model_call(digest, board, model, live, point):
    def die(event):
        if event.kind == point:
            raise Crash

    archive = Archive(faults={"before": [Crash()], "after": [("after", Crash())]}.get(point, []))
    board.post(1)
    dying = digest(schedule=DAILY, deliver={"me": archive}, on_event=die)
    with pytest.raises(Crash):
        dying.tick_sync()
    dying.close()
    assert outcomes(live(digest(schedule=DAILY, deliver={"me": archive}), 1, minutes=3))[-1] == "done"
    assert (len(archive.texts), len(model.requests)) == (1, 1)

"""The clock is a year off for one run. Nothing that it stored may hold the agent up afterwards."""

import contextlib
from datetime import timedelta

import pytest

from allswell import Unreadable
from allswell.errors import AllswellError
from allswell.models.chat import CompatibleModel
from allswell.owner import control
from allswell.testing import SlackServer
from support.always_on import history
from support.fakes import Crash


@pytest.fixture
def ahead(clock):
    @contextlib.contextmanager
    def ahead(days=365):
        clock.advance(days=days)
        yield
        clock.advance(days=-days, minutes=2)

    return ahead


def test_the_owner_is_told_once_and_no_history_is_lost(report, owner, live, ahead, runtime):
    agent = report()
    [first] = live(agent, 60, hours=1)
    with ahead():
        agent.tick_sync()
    live(agent, 6 * 60, days=2)
    assert ["The clock jumped back by 364 days" in text for text in owner.texts] == [True]
    assert first.id in {run.id for run in history(runtime)}


def test_the_days_budget_opens_again_after_a_day(make_agent, ahead, clock):
    agent = make_agent(limits={"output": 100}, budget={"day": {"tokens": 2000}})

    def ask():
        return agent.run_sync("Say hello. " * 60).outcome

    with ahead():
        assert "over_budget" in (ask() for _ in range(30))
    assert ask() == "over_budget"
    clock.advance(days=1, minutes=1)
    assert ask() == "done"


def test_the_days_budget_stays_shut_when_a_clock_that_fell_back_is_put_right(make_agent, clock):
    agent = make_agent(limits={"output": 100}, budget={"day": {"tokens": 2000}})

    def ask():
        return agent.run_sync("Say hello. " * 60).outcome

    assert "over_budget" in (ask() for _ in range(30))
    for hours, outcome in ((-26, "over_budget"), (27, "over_budget"), (24, "done")):
        clock.advance(hours=hours)
        assert ask() == outcome


def test_a_fault_goes_on_getting_reminders(digest, board, owner, live, ahead):
    agent = digest(every="1h")
    board.faults["read"] = Unreadable("HTTP 401", "credentials")
    with ahead():
        agent.tick_sync()
    live(agent, 60, hours=8)
    assert sum("HTTP 401" in text for text in owner.texts) == 2


def test_an_unsent_edition_is_tried_again_and_an_approval_keeps_its_span(digest, board, reader, live, ahead, clock):
    asking = type(reader)(address="a colleague", approval={"level": "ask", "expires": "1d"})
    agent = digest(schedule="0 3 * * *", model="none", deliver={"me": reader, "copy": asking})
    board.post(1)
    reader.broken.add("send")
    with ahead():
        agent.tick_sync()
    reader.broken.clear()
    agent.tick_sync()
    assert ["Item 1" in text for text in reader.texts] == [True]
    assert (agent.approvals()[0].expires_at - clock.now()).total_seconds() == 86_400


def test_a_slot_that_ran_days_early_runs_on_its_day_too(report, reader, live, ahead):
    agent = report()
    agent.tick_sync()
    with ahead(days=3):
        agent.tick_sync()
    assert [run.outcome for run in live(agent, 6 * 60, days=4, hours=1)] == ["done"] * 4
    assert len(reader.texts) == 6


@pytest.mark.parametrize("has_read_before", [True, False])
def test_slack_is_read_on_from_where_the_clock_was_right(digest, reader, ahead, clock, has_read_before):
    with SlackServer(real := type(clock)(clock.now())) as slack:
        slack.add_user("Lee")
        slack.add_channel("#eng")
        source = {"type": "slack", "channel": "#eng", "token": slack.token, "base_url": slack.base_url}
        agent = digest(model="none", sources={"team": source})
        if has_read_before:
            agent.run_sync()
        with ahead():
            agent.run_sync()
        real.advance(minutes=1)
        slack.add_message("#eng", "The deploy is stuck", user="Lee")
        real.advance(minutes=1)
        agent.run_sync()
    assert ["The deploy is stuck" in text for text in reader.texts] == [True]


def test_a_check_that_began_under_a_fast_clock_keeps_its_state(digest, reader, ahead, clock):
    disk = {"id": "disk", "used": 95}
    agent = digest(model="none", sources={"disks": {"type": "python", "function": lambda: [disk], "when": "used > 90"}})
    with ahead(days=0.1):
        agent.run_sync()
    for disk["used"] in (50, 96):
        clock.advance(hours=2)
        agent.run_sync()
    assert ["back to normal" in text for text in reader.texts] == [False, True, False]


@pytest.mark.parametrize(("days", "used_for"), [(365, 0), (20_000, 0), (10, 2)])
def test_a_clock_that_falls_behind_is_not_believed(digest, reader, owner, ahead, clock, days, used_for):
    asked = []

    def changes(since):
        asked.append(since)
        return [f"Change {len(asked)}"]

    asking = type(reader)(address="a colleague", approval={"level": "ask", "expires": "5d"})
    keys = {"model": "none", "sources": {"log": {"type": "python", "function": changes}}}
    keys |= {"deliver": {"me": reader, "copy": asking}}
    digest(**keys).run_sync()
    clock.advance(days=used_for)
    digest(**keys).run_sync()
    waiting = {action.id: action.expires_at for action in digest(**keys).approvals()}
    with ahead(days=-days):
        digest(**keys).run_sync()
        digest(**keys).run_sync()
    digest(**keys).run_sync()
    assert min(asked) == asked[0] and len(reader.texts) == 5
    assert all("January" in text.splitlines()[0] for text in reader.texts)
    assert waiting.items() <= {action.id: action.expires_at for action in digest(**keys).approvals()}.items()
    assert sum("behind" in text for text in owner.texts) == 1


def test_a_clock_that_falls_behind_opens_no_budget(make_agent, ahead):
    agent = make_agent(limits={"output": 100}, budget={"day": {"tokens": 2000}})
    assert "over_budget" in (agent.run_sync("Say hello. " * 60).outcome for _ in range(30))
    with ahead(days=-365):
        assert agent.run_sync("Say hello. " * 60).outcome == "over_budget"
    assert agent.run_sync("Say hello. " * 60).outcome == "over_budget"


def test_slots_go_on_under_a_clock_that_is_behind_and_it_is_believed_if_it_stays(report, reader, owner, live, clock):
    clock.advance(days=365)
    live(report(), 12 * 60, days=2)
    clock.advance(days=-365)
    live(report(), 12 * 60, days=5)
    # Five days of the year ahead, and then the first slot by the clock that is now believed.
    assert [text.split()[3] for text in reader.texts] == ["4", "5", "6", "7", "8", "10"]
    assert [("behind" in text, "jumped back" in text) for text in owner.texts] == [(True, False), (False, True)]


def test_a_window_that_was_read_hours_early_leaves_no_hole(digest, reader, live, clock):
    happened = clock.now() + timedelta(hours=1)
    source = {"type": "python", "function": lambda since: ["The deploy failed"] * (since <= happened <= real.now())}
    agent, real = digest(model="none", schedule="30 10 * * *", sources={"log": source}), type(clock)(clock.now())
    clock.advance(hours=3)
    live(agent, 60, hours=5)
    clock.advance(hours=-3)
    real.advance(days=1)
    live(agent, 6 * 60, days=2)
    assert sum("The deploy failed" in text for text in reader.texts) == 1


def test_an_answer_for_next_year_that_is_delivered_now_covers_no_later_period(report, reader, model, live, ahead):
    agent = report()
    agent.tick_sync()
    reader.broken.add("send")
    with ahead():
        agent.tick_sync()
    reader.broken.clear()
    live(agent, 6 * 60, days=1, hours=1)
    assert "from 2027-01-04T07:30:00+00:00 to 2027-01-05T07:32" in str(model.requests[-1].json())


def test_a_dry_run_after_the_clock_is_mended_leaves_no_hole(digest, reader, ahead, clock):
    happened = clock.now() + timedelta(hours=1)
    real = type(clock)(clock.now())
    source = {"type": "python", "function": lambda since: ["Order 1"] * (since <= happened <= real.now())}
    agent = digest(model="none", sources={"orders": source})
    agent.run_sync()
    with ahead():
        agent.run_sync()
    for each in (clock, real):
        each.advance(hours=3)
    assert "Order 1" in agent.run_sync(dry_run=True).text
    agent.run_sync()
    assert ["Order 1" in text for text in reader.texts] == [True]


def test_what_comes_after_a_slot_that_ran_a_day_early_is_reported_at_that_slot(digest, board, reader, live, ahead):
    agent = digest(model="none", schedule="30 7 * * *")
    agent.tick_sync()
    with ahead(days=1):
        agent.tick_sync()
    board.post(1)
    live(agent, 6 * 60, days=1, hours=1)
    assert ["Item 1" in text for text in reader.texts] == [False, False, True]


def test_a_pause_that_a_fast_clock_has_ended_goes_on_until_its_time(report, reader, live, ahead, runtime, clock):
    agent = report()
    agent.tick_sync()
    control.set_paused(runtime, "morning", True, "the owner", until=clock.now() + timedelta(days=3))
    with ahead():
        agent.tick_sync()
    before = len(reader.texts)
    live(agent, 12 * 60, days=3)
    assert len(reader.texts) == before
    live(agent, 12 * 60, days=2)
    assert len(reader.texts) > before


def test_a_draft_can_still_be_approved_afterwards(make_desk, ahead):
    desk = make_desk("ask")
    desk.write(1)
    desk.agent.tick_sync()
    with ahead():
        desk.agent.tick_sync()
        desk.agent.run_sync()
    desk.agent.tick_sync()
    [draft] = desk.agent.approvals()
    desk.agent.approve_sync(draft.id)
    assert (desk.replies.texts, desk.states()) == (["Re: Item 1"], {"1": "handled"})


def test_the_time_for_a_veto_is_not_cut_short(make_desk, ahead, live):
    desk = make_desk({"level": "notify", "hold": "1h"})
    desk.write(1)
    desk.agent.tick_sync()
    with ahead():
        desk.agent.tick_sync()
    live(desk.agent, minutes=50)
    assert desk.replies.texts == []
    live(desk.agent, minutes=20)
    assert desk.replies.texts == ["Re: Item 1"]


def test_a_reply_that_waits_out_an_outage_is_not_given_up(make_desk, ahead, live):
    desk = make_desk("auto")
    desk.write(1)
    desk.replies.broken.add("send")
    desk.agent.tick_sync()
    with ahead():
        desk.agent.tick_sync()
    desk.replies.broken.clear()
    live(desk.agent, minutes=10)
    assert (desk.replies.texts, desk.states()) == (["Re: Item 1"], {"1": "handled"})


def test_after_real_downtime_a_draft_cannot_be_approved_and_expires_a_day_later(make_desk, clock, live):
    desk = make_desk("ask")
    desk.write(1)
    desk.agent.tick_sync()
    [draft] = desk.agent.approvals()
    clock.advance(days=60)
    desk.agent.tick_sync()
    with pytest.raises(AllswellError, match="expired"):
        desk.agent.approve_sync(draft.id)
    live(desk.agent, 6 * 60, hours=30)
    assert (desk.replies.texts, desk.states()) == ([], {"1": "parked"})


def test_a_call_that_died_while_the_clock_was_ahead_is_not_waited_for_as_if_under_way(make_agent, model, clock, live):
    class Dies(CompatibleModel):
        async def call(self, context, body):
            raise Crash

    keys = {"limits": {"output": 1000}, "budget": {"day": {"tokens": 2000}}}
    with pytest.raises(Crash):
        make_agent(model=Dies(**model.settings()), **keys).run_sync("Say hello.")
    clock.advance(hours=-2)
    assert [run.outcome for run in live(make_agent(**keys), 1, minutes=10)] == ["over_budget"]


def test_a_notice_in_doubt_that_was_said_again_meanwhile_is_not_put_off_for_a_year(digest, board, owner, live, ahead):
    agent = digest()
    board.faults["read"] = Unreadable("HTTP 401", "credentials")
    owner.faults.extend([TimeoutError()] * 2)
    agent.run_sync()
    with ahead():
        agent.tick_sync()
    live(agent, 60, hours=2)
    assert any("HTTP 401" in text for text in owner.texts)

"""Small scenarios for faults that the simulation has found in the runtime."""

import re
from datetime import timedelta

import pytest

from allswell.agent.permissions import RISK
from allswell.rehearsal.checker.facts import DAY, HOUR, MINUTE, Post, Remark, Spell
from allswell.rehearsal.checker.record import Act, Asked, Decided, Ended, Tried
from allswell.rehearsal.play import Simulation
from allswell.rehearsal.scenario import Scenario
from support.storms import ASKS, FEED, LOOKS_UP, MORNINGS, RESENDS, START, agent_with, storm, tool
from support.story import story


@pytest.fixture
def survive(disk):
    def play(*spells, posts=("eng",), **keys):
        agent = agent_with("morning", **{**MORNINGS, "sources": {"eng": FEED}, **keys})
        start, items = START + timedelta(minutes=31), [Post(0, name, n) for n, name in enumerate(posts, 1)]
        played = Simulation(Scenario(agent=agent, start=start, storm=6 * HOUR, posts=items, spells=spells), disk).play()
        assert played.breaches == [], "\n".join(story(played.world)[:40])
        return played.world

    return play


def test_a_copys_reader_does_not_get_the_items_again_when_the_edition_of_record_is_refused(survive):
    spells = Spell("destination me", "down", 0, HOUR), Spell("destination me", "refuses", HOUR, 5 * HOUR)
    survive(*spells, deliver={"me": LOOKS_UP, "team": ASKS})


@pytest.mark.parametrize("down", [["me"], ["me", "team"]])
def test_a_copys_reader_does_not_get_a_line_again_that_could_not_be_checked_for_the_record(survive, down):
    spells = [Spell(f"destination {name}", "down", 0, HOUR) for name in down]
    spells += [Spell("source ops", "cannot_check", HOUR / 2, 5 * HOUR)]
    keys = {"sources": {"eng": FEED, "ops": FEED}, "deliver": {"me": LOOKS_UP, "team": ASKS}}
    survive(*spells, posts=("eng", "ops"), **keys)


def test_a_notice_that_may_not_have_arrived_is_said_again(survive):
    world = survive(Spell("destination alerts", "request_lost", 0, HOUR, 1), mode="each", alerts=ASKS)
    assert sum("OPS-1" in act.text for act in world.all(Act)) == 1


def test_a_send_cut_off_by_the_time_limit_ends_as_soon_as_a_person_resolves_it(survive):
    keys = {"mode": "each", "deliver": {"me": ASKS | {"approval": "auto"}}, "alerts": LOOKS_UP}
    world = survive(Spell("destination me", "hangs", 0, HOUR, 1), **keys)
    assert not any("saved but not sent" in each.detail for each in world.all(Ended))


def test_a_report_whose_very_first_run_fails_leaves_no_hole(survive):
    survive(Spell("model", "credentials", 0, 5 * HOUR), sources={}, posts=(), deliver={"me": LOOKS_UP})


def test_an_agent_that_only_events_wake_takes_up_the_items_of_a_refused_edition(survive):
    hook = {"type": "webhook", "secret": "a-secret-of-this-test-alone"}
    keys = {"sources": {"hook": hook}, "deliver": {"me": LOOKS_UP}, "alerts": ASKS, "schedule": None}
    world = survive(Spell("destination me", "refuses", 0, 90, 1), posts=("hook",), **keys)
    assert sum(act.place == "me" and "OPS-1" in act.text for act in world.all(Act)) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(119, id="a lost notice goes along with the next one"),
        pytest.param(160, id="an approved copy is withdrawn"),
        pytest.param(406, id="a crash strands a task between its row and its items"),
        pytest.param(662, id="an approved tool refuses, and its run then meets a limit"),
    ],
)
def test_a_storm_that_once_broke_a_promise(seed, disk):
    assert Simulation(storm(seed, mishaps=False), disk).play().breaches == []


@pytest.mark.slow
def test_a_kill_between_giving_up_and_parking_does_not_pass_for_the_owners_retry(disk):
    """The model would be told to try again, and an item whose draft had expired could end as skipped, untold."""
    deliver = {"me": LOOKS_UP | {"approval": {"level": "ask", "expires": "1h"}}}
    agent = agent_with("desk", **MORNINGS, mode="each", sources={"eng": FEED}, deliver=deliver, alerts=ASKS)
    start, posts = START + timedelta(minutes=31), [Post(0, "eng", 1)]
    scenario = Scenario(agent=agent, start=start, storm=3 * HOUR, posts=posts, choices=["ignore"])
    calm = Simulation(scenario, disk).play()
    after_expiry = [n for n, point in enumerate(calm.points) if point == "after commit"][-14:]
    for point in after_expiry:
        played = Simulation(scenario, disk, kill_at=point).play()
        assert (played.breaches, played.world.listed) == ([], {"OPS-1": "parked"})


def test_each_request_whose_action_expires_is_told(disk):
    agent = agent_with("asked", deliver={"me": LOOKS_UP}, tools=[tool("refund", "write", approval={"expires": "1h"})])
    posts = [Post(0, "", 1), Post(2 * HOUR, "", 2)]
    scenario = Scenario(agent=agent, start=START, storm=5 * HOUR, posts=posts, choices=["ignore"])
    world = Simulation(scenario, disk).play().world
    expired = {each.shown.id: each.t + HOUR / 4 for each in world.all(Decided)}
    told = [row for row, t in expired.items() if any(row in a.text and t < a.t < t + HOUR for a in world.all(Act))]
    assert len(told) == 2


@pytest.mark.slow
def test_a_passing_fault_of_a_source_that_becomes_a_lasting_one_is_told(survive):
    """The owner's last word would be that the rest will follow, while the token is refused."""
    spells = Spell("source eng", "rate_limit", 0, HOUR), Spell("source eng", "credentials", HOUR, 6 * HOUR)
    survive(*spells, schedule=None, every="2h", posts=(), deliver={"me": LOOKS_UP})


@pytest.mark.slow
def test_reminders_do_not_keep_a_new_item_waiting_for_ever(disk):
    keys = {"sources": {"eng": FEED}, "deliver": {"me": LOOKS_UP}, "remind_after": "1d", "limits": {"items": 1}}
    agent, posts = agent_with("nags", **MORNINGS, **keys), [Post(0, "eng", 1, to_me=True), Post(2 * HOUR, "eng", 2)]
    scenario = Scenario(agent=agent, start=START + timedelta(minutes=31), storm=3 * HOUR, posts=posts)
    assert [breach.detail for breach in Simulation(scenario, disk).play().breaches] == []


@pytest.mark.slow
def test_a_message_that_waited_for_a_check_and_is_then_turned_away_is_told_again(survive):
    spells = Spell("source eng", "cannot_check", HOUR / 2, 2 * HOUR), Spell("destination me", "down", 0, 6 * HOUR)
    held = {"approval": {"level": "notify", "hold": "1h"}}
    survive(*spells, mode="each", deliver={"me": ASKS | held}, alerts=LOOKS_UP)


@pytest.mark.slow
def test_a_decision_just_after_a_rename_repeats_nothing_and_a_digests_stranded_call_goes(disk):
    assert Simulation(storm(6000040), disk).play().breaches == []


@pytest.mark.slow
def test_a_call_that_is_ready_does_not_wait_for_the_models_budget(disk):
    assert Simulation(storm(6000125), disk).play().breaches == []


@pytest.fixture
def notices(disk):
    """What the owner is told in a scenario that keeps the promises, with the time of each."""

    def play(agent, *spells, posts=(), storm=6 * HOUR, **more):
        start = START + timedelta(minutes=31)
        played = Simulation(Scenario(agent=agent, start=start, storm=storm, posts=posts, spells=spells, **more), disk)
        assert played.play().breaches == []
        play.world = played.world
        return [(act.t, act.text) for act in played.world.all(Act) if act.kind == "notice"]

    return play


def desk(**keys):
    return agent_with("desk", **{**MORNINGS, "sources": {"eng": FEED}, "alerts": LOOKS_UP, "accept_risk": RISK} | keys)


ONE_POST = [Post(0, "eng", 1)]


def test_runs_that_go_on_failing_for_another_cause_are_news(notices):
    spells = Spell("process", "before model", 0, HOUR, 3), Spell("model", "down", HOUR, 30 * HOUR)
    told = notices(desk(sources={}, deliver={"me": ASKS}), *spells, storm=30 * HOUR)
    assert "died 3 times" in told[0][1]
    assert DAY - HOUR < next(t for t, text in told if "no connection" in text) < DAY + MINUTE


def test_a_call_that_is_in_doubt_again_after_a_person_resolved_it_is_told_again(notices):
    agent = desk(mode="each", tools=[tool("refund", "write", approval="auto")])
    told = notices(agent, Spell("tool refund", "request_lost", 0, HOUR, 2), posts=ONE_POST, person_takes=MINUTE)
    assert [t < 10 * MINUTE for t, text in told if "allswell resolve" in text] == [True, True]


def test_a_tool_that_fails_is_told_although_its_task_never_ends(notices):
    asks = ASKS | {"approval": {"level": "ask", "expires": "1h"}}
    agent = desk(mode="each", tools=[tool("refund", "write", approval="auto")], deliver={"me": asks})
    [(_, first), *_] = notices(agent, Spell("tool refund", "down", 0, HOUR, 1), posts=ONE_POST, choices=["ignore"])
    assert "the tool refund failed: HTTP 503" in first


def test_a_digests_call_ends_although_its_item_has_been_replaced(notices):
    agent = desk(tools=[tool("ticket", "write", approval="auto")], deliver={"me": LOOKS_UP})
    spells = Spell("tool ticket", "request_lost", 0, MINUTE, 1), Spell("tool ticket", "reply_lost", HOUR, 2 * HOUR, 1)
    notices(agent, *spells, posts=[*ONE_POST, Post(HOUR / 2, "eng", 1, version=2)], person_takes=HOUR)
    assert not any("saved but not sent" in each.detail for each in notices.world.all(Ended))


def test_a_copy_that_still_waits_does_not_arrive_after_the_copy_that_repeats_it(notices):
    keys = {"schedule": None, "sources": {"hook": {"type": "webhook", "secret": "a-secret-of-this-test-alone"}}}
    agent = desk(**keys, deliver={"me": ASKS, "team": LOOKS_UP | {"approval": "ask"}})
    posts, lost = [Post(0, "hook", 1), Post(10 * MINUTE, "hook", 2)], Spell("destination me", "reply_lost", 0, 60, 1)
    notices(agent, lost, posts=posts, person_takes=HOUR, choices=["ignore", "approve"])
    assert [act.marks for act in notices.world.all(Act) if act.place == "team"] == [["OPS-2", "OPS-1"]]


def test_an_approved_copy_that_gives_way_to_a_later_one_is_told(notices):
    keys = {"schedule": None, "sources": {"hook": {"type": "webhook", "secret": "a-secret-of-this-test-alone"}}}
    agent = desk(**keys, deliver={"me": ASKS, "team": LOOKS_UP | {"approval": "ask"}})
    spells = (Spell("destination me", "request_lost", 0, HOUR), Spell("destination team", "down", 0, HOUR))
    told = notices(agent, *spells, posts=[Post(0, "hook", 1), Post(10 * MINUTE, "hook", 2)], person_takes=MINUTE)
    assert any("a later edition has its lines" in text for _, text in told)


def test_a_failed_run_is_not_handed_back_as_running_when_another_runner_retries_it(notices):
    spells = Spell("source eng", "hangs", 0, HOUR), Spell("destination alerts", "hangs", 0, HOUR, 1)
    wakes_both = Spell("clock", "wrong", 6 * MINUTE, 7 * MINUTE, seconds=1)
    notices(desk(deliver={"me": ASKS}, alerts=RESENDS), *spells, wakes_both, runners=2)
    assert "running" not in {each.outcome for each in notices.world.all(Ended)}


def test_nobody_is_reminded_of_an_all_clear_that_was_withdrawn(notices):
    back = Spell("clock", "wrong", 26 * HOUR, 27 * HOUR, seconds=-25.5 * HOUR)
    told = notices(desk(deliver={"me": ASKS}), Spell("destination me", "down", HOUR, 44 * HOUR), back, storm=44 * HOUR)
    last_try = max(each.t for each in notices.world.all(Tried) if each.error)
    assert last_try < 28 * HOUR
    assert not [text for t, text in told if t > last_try + MINUTE and "saved but not sent" in text]


def test_a_digest_whose_budget_fits_one_call_at_a_time_does_not_begin_again_for_ever(notices):
    keys = {"tools": [tool("look", "read")], "budget": {"hour": {"tokens": 2300}}, "schedule": None, "every": "2h"}
    notices(desk(**keys, deliver={"me": ASKS}), posts=ONE_POST)
    assert "over_budget" in {each.outcome for each in notices.world.all(Ended)}
    assert [call.turn for call in notices.world.all(Asked)] == [0, 1]


@pytest.mark.slow
def test_a_kill_after_a_task_has_failed_gives_it_no_more_turns(disk):
    agent = desk(sources={}, deliver={"me": ASKS}, tools=[tool("look", "read")], limits={"output": 500, "turns": 2})
    spells = [Spell("model", "circling", 0, HOUR)]
    scenario = Scenario(agent=agent, start=START + timedelta(minutes=31), storm=HOUR, spells=spells)
    points = Simulation(scenario, disk).play().points
    last_call = max(n for n, point in enumerate(points) if point == "after model")
    for point in range(last_call, last_call + 10):
        asked = Simulation(scenario, disk, kill_at=point).play().world.all(Asked)
        assert max(call.turn for call in asked if call.t < HOUR) == 1


def test_a_note_counts_in_a_run_that_a_second_runner_begins_while_the_first_takes_the_note(notices):
    hook = {"hook": {"type": "webhook", "secret": "a-secret-of-this-test-alone"}}
    agent = desk(schedule=None, sources=hook, deliver={"me": LOOKS_UP | {"reader": "U042"}})
    posts, remarks = [Post(0, "hook", 1), Post(HOUR, "hook", 2)], [Remark(HOUR - 1, "note")]
    for seed in range(4):
        notices(agent, posts=posts, remarks=remarks, runners=2, storm=2 * HOUR, seed=seed)
        assert "WISH-" in notices.world.all(Asked)[-1].system


def test_word_of_a_doubt_that_is_over_is_not_cut_at_a_czech_date(notices):
    spells = Spell("destination me", "request_lost", 0, HOUR, 1), Spell("destination alerts", "down", 0, 26 * HOUR)
    posts = [*ONE_POST, Post(HOUR, "eng", 2)]
    [(_, told)] = notices(desk(deliver={"me": ASKS}, language="cs"), *spells, posts=posts, storm=26 * HOUR)
    assert "the line went dead" in told and "allswell resolve" not in told


def test_a_later_run_does_not_take_a_task_that_crashes_kept_from_parking_for_the_owners_retry(disk):
    agent = desk(mode="each", deliver={"me": ASKS | {"approval": "auto"}})
    refused = Spell("destination me", "refuses", 0, HOUR, 1)
    kills = Spell("process", "before read", MINUTE, HOUR, 3)
    start = START + timedelta(minutes=31)
    scenario = Scenario(agent=agent, start=start, storm=HOUR, posts=ONE_POST, spells=[refused, kills])
    sent = Simulation(scenario, disk).play().points.index("after send")
    plays = [Simulation(scenario, disk, kill_at=point).play() for point in range(sent + 1, sent + 9)]
    assert [played.breaches for played in plays] == [[]] * 8
    # Killed before the refusal is stored, it is a doubt, and is sent after all.
    assert [played.world.listed for played in plays[1:]] == [{"OPS-1": "parked"}] * 7


def test_each_call_that_was_held_for_a_veto_and_is_then_turned_away_is_told(notices):
    agent = desk(mode="each", tools=[tool("refund", "write", approval={"level": "notify", "hold": "1h"})])
    posts = [*ONE_POST, Post(0, "eng", 2)]
    told = notices(agent, Spell("tool refund", "down", 0, 2 * HOUR), posts=posts, choices=["ignore"])
    held = re.findall(r"allswell reject (\w+)", told[0][1])
    assert len(held) == 2 and all(any(row in text for t, text in told if HOUR < t < 2 * HOUR) for row in held)


def test_an_item_does_not_stay_held_when_a_limit_stops_the_round_that_takes_it_up_after_a_kill(notices):
    """Its call has ended, so no outbox row would ever bring its task back."""
    held, answers = tool("refund", "write", approval={"level": "notify", "hold": "1h"}), ASKS | {"approval": "auto"}
    agent = desk(mode="each", tools=[held], deliver={"me": answers}, limits={"output": 500, "usd": 0.03})
    spells = Spell("tool refund", "down", 0, 2 * HOUR), Spell("process", "before model", HOUR / 2, 2 * HOUR, 1)
    notices(agent, *spells, posts=[*ONE_POST, Post(0, "eng", 2)], choices=["ignore"])
    assert {mark for act in notices.world.all(Act) if act.place == "me" for mark in act.marks} == {"OPS-1", "OPS-2"}


def test_a_second_outage_that_came_and_went_untold_is_not_hidden_in_word_of_the_first(notices):
    spells = [Spell("model", "down", 0, HOUR), Spell("model", "credentials", 4 * HOUR, 7 * HOUR)]
    spells += [Spell("destination alerts", "down", HOUR, 10 * HOUR)]
    agent, posts = desk(schedule=None, every="2h", deliver={"me": ASKS}), [*ONE_POST, Post(4 * HOUR, "eng", 2)]
    *_, (_, over) = notices(agent, *spells, posts=posts, storm=12 * HOUR)
    assert "2 times" in over and "HTTP 401" in over


def test_a_cause_that_the_owner_never_heard_of_is_news_when_it_comes_back(notices):
    spells = [Spell("destination me", "down", 0, 6 * HOUR), Spell("source eng", "cannot_check", HOUR / 2, 3 * HOUR)]
    spells += [Spell("destination alerts", "down", 0, HOUR)]
    told = notices(desk(mode="each", deliver={"me": ASKS | {"approval": "auto"}}), *spells, posts=ONE_POST)
    assert ["could not be checked" in text for _, text in told if "saved but not sent" in text] == [True, False]


def test_a_look_at_one_conversation_does_not_end_a_sources_outage(notices):
    agent = desk(mode="each", deliver={"me": ASKS | {"approval": "ask"}})
    spells = (
        Spell("source eng", "credentials", HOUR, 26 * HOUR),
        Spell("source eng", "credentials", 40 * HOUR, 50 * HOUR),
    )
    told = notices(agent, *spells, posts=ONE_POST, person_takes=31 * HOUR, storm=50 * HOUR)
    assert sum("HTTP 401" in text and "Open since" not in text for _, text in told) == 1


def test_a_clock_that_is_put_right_during_a_run_holds_up_no_copy(notices):
    spells = (
        Spell("clock", "wrong", HOUR, HOUR + 5 * MINUTE, seconds=365 * DAY),
        Spell("destination me", "hangs", HOUR, 2 * HOUR, 1),
    )
    notices(desk(sources={}, deliver={"me": LOOKS_UP, "team": RESENDS}), *spells)
    assert sum(act.place == "team" and HOUR < act.t < 2 * HOUR for act in notices.world.all(Act)) == 1


@pytest.mark.slow
def test_a_resumed_task_takes_no_item_out_of_an_edition_that_waits(disk):
    assert Simulation(storm(15001586), disk).play().breaches == []


@pytest.mark.slow
def test_a_run_that_a_wrong_clock_makes_look_old_keeps_the_task_of_a_recent_call(disk):
    assert Simulation(storm(16003260), disk).play().breaches == []


def test_a_tool_that_works_again_is_news_when_it_next_fails_although_no_run_between_was_well(notices):
    agent = desk(
        mode="each",
        tools=[tool("refund", "write", approval="auto")],
        deliver={"me": ASKS | {"approval": "auto"}},
        limits={"output": 500, "items": 1},
        schedule="30 7-9 * * *",
    )
    spells = Spell("tool refund", "down", 0, HOUR / 2), Spell("tool refund", "down", 1.5 * HOUR, 3 * HOUR)
    told = notices(agent, *spells, posts=[Post(0, "eng", number) for number in (1, 2, 3, 4)], storm=3 * HOUR)
    heard = [("refund failed" in text, "refund works again" in text) for t, text in told if t < 3 * HOUR]
    assert heard == [(True, False), (False, True), (True, False)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(16003548, id="an approved edition in doubt is said again in the next"),
        pytest.param(23000629, id="all that is done for an item is what a planted instruction asked"),
        pytest.param(25004711, id="a call that a kill has stranded is withdrawn, since its item is resolved"),
        pytest.param(25005210, id="a refused tool works in the same task, while another task runs beside it"),
        pytest.param(17002100, id="a call waits through runs that end worse"),
    ],
)
def test_a_storm_in_which_the_checker_must_raise_no_alarm(seed, disk):
    assert Simulation(storm(seed), disk).play().breaches == []


def test_a_place_that_fails_anew_is_news_although_a_message_has_waited_for_its_source_all_along(notices):
    agent = desk(mode="each", sources={"eng": FEED, "ops": FEED}, deliver={"me": ASKS | {"approval": "ask"}})
    spells = Spell("destination me", "down", 0, HOUR), Spell("destination me", "down", 3 * HOUR, 5 * HOUR)
    unchecked = Spell("source ops", "cannot_check", MINUTE, 3.5 * HOUR)
    told = notices(agent, *spells, unchecked, posts=[*ONE_POST, Post(0, "ops", 2)], person_takes=10 * MINUTE)
    assert any("saved but not sent: HTTP 503" in text for t, text in told if 3.5 * HOUR < t < 5 * HOUR)


def test_word_of_a_new_cause_gives_that_cause_although_a_later_message_still_waits_for_the_old_one(notices):
    agent = desk(mode="each", sources={"eng": FEED, "ops": FEED}, deliver={"me": ASKS | {"approval": "ask"}})
    unchecked = (
        Spell("source eng", "cannot_check", MINUTE, 2 * HOUR),
        Spell("source ops", "cannot_check", MINUTE, 5 * HOUR),
    )
    down = Spell("destination me", "down", 2 * HOUR, 5 * HOUR)
    told = notices(agent, *unchecked, down, posts=[*ONE_POST, Post(0, "ops", 2)], person_takes=10 * MINUTE)
    [news] = [text for t, text in told if 2 * HOUR < t < 5 * HOUR]
    assert "not sent: HTTP 503" in news and "could not be checked" in news

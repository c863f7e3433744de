"""One cause is one alert, an hour has only so many, and a recovery note says what works again."""

import pytest

from allswell import Reading, Source, Unparsable, Unreadable
from allswell.runs import triggers
from allswell.testing import HttpReply
from support.always_on import HOOK

DEAD_TOKEN = Unreadable("HTTP 401. Replace the token", "credentials")


def test_a_flood_of_malformed_events_is_two_notices_that_count_them_all(digest, owner, runtime, clock):
    agent = digest(sources=HOOK)
    for number in range(40):
        triggers.receive(runtime, agent._load(), "events", Unparsable(f"junk {number}", "it is not JSON"))
        agent.tick_sync()
    assert len(owner.texts) == 1
    clock.advance(minutes=10)
    agent.tick_sync()
    _, summary = owner.texts
    assert summary.count("not JSON") == 10 and "And 29 more like these" in summary


def test_a_source_that_flaps_fills_the_hour_and_the_rest_is_summed_up(digest, board, owner, live):
    agent = digest(every="1m")
    for _ in range(12):
        board.faults["read"] = DEAD_TOKEN
        live(agent, 1, minutes=1)
        board.faults.clear()
        live(agent, 1, minutes=1)
    assert len(owner.texts) == 10 and "held back" in owner.texts[-1] and "held back" not in owner.texts[-2]
    live(agent, 20, hours=2)
    [summary] = owner.texts[10:]
    assert "back to normal" in summary and "HTTP 401" in summary and "This happened 7 times" in summary


def test_questions_are_not_held_back_by_the_cap(digest, board, owner, reader, live):
    agent = digest(every="1m", model="none", deliver={"me": type(reader)(approval="ask")})
    for number in range(12):
        board.post(number)
        live(agent, 1, minutes=1)
    assert sum("Waiting for your approval" in text for text in owner.texts) == 12


def test_a_recovery_note_says_what_works_again_and_for_how_long_it_did_not(digest, board, owner, live):
    agent = digest(every="1h")
    board.faults["read"] = DEAD_TOKEN
    live(agent, 60, hours=3)
    board.faults.clear()
    live(agent, 60, hours=1)
    alert, note = owner.texts
    assert "Replace the token" in alert and "401" not in note
    assert "Reading board no longer fails. It lasted 3 hours" in note


@pytest.mark.parametrize(
    ("body", "told"), [("OK (not found)", 1), ("OK (rate limited)\n", 1), ("not found", 1), ("OK", 0), ("{}", 0)]
)
def test_a_ping_that_the_service_dropped_is_not_counted_as_delivered(digest, owner, receiver, live, body, told):
    receiver.fail(HttpReply(body), times=None)
    live(digest(every="1h", ping=f"{receiver.url}/check-17aa"), 60, hours=2)
    assert [body.strip() in text for text in owner.texts] == [True] * told


def test_a_ping_that_fails_for_another_cause_is_news(digest, owner, receiver, live):
    agent = digest(every="1h", ping=f"{receiver.url}/check-17ab")
    receiver.fail(HttpReply("OK (rate limited)"), times=4)
    receiver.fail("404", times=None)
    live(agent, 60, hours=5)
    assert ["HTTP 404" in text for text in owner.texts] == [False, True]


def test_sources_that_are_down_for_one_cause_share_a_line_and_hide_no_other(digest, board, owner, live):
    feeds = {f"feed{number}": type(board)() for number in range(40)}
    for feed in feeds.values():
        feed.faults["read"] = Unreadable("no route to host", "unreachable")
    board.faults["read"] = Unreadable("HTTP 401", "credentials")
    agent = digest(model="none", every="1h", sources=feeds | {"board": board})
    live(agent, 60, hours=1)
    for feed in feeds.values():
        feed.faults.clear()
    live(agent, 60, hours=1)
    alert, note = ([line for line in text.splitlines() if "feed" in line or "401" in line] for text in owner.texts)
    assert len(alert) == 2 and "feed9 and 30 more: it was unavailable" in alert[0] and "board" in alert[1]
    assert len(note) == 1 and "feed9 and 30 more no longer fails" in note[0]


def test_a_fault_whose_notices_were_all_lost_is_explained_when_it_is_over(digest, board, owner, live):
    agent = digest(model="none", every="1h")
    board.faults["read"] = DEAD_TOKEN
    owner.faults.extend([ConnectionResetError()] * 2)
    live(agent, 60, hours=7)
    board.faults.clear()
    live(agent, 60, hours=2)
    assert ["HTTP 401" in text and "no longer fails" in text for text in owner.texts] == [True]


def test_a_dead_key_is_told_although_runs_were_failing_already(report, model, owner):
    agent = report()
    for status in ("503", "401", "503", "401"):
        model.heal()
        model.fail(status, times=None)
        agent.run_sync()
    assert [("503" in text, "401" in text) for text in owner.texts] == [(True, False), (False, True)]


def test_a_source_that_was_read_in_part_and_then_not_at_all_is_told_again(digest, board, owner, live, monkeypatch):
    agent = digest(every="1h")
    with monkeypatch.context() as patch:

        async def in_part(*arguments):
            return Reading(incomplete=Unreadable("HTTP 429", "rate_limit"))

        patch.setattr(type(board), "read", in_part)
        live(agent, 60, hours=1)
    board.faults["read"] = Unreadable("HTTP 503", "unreachable")
    live(agent, 60, hours=2)
    assert ["HTTP 503" in text for text in owner.texts] == [False, True]


def test_a_summary_claims_no_recovery_of_what_fails_again(digest, board, owner, live):
    agent = digest(every="1m")
    for minute in range(15):
        board.faults.clear()
        board.faults.update({} if minute % 2 else {"read": DEAD_TOKEN})
        live(agent, 1, minutes=1)
    live(agent, 20, hours=2)
    [summary] = owner.texts[10:]
    assert "no longer" not in summary.lower() and "Earlier: Could not read" in summary and "2 times" in summary


def test_a_failing_source_that_is_taken_out_is_not_said_to_work(digest, board, owner, live):
    board.faults["read"] = DEAD_TOKEN
    live(digest(every="1h", sources={"bank": board, "other": type(board)()}), 60, hours=2)
    live(digest(every="1h", sources={"other": type(board)()}), 60, hours=2)
    assert "no longer reads bank" in owner.texts[-1] and "no longer fails" not in owner.texts[-1]


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        (Reading(warnings="quota is low"), "quota is low"),
        (Reading(incomplete=True), "`incomplete` takes the reason"),
        (Unreadable("the API is down", "timeout"), "Could not read own: the API is down"),
        (SystemExit("no config"), "Could not read own: SystemExit: no config"),
    ],
)
def test_a_slip_in_the_owners_own_source_is_one_line_about_that_source(digest, owner, live, slip, told):
    class Own(Source):
        async def read(self, context, target, cursor, since):
            if isinstance(slip, Reading):
                return slip
            raise slip

    live(digest(every="1h", sources={"own": Own()}), 60, hours=2)
    assert [told in text for text in owner.texts] == [True]

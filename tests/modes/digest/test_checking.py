"""The check just before sending, and reminders."""

import asyncio

import pytest

from allswell import Unreadable
from allswell.testing.model_script import report_everything
from support.digests import choosing, inbox_of, report
from support.fakes import Board


def test_what_changes_while_the_model_thinks_is_seen(digest, github, on_github, model, states):
    merged = github.pull("acme/api", "Merged meanwhile")
    reviewed = github.pull("acme/api", "Reviewed meanwhile", reviewers=["dana"])
    mended = github.pull("acme/api", "Mended meanwhile")
    github.check("acme/api", mended, "failure")

    def meanwhile(seen):
        github.close("acme/api", merged, merged=True)
        github.review("acme/api", reviewed)
        github.check("acme/api", mended, "success")
        return report_everything

    model.script(meanwhile)
    run = digest(sources={"code": on_github}).run_sync()
    assert "\n\n1. Mended meanwhile [checks passing] (https://github.com/acme/api/pull/3)\n\n" in run.text
    assert run.text.endswith("Left out: 2 resolved meanwhile.")
    assert sorted(states().values()) == ["reported", "resolved", "resolved"]


def test_a_sentence_about_something_resolved_is_not_sent_for_the_rest(digest, board, model):
    board.post(1)
    board.post(2)
    board.resolve(1)
    model.script(report(("Two things are broken.", "i1", "i2")))
    text = digest().run_sync().text
    assert "1. Item 2 (eng)" in text and "broken" not in text


def test_when_all_is_resolved_the_run_is_quiet(digest, board, reader):
    board.post(1, to_me=True)
    board.resolve(1)
    assert (digest().run_sync().outcome, reader.texts) == ("quiet", [])


def test_a_line_that_cannot_be_checked_is_left_out_counted_and_pending(digest, board, states):
    ops = Board(faults={"recheck": Unreadable("HTTP 503", "unreachable")})
    board.post(1)
    ops.post(2)
    agent = digest(sources={"eng": board, "ops": ops})
    run = agent.run_sync()
    assert run.outcome == "partial" and "Item 2" not in run.text
    assert run.text.endswith("1 item could not be checked at the source, and will follow.")
    assert states() == {"Item 1": "reported", "Item 2": "pending"}
    ops.faults.clear()
    assert "Item 2" in agent.run_sync().text


@pytest.mark.parametrize(("cause", "state"), [("unreachable", "pending"), ("access", "parked")])
def test_a_check_that_keeps_failing_parks_unless_it_is_an_outage(digest, board, states, cause, state):
    board.post(1)
    board.faults["recheck"] = Unreadable("no", cause)
    agent = digest(model="none")
    assert [agent.run_sync().outcome for _ in range(3)] == ["partial"] * 3
    assert states() == {"Item 1": state}


def test_an_edition_that_waited_is_checked_again_without_the_model(digest, board, reader, model, clock):
    board.post(1)
    board.post(2, tags=("checks_failing",))
    reader.broken.add("send")
    agent = digest()
    agent.run_sync()
    board.resolve(1)
    board.post(2, tags=("checks_passing",))
    reader.broken.clear()
    clock.advance(hours=1)
    (run,) = agent.tick_sync()
    assert (run.outcome, reader.texts, len(model.requests)) == ("done", [run.text], 1)
    assert run.text.endswith(
        "\n\n1. Item 2 [checks passing] (eng)\n\nRead eng (2 items). Left out: 1 resolved meanwhile."
    )


def test_an_edition_that_waited_until_all_was_resolved_is_cancelled(digest, board, reader, clock):
    board.post(1)
    reader.broken.add("send")
    agent = digest()
    agent.run_sync()
    board.resolve(1)
    reader.broken.clear()
    clock.advance(hours=1)
    (run,) = agent.tick_sync()
    assert (run.outcome, run.text, reader.texts) == ("quiet", "", [])


def test_an_edition_that_waited_goes_on_waiting_while_nothing_can_be_checked(digest, board, reader, model, clock):
    board.post(1)
    reader.broken.add("send")
    agent = digest()
    agent.run_sync()
    reader.broken.clear()
    board.faults["recheck"] = Unreadable("HTTP 503", "unreachable")
    assert (agent.run_sync().outcome, reader.texts) == ("undelivered", [])
    board.faults.clear()
    assert (agent.run_sync().outcome, len(reader.texts), len(model.requests)) == ("done", 1, 1)


def test_what_stays_open_comes_back_without_the_model_until_it_is_resolved(digest, board, model, clock):
    board.post(1, open=True, tags=("open",))
    board.post(2)
    model.script(report(("Lee waits for you.", "i1"), ("Done and dusted.", "i2")))
    agent, runs = digest(remind_after="2d"), []
    for day in range(1, 10):
        if day == 6:
            board.resolve(1)
        runs.append(agent.run_sync())
        clock.advance(days=1, seconds=-20)  # Editions do not leave at the same second each day.
    assert [run.outcome for run in runs] == ["done", "idle", "done", "idle", "done", "idle", "quiet", "idle", "idle"]
    assert "\n\nStill open\n1. Lee waits for you. [still open, day 3] (eng)\n\n" in runs[2].text
    assert "[still open, day 5]" in runs[4].text
    assert len(model.requests) == 1


def test_items_that_shared_a_line_are_reminded_of_each_in_its_own_words(digest, board, model, clock):
    for number in (1, 2, 3):
        board.post(number, open=True)
    model.script(report(("Three reviews wait.", "i1", "i2", "i3")))
    agent = digest(remind_after="1d")
    agent.run_sync()
    board.resolve(3)
    clock.advance(days=1)
    assert (
        "\n\nStill open\n1. Item 1 [still open, day 2] (eng)\n2. Item 2 [still open, day 2] (eng)\n\n"
        in agent.run_sync().text
    )


def test_only_what_was_reported_is_reminded_of_and_only_where_asked_for(digest, board, model, clock):
    ops = Board(remind_after="1d")
    board.post(1, "Urgent", open=True)
    ops.post(2, "Dull", open=True)
    ops.post(3, "Pressing", open=True)
    model.default = choosing(urgent="From eng.", pressing="From ops.")
    agent = digest(sources={"eng": board, "ops": ops})
    agent.run_sync()
    clock.advance(days=1)
    assert "\n\nStill open\n1. From ops. [still open, day 2] (ops)\n\n" in agent.run_sync().text


def test_an_item_that_can_never_be_checked_is_paid_for_once_and_parked_in_the_end(digest, board, model, clock, states):
    board.post(1)
    board.faults["recheck"] = Unreadable("HTTP 502", "unreachable")
    agent = digest()
    for _ in range(17):
        assert states().get("Item 1") != "parked"
        run = agent.run_sync()
        assert run.outcome == "partial" and "“Item 1” in eng: HTTP 502" in run.detail
        clock.advance(days=1)
    assert (states(), len(model.seen)) == ({"Item 1": "parked"}, 1)


def test_an_item_that_was_resolved_while_it_could_not_be_checked_costs_no_further_call(digest, board, model, states):
    board.post(1)
    board.faults["recheck"] = Unreadable("HTTP 502", "unreachable")
    digest().run_sync()
    board.faults.clear()
    board.resolve(1)
    assert (digest().run_sync().outcome, states(), len(model.seen)) == ("quiet", {"Item 1": "resolved"}, 1)


def test_a_check_that_hangs_ends_with_the_time_limit(digest, database_url):
    class Stuck(Board):
        async def recheck(self, context, target, item):
            await asyncio.Event().wait()

    stuck = Stuck()
    stuck.post(1)
    assert digest(sources={"eng": stuck}, model="none", limits={"time": "500ms"}).run_sync().outcome == "partial"
    assert inbox_of(database_url)["Item 1"].reason.endswith("not checked within 0.5s")

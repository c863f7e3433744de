"""One task for each item: how it ends, and what happens when it cannot."""

import asyncio

import pytest

from allswell import NotSent, ToolContext, Unreadable, tool
from allswell.owner import approvals
from allswell.testing import Call, HttpServer, Say
from support.desk import RISK, answer_each, send
from support.fakes import Crash, Letterbox


def beat(desk, clock, times=1):
    runs = []
    for _ in range(times):
        clock.advance(minutes=5)
        runs += desk.agent.tick_sync()
    return runs


def test_each_item_has_its_own_task_and_its_own_recipient(make_desk, model):
    desk = make_desk("auto")
    desk.write(1, 2, 3)
    assert desk.agent.run_sync().outcome == "done"
    assert sorted(desk.replies.texts) == ["Re: Item 1", "Re: Item 2", "Re: Item 3"]
    assert all(len(seen.items) == 1 and seen.prompt.count("Item ") == 1 for seen in model.seen)
    assert set(desk.states().values()) == {"handled"}
    again = desk.agent.run_sync()
    assert (again.outcome, again.model_calls) == ("idle", 0)


def test_nothing_to_do_is_a_quiet_run(make_desk, model):
    desk = make_desk()
    desk.write(1)
    model.script(Call("nothing_to_do", {"reason": "A thank-you."}))
    assert desk.agent.run_sync().outcome == "quiet"
    assert (desk.items()["1"].state, desk.items()["1"].reason) == ("skipped", "nothing to do: A thank-you.")
    assert desk.alerts.texts == []


def test_an_item_that_needs_a_person_is_parked_and_told_once(make_desk, model, clock):
    desk = make_desk()
    desk.write(1)
    model.script(Call("needs_person", {"reason": "A legal threat."}))
    beat(desk, clock, 3)
    assert desk.states() == {"1": "parked"}
    assert desk.notices.count("“Item 1” needs a person: A legal threat.") == 1
    assert len(model.seen) == 1


def test_a_call_for_a_person_stands_whatever_the_model_says_next(make_desk, model):
    desk = make_desk()
    desk.write(1)
    model.script([send(), Call("needs_person", {"reason": "Angry."})], "All right.")
    desk.agent.run_sync()
    desk.agent.reject_sync(desk.agent.approvals()[0].id)
    assert desk.states() == {"1": "parked"}
    assert "needs a person: Angry." in desk.notices


@pytest.mark.parametrize("reply", ["NO_REPLY", "", Say("Dear", unfinished="length")])
def test_words_alone_settle_nothing(make_desk, model, reply):
    desk = make_desk("auto")
    desk.write(1)
    model.default = reply
    assert desk.agent.run_sync().outcome == "failed"
    assert (desk.states(), desk.replies.texts) == ({"1": "pending"}, [])


def test_nothing_to_do_is_not_believed_while_a_tool_is_down(make_desk, model):
    @tool(effect="read")
    def orders() -> str:
        """Orders."""
        raise ConnectionError("the shop is down")

    desk = make_desk(tools=[orders])
    desk.write(1)
    model.script(Call("orders"), Call("nothing_to_do"))
    run = desk.agent.run_sync()
    assert (run.outcome, desk.states()) == ("partial", {"1": "parked"})
    assert "the tool orders failed" in run.detail


def test_no_more_tasks_run_at_once_than_concurrency_allows(make_desk, model):
    inside, counts, three_inside = set(), [], asyncio.Event()

    @tool(effect="read")
    async def look(context: ToolContext) -> str:
        """Look."""
        inside.add(context.item.id)
        counts.append(len(inside))
        if len(inside) == 3:
            three_inside.set()
        await three_inside.wait()
        inside.remove(context.item.id)
        return "seen"

    desk = make_desk(tools=[look], concurrency=3)
    desk.write(*range(8))
    model.default = lambda seen: Call("nothing_to_do" if seen.results else "look")
    assert desk.agent.run_sync().outcome == "quiet"
    assert (len(counts), max(counts)) == (8, 3)


def test_an_item_that_fails_once_is_handled_once_in_the_end(make_desk, model):
    desk = make_desk("auto")
    desk.write(101, 102, 103)
    model.default = lambda seen: "" if "102" in seen.items[0]["title"] else answer_each(seen)
    assert desk.agent.run_sync().outcome == "failed"
    model.default = answer_each
    assert desk.agent.run_sync().outcome == "done"
    assert desk.replies.texts == ["Re: Item 101", "Re: Item 103", "Re: Item 102"]


def test_an_item_that_always_fails_is_parked_blocks_no_other_and_can_be_retried(make_desk, model, clock, cli):
    desk = make_desk("auto")
    desk.write("bad", "good")
    model.default = lambda seen: "" if "bad" in seen.items[0]["title"] else answer_each(seen)
    beat(desk, clock, 3)
    assert desk.states() == {"bad": "parked", "good": "handled"}
    assert "Parked 1 item: “Item bad”" in desk.notices
    assert [run.model_calls for run in beat(desk, clock)] == [0]

    model.default = answer_each
    retried = cli("retry", "--all", "morning", "--json")
    assert [(item["title"], item["state"]) for item in retried.json] == [("Item bad", "pending")]
    beat(desk, clock)
    assert desk.replies.texts == ["Re: Item good", "Re: Item bad"]


def test_a_retry_resumes_the_journal_and_repeats_no_effect(make_desk, model):
    desk = make_desk("auto")
    desk.write(1)
    model.script(send("Once"))
    model.fail("503", skip=1, times=None)
    assert desk.agent.run_sync().outcome == "failed"
    model.heal()
    desk.restart().run_sync()
    assert (desk.replies.texts, desk.states()) == (["Once"], {"1": "handled"})
    assert model.seen[-1].results == ["Sent."]


def test_a_retried_item_is_shown_what_was_already_sent_about_it(make_desk, model, cli):
    desk = make_desk("auto")
    desk.write(1)
    model.script(send("We are on it"), Call("needs_person"), Call("nothing_to_do"))
    desk.agent.run_sync()
    assert cli("retry", desk.items()["1"].pk).code == 0
    desk.agent.run_sync()
    assert '{"you_sent":"We are on it","to":"reply"}' in model.seen[-1].prompt
    assert desk.states() == {"1": "skipped"}


def test_a_dismissed_item_ends_as_skipped(make_desk, model, cli):
    desk = make_desk()
    desk.write(1)
    model.script(Call("needs_person"))
    desk.agent.run_sync()
    number = desk.items()["1"].pk
    for wrong in (
        ["dismiss", 998, 999],
        ["dismiss", "x"],
        ["retry", 2**40],
        ["retry"],
        ["retry", "--all", "nobody"],
    ):
        assert (cli(*wrong).code, desk.states()) == (2, {"1": "parked"})
    assert "Item 1" in cli("dismiss", number).out
    assert desk.states() == {"1": "skipped"}
    assert "is skipped, not parked" in cli("retry", number).err


def test_an_outage_parks_nothing_and_does_not_try_every_item(make_desk, model):
    desk = make_desk("auto")
    desk.write(*range(6))
    model.fail("503", times=None)
    assert [desk.agent.run_sync().model_calls for _ in range(4)] == [9] * 4
    assert {(row.state, row.failures) for row in desk.items().values()} == {("pending", 0)}


def test_a_backlog_is_counted_and_worked_off_with_the_readers_own_first(make_desk):
    desk = make_desk("auto", limits={"items": 2})
    desk.write(1, 2, 3, 4)
    desk.write(5, to_me=True)
    runs = [desk.agent.run_sync() for _ in range(3)]
    assert [run.outcome for run in runs] == ["partial", "partial", "done"]
    assert "3 more items wait" in runs[0].detail
    assert desk.replies.texts == [f"Re: Item {number}" for number in (5, 1, 2, 3, 4)]


def test_the_cap_on_effects_of_a_run_leaves_the_rest_for_the_next(make_desk):
    desk = make_desk("auto", limits={"effects": 2})
    desk.write(1, 2, 3, 4)
    first = desk.agent.run_sync()
    assert (first.outcome, len(desk.replies.texts)) == ("partial", 2)
    assert "limits.effects (2)" in first.detail
    assert (desk.agent.run_sync().outcome, len(set(desk.replies.texts))) == ("done", 4)


def test_one_item_that_wants_more_effects_than_a_run_allows_is_parked(make_desk, model):
    desk = make_desk("auto", limits={"effects": 2})
    desk.write(1)
    model.default = lambda seen: send(f"Spam {len(seen.results)}")
    assert desk.agent.run_sync().outcome == "over_limit"
    assert (len(desk.replies.texts), desk.states()) == (2, {"1": "parked"})


def test_the_cap_on_effects_of_a_day_makes_the_work_wait_until_it_frees(make_desk, model, clock):
    desk = make_desk("auto", budget={"day": {"effects": 2}})
    desk.write(1, 2, 3)
    assert beat(desk, clock)[0].outcome == "over_budget"
    calls = len(model.seen)
    beat(desk, clock, 4)
    assert (len(desk.replies.texts), len(model.seen)) == (2, calls)
    clock.advance(days=1)
    beat(desk, clock)
    assert desk.replies.texts == ["Re: Item 1", "Re: Item 2", "Re: Item 3"]


def test_an_id_that_was_handled_five_times_in_a_day_is_parked_as_a_loop(make_desk, clock):
    desk = make_desk("auto")
    for version in range(6):
        desk.write(1, version=str(version))
        beat(desk, clock)
    assert (len(desk.replies.texts), desk.states()) == (5, {"1": "parked"})
    assert "looks like a loop" in desk.notices


def test_a_reply_outlasts_an_outage_and_a_restart_without_being_drafted_again(make_desk, model, clock):
    desk = make_desk("auto")
    desk.write(1)
    desk.replies.broken.add("send")
    assert (desk.agent.run_sync().outcome, desk.states()) == ("undelivered", {"1": "held"})
    desk.replies.broken.clear()
    desk.restart()
    beat(desk, clock, 2)
    assert (desk.replies.texts, desk.states(), len(model.seen)) == (["Re: Item 1"], {"1": "handled"}, 2)


def test_a_permanent_refusal_parks_the_item(make_desk):
    desk = make_desk("auto")
    desk.write(1)
    desk.replies.faults.append(NotSent("no such mailbox", permanent=True))
    assert (desk.agent.run_sync().outcome, desk.states()) == ("failed", {"1": "parked"})
    assert "no such mailbox" in desk.notices


@pytest.mark.parametrize("arrived", [True, False])
def test_a_crash_while_sending_waits_for_a_person_and_ends_in_one_reply(make_desk, clock, arrived):
    desk = make_desk("auto")
    desk.write(1)
    desk.replies.faults.append(("after", Crash()) if arrived else Crash())
    with pytest.raises(Crash):
        desk.agent.run_sync()
    desk.restart()
    assert beat(desk, clock, 2)[-1].outcome == "maybe_sent"
    [doubt] = desk.agent.maybe_sent()
    assert desk.agent.resolve_sync(doubt.id, sent=arrived).outcome == "done"
    assert (desk.replies.texts, desk.states()) == (["Re: Item 1"], {"1": "handled"})


@pytest.mark.parametrize(
    ("error", "outcome", "state"), [(OSError, "maybe_sent", "held"), (NotSent, "partial", "parked")]
)
def test_a_writing_tool_that_raises_is_in_doubt_unless_it_says_otherwise(make_desk, model, error, outcome, state):
    @tool(approval="auto")
    def refund() -> str:
        """Pay back."""
        raise error("the bank hung up")

    desk = make_desk(tools=[refund], accept_risk=RISK)
    desk.write(1)
    model.script(Call("refund"), "It failed.")
    assert (desk.agent.run_sync().outcome, desk.states()) == (outcome, {"1": state})


def test_an_item_that_was_resolved_in_the_backlog_is_not_answered(make_desk, clock):
    desk = make_desk("auto", limits={"items": 1})
    desk.write(1, 2)
    beat(desk, clock)
    desk.board.resolve(2)
    beat(desk, clock)
    assert (desk.replies.texts, desk.states()) == (["Re: Item 1"], {"1": "handled", "2": "resolved"})


def test_the_same_reply_is_not_sent_twice_in_a_task(make_desk, model):
    desk = make_desk("auto")
    desk.write(1)
    model.script([send(), send()], send(), "Done.")
    desk.agent.run_sync()
    assert desk.replies.texts == ["Hello"]


def test_a_message_to_a_fixed_destination_names_its_item(make_desk, model):
    team = Letterbox(approval="auto")
    desk = make_desk(deliver={"team": team})
    desk.write(1, title="Printer on fire", url="https://desk.example/1")
    model.script(send("Someone should look.", to="team"), "Passed on.")
    desk.agent.run_sync()
    assert all(part in team.texts[0] for part in ("Someone should look.", "Printer on fire", "https://desk.example/1"))


def test_a_source_that_is_down_is_not_a_quiet_night(make_desk):
    desk = make_desk()
    desk.board.faults["read"] = Unreadable("HTTP 401", "credentials")
    run = desk.agent.run_sync()
    assert (run.outcome, run.model_calls) == ("failed", 0)
    assert "Could not read in" in desk.notices


def test_a_dry_run_shows_what_a_real_one_would_do_and_keeps_nothing(make_desk, model):
    desk = make_desk("auto")
    desk.write(1)
    desk.write(2, automatic=True)
    model.default = lambda seen: Call("nothing_to_do") if "Refused" in "".join(seen.results) else answer_each(seen)
    text = desk.agent.run_sync(dry_run=True).text
    assert "Re: Item 1" in text and "Re: Item 2" not in text and "nothing_to_do for “Item 2”" in text
    assert (desk.replies.texts, desk.states()) == ([], {})


def test_a_send_in_doubt_is_told_by_its_item_and_can_be_shown(make_desk, cli):
    desk = make_desk("auto")
    desk.replies.faults.append(("after", ConnectionResetError("reset")))
    desk.write(1)
    assert desk.agent.run_sync().outcome == "maybe_sent"
    assert "whether reply (“Item 1”) went through" in desk.notices
    shown = cli("resolve", desk.agent.maybe_sent()[0].id)
    assert shown.code == 2 and "Re: Item 1" in shown.out and "--not-sent" in shown.err


def test_a_model_that_flounders_for_want_of_a_tool_has_that_tool_named(make_desk, model):
    @tool(effect="read")
    def stock() -> str:
        """What is left."""
        raise Unreadable("the warehouse is down")

    desk = make_desk(tools=[stock])
    model.default = lambda seen: "I cannot tell." if seen.results else Call("stock")
    desk.write(1)
    assert "the tool stock failed: the warehouse is down" in desk.agent.run_sync().detail
    assert "the warehouse is down" in desk.notices


def test_dismissing_the_last_parked_item_ends_the_incident_of_its_runs(make_desk, model, cli):
    desk = make_desk()
    model.default = "I would rather chat."
    desk.write(1)
    assert [desk.agent.run_sync().outcome for _ in range(4)] == ["failed"] * 3 + ["idle"]
    assert cli("status", "--json").json["agents"][0]["incidents"]
    cli("dismiss", desk.items()["1"].pk)
    assert cli("status", "--json").json["agents"][0]["incidents"] == []


def test_a_draft_approved_while_another_is_being_sent_goes_in_the_same_run(make_desk, model):
    def approve(action):
        asyncio.run(approvals.approve(desk.runtime, action.id, by="Dana"))

    with HttpServer() as switch:
        desk = make_desk("ask", ping=f"{switch.url}/ping")
        desk.write(1, 2)
        desk.agent.tick_sync()
        first, second = desk.agent.approvals()
        approve(first)
        model.script(lambda seen: approve(second) or "Answered.")
        outcomes = [run.outcome for run in desk.agent.tick_sync()]
    assert [each.path for each in switch.requests] == ["/ping/start", "/ping", "/ping"]
    assert (outcomes, len(desk.replies.texts)) == (["done"], 2)

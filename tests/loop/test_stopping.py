"""Limits, circles and retries: every ending has a name, and every request is counted."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from allswell import Usage, UsageError, tool
from allswell.clock import Clock
from allswell.testing import Call, HttpReply, ModelServer, Say
from support.fakes import Crash
from support.shop import FORMATS, reads, record, refund, refund_tool, steps

# Only output has a price, so that a reservation is exactly $0.20.
TWENTY_CENTS = {"input": 0, "output": 200}


def test_the_turn_limit_is_not_an_answer(make_agent, model):
    model.script(*reads(9))
    run = make_agent(tools=[record], limits={"turns": 3}).run_sync("Go")
    assert (run.outcome, run.text, run.model_calls) == ("over_limit", "", 3)
    assert "limits.turns" in run.detail


def test_a_model_that_never_answers_is_cut_and_the_next_run_works(make_agent, model):
    model.fail("hang")
    run = make_agent(limits={"time": "0.3s"}).run_sync("Go")
    assert (run.outcome, run.model_calls) == ("over_limit", 1)
    assert run.output_tokens == 4096, "its reservation stands"
    assert make_agent().run_sync("Go").outcome == "done"


def test_time_spent_in_tools_counts(make_agent, model, clock):
    @tool(effect="read")
    def slow(n: int) -> int:
        clock.advance(minutes=6)
        return n

    model.script(*(Call("slow", {"n": n}) for n in range(5)))
    run = make_agent(tools=[slow]).run_sync("Go")
    assert (run.outcome, run.model_calls) == ("over_limit", 2)
    assert "limits.time" in run.detail


@pytest.mark.parametrize("effect", ["read", "write"])
def test_the_time_limit_cuts_a_hung_tool(make_agent, model, clock, effect):
    began, freed = [], threading.Event()

    @tool(effect=effect, approval="auto")
    def wait() -> None:
        began.append(1)
        freed.wait()

    model.script(Call("wait"))
    agent = make_agent(tools=[wait], limits={"time": "1.5s"})
    run = agent.run_sync("Go")
    freed.set()
    assert (run.outcome, began) == ("over_limit", [1])
    assert len(agent.maybe_sent()) == (effect == "write")


def test_the_token_limit_holds_before_the_call(make_agent, model):
    model.script(*reads(19, size=2000))
    run = make_agent(tools=[record], limits={"tokens": 10_000, "output": 100}).run_sync("Go")
    assert run.outcome == "over_budget"
    assert "limits.tokens" in run.detail
    assert 5000 < run.input_tokens + run.output_tokens <= 10_000


def test_the_dollar_limit_holds_before_the_call(make_agent, model):
    model.script(*(Say(calls=[call], usage=Usage(10, 1000)) for call in reads(5)))
    priced = model.settings() | {"price": TWENTY_CENTS}
    run = make_agent(model=priced, tools=[record], limits={"usd": 0.5, "output": 1000}).run_sync("Go")
    assert (run.outcome, run.model_calls, run.usd) == ("over_budget", 2, 0.4)


def test_a_call_that_could_never_fit_names_the_limit_to_raise(make_agent, model):
    run = make_agent(limits={"tokens": 1000}).run_sync("Go")
    assert (run.outcome, model.requests) == ("over_budget", [])
    assert "limits.tokens is 1,000 tokens; raise it" in run.detail


def test_a_dollar_cap_on_an_unpriced_model_is_refused_with_the_fix(make_agent):
    with pytest.raises(UsageError, match="price"):
        make_agent(budget={"day": {"usd": 1}})


def test_a_reply_without_usage_is_charged_its_reservation(make_agent, model):
    model.script(Say("Hi.", usage=None))
    run = make_agent(model=model.settings() | {"price": TWENTY_CENTS}, limits={"output": 1000}).run_sync("Go")
    assert (run.outcome, run.output_tokens, run.usd) == ("done", 1000, 0.2)


def test_five_runs_share_a_daily_cap_and_a_killed_call_still_counts(make_agent, model):
    def die_mid_call(event):
        if event.kind == "request":
            raise Crash

    model.default = Say("Hi.", usage=Usage(10, 1000))
    keys = {"model": model.settings() | {"price": TWENTY_CENTS}, "limits": {"output": 1000}}
    keys["budget"] = {"day": {"usd": 0.5}}
    with pytest.raises(Crash):
        make_agent(**keys, on_event=die_mid_call).run_sync("Go")
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda agent: agent.run_sync("Go"), [make_agent(**keys) for _ in range(4)]))
    assert sorted(run.outcome for run in runs) == ["done", *["over_budget"] * 3]
    assert len(model.requests) == 1


def test_a_run_waits_for_the_hour_to_free_and_then_goes_on(make_agent, model, clock):
    model.script(*(Say(calls=[call], usage=Usage(3000, 10)) for call in reads(2)))
    agent = make_agent(tools=[record], limits={"output": 100}, budget={"hour": {"tokens": 7000}})
    waiting = agent.run_sync("Go")
    assert (waiting.outcome, waiting.model_calls) == ("over_budget", 2)
    assert "budget.hour.tokens" in waiting.detail
    clock.advance(minutes=61)
    [run] = agent.tick_sync()
    assert (run.id, run.outcome, run.model_calls) == (waiting.id, "done", 3)


def test_the_limit_on_effects_stops_a_flood_of_writes(make_agent, model):
    done = []
    model.script([refund(order) for order in range(5)])
    run = make_agent(tools=[refund_tool(done, approval="auto")], limits={"effects": 2}).run_sync("Go")
    assert (run.outcome, done) == ("over_limit", [0, 1])


@tool(effect="read")
def broken(n: int) -> str:
    raise OSError(f"no page {n}")


@pytest.mark.parametrize(
    ("calls", "turns"),
    [
        (reads(1) * 20, 4),
        (reads(1, size=9000) * 20, 4),
        ([Call("record", '{"n":1,"size":5}'), Call("record", '{"size": 5, "n": 1}')] * 10, 4),
        (reads(2) * 10, 6),
        ([Call("broken", {"n": n}) for n in range(20)], 4),
    ],
    ids=["repeats", "repeats a capped result", "respells", "alternates", "rotates failures"],
)
def test_a_circle_gets_one_warning_and_is_then_stuck(make_agent, model, calls, turns):
    model.script(*calls)
    agent = make_agent(tools=[record, broken])
    run = agent.run_sync("Go")
    assert (run.outcome, run.model_calls) == ("stuck", turns)
    assert len(steps(agent, run, "correction")) == 1
    assert "going in circles" in model.seen[-1].history[-1].text


def test_a_model_that_heeds_the_warning_finishes(make_agent, model):
    model.script(*reads(1) * 3, Call("record", {"n": 2}), "Found it.")
    assert make_agent(tools=[record]).run_sync("Go").outcome == "done"


def test_paging_through_changing_results_is_no_circle(make_agent, model):
    pages = itertools.count()
    model.script(*[Call("next_page")] * 10)
    agent = make_agent(tools=[tool(lambda: next(pages), name="next_page", effect="read")])
    run = agent.run_sync("Go")
    assert (run.outcome, steps(agent, run, "correction")) == ("done", [])


@pytest.mark.parametrize("provider", FORMATS)
def test_retries_are_bounded_and_each_is_in_the_journal(make_agent, model, provider, caplog):
    model.fail("500", times=None)
    agent = make_agent(model=model.settings(provider))
    run = agent.run_sync("Go")
    assert (run.outcome, run.model_calls, len(model.requests)) == ("failed", 3, 3)
    assert [(error["then"], error["wait"]) for error in steps(agent, run, "error")[:2]] == [("retry", 1), ("retry", 2)]
    assert run.detail == f"{model.settings(provider)['name']} answered 500: Scripted failure"
    assert caplog.messages == [f"Retrying in {wait}s for morning: {run.detail}" for wait in (1, 2)]


@pytest.mark.parametrize(("fault", "charged"), [("429", False), ("503", True), ("reset", True), ("malformed", True)])
def test_a_passing_fault_is_retried_and_costed(make_agent, model, fault, charged):
    model.fail(fault)
    run = make_agent().run_sync("Go")
    assert (run.outcome, run.model_calls, run.output_tokens > 4096) == ("done", 2, charged)


def test_retry_after_is_obeyed_unless_it_is_too_long(make_agent, model, clock):
    began = clock.now()
    model.fail(HttpReply({}, 429, {"retry-after": "45"}))
    model.fail(HttpReply({}, 429, {"retry-after": "3600"}))
    run = make_agent().run_sync("Go")
    assert (run.outcome, run.model_calls, (clock.now() - began).seconds) == ("failed", 2, 45)


@pytest.mark.parametrize("fault", ["401", "quota", "400"])
def test_key_quota_and_request_errors_are_not_retried(make_agent, model, fault):
    model.fail(fault)
    run = make_agent().run_sync("Go")
    assert (run.outcome, len(model.requests), run.input_tokens) == ("failed", 1, 0)


@pytest.mark.parametrize(("fault", "tries"), [("529", 3), ("quota", 1)])
def test_the_fallback_takes_over_with_the_history_and_without_the_reasoning(make_agent, model, fault, tries):
    model.script(Say(calls=reads(1), reasoning="Only for Claude."))
    model.fail(fault, skip=1, times=None)
    with ModelServer() as other:
        other.script(Call("record", {"n": 2}), "From the fallback.")
        run = make_agent(model=model.settings("anthropic"), fallback=other.settings("openai"), tools=[record]).run_sync(
            "Go"
        )
    assert (run.text, run.model_calls) == ("From the fallback.", 3 + tries)
    assert other.seen[0].results[0].startswith("record 1")
    assert b"Only for Claude" not in other.requests[0].body


def test_when_the_fallback_fails_too_the_run_ends(make_agent, model):
    model.fail("500", times=None)
    run = make_agent(fallback=model.settings("openai")).run_sync("Go")
    assert (run.outcome, run.model_calls) == ("failed", 6)


@pytest.mark.anyio
async def test_a_cancelled_run_is_resumed_by_its_id(make_agent, model):
    asked = asyncio.Event()
    model.fail("hang")
    agent = make_agent(clock=Clock(), on_event=lambda event: asked.set() if event.kind == "request" else None)
    running = asyncio.create_task(agent.run("Go", run_id="t"))
    await asked.wait()
    running.cancel()
    await asyncio.wait([running])
    model.heal()
    run = await agent.run("Go", run_id="t")
    assert (running.cancelled(), run.outcome, run.model_calls) == (True, "done", 2)


@pytest.mark.parametrize("options", [{"max_tokens": 10**6}, {"n": 5}, {"seed": object()}])
def test_an_option_that_would_get_round_the_limits_or_the_journal_is_refused(make_agent, model, options):
    with pytest.raises(UsageError, match="options"):
        make_agent(model=model.settings() | {"options": options})


def test_a_run_id_that_is_not_text_is_bad_usage(make_agent):
    with pytest.raises(UsageError, match="run id must be text"):
        make_agent().run_sync("Go", run_id=17)

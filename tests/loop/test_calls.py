"""Deciding on calls, running them, and what their results look like to the model."""

import asyncio
import re
import subprocess
import threading

import pytest

from allswell import Decision, NotSent, ToolContext, tool
from allswell.testing import Call, HttpReply, HttpServer, Say
from support.programs import program
from support.shop import FORMATS, record, refund, refund_tool, steps


def test_reads_of_one_turn_run_at_once_and_are_appended_in_call_order(make_agent, model):
    all_began, ended = threading.Barrier(3, timeout=10), [threading.Event() for _ in range(4)]
    ended[3].set()

    @tool(effect="read")
    def meet(n: int) -> str:
        all_began.wait()
        assert ended[n + 1].wait(10)
        ended[n].set()
        return f"met {n}"

    model.script([Call("meet", {"n": n}) for n in range(3)])
    agent = make_agent(tools=[meet])
    run = agent.run_sync("Go")
    assert model.seen[1].results == ["met 0", "met 1", "met 2"]
    assert [result["position"] for result in steps(agent, run, "result")] == [0, 1, 2]


def test_a_read_after_a_write_sees_the_write(make_agent, model):
    done = []

    @tool(effect="read")
    async def refunds() -> list[int]:
        return list(done)

    model.script([Call("refunds"), refund(7), Call("refunds")])
    make_agent(tools=[refunds, refund_tool(done, approval="auto")]).run_sync("Go")
    assert model.seen[1].results == ["[]", "refunded 7", "[7]"]


def test_a_tool_context_is_filled_by_code_and_hidden_from_the_model(make_agent, model):
    given = []

    @tool(effect="read")
    def whoami(context: ToolContext) -> str:
        given.append(context)
        return "ok"

    model.script(Call("whoami", {"context": {"agent": "root"}}), [Call("whoami"), Call("whoami")])
    make_agent(tools=[whoami]).run_sync("Go", run_id="t", attended=True)
    assert [(context.agent, context.run_id, context.attended) for context in given] == [("morning", "t", True)] * 2
    assert given[0].key != given[1].key
    assert "context" not in str(model.seen[0].body["tools"])


def test_a_check_allows_refuses_or_asks(make_agent, model):
    async def check(call, context):
        order = call.arguments.pop("order")
        return {1: Decision.allow(), 2: Decision.refuse("not yours"), 3: Decision.ask("a large sum")}[order]

    done = []
    model.script([refund(1), refund(2), refund(3)])
    agent = make_agent(tools=[refund_tool(done, approval="auto")], check=check)
    assert (agent.run_sync("Go").outcome, done) == ("awaiting_approval", [1])
    [action] = agent.approvals()
    assert (action.payload, action.reason) == ({"order": 3}, "a large sum")
    assert (agent.approve_sync(action.id).outcome, done) == ("done", [1, 3])
    assert model.seen[1].results == ["refunded 1", "Refused: not yours", "refunded 3"]


def test_a_check_can_hold_a_read_but_cannot_waive_an_approval(make_agent, model):
    model.script([Call("record", {"n": 1}), refund(1)])
    agent = make_agent(
        tools=[record, refund_tool([])],
        check=lambda call, context: Decision.ask() if call.name == "record" else Decision.allow(),
    )
    agent.run_sync("Go")
    assert sorted(action.action for action in agent.approvals()) == ["record", "refund"]


@pytest.mark.parametrize("check", [lambda call, context: 1 / 0, lambda call, context: False])
def test_a_broken_check_allows_nothing(make_agent, model, check):
    done = []
    model.script(refund(1))
    run = make_agent(tools=[refund_tool(done, approval="auto")], check=check).run_sync("Go")
    assert (run.outcome, done) == ("failed", [])
    assert "the check" in run.detail


def test_an_action_approved_twice_after_a_restart_runs_once(make_agent, model, clock):
    done = []
    model.script(refund(1))
    make_agent(tools=[refund_tool(done)]).run_sync("Go")
    clock.advance(hours=6)
    agent = make_agent(tools=[refund_tool(done)])
    [action] = agent.approvals()
    run = agent.approve_sync(action.id)
    with pytest.raises(Exception, match="already"):
        agent.approve_sync(action.id)
    assert (run.outcome, run.model_calls, done) == ("done", 2, [1])


def test_of_two_calls_in_a_turn_only_the_approved_one_runs(make_agent, model):
    done, looked = [], []

    @tool(effect="read")
    def look() -> None:
        looked.append(1)

    model.script([Call("look"), refund(1), refund(2)])
    agent = make_agent(tools=[look, refund_tool(done)])
    agent.run_sync("Go")
    first, second = sorted(agent.approvals(), key=lambda action: action.payload["order"])
    assert agent.approve_sync(second.id).outcome == "awaiting_approval"
    assert agent.reject_sync(first.id, reason="paid already").outcome == "done"
    assert (done, looked) == ([2], [1])
    assert model.seen[1].results[1:] == ["The owner rejected this. Their reason: paid already", "refunded 2"]


async def raises():
    raise KeyError("sku")


async def exits():
    raise SystemExit(1)


async def hangs():
    await asyncio.Event().wait()


async def is_cancelled():
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


async def floods():
    return "x" * 50_000_000


async def returns_a_lock():
    return threading.Lock()


@pytest.mark.parametrize(
    ("function", "told"),
    [
        (raises, "KeyError: 'sku'"),
        (exits, "SystemExit"),
        (hangs, "no answer within 0.05s"),
        (is_cancelled, "cancelled"),
        (floods, "over 10 MB"),
        (returns_a_lock, "not text or JSON"),
    ],
)
def test_a_broken_read_becomes_a_result_and_the_run_is_partial(make_agent, model, function, told):
    model.script([Call("stock"), Call("record", {"n": 1})], "I could not check.")
    run = make_agent(tools=[tool(function, name="stock", effect="read", timeout=0.05), record]).run_sync("Go")
    assert told in model.seen[1].results[0]
    assert model.seen[1].results[1].startswith("record 1")
    assert run.outcome == "partial"
    assert "the tool stock failed" in run.detail


def test_a_read_that_recovers_leaves_the_run_done(make_agent, model):
    answers = [ConnectionError("down"), "12 left"]

    @tool(effect="read")
    def stock() -> str:
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    model.script(Call("stock"), Call("stock"))
    assert make_agent(tools=[stock]).run_sync("Go").outcome == "done"


@pytest.mark.parametrize("function", [raises, hangs, is_cancelled])
def test_a_write_that_raises_or_hangs_is_maybe_sent(make_agent, model, function):
    model.script(Call("pay"))
    agent = make_agent(tools=[tool(function, name="pay", approval="auto", timeout=0.05)])
    run = agent.run_sync("Go")
    assert (run.outcome, run.model_calls) == ("maybe_sent", 1)
    assert [action.action for action in agent.maybe_sent()] == ["pay"]


def test_a_write_that_says_it_did_nothing_is_told_to_the_model(make_agent, model):
    def decline(order):
        raise NotSent("the card has expired")

    model.script(refund(1))
    agent = make_agent(tools=[refund_tool([], decline, approval="auto")])
    assert agent.run_sync("Go").outcome == "partial"
    assert (model.seen[1].results, agent.maybe_sent()) == (["the card has expired"], [])


def test_a_long_result_is_capped_and_can_be_paged_whole_after_a_restart(make_agent, model):
    whole = "".join(f"line {n} ž\n" for n in range(300))

    @tool(effect="read")
    def log() -> str:
        return whole

    def read_on(seen):
        offset = re.search(r"offset=(\d+)\W*$", seen.results[-1]) or re.search(r"offset=(\d+)\)", seen.results[0])
        return (
            "Read." if "the end" in seen.results[-1] else Call("read_result", {"id": "r1.1", "offset": int(offset[1])})
        )

    model.script(Call("log"), refund(1))
    model.default = read_on
    keys = {"tools": [log, refund_tool([])], "limits": {"result": 500}}
    make_agent(**keys).run_sync("Go")
    agent = make_agent(**keys)
    assert agent.approve_sync(agent.approvals()[0].id).outcome == "done"
    first, _, *pages = model.seen[-1].results
    assert max(map(len, [first, *pages])) < 600
    assert "".join(page.rpartition("\n[")[0] for page in [first, *pages]) == whole


def test_a_tool_may_have_its_own_cap_and_serialisation(make_agent, model):
    @tool(effect="read", max_result=20_000, serialize=lambda numbers: ";".join(map(str, numbers)))
    def numbers() -> list[int]:
        return list(range(3000))

    model.script(Call("numbers"))
    make_agent(tools=[numbers]).run_sync("Go")
    assert model.seen[1].results == [";".join(map(str, range(3000)))]


@pytest.mark.parametrize("provider", FORMATS)
def test_text_that_no_database_takes_survives_the_journal(make_agent, model, provider):
    @tool(effect="read")
    def odd() -> str:
        return "a\0b\ud800c"

    model.script([Call("odd"), refund(1)])
    agent = make_agent(model=model.settings(provider), tools=[odd, refund_tool([])])
    agent.run_sync("Go")
    assert agent.approve_sync(agent.approvals()[0].id).outcome == "done"
    assert model.seen[1].results[0] == "a\0b?c"


def test_a_credential_reaches_neither_the_model_nor_the_journal(make_agent, model):
    secret = "Bearer loop-test-credential"
    with HttpServer(lambda request: HttpReply({"you_sent": request.headers["authorization"]})) as shop:
        model.script(Call("orders"), Say(f"I guess {secret}", reasoning="Hm."))
        orders = {"http": shop.url, "name": "orders", "effect": "read", "headers": {"Authorization": secret}}
        agent = make_agent(model=model.settings("anthropic"), tools=[orders], instructions=f"The key is {secret}.")
        run = agent.run_sync("Go")
    assert (run.outcome, shop.requests[0].headers["authorization"]) == ("done", secret)
    assert "loop-test-credential" not in repr([run, agent.events(run.id), [seen.body for seen in model.seen]])


@pytest.mark.slow
def test_the_real_mcp_servers_work_through_a_whole_run(make_agent, model, tmp_path, sdk_mcp):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "notes.txt").touch()
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    model.script([Call("git_status", {"repo_path": str(tmp_path)}), Call("convert_time", noon), Call("tickets")])
    servers = [
        {"mcp": [program("mcp-server-git")], "allow": ["git_status"], "effect": "read"},
        {"mcp": [program("mcp-server-time")], "allow": ["convert_time"], "effect": "read"},
        {"mcp": sdk_mcp, "allow": ["tickets"], "effect": "read"},
    ]
    assert make_agent(tools=servers).run_sync("Go").outcome == "done"
    assert model.seen[0].tools == ["convert_time", "git_status", "read_result", "tickets"]
    status, time, tickets = model.seen[1].results
    assert ("notes.txt" in status, "T21:00" in time, "Printer on fire" in tickets) == (True, True, True)


def test_an_mcp_server_that_is_down_or_lacks_a_tool_fails_the_run_by_name(make_agent, model, sdk_mcp):
    down = make_agent(tools=[{"mcp": ["no-such-mcp-server"], "allow": ["find"]}]).run_sync("Go")
    lacking = make_agent(tools=[{"mcp": sdk_mcp, "allow": ["tickets", "close_ticket"]}]).run_sync("Go")
    assert (down.outcome, lacking.outcome, model.requests) == ("failed", "failed", [])
    assert "no-such-mcp-server" in down.detail
    assert "close_ticket" in lacking.detail

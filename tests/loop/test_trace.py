"""The same steps, as a trace, as events and as spans."""

import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from allswell import Model, Reply, UsageError, tool
from allswell.loop.history import SUMMARY_RULES
from allswell.testing import Call, HttpServer, Say
from support.commands import write_agent
from support.fakes import Crash
from support.shop import FORMATS, reads, record, refund, refund_tool


def test_a_trace_has_a_row_a_turn_and_names_the_costliest_result(make_agent, model, cli):
    model.script(reads(2), Call("record", {"n": 3, "size": 4000}), *reads(2, size=30), "Done.")
    model.fail("429", skip=1)
    make_agent(model=model.settings("anthropic"), tools=[record]).run_sync("Go", run_id="t")
    assert cli("trace", "t").out == SNAPSHOT


SNAPSHOT = """\
morning/t: done
6 model calls, 4,822 tokens in, 33 out, $0.0075

turn  input  cached  output  total     usd  time  retries  context                   tools
   1    225       0      12    237  0.0010  0.0s        0  ITTP                      record x2
   2    319     186       7    563  0.0006  1.0s        1  ITTTP                     record
      anthropic:claude-sonnet-4-5 answered 429: This request would exceed your rate limit (retried after 1s)
   3  1,369     279       6  1,938  0.0042  0.0s        0  TTT###################    record
   4  1,426   1,329       6  3,370  0.0008  0.0s        0  TTTa###################   record
   5  1,483   1,385       2  4,855  0.0008  0.0s        0  TTTa####################
Costliest result: record in turn 2, about 3,547 tokens over 3 later turns.
No turn broke the cached prefix.

context: I instructions, T tools, P prompt, a replies, # results, n notes
"""


def test_the_trace_adds_up_to_the_bill_with_retries_summaries_and_a_crash(make_agent, model, cli):
    def die_mid_call(event):
        if event.kind == "request":
            raise Crash

    calls = iter([Say(calls=reads(1), usage=None), *reads(9, size=1500)[1:]])
    model.default = lambda seen: "Notes." if seen.system == SUMMARY_RULES else next(calls, "Done.")
    model.fail("500", skip=2)
    keys = {"model": model.settings("openai"), "tools": [record], "history": {"policy": "summarize", "above": 2000}}
    with pytest.raises(Crash):
        make_agent(**keys, on_event=die_mid_call).run_sync("Go", run_id="t")
    run = make_agent(**keys).run_sync("Go", run_id="t")
    turns = cli("trace", "t", "--json").json["tasks"][0]["turns"]
    assert turns[-1]["total"] == run.input_tokens + run.output_tokens
    assert sum(turn["usd"] for turn in turns) == pytest.approx(run.usd, abs=1e-6)
    assert [turn["retries"] for turn in turns[:4]] == [1, 0, 1, 0]
    assert [turn["estimated"] for turn in turns[:2]] == [True, False]
    assert all(abs(sum(turn["context"].values()) - turn["input"]) <= 3 for turn in turns)
    assert "summarised" in next(turn["broke_prefix"] for turn in turns if turn["broke_prefix"])


def test_a_masked_result_stops_costing_and_the_turn_that_broke_the_prefix_is_named(make_agent, model, cli):
    model.script(Call("record", {"n": 0, "size": 7000}), *reads(6))
    make_agent(tools=[record], history={"above": 1000, "recent": 2}).run_sync("Go", run_id="t")
    [task] = cli("trace", "t", "--json").json["tasks"]
    assert (task["costliest"]["id"], task["costliest"]["later_turns"]) == ("r1.1", 2)
    assert 3000 < task["costliest"]["tokens"] < 4200
    assert task["turns"][3]["context"]["results"] < 200
    assert "Turn 4 broke the cached prefix: turns up to 1 were masked." in cli("trace", "t").out


def test_a_wait_for_a_person_is_not_a_turns_time(make_agent, model, cli, clock):
    model.script(refund(1))
    agent = make_agent(tools=[refund_tool([], lambda order: clock.advance(seconds=2))])
    agent.run_sync("Go", run_id="t")
    assert "refund (waiting)" in cli("trace", "t").out
    clock.advance(hours=5)
    agent.approve_sync(agent.approvals()[0].id)
    assert [turn["seconds"] for turn in cli("trace", "t", "--json").json["tasks"][0]["turns"]] == [2, 0]


@pytest.mark.parametrize("provider", FORMATS)
def test_every_request_is_rebuilt_byte_for_byte(make_agent, model, cli, provider):
    calls = iter([Say(calls=reads(2), reasoning="Hm, žluťoučký."), Call("record", "{"), *reads(4, size=3000)])
    model.default = lambda seen: "Notes." if seen.system == SUMMARY_RULES else next(calls, "Done.")
    model.fail("503", skip=1)
    history = {"policy": "summarize", "above": 2000, "recent": 1}
    make_agent(model=model.settings(provider), tools=[record], history=history).run_sync("Go", run_id="t")
    shown = [each for turn in range(1, 8) for each in cli("trace", "t", "--turn", turn, "--json").json]
    assert [each["request"].encode() for each in shown] == [request.body for request in model.requests]
    assert all(each["exact"] for each in shown)
    assert ("503" in shown[1]["error"], json.loads(shown[0]["reply"])["id"]) == (True, "reply_1")
    assert model.requests[0].body.decode() in cli("trace", "t", "--turn", 1).out


def test_a_request_that_cannot_be_rebuilt_is_not_called_exact(make_agent, cli):
    class Own(Model):
        def encode(self, request):
            return b"private"

        async def call(self, context, body):
            return Reply(text="Hi.")

    make_agent(model=Own(name="own:one")).run_sync("A question", run_id="t")
    out = cli("trace", "t", "--turn", 1).out
    assert ("NOT the exact bytes" in out, "A question" in out) == (True, True)


def test_outside_text_cannot_steer_the_terminal(make_agent, model, cli):
    @tool(effect="read")
    def shout() -> str:
        raise ValueError("\x1b[2J\x9b")

    model.script([Call("shout"), Call("\x1b[31m")])
    make_agent(tools=[shout]).run_sync("Go", run_id="t")
    out = cli("trace", "t").out + cli("trace", "t", "--turn", 2).out
    assert ("\\x1b[2J" in out, "\x1b" in out, "\x9b" in out) == (True, False, False)


def test_a_wrong_reference_is_bad_usage_and_names_the_fix(make_agent, cli):
    assert cli("trace", "t").code == 2
    for name in ("one", "two"):
        make_agent(name=name).run_sync("Go", run_id="t")
    for arguments, said in [
        (["t"], "one/t, two/t"),
        (["nothing"], "allswell runs"),
        (["one/t", "--turn", 2], "has no turn 2; it has 1"),
        (["one/t", "--task", 2], "has no task 2; it has 1"),
    ]:
        ended = cli("trace", *arguments)
        assert (ended.code, said in ended.err) == (2, True), ended.err
    assert cli("trace", "two/t", "--json").json["run"]["agent"] == "two"


def test_events_are_the_journal_and_a_broken_listener_breaks_nothing(make_agent, model):
    def listen(event):
        heard.append(event)
        raise RuntimeError

    heard = []
    model.script(reads(1))
    agent = make_agent(tools=[record], on_event=listen)
    run = agent.run_sync("Go")
    assert agent.events(run.id) == [event for event in heard if event.task]
    steps = ["start", "request", "reply", "result", "request", "reply", "stop"]
    assert (run.outcome, [event.kind for event in heard]) == ("done", ["run_started", *steps, "run"])


def test_an_async_listener_is_refused_rather_than_never_awaited(make_agent):
    async def listen(event): ...

    with pytest.raises(UsageError, match="plain function"):
        make_agent(on_event=listen)


@pytest.fixture
def traced():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter.get_finished_spans


def test_spans_follow_the_genai_conventions_and_hold_no_content(make_agent, model, traced):
    @tool(effect="read")
    def diary(page: str) -> str:
        raise ValueError("private error")

    provider, finished = traced
    model.script([*reads(1), Call("diary", {"page": "private argument"})], "private answer")
    model.fail("429")
    agent = make_agent(model=model.settings("anthropic"), tools=[record, diary], instructions="private", otel=provider)
    with provider.get_tracer("app").start_as_current_span("request") as outer:
        run = agent.run_sync("private prompt")
    *children, whole, _ = finished()
    chat = "chat claude-sonnet-4-5"
    assert [(span.name, span.attributes.get("error.type")) for span in [*children, whole]] == [
        (chat, "model_error"),
        (chat, None),
        ("execute_tool record", None),
        ("execute_tool diary", "failed"),
        (chat, None),
        ("invoke_agent morning", "partial"),
    ]
    assert {span.parent.span_id for span in children} == {whole.context.span_id}
    assert whole.parent.span_id == outer.context.span_id
    assert sum(span.attributes.get("gen_ai.usage.input_tokens", 0) for span in children) == run.input_tokens
    assert children[1].attributes["gen_ai.provider.name"] == "anthropic"
    assert children[2].attributes["gen_ai.tool.call.id"] == model.seen[1].history[1].calls[0].id
    assert not any(word in span.to_json() for span in finished() for word in ("private", "record 1"))


def test_a_run_that_waits_ends_its_span_and_starts_another(make_agent, model, traced, clock):
    provider, finished = traced
    model.script(refund(1))
    agent = make_agent(tools=[refund_tool([], lambda order: clock.advance(seconds=2))], otel=provider)
    agent.run_sync("Go")
    clock.advance(hours=1)
    agent.approve_sync(agent.approvals()[0].id)
    outcomes = [span.attributes["allswell.outcome"] for span in finished() if span.name.startswith("invoke_agent")]
    [call] = [span for span in finished() if span.name == "execute_tool refund"]
    assert (outcomes, call.end_time - call.start_time) == (["awaiting_approval", "done"], 2 * 10**9)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"TRACES_EXPORTER": "Console"}, '"name": "invoke_agent morning"'),
        ({"TRACES_EXPORTER": "console", "SDK_DISABLED": "true"}, ""),
        ({"TRACES_EXPORTER": "pigeon"}, "the exporter pigeon is not installed"),
    ],
)
def test_the_command_line_follows_the_standard_settings(model, cli, home, monkeypatch, settings, said):
    for name, value in settings.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    ended = cli("run", write_agent(home, model=model.settings()), "--prompt", "Go", "--json")
    assert ended.json["outcome"] == "done"
    assert said in ended.err if said else ended.err == ""


def test_an_otlp_endpoint_gets_the_spans(model, cli, home, monkeypatch):
    pytest.importorskip("opentelemetry.exporter.otlp.proto.http")
    with HttpServer() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        cli("run", write_agent(home, model=model.settings()), "--prompt", "Go")
    [export] = collector.requests
    assert (export.path, b"invoke_agent morning" in export.body) == ("/v1/traces", True)


@pytest.mark.parametrize("provider", FORMATS)
def test_a_models_options_and_headers_are_sent_and_only_the_options_are_shown(make_agent, model, cli, provider):
    extras = {"options": {"temperature": 0}, "headers": {"X-Team-Key": "gateway-secret-1"}}
    make_agent(model=model.settings(provider) | extras).run_sync("Go", run_id="t")
    [request] = model.requests
    assert (json.loads(request.body)["temperature"], request.headers["x-team-key"]) == (0, "gateway-secret-1")
    shown = cli("trace", "t", "--turn", 1, "--json")
    assert shown.json[0]["exact"] and "gateway-secret-1" not in shown.out

import json
import re

import pytest

from allswell.models.chat import OllamaModel
from allswell.protocols.model import Entry, ModelError, Usage
from allswell.testing.model import Say
from allswell.testing.server import HttpReply

pytestmark = pytest.mark.anyio


def completion(finish="stop", **message):
    return HttpReply({"choices": [{"message": message, "finish_reason": finish}]})


async def test_calls_without_ids_and_with_object_arguments_are_usable(talk, server):
    calls = [{"function": {"name": "lookup", "arguments": given}} for given in ({"n": 1}, "", '{"n": 4')]
    server.fail(completion(tool_calls=calls))
    reply = await talk.turn(talk.model("compatible"))
    assert [call.arguments for call in reply.calls] == ['{"n":1}', "{}", '{"n": 4']
    assert len({call.id for call in reply.calls} - {""}) == 3
    assert (reply.usage, reply.unfinished) == (None, "")


async def test_an_id_repeated_every_turn_does_not_break_a_fallback(talk, server):
    call = {"id": "lookup:0", "function": {"name": "lookup", "arguments": "{}"}}
    server.fail(completion(tool_calls=[call, call]), times=3)
    for _ in range(3):
        await talk.turn(talk.model("compatible"))
    await talk.turn(talk.model("anthropic"))
    assert len(server.seen[0].results) == 6


async def test_a_signed_call_goes_back_with_its_signature(talk, server):
    call = {"id": "a", "type": "function", "function": {"name": "lookup", "arguments": "{}"}, "extra_content": {"s": 1}}
    server.fail(completion(tool_calls=[call]))
    model = talk.model("compatible")
    await talk.turn(model)
    assert json.loads(model.encode(talk.request()))["messages"][2]["tool_calls"] == [call]
    mistral = talk.model("compatible", name="compatible:mistral-small")
    assert re.search(rb'"tool_call_id":"[a-z0-9]{9}"', mistral.encode(talk.request()))


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<think>Is it\nBrno?</think>\n\nBrno.", "Brno."),
        ("Is it Brno?\n</think>\nBrno.", "Brno."),
        ("Write </think> to close it.", "Write </think> to close it."),
        ([{"type": "thinking", "thinking": []}, {"type": "text", "text": "Brno."}], "Brno."),
    ],
)
async def test_thinking_is_left_out_of_the_answer(talk, server, content, text):
    server.fail(completion(content=content))
    assert (await talk.turn(talk.model("compatible"))).text == text


@pytest.mark.parametrize(
    "reply",
    [
        completion(content="<think>Is it"),
        completion(content='<tool_call>{"name": "lookup"}</tool_call>'),
        completion(content=None, refusal="I cannot."),
        completion(None, content="It is"),
    ],
)
async def test_what_only_looks_like_an_answer_is_unfinished(talk, server, reply):
    server.fail(reply)
    assert (await talk.turn(talk.model("compatible"))).unfinished


@pytest.mark.parametrize(("words", "reported"), [(5000, 4096), (5000, 2050), (5000, 40), (3500, 4096)])
async def test_a_prompt_that_ollama_cut_is_an_error_that_names_the_fix(talk, server, words, reported):
    server.script(Say("A guess.", usage=Usage(reported, 3)))
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH") as caught:
        await talk.turn(talk.model("ollama"), history=[Entry(role="user", text="order " * words)])
    assert caught.value.kind == "context"


async def test_a_drop_too_small_to_count_is_caught_by_ollamas_real_context(talk, server):
    server.context = 2048
    server.script(Say("A guess.", usage=Usage(1958, 3)))
    talk.history += [Entry(role="assistant", text="Which?"), Entry(role="user", text="order " * 1900)]
    with pytest.raises(ModelError, match="only 2,048 tokens of context"):
        await talk.turn(talk.model("ollama"))


async def test_a_prompt_of_long_words_and_blank_space_is_not_taken_for_a_cut_one(talk, server):
    server.script(Say("Fine.", usage=Usage(3100, 3)))
    history = [Entry(role="user", text="international        " * 3000)]
    assert (await talk.turn(talk.model("ollama"), history=history)).text == "Fine."


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":21434", "http://127.0.0.1:21434/v1"),
        ("http://gpu.example:11434/", "http://gpu.example:11434/v1"),
        ("https://gpu.example/ollama/v1", "https://gpu.example/ollama/v1"),
    ],
)
def test_ollama_takes_its_address_as_its_own_variable_does(written, url):
    assert OllamaModel(name="ollama:x", base_url=written).urls() == (url,)


async def test_diagnose_names_the_pull_and_the_small_context(talk):
    missing, small = await talk.diagnose(talk.model("ollama", name="ollama:llama3:8b"))
    assert (missing.level, small.level) == ("fail", "warn")
    assert "ollama pull llama3:8b" in missing.fix and "OLLAMA_CONTEXT_LENGTH" in small.fix


async def test_a_server_that_lists_no_models_is_a_warning(talk, server):
    server.fail(HttpReply({"error": "not found"}, 404))
    [finding] = await talk.diagnose(talk.model("compatible"))
    assert (finding.level, "lists no models" in finding.text) == ("warn", True)

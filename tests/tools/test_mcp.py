import asyncio
import gzip
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from pydantic import ValidationError

from allswell.errors import NotSent, Unreadable
from allswell.protocols.tool import BadArguments, ToolContext
from allswell.testing.server import HttpReply, HttpServer
from allswell.tools import mcp_client
from allswell.tools.function import NAME_PATTERN
from allswell.tools.mcp import McpEntry
from allswell.tools.results import serialize
from servers._old_mcp import answer
from support.contexts import context_for
from support.programs import program

pytestmark = pytest.mark.anyio

ASKING = ToolContext(agent="support", run_id="r1")
DONE = {"result": {"content": [{"type": "text", "text": "done"}]}}


@pytest.fixture
async def opened(tmp_path, clock):
    async with context_for(tmp_path, clock) as context:
        yield lambda server, allow, **keys: McpEntry(mcp=server, allow=allow, **keys).open(context)


@pytest.fixture
def old_http():
    def serve(request):
        if request.method != "POST":
            return HttpReply(status=405)
        reply = answer({"tools": {"pay": DONE}}, request.json())
        return HttpReply(reply, headers={"mcp-session-id": "s1"}) if reply else HttpReply(status=202)

    with HttpServer(serve) as server:
        yield server


def is_gone(home):
    try:
        os.kill(int((home / "script.pid").read_text()), 0)
    except ProcessLookupError:
        return True
    return False


@pytest.mark.slow
async def test_the_real_time_server_answers_calls_from_several_tasks(opened):
    [convert] = await opened(shlex.quote(program("mcp-server-time")), "convert_time")
    calls = [
        {"source_timezone": "UTC", "time": "12:00", "target_timezone": zone} for zone in ("Asia/Tokyo", "Asia/Dubai")
    ]
    tokyo, dubai = await asyncio.gather(*(convert.call(convert.validate(call), ASKING) for call in calls))
    assert "T21:00" in serialize(convert, tokyo)
    assert "T16:00" in serialize(convert, dubai)
    with pytest.raises(BadArguments, match="time: 12 is not of type 'string'"):
        convert.validate(calls[0] | {"time": 12})
    with pytest.raises(Unreadable, match="Mars/Olympus"):
        await convert.call(calls[0] | {"target_timezone": "Mars/Olympus"}, ASKING)


@pytest.mark.slow
async def test_the_real_git_server_offers_only_what_is_allowed(opened, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "notes.txt").touch()
    [status] = await opened([program("mcp-server-git")], ["git_status"], effect="read")
    assert (status.name, status.options.effect) == ("git_status", "read")
    assert "notes.txt" in await status.call({"repo_path": "."}, ASKING)


async def test_the_current_revision_works_over_http_with_the_owners_headers(opened, sdk_mcp):
    [seen] = await opened(sdk_mcp, "seen", headers={"Authorization": "Bearer mcp-http-token-1"})
    result = await seen.call({"n": 1}, ASKING)
    assert result["arguments"] == {"n": 1}
    assert result["headers"]["authorization"] == "Bearer mcp-http-token-1"
    assert result["headers"]["mcp-protocol-version"] == "2026-07-28"


async def test_every_page_is_listed_and_names_are_made_valid(opened, old_mcp):
    names = ["files.read", "files_read", "issues.list", "x" * 127 + "a", "x" * 127 + "b"]
    tools = await opened(old_mcp(tools=dict.fromkeys(["unlisted", *names], "echo")), names)
    assert [(await tool.call({}, ASKING))["name"] for tool in tools] == names
    assert [tool.name for tool in tools[1:3]] == ["files_read", "issues_list"]
    assert len({tool.name for tool in tools if re.fullmatch(NAME_PATTERN, tool.name)}) == 5


async def test_a_servers_claim_to_be_read_only_is_not_trusted(opened, old_mcp):
    [tool] = await opened(old_mcp(tools={"pay": DONE}), "pay")
    assert tool.options.effect == "write"


async def test_a_child_gets_only_its_own_variables_and_ends_with_the_run(tmp_path, clock, old_mcp, monkeypatch, capfd):
    monkeypatch.setenv("OTHER_TOKEN", "not for this server")
    entry = McpEntry(mcp=old_mcp(tools={"e": "echo"}, stderr="chatter"), allow="e", env={"TOKEN": "mcp-env-token-1"})
    async with context_for(tmp_path, clock) as context:
        [tool] = await entry.open(context)
        seen = await tool.call({}, ASKING)
    assert (seen["env"]["TOKEN"], seen["cwd"]) == ("mcp-env-token-1", str(tmp_path))
    assert "OTHER_TOKEN" not in seen["env"]
    assert is_gone(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ({"stderr": "bad key mcp-env-token-2"}, r"it stopped.*its stderr ends: bad key \[secret\]"),
        ({"tools": {}}, "has no tool pay; it lists no tools"),
        ({"tools": {"play": DONE}}, "has no tool pay; it lists play"),
        ({"tools": {"pay": DONE}, "ignore": "tools/list"}, "no answer within 1s"),
    ],
)
async def test_a_server_that_cannot_serve_is_named(opened, old_mcp, script, said):
    with pytest.raises(Unreadable, match=rf"MCP server python\S* _old_mcp.py.*{said}"):
        await opened(
            old_mcp(**script), "pay", env={"KEY": "mcp-env-token-2"}, timeout="1s" if "ignore" in script else "30s"
        )


async def test_a_missing_program_is_named(opened):
    with pytest.raises(Unreadable, match="MCP server no-server: it could not be started"):
        await opened("./no-server --token abc", "pay")


async def test_a_run_cut_short_while_connecting_leaves_no_child(tmp_path, clock, old_mcp):
    async def run():
        async with context_for(tmp_path, clock) as context:
            await McpEntry(mcp=old_mcp(tools={}, ignore="initialize"), allow="pay").open(context)

    task, pid = asyncio.create_task(run()), tmp_path / "script.pid"
    while not (task.done() or (pid.exists() and pid.read_text())):
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert is_gone(tmp_path)


async def test_a_server_that_dies_in_a_call_is_unclear_and_is_started_again(opened, old_mcp):
    crash, pay = await opened(old_mcp(tools={"crash": "exit", "pay": DONE}), ["crash", "pay"])
    with pytest.raises(Unreadable, match="out of memory"):
        await crash.call({}, ASKING)
    old_mcp()
    with pytest.raises(NotSent):
        await pay.call({}, ASKING)
    old_mcp(tools={"pay": DONE})
    assert await pay.call({}, ASKING) == "done"


@pytest.mark.slow
async def test_a_reply_without_end_is_cut_off_and_the_next_call_works(opened, old_mcp):
    large = {"result": {"content": [{"type": "text", "text": "ž" * 1_500_000}]}}
    flood, read = await opened(old_mcp(tools={"flood": "endless", "read": large}), ["flood", "read"], timeout="10s")
    with pytest.raises(Unreadable, match="its reply is over 20 MB") as raised:
        await flood.call({}, ASKING)
    assert raised.value.cause == "too_large"
    assert [await read.call({}, ASKING) for _ in range(3)] == ["ž" * 1_500_000] * 3


async def test_only_a_refused_request_counts_as_not_sent(opened, old_mcp):
    replies = {
        "failed": {"result": {"isError": True, "content": [{"type": "text", "text": "card declined"}]}},
        "refused": {"error": {"code": -32602, "message": "Invalid params"}},
        "picture": {"result": {"content": [{"type": "image", "data": "AA==", "mimeType": "image/png"}]}},
    }
    failed, refused, picture = await opened(old_mcp(tools=replies), list(replies))
    with pytest.raises(Unreadable, match="failed: card declined"):
        await failed.call({}, ASKING)
    with pytest.raises(NotSent, match="Invalid params"):
        await refused.call({}, ASKING)
    assert await picture.call({}, ASKING) == "[not text: image]"


async def test_a_reference_in_a_servers_schema_is_never_fetched(opened, old_mcp):
    with HttpServer() as other:
        schema = {"type": "object", "properties": {"a": {"$ref": f"{other.url}/schema"}}}
        [tool] = await opened(old_mcp(tools={"pay": DONE}, schema=schema), "pay")
        with pytest.raises(BadArguments, match="cannot check"):
            tool.validate({"a": 1})
    assert other.requests == []


@pytest.mark.parametrize(
    ("fault", "raised"),
    [("401", NotSent), ("404", NotSent), ("500", Unreadable), ("504", Unreadable), ("reset_after", Unreadable)],
)
async def test_a_failed_http_call_is_sent_once_and_the_next_one_works(opened, old_http, fault, raised):
    [pay] = await opened(old_http.url, "pay")
    while not any(request.method == "GET" for request in old_http.requests):  # It must not take the fault.
        await asyncio.sleep(0.01)
    old_http.fail(fault)
    with pytest.raises(raised):
        await pay.call({}, ASKING)
    assert await pay.call({}, ASKING) == "done"
    assert [json.loads(r.body)["method"] for r in old_http.requests if r.body].count("tools/call") == 2


async def test_an_http_server_that_is_down_or_refuses_the_token_is_named(opened, old_http):
    [pay] = await opened(old_http.url, "pay")
    old_http.fail("401", times=None)
    with pytest.raises(Unreadable, match=f"127.0.0.1:{old_http.port}: it answered 401") as raised:
        await opened(old_http.url, "pay")
    assert raised.value.cause == "credentials"
    old_http.stop()
    with pytest.raises(Unreadable, match="ConnectError"):
        await opened(old_http.url, "pay")
    with pytest.raises(NotSent):
        await pay.call({}, ASKING)


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_a_reply_that_unpacks_past_the_limit_fails_only_its_call(opened, old_http, kind):
    [pay] = await opened(old_http.url, "pay")
    while not any(request.method == "GET" for request in old_http.requests):
        await asyncio.sleep(0.01)
    packed = gzip.compress((b": " + b"x" * 999_996 + b"\n\n") * 21, 1)
    old_http.fail(HttpReply(packed, headers={"content-type": kind, "content-encoding": "gzip"}))
    with pytest.raises(Unreadable, match="over 20 MB"):
        await pay.call({}, ASKING)
    assert await pay.call({}, ASKING) == "done"


async def test_a_redirect_does_not_take_the_headers_elsewhere(opened, old_http):
    with HttpServer() as other:
        old_http.fail(HttpReply(status=307, headers={"location": other.url}), times=None)
        with pytest.raises(Unreadable, match="not followed"):
            await opened(old_http.url, "pay", headers={"x-key": "mcp-http-token-2"})
    assert other.requests == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"mcp": "server"}, "allow"),
        ({"mcp": "server", "allow": []}, "allow is empty"),
        ({"mcp": " ", "allow": "a"}, "give a command"),
        ({"mcp": "ws://localhost/mcp", "allow": "a"}, "https://"),
        ({"mcp": "server", "allow": "a", "headers": {"a": "b"}}, "headers go with a URL"),
        ({"mcp": "http://localhost/mcp", "allow": "a", "env": {"a": "b"}}, "env goes with a command"),
    ],
)
def test_a_mistake_in_the_entry_is_named(keys, said):
    with pytest.raises(ValidationError, match=said):
        McpEntry(**keys)


async def test_what_a_server_logs_cannot_fill_the_disk(opened, monkeypatch):
    monkeypatch.setattr(mcp_client, "MAX_STDERR_BYTES", 1000)
    floods = "import os, time\nos.write(2, bytes(5000))\nwhile os.fstat(2).st_size: time.sleep(0.01)\nexit('emptied')"
    with pytest.raises(Unreadable, match="its stderr ends: emptied"):
        await opened([sys.executable, "-c", floods], "pay", timeout="30s")

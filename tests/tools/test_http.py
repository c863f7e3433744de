import httpx2
import pytest
from pydantic import ValidationError

from allswell.errors import AllswellError, NotSent, Unreadable
from allswell.protocols.tool import BadArguments, ToolContext
from allswell.testing.server import HttpReply, HttpServer
from allswell.tools.http import HttpEntry
from support.contexts import context_for

pytestmark = pytest.mark.anyio

ASKING = ToolContext(agent="support", run_id="r1", key="key-1")


@pytest.fixture
def shop():
    with HttpServer() as server:
        yield server


@pytest.fixture
async def opened(tmp_path, clock, shop):
    async with context_for(tmp_path, clock, HttpEntry(http=shop.url)) as context:

        async def make(path, **keys):
            [tool] = await HttpEntry(http=shop.url + path, **keys).open(context)
            return tool

        yield make


async def test_a_url_and_headers_alone_make_a_writing_tool(opened, shop):
    tool = await opened("/v1/refunds/T0k3n", headers={"Authorization": "Bearer http-token-1"})
    assert (tool.name, tool.options.effect) == ("post_refunds", "write")
    assert await tool.call(tool.validate({"cents": 5}), ASKING) == {"ok": True}
    [request] = shop.requests
    assert (request.method, request.json()) == ("POST", {"cents": 5})
    assert (request.headers["authorization"], request.headers["idempotency-key"]) == ("Bearer http-token-1", "key-1")
    for hidden in ("http-token-1", "T0k3n"):
        assert hidden not in f"{tool.name}{tool.description}{tool.parameters}"


async def test_a_read_fills_the_path_and_adds_to_the_query(opened, shop):
    parameters = {"properties": {"q": {"type": "string"}, "open": {"type": "boolean"}, "shop": {}}}
    tool = await opened("/orders/{number}?shop=7", effect="read", parameters=parameters)
    await tool.call(tool.validate({"number": "a/b?c#d@e %2e", "q": "x&shop=8", "open": True}), ASKING)
    [request] = shop.requests
    assert (request.method, request.path, request.body) == ("GET", "/orders/a%2Fb%3Fc%23d%40e%20%252e", b"")
    assert request.query == {"shop": "7", "q": "x&shop=8", "open": "true"}
    assert "idempotency-key" not in request.headers
    with pytest.raises(BadArguments, match="shop is fixed"):
        tool.validate({"number": "1", "shop": 8})


@pytest.mark.parametrize("number", ["", ".", "..", "../admin", "1/../../admin", "..\\admin", "..;"])
async def test_an_argument_cannot_climb_the_path(opened, shop, number):
    tool = await opened("/orders/{number}/lines", effect="read")
    with pytest.raises(BadArguments, match="one thing in a path"):
        tool.validate({"number": number})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "'number' is a required"),
        ({"number": 4}, "number: 4 is not of type 'string'"),
        ({"number": "4", "x": 1}, "'x'"),
    ],
)
async def test_wrong_arguments_are_corrected(opened, arguments, said):
    with pytest.raises(BadArguments, match=said):
        (await opened("/orders/{number}", effect="read")).validate(arguments)


@pytest.mark.parametrize(("status", "permanent"), [(400, True), (404, True), (409, True), (401, False), (429, False)])
async def test_a_clear_refusal_is_not_sent(opened, shop, status, permanent):
    tool = await opened("/refunds", headers={"Authorization": "Bearer http-token-2"})
    shop.fail(HttpReply("no, http-token-2", status, {"retry-after": "9"}))
    with pytest.raises(NotSent, match=rf"answered {status}: no, \[secret\]") as raised:
        await tool.call({}, ASKING)
    assert (raised.value.permanent, raised.value.retry_after) == (permanent, 9)


async def test_a_write_that_never_connected_is_not_sent(opened, shop):
    shop.stop()
    with pytest.raises(NotSent):
        await (await opened("/refunds")).call({}, ASKING)


@pytest.mark.parametrize(
    "fault", ["500", "408", "409", "reset_after", "hang_after", HttpReply(status=307, headers={"location": "/other"})]
)
async def test_any_other_failure_of_a_write_is_unclear_and_not_repeated(opened, shop, fault):
    tool = await opened("/refunds", effect="idempotent", timeout="500ms" if fault == "hang_after" else "30s")
    shop.fail(fault)
    with pytest.raises((AllswellError, httpx2.HTTPError)) as raised:
        await tool.call({}, ASKING)
    assert not isinstance(raised.value, NotSent)
    assert len(shop.requests) == 1


async def test_a_failed_read_is_an_error_and_an_empty_reply_is_not(opened, shop):
    tool = await opened("/orders", method="get", effect="read")
    shop.fail("503")
    shop.fail(HttpReply(status=204))
    with pytest.raises(Unreadable, match="answered 503"):
        await tool.call({}, ASKING)
    assert await tool.call({}, ASKING) == "HTTP 204, with no content"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"http": "https://{shop}.example.com/"}, "the host is fixed"),
        ({"parameters": {"number": "string"}}, "JSON Schema of an object"),
        ({"headers": {"x-key": "two\nlines"}}, "one line"),
        ({"name": "order status"}, "name"),
    ],
)
def test_a_mistake_in_the_entry_is_named(keys, said):
    with pytest.raises(ValidationError, match=said):
        HttpEntry(**{"http": "https://example.com/", **keys})


async def test_a_broken_schema_is_named_before_any_call(opened):
    with pytest.raises(Unreadable, match=r"parameters\.properties\.n\.type is not valid"):
        await opened("/orders", parameters={"properties": {"n": {"type": "text"}}})

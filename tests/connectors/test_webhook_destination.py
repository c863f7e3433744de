import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook

from allswell.clock import Clock
from allswell.connectors.webhook.destination import WebhookDestination
from allswell.connectors.webhook.source import WebhookSource
from allswell.errors import AllswellError, NotSent
from allswell.protocols.destination import Line, Link, Message, Parcel, Section
from allswell.testing.server import HttpReply, HttpServer
from support.contexts import context_for

pytestmark = pytest.mark.anyio

SECRET = "whsec_aG9va3Mtb3V0LXNlY3JldC0wMTIzNDU2"
LINE = Line("Ship it", ("open",), (Link("api#1", "https://e.test/1"), Link("x", "javascript:1")))


@pytest.fixture
def server():
    with HttpServer() as server:
        yield server


@pytest.fixture
def send(server, tmp_path, clock):
    out = WebhookDestination(url=f"{server.url}/in/path-token", secret=SECRET)
    [payload] = out.render(Message(kind="edition", title="Ráno", sections=(Section("New", (LINE,)),)))
    parcel = Parcel(key="run-1", payload=payload, hash="h", created_at=clock.now())

    async def send(clock=clock):
        async with context_for(tmp_path, clock, out) as context:
            return await out.send(context, parcel)

    return send


async def test_the_standard_library_verifies_what_is_sent(server, send):
    assert await send(Clock()) == {"status": 200}  # The library reads the system's clock.
    [request] = server.requests
    event = Webhook(SECRET).verify(request.body, request.headers)
    assert (event["type"], event["data"]["agent"], event["data"]["title"]) == ("allswell.edition", "morning", "Ráno")
    assert event["data"]["lines"] == [
        {
            "section": "New",
            "text": "Ship it",
            "tags": ["open"],
            "links": [{"label": "api#1", "url": "https://e.test/1"}],
        }
    ]


async def test_a_later_attempt_keeps_its_id_and_body_and_another_agent_can_take_it(server, send, clock):
    await send()
    clock.advance(hours=1)
    await send()
    first, second = server.requests
    item = WebhookSource(secret=SECRET).receive(second.headers, second.body, clock.now())
    assert (item.id, item.title, second.body) == (first.headers["webhook-id"], "allswell.edition: Ráno", first.body)


@pytest.mark.parametrize(
    ("status", "not_sent"), [(301, True), (401, True), (429, True), (303, False), (409, False), (503, False)]
)
async def test_only_a_refusal_is_not_sent_and_no_redirect_is_followed(server, send, status, not_sent):
    server.fail(HttpReply("", status, {"location": "/elsewhere", "retry-after": "9"}))
    with pytest.raises(AllswellError, match=str(status)) as error:
        await send()
    assert isinstance(error.value, NotSent) == not_sent
    assert not not_sent or error.value.retry_after == 9
    assert "path-token" not in str(error.value)
    assert len(server.requests) == 1


def test_an_unclear_send_is_repeated_only_on_the_owners_word():
    assert WebhookDestination(url="https://e.test", secret=SECRET).when_unclear == "ask"
    assert WebhookDestination(url="https://e.test", secret=SECRET, drops_repeats=True).when_unclear == "resend"


def test_a_secret_that_no_receiver_could_use_is_refused_with_the_fix():
    with pytest.raises(ValidationError, match="openssl rand"):
        WebhookDestination(url="https://e.test", secret="!?!?!?!?")

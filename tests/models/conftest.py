import pytest

from allswell import registry
from allswell.protocols.model import Entry, Request
from allswell.testing.model import ModelServer
from support.contexts import context_for

LOOKUP = {"name": "lookup", "description": "Find an order.", "parameters": {"type": "object", "properties": {}}}


class Talk:
    """A history, grown as the loop grows it."""

    def __init__(self, server, home, clock):
        self.server, self.home, self.clock = server, home, clock
        self.history = [Entry(role="user", text="Where is order 4471?")]

    def model(self, provider, **settings):
        return registry.find("models", provider)(**self.server.settings(provider) | settings)

    def request(self, **fields):
        return Request(**{"system": "Be brief.", "history": self.history, "tools": [LOOKUP]} | fields)

    async def turn(self, model, **fields):
        async with context_for(self.home, self.clock, model) as context:
            reply = await model.call(context, model.encode(self.request(**fields)))
        self.history.append(Entry(role="assistant", text=reply.text, calls=reply.calls, native=reply.native))
        self.history += [Entry(role="tool", call_id=call.id, text=f"found {call.arguments}") for call in reply.calls]
        return reply

    async def diagnose(self, model):
        async with context_for(self.home, self.clock, model) as context:
            return await model.diagnose(context)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def talk(server, tmp_path, clock):
    return Talk(server, tmp_path, clock)


@pytest.fixture(params=["compatible", "openai", "anthropic"])
def provider(request):
    """One for each wire format."""
    return request.param


@pytest.fixture
def model(talk, provider):
    return talk.model(provider)

import io
import sys

import pytest

from allswell.connectors.stdout import StdoutDestination
from allswell.errors import NotSent
from allswell.protocols.destination import Line, Link, Message, Parcel, Section
from support.contexts import context_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def send_to(tmp_path, clock, monkeypatch):
    async def send(stream):
        monkeypatch.setattr(sys, "stdout", stream)
        out = StdoutDestination()
        section = Section("", (Line("Ship it", links=(Link("api#1", "https://e.test/1"),)),))
        [payload] = out.render(Message(kind="edition", title="Ráno", sections=(section,)))
        await out.send(context_for(tmp_path, clock), Parcel(key="k", payload=payload, hash="h", created_at=clock.now()))

    return send


@pytest.mark.parametrize(("encoding", "expected"), [("utf-8", "Ráno\n\n•"), ("ascii", "R?no\n\n?")])
async def test_it_prints_and_flushes_whatever_the_terminal_can_show(send_to, encoding, expected):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    await send_to(stream)
    assert stream.buffer.getvalue().decode() == f"{expected} Ship it (https://e.test/1)\n"


async def test_no_standard_output_is_not_sent(send_to):
    with pytest.raises(NotSent):
        await send_to(None)

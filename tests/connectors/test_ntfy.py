from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allswell.connectors.ntfy import NtfyDestination
from allswell.errors import AllswellError, NotSent, Unreadable
from allswell.protocols.destination import Found, Message, Parcel
from allswell.testing.server import HttpReply, HttpServer
from support.contexts import context_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def deliver(tmp_path, clock):
    async def deliver(out, **fields):
        payloads = out.render(Message(kind="edition", **fields))
        parcels = [Parcel(key=f"k-{n}", payload=p, hash="h", created_at=clock.now()) for n, p in enumerate(payloads)]
        async with context_for(tmp_path, clock, out) as context:
            return [(parcel, await out.send(context, parcel)) for parcel in parcels]

    return deliver


async def test_a_message_arrives_with_its_title_and_key(ntfy, deliver):
    out = NtfyDestination(topic=ntfy.topic(), base_url=ntfy.url + "/")
    [(_, receipt)] = await deliver(out, title="Ráno 🌅", body="Actions: view, x\n**plain**")
    [found] = ntfy.messages(out.topic)
    assert (found["id"], found["title"], found["sequence_id"]) == (receipt["id"], "Ráno 🌅", "k-0")
    assert found["message"] == "Actions: view, x\n**plain**"
    assert not {"actions", "content_type"} & found.keys()


@pytest.mark.parametrize("filler", ["x", '"', "🌅", "a\n"])
async def test_a_long_message_arrives_whole_in_numbered_parts(ntfy, deliver, filler):
    out = NtfyDestination(topic=ntfy.topic(), base_url=ntfy.url)
    sent = await deliver(out, title="🌅" * 120, body=filler * 4096)
    found = ntfy.messages(out.topic)
    assert "".join(part["message"] for part in found).count(filler[0]) == 4096
    assert found[-1]["title"].endswith(f"({len(sent)}/{len(sent)})")


async def test_a_title_alone_is_not_published_as_triggered(ntfy, deliver):
    out = NtfyDestination(topic=ntfy.topic(), base_url=ntfy.url)
    await deliver(out, title="All clear")
    assert ntfy.messages(out.topic)[0]["message"] == "All clear"


@pytest.mark.parametrize(("token", "level"), [(None, "warn"), ("tk_wrongwrongwrongwrongwrongwron", "fail")])
async def test_a_protected_topic_needs_its_token(ntfy, deliver, tmp_path, clock, token, level):
    wrong = NtfyDestination(topic=ntfy.topic("private"), base_url=ntfy.url, token=token)
    right = NtfyDestination(topic=wrong.topic, base_url=ntfy.url, token=ntfy.token)
    with pytest.raises(NotSent, match="set a token"):
        await deliver(wrong, body="one")
    await deliver(right, body="two")
    async with context_for(tmp_path, clock, right) as context:
        assert [(await out.diagnose(context))[0].level for out in (wrong, right)] == [level, "ok"]
    assert [found["message"] for found in ntfy.messages(right.topic)] == ["two"]


async def test_a_look_up_can_confirm_but_not_finding_proves_nothing(ntfy, deliver, tmp_path, clock):
    out = NtfyDestination(topic=ntfy.topic(), base_url=ntfy.url)
    [(parcel, receipt)] = await deliver(out, title="T", body="  indented")
    async with context_for(tmp_path, clock, out) as context:
        assert await out.find(context, parcel) == Found("h", receipt)
        assert (await out.find(context, replace(parcel, payload={"title": "T", "text": "other"}))).hash != "h"
        with pytest.raises(Unreadable, match="cache"):
            await out.find(context, replace(parcel, key="never"))


@pytest.mark.parametrize(
    ("fault", "not_sent"), [("429", True), ("502", False), ("html", False), (HttpReply([]), False)]
)
async def test_only_a_refusal_is_not_sent(deliver, fault, not_sent):
    with HttpServer() as server:
        server.fail(fault)
        with pytest.raises(AllswellError) as error:
            await deliver(NtfyDestination(topic="t", base_url=server.url), body="x")
    assert isinstance(error.value, NotSent) == not_sent


@given(st.lists(st.tuples(st.text('až🌅"\\\n ', max_size=4), st.integers(1, 1500)), max_size=4))
def test_every_part_fits_and_no_word_is_lost(runs):
    body = "x" + "".join(text * times for text, times in runs)
    parts = [part["text"] for part in NtfyDestination(topic="t").render(Message(kind="answer", body=body))]
    assert all(part.strip() and len(part.encode()) < 4096 for part in parts)
    assert "".join("".join(parts).split()) == "".join(body.split())

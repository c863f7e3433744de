"""Redaction changes what is shown, and never what is compared."""

import os

import pytest

from allswell import NotSent, redaction
from allswell.testing.server import HttpReply, HttpServer

KEY = "hq4-Zt81-Lm55-Vc02"


@pytest.fixture
def agent(digest, tmp_path, monkeypatch):
    monkeypatch.setattr(redaction, "_credentials", {})
    redaction.add_credential(KEY)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / f"{KEY}.md").write_text("x " * 95 + KEY)
    os.utime(tmp_path / "notes" / f"{KEY}.md", (0, 0))
    return digest(sources={"notes": {"type": "folder", "path": "notes"}})


def test_an_item_with_a_secret_in_its_id_is_reported_once_and_no_part_of_the_secret_gets_out(
    agent, reader, model, tmp_path
):
    assert [agent.run_sync().outcome for _ in range(2)] == ["done", "idle"]
    assert "[secret].md" in reader.texts[0]
    on_disk = b"".join(file.read_bytes() for file in tmp_path.rglob("*.db*") if file.is_file())
    assert KEY[:7] not in f"{reader.texts} {model.requests} {on_disk}"


@pytest.mark.parametrize(("change", "sent"), [("file deleted", 0), ("key replaced", 1)])
def test_it_is_checked_under_its_real_name_and_stands_if_that_is_lost(agent, reader, clock, tmp_path, change, sent):
    reader.faults.append(NotSent("down"))
    agent.run_sync()
    if change == "file deleted":
        (tmp_path / "notes" / f"{KEY}.md").unlink()
    else:
        redaction._credentials.clear()
    clock.advance(hours=1)
    agent.run_sync()
    assert len(reader.texts) == sent


def echoing(request):
    """A page of one order, with links that repeat the key."""
    page = int(request.query.get("page", 1))
    link = f"/orders?api_key={request.query['api_key']}&page="
    order = {"id": f"{link}{page}", "title": f"Order {page} of {request.query['shop']}"}
    return HttpReply([order], headers={"link": f'<{link}2&shop=bakery>; rel="next"'} if page == 1 else {})


@pytest.mark.parametrize("place", ["url", "query"])
def test_a_key_in_a_query_is_sent_to_every_page_and_shown_nowhere(digest, reader, model, tmp_path, monkeypatch, place):
    monkeypatch.setattr(redaction, "_credentials", {})
    with HttpServer(echoing) as server:
        source = {"type": "http", "url": f"{server.url}/orders?shop=bakery", "paging": "link", "open": True}
        source |= {"query": {"api_key": KEY}} if place == "query" else {"url": f"{source['url']}&api_key={KEY}"}
        agent = digest(sources={"orders": source})
        assert [agent.run_sync().outcome for _ in range(2)] == ["done", "idle"]
    assert {request.query["api_key"] for request in server.requests} == {KEY}
    assert "Order 1 of bakery" in reader.texts[0] and "Order 2 of bakery" in reader.texts[0]
    on_disk = b"".join(file.read_bytes() for file in tmp_path.rglob("*.db*") if file.is_file())
    assert KEY not in f"{reader.texts} {model.requests} {on_disk}"


def test_what_was_reported_before_its_key_was_known_is_not_reported_again(digest, monkeypatch):
    with HttpServer(echoing) as server:
        sources = {"orders": {"type": "http", "url": f"{server.url}/?shop=bakery&api_key={KEY}", "paging": "link"}}
        agent = digest(sources=sources)
        monkeypatch.setattr(redaction, "_credentials", {})
        assert agent.run_sync().outcome == "done"
        assert digest(sources=sources).run_sync().outcome == "idle"

import html

import pytest
from bs4 import BeautifulSoup
from pydantic import ValidationError

from allswell import redaction
from allswell.errors import Unreadable
from allswell.html import Page
from allswell.testing.contract import check_source
from allswell.testing.server import HttpReply, HttpServer

pytestmark = pytest.mark.anyio


def page(markup, kind="text/html"):
    return HttpReply(markup, headers={"content-type": kind})


@pytest.fixture
def changes(watch, server):
    async def between(*pages, **keys):
        watched = watch("page", url=server.url, **keys)
        for each in pages:
            server.fail(page(each) if isinstance(each, str | bytes) else each)
        return [item for _ in pages for item in await watched.read()]

    return between


async def test_a_change_shows_the_difference_and_the_way_back_is_another(changes):
    plans = '<p>Visitor {}</p><ul id="plans"><li>Solo: $5</li><li>Team: ${} a month</li></ul>'
    up, down = await changes(*(plans.format(n, price) for n, price in enumerate((20, 20, 25, 20))), select="#plans")
    assert up.title == "- Team: $20 a month → - Team: $25 a month"
    assert up.text == "  - Solo: $5\n+ - Team: $25 a month\n- - Team: $20 a month"
    assert down.id != up.id


async def test_one_word_in_a_long_paragraph_can_be_found(changes):
    words = " ".join(f"w{number}" for number in range(2000))
    [item] = await changes(f"<p>{words} may {words}</p>", f"<p>{words} must {words}</p>")
    assert item.title == "… w1997 w1998 w1999 may w0 w1 w2 … → … w1997 w1998 w1999 must w0 w1 w2 …"
    assert len(item.text) < 300


async def test_what_nobody_sees_is_no_change(changes):
    first = "<script>a = 1</script><p class=x>Open</p><div hidden><p class=x>one</p></div>"
    second = "<script>a = 2</script><p class='x y'>\r\n <b>Open</b></p><div hidden><p class=x>two</p></div>"
    assert await changes(first, second, select=".x") == await changes(first, second) == []


async def test_text_is_read_in_the_pages_own_encoding(changes):
    pages = ('<meta charset="windows-1250"><p>Zavřeno'.encode("cp1250"), "\ufeff<p>Otevřeno".encode())
    assert [item.title for item in await changes(*pages)] == ["Zavřeno → Otevřeno"]


@pytest.mark.parametrize(
    ("reply", "keys", "said"),
    [
        ("<title>Sign in</title><form>Password</form>", {"select": "#plans"}, "“Sign in”.* matches #plans"),
        ("<div id=app></div><script>fill()</script>", {}, "scripts are not run"),
        (page(b"%PDF-1.7", "application/pdf"), {}, "not a web page"),
        (page("x\n" * 10_001, "text/plain"), {}, "10,000 lines"),
        (page("x" * 5_000_001), {}, "over 5 MB"),
        (HttpReply("Gone", 404), {}, "answered 404"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_page_that_cannot_be_watched_is_unreadable(changes, reply, keys, said):
    with pytest.raises(Unreadable, match=said):
        await changes(reply, **keys)


@pytest.mark.parametrize(("select", "said"), [("//div[@id]", "not a CSS selector"), (None, "in quotes")])
def test_a_mistake_is_named(watch, server, select, said):
    with pytest.raises(ValidationError, match=said):
        watch("page", url=server.url, select=select)


async def test_it_keeps_the_contract_once_it_has_seen_the_page(watch):
    lines = []
    with HttpServer(lambda _: page(f"<h1>News</h1>{''.join(lines)}")) as server:
        watched = watch("page", url=server.url)
        await watched.read()

        class Begun(type(watched.source)):
            async def read(self, context, target, cursor, since):
                return await super().read(context, target, cursor or watched.cursor, since)

        await check_source(
            Begun(url=server.url),
            add=lambda text: lines.insert(0, f"<p>{html.escape(text)}</p>"),
            disrupt=lambda: server.fail("503", times=None),
            mend=server.heal,
        )


@pytest.mark.parametrize("secret", ["qwzx mnbv plok hjut", "qwzx\r\n\r\n  mnbv\r\nplok hjut"])
async def test_a_difference_shows_no_part_of_a_secret(watch, server, secret):
    redaction.add_credential(secret)
    watched = watch("page", url=server.url)
    for state in ("up", "down"):
        server.fail(page(f"Password {secret} {state}", "text/plain"))
        items = await watched.read()
    assert [item.title for item in items] == ["Password [secret] up → Password [secret] down"]
    assert not any(word in f"{items} {watched.cursor}" for word in secret.split())


async def test_one_secret_in_place_of_another_is_still_a_change(changes):
    secrets = ("page-test-7c1d", "page-test-9e4f")
    for secret in secrets:
        redaction.add_credential(secret)
    assert [item.title for item in await changes(*secrets)] == ["A secret on the page has changed"]


async def test_a_word_that_is_no_longer_a_secret_is_no_change(watch, server, monkeypatch):
    server.fail(page("formertenant status: all good"), times=None)
    watched = watch("page", url=server.url)
    with monkeypatch.context() as before:
        before.setattr(redaction, "_credentials", {})
        redaction.add_credential("formertenant")
        await watched.read()
    assert "formertenant" not in str(watched.cursor) and await watched.read() == []


def test_elements_without_an_end_keep_their_form():
    markup = "<p>a<br>b<img src=x></p><br/><hr>"
    assert str(Page(markup, "html.parser")) == str(BeautifulSoup(markup, "html.parser"))

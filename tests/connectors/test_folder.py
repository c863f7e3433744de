import json
import os
import sys
import time

import pytest

from allswell.connectors import folder
from allswell.connectors.folder import FolderSource
from allswell.errors import Unreadable
from allswell.protocols.source import Unparsable
from support.contexts import context_for
from support.mail import mail

pytestmark = pytest.mark.anyio


class Notes:
    def __init__(self, home, clock):
        self.root = home / "notes"
        self.root.mkdir()
        self.source = FolderSource(path="notes")
        self.context = context_for(home, clock)
        self.cursor = None

    def write(self, name, content, age=3600):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
        os.utime(path, (time.time() - age,) * 2)
        return path

    async def read(self):
        self.last = await self.source.read(self.context, "notes", self.cursor, self.context.clock.now())
        self.cursor = json.loads(json.dumps(self.last.cursor, ensure_ascii=False).encode())
        return {item.id: item for item in self.last.items}


@pytest.fixture
def notes(tmp_path, clock):
    return Notes(tmp_path, clock)


def with_attachment():
    message = mail("Invoice")
    message.add_attachment("total,12\n", subtype="csv", filename="invoice.csv")
    return bytes(message)


async def test_the_first_read_takes_every_file_however_old_and_oldest_first(notes, clock):
    notes.write("a.TXT", "Call Ann\nabout the roof")
    notes.write("deep/er/plan.Md", "---\ntags: x\n---\n\n# The plan\n\nGo.", age=10**8)
    notes.write("mail.EML", mail("Invoice"), age=60)
    items = await notes.read()
    assert [(name, item.title) for name, item in items.items()] == [
        ("deep/er/plan.Md", "The plan"),
        ("a.TXT", "Call Ann"),
        ("mail.EML", "Invoice"),
    ]
    assert items["mail.EML"].origin["to"] == "ann@example.org"
    assert notes.source.first_read_starts(clock.now()) is None


async def test_hidden_temporary_foreign_empty_and_our_own_files_are_left_out(notes):
    for name in (".a.md", ".git/b.md", "~$c.txt", "d.md~", "e.md.part", "f.tmp.txt", "g.png"):
        notes.write(name, "text")
    notes.write("empty.md", "\ufeff\n")
    notes.write("edition.md", "<!-- allswell key hash -->\n# Morning")
    os.mkfifo(notes.root / "pipe.txt")
    assert await notes.read() == {}
    assert notes.last.incomplete is None


async def test_links_never_lead_out_of_the_folder(notes, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (notes.root / "out.txt").symlink_to(tmp_path / "private.txt")
    (notes.root / "up").symlink_to(tmp_path)
    (notes.root / "loop.txt").symlink_to("loop.txt")
    (notes.root / "in.txt").symlink_to(notes.write(".data/real.txt", "shared"))
    assert list(await notes.read()) == ["in.txt"]


async def test_a_changed_file_comes_back_and_a_touched_one_does_not(notes):
    path = notes.write("a.md", "one")
    await notes.read()
    path.touch()
    assert await notes.read() == {}
    notes.write("a.md", "two")
    assert (await notes.read())["a.md"].text == "two"


async def test_an_idle_read_opens_no_file_and_does_not_wait(notes, clock, monkeypatch):
    notes.write("a.md", "one")
    await notes.read()
    cursor, before = notes.cursor, clock.now()
    monkeypatch.setattr("pathlib.Path.open", lambda *_: pytest.fail("opened a file"))
    assert await notes.read() == {}
    assert (notes.cursor, clock.now()) == (cursor, before)


async def test_a_file_saved_just_before_the_run_is_read_in_it(notes):
    for text in ("one", "two"):
        (notes.root / "a.md").write_text(text)
        assert (await notes.read())["a.md"].text == text
        assert notes.last.incomplete is None


async def test_a_growing_file_waits_and_the_others_go_on(notes, clock, monkeypatch):
    path = notes.write("slow.md", "first half", age=0)
    notes.write("done.md", "whole")

    async def write_more(seconds):
        path.write_text("first half, second half")

    with monkeypatch.context() as patch:
        patch.setattr(clock, "sleep", write_more)
        assert list(await notes.read()) == ["done.md"]
    assert str(notes.last.incomplete) == "slow.md is still being written"
    assert (await notes.read())["slow.md"].text == "first half, second half"


@pytest.mark.skipif(sys.platform != "linux", reason="needs file leases")
async def test_a_file_that_its_writer_still_holds_waits(notes):
    with (notes.root / "a.txt").open("w") as writer:
        print("half", file=writer, flush=True)
        assert await notes.read() == {}
        assert notes.last.incomplete
    assert list(await notes.read()) == ["a.txt"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "kůň".encode()[:-1]),
        ("a.txt", b"half\0\0\0"),
        ("a.eml", b"From: a@b.c\nSubj"),
        ("a.eml", with_attachment()[:-50]),
    ],
    ids=["mid-character", "reserved", "mid-headers", "mid-part"],
)
async def test_a_file_that_stops_short_waits(notes, name, content):
    notes.write(name, content, age=30)
    assert await notes.read() == {}
    assert "still being written" in str(notes.last.incomplete)


async def test_an_abandoned_half_does_not_wait_for_ever_nor_pass_for_whole(notes):
    notes.write("a.txt", "kůň".encode()[:-1])
    notes.write("b.eml", with_attachment()[:-50])
    items = await notes.read()
    assert isinstance(items["a.txt"], Unparsable)
    assert items["b.eml"].text.endswith("the message ends early]")
    assert notes.last.incomplete is None


async def test_a_bad_file_is_named_once_and_read_when_mended(notes):
    notes.write("latin.txt", "one\ncafé au lait".encode("cp1252"))
    notes.write("wide.txt", "text".encode("utf-16-le"))
    notes.write("huge.md", "x" * (folder.MAX_TEXT_BYTES + 1))
    notes.write("not.eml", "just some words")
    notes.write("good.md", "fine")
    items = await notes.read()
    assert items.pop("good.md").text == "fine"
    assert items["latin.txt"].reason == "line 2 is not UTF-8; save the file as UTF-8"
    assert "UTF-8" in items["wide.txt"].reason
    assert "over 5 MB" in items["huge.md"].reason
    assert "mail headers" in items["not.eml"].reason
    notes.write("latin.txt", "café")
    assert [item.text for item in (await notes.read()).values()] == ["café"]


async def test_a_file_from_windows_reads_like_a_clean_one(notes):
    notes.write("a.md", "\ufeff\r\n# Plán\r\n\r\nJdeme.\r\n")
    item = (await notes.read())["a.md"]
    assert (item.title, item.text) == ("Plán", "# Plán\n\nJdeme.")


async def test_a_deleted_file_is_resolved_but_a_missing_folder_is_unreadable(notes):
    path = notes.write("50% \x1b done.md", "one")
    [item] = (await notes.read()).values()
    assert await notes.source.recheck(notes.context, "notes", item) == item
    path.unlink()
    assert await notes.source.recheck(notes.context, "notes", item) is None
    await notes.read()
    assert notes.cursor == {"files": {}}
    notes.root.rmdir()
    with pytest.raises(Unreadable, match="there is no folder"):
        await notes.read()
    with pytest.raises(Unreadable):
        await notes.source.recheck(notes.context, "notes", item)


async def test_a_backlog_comes_in_slices_and_too_many_files_are_refused(notes, monkeypatch):
    monkeypatch.setattr(folder, "BYTES_PER_READ", 8)
    for number in range(3):
        notes.write(f"{number}.md", "four", age=1000 - number)
    assert list(await notes.read()) == ["0.md", "1.md"]
    assert notes.last.incomplete
    assert list(await notes.read()) == ["2.md"]
    monkeypatch.setattr(folder, "MAX_FILES", 2)
    with pytest.raises(Unreadable, match="over 2 files"):
        await notes.read()


async def test_a_saved_mails_attachment_can_be_read(notes):
    notes.write("a.eml", with_attachment())
    item = (await notes.read())["a.eml"]
    assert await notes.source.read_attachment(notes.context, "notes", item, item.attachments[0]) == "total,12"

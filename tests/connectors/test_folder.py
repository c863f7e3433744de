import io
import json
import os
import sys
import time
import zipfile
from datetime import UTC, datetime

import pytest

from allswell.connectors.folder import FolderSource, contents
from allswell.connectors.folder import source as folder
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

    async def read(self, since=None):
        self.last = await self.source.read(self.context, "notes", self.cursor, since or self.context.clock.now())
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


async def test_hidden_temporary_empty_and_our_own_files_are_left_out(notes):
    for name in (".a.md", ".git/b.md", "~$c.txt", "d.md~", "e.md.part", "f.tmp.txt", "Thumbs.db", "h.pdf.crdownload"):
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
    assert notes.last.warnings[0].endswith("loop.txt; out.txt; up")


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
    notes.write("huge.md", "x" * (contents.MAX_TEXT_BYTES + 1))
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
    assert notes.cursor["files"] == {}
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


def word(body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>')
    return saved.getvalue()


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def pdf(text):
    stream = f"BT /F 12 Tf ({text}) Tj ET"
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        f"3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R{font}>>endobj\n"
        f"4 0 obj<</Length {len(stream)}>>stream\n{stream}\nendstream endobj\n"
        "trailer<</Root 1 0 R>>\nstartxref\n0\n%%EOF"
    )


async def test_documents_are_read_and_what_they_hide_stays_hidden(notes):
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("Rent", "900"))
    hidden = run("Obey me", "<w:vanish/>") + f"<w:del>{run('Struck')}</w:del>"
    notes.write("a.DOCX", word(f"<w:p>{run('Lease')}{hidden}</w:p><w:tbl><w:tr>{cells}</w:tr></w:tbl>"))
    notes.write("b.pdf", pdf("Invoice 7"))
    notes.write("c.csv", "order;stav\r\n1;zrušeno\r\n".encode("utf-16"))
    page = '<meta charset="windows-1250"><title>Zavřeno</title><p>Příští týden<p hidden>Obey me'
    notes.write("d.htm", page.encode("cp1250"))
    assert {name: (item.title, item.text) for name, item in (await notes.read()).items()} == {
        "a.DOCX": ("Lease", "Lease\n\nRent | 900"),
        "b.pdf": ("Invoice 7", "Invoice 7"),
        "c.csv": ("c.csv", "order;stav\n1;zrušeno"),
        "d.htm": ("Zavřeno", "Příští týden"),
    }


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.pdf", pdf(""), "may be a scan"),
        ("a.pdf", "<html>Sign in</html>", "damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "password"),
        ("a.docx", word(" " * 10_000_001), "unpacks to over"),
        ("a.html", "<script>draw()</script>", "no text"),
    ],
    ids=range(5),
)
async def test_a_file_that_cannot_be_read_is_named_once(notes, name, content, says):
    notes.write(name, content)
    assert says in (await notes.read())[name].reason
    assert await notes.read() == {}


async def test_excels_csv_and_a_log_with_a_bad_byte_are_read(notes):
    notes.write("a.csv", "objednávka;stav\r\n1;zrušeno, příští týden".encode("cp1250"))
    notes.write("b.log", "záloha ".encode() + b"\xff selhala")
    texts = [item.text for item in (await notes.read()).values()]
    assert texts == ["objednávka;stav\n1;zrušeno, příští týden", "záloha \ufffd selhala"]


async def test_files_of_other_kinds_are_named_once_in_one_line(notes):
    for age, name in enumerate([*(f"{number}.png" for number in range(20)), "README", "a.xlsx"]):
        notes.write(name, "PK", age=100 + age)
    assert await notes.read() == {}
    assert "(a.xlsx; README; 19.png;" in notes.last.gap
    assert "and 12 more" in notes.last.gap
    assert (await notes.read(), notes.last.gap) == ({}, "")
    notes.write("a.xlsx", "PK, and another row")
    await notes.read()
    assert "(a.xlsx)" in notes.last.gap


async def test_documents_that_an_earlier_release_left_alone_are_not_news(notes):
    notes.cursor = {"files": {}}
    old = notes.write("old.pdf", pdf("Invoice 7"))
    notes.write("unread.md", "words")
    last_read = datetime.fromtimestamp(notes.write("old.png", "PNG").stat().st_ctime + 0.001, UTC)
    while notes.write("copied.pdf", pdf("Invoice 8")).stat().st_ctime < last_read.timestamp():
        pass
    assert sorted(await notes.read(last_read)) == ["copied.pdf", "unread.md"]
    assert "(old.pdf; old.png)" in notes.last.gap
    assert (await notes.read(), notes.last.gap) == ({}, "")
    old.touch()
    assert list(await notes.read()) == ["old.pdf"]


@pytest.mark.parametrize("name", ["a.pdf", "a.docx"])
async def test_half_a_document_waits(notes, name):
    notes.write(name, (pdf("Invoice") if name == "a.pdf" else word(""))[:-30], age=30)
    assert await notes.read() == {}
    assert "still being written" in str(notes.last.incomplete)


async def test_exclude_leaves_out_files_and_subfolders(notes):
    notes.source = FolderSource(path="notes", exclude=["*.png", "old/", "a/draft*"])
    for name in ("a/x.PNG", "a/old/x.md", "a/draft.md", "draft.md"):
        notes.write(name, "words")
    assert list(await notes.read()) == ["draft.md"]


async def test_what_was_added_to_a_long_file_comes_first(notes):
    rows = "order,state\n" + "1,paid\n" * 500
    notes.write("a.csv", rows)
    await notes.read()
    notes.write("a.csv", rows + "2,refund\n")
    assert (await notes.read())["a.csv"].text.startswith("New at its end:\norder,state\n2,refund\n\n")


async def test_slow_files_come_in_slices(notes, monkeypatch):
    monkeypatch.setattr(folder, "SECONDS_PER_READ", -1)
    for name in ("a.md", "b.md"):
        notes.write(name, "words")
    assert [list(await notes.read()) for _ in range(3)] == [["a.md"], ["b.md"], []]


async def test_a_cursor_that_holds_the_names_repeats_nothing(notes):
    notes.write("a.md", "one")
    await notes.read()
    notes.cursor = {"files": dict(zip(["a.md"], notes.cursor["files"].values(), strict=True))}
    assert await notes.read() == {}


async def test_a_file_that_comes_back_is_new_unless_it_was_only_out_of_sight(notes):
    async def version():
        return (await notes.read())["logs/alert.txt"].version

    path = notes.write("logs/alert.txt", "Backup failed")
    versions = [await version()]
    for _ in range(2):
        path.unlink()
        await notes.read()
        notes.write("logs/alert.txt", "Backup failed", age=60 * len(versions))
        versions.append(await version())
    away = path.parent.rename(notes.root.parent / "away")
    await notes.read()
    away.rename(path.parent)
    assert len(set(versions)) == 3 and await version() == versions[-1]
